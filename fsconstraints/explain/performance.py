"""How well a model predicts from the selected features, on rows that the selection never saw."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.records import picked

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Score:
    """A score and its spread.

    Attributes
    ----------
    value : float
        The score, or its mean over the folds.
    sd, low, high : float or None
        Its standard deviation and the ends of its range. They are None if there was too little to
        measure them on.
    """

    value: float
    sd: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of_folds(cls, scores: Sequence[float]) -> Score:
        """Summarise the scores of several folds.

        Parameters
        ----------
        scores : sequence of float
            One score for each fold.

        Returns
        -------
        Score
            Their mean, between the lowest and the highest.
        """
        if len(scores) < 2:
            return cls(scores[0])
        return cls(statistics.fmean(scores), statistics.stdev(scores), min(scores), max(scores))

    @classmethod
    def of_draws(cls, value: float, draws: Sequence[float]) -> Score:
        """Give a score the spread of its bootstrap draws.

        Parameters
        ----------
        value : float
            The score on all rows.
        draws : sequence of float
            The score on each resample.

        Returns
        -------
        Score
            The value, with the middle 95% of the draws.
        """
        if len(draws) < 2 or np.isnan(value):  # A model that failed has no score.
            return cls(value)
        low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        return cls(value, statistics.stdev(draws), low, high)

    def _cells(self, spec: str) -> list[str]:
        spread = "unknown" if self.low is None else f"{self.low:{spec}} to {self.high:{spec}}"
        return [f"{self.value:{spec}}", spread]


@dataclass(frozen=True)
class Performance(Answer):
    """How well a model predicts from each set, on rows that the selection never saw.

    Attributes
    ----------
    sets : tuple of Score
        The score of each set.
    all_features : Score
        The score of the same model with every usable column.
    differences : tuple of Score
        Each set's score less that of all features, on the same rows.
    metric : str
        What the scores measure.
    spread : str
        What each score's `low` and `high` span.
    title, method : str
        The kind of test, and how it was run, in words.
    notices : tuple of str
        What the user should know about the answer.
    """

    title: str
    metric: str
    spread: str
    sets: tuple[Score, ...]
    all_features: Score
    differences: tuple[Score, ...]
    method: str
    notices: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return picked(
            self, "metric", "spread", "sets", "all_features", "differences", "method", "notices"
        )

    def plot(self) -> Figure:
        from fsconstraints.report.plots import ACCENT, SOFT, row_axes

        labels = [*(f"Set {i + 1}" for i in range(len(self.sets))), "All features"]
        title = f"{self.title} {self.metric} ({self.spread.lower()})"
        figure, axes = row_axes(labels, title)
        axes.axvline(self.all_features.value, color=SOFT, linestyle=":", linewidth=1)
        for place, score in enumerate([*self.sets, self.all_features]):
            colour = ACCENT if place < len(self.sets) else SOFT
            if score.low is not None and score.high is not None:
                axes.plot([score.low, score.high], [place, place], color=colour, linewidth=2)
            axes.plot(score.value, place, "o", color=colour, markersize=7)
        return figure

    def parts(self) -> Iterator[Part]:
        yield f"{self.title} {self.metric}, beside all features."
        pairs = enumerate(zip(self.sets, self.differences, strict=True), 1)
        yield [
            ["Set", self.metric, self.spread, "Difference", self.spread],
            *([str(i), *score._cells(".3f"), *less._cells("+z.3f")] for i, (score, less) in pairs),
            ["All features", *self.all_features._cells(".3f"), "", ""],
        ]
        yield self.method
        yield from self.notices
