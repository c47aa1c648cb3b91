"""How much a selection depends on the rows that it happened to see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.records import picked

if TYPE_CHECKING:
    from matplotlib.figure import Figure
SHOWN = 20


@dataclass(frozen=True)
class Stability(Answer):
    """How much the best set depends on which rows it was chosen from.

    Attributes
    ----------
    index : float or None
        Nogueira's index: 1 if all sets are equal, and about 0 if they are random.
    frequencies : dict of str to float
        The share of all resamples that chose each feature, highest first.
    sets : tuple of FeatureSet
        The best set of each resample that had one.
    n_resamples, infeasible : int
        How many resamples there were, and on how many of them no set obeyed the rules.
    candidates : int
        How many features there were to choose from.
    method : str
        How the rows were resampled, in words.
    notices : tuple of str
        What the user should know about the answer.
    """

    sets: tuple[FeatureSet, ...]
    infeasible: int
    candidates: int
    method: str
    notices: tuple[str, ...] = ()

    @property
    def n_resamples(self) -> int:
        """How many resamples were searched, with those that had no valid set."""
        return len(self.sets) + self.infeasible

    @property
    def frequencies(self) -> dict[str, float]:
        """The share of all resamples that chose each feature, highest first. Others have 0."""
        ranked = sorted(self._counts.items(), key=lambda item: (-item[1], item[0]))
        return {name: count / self.n_resamples for name, count in ranked}

    @property
    def index(self) -> float | None:
        """Nogueira's index of the sets: 1 if all are equal, and about 0 if they are random."""
        n, counts = len(self.sets), self._counts.values()
        if n < 2:
            return None
        variance = sum(count * (n - count) for count in counts) / (n * (n - 1))
        size = sum(counts) / n
        return 1 - variance / (size * (1 - size / self.candidates)) if variance else 1.0

    @property
    def _counts(self) -> Counter[str]:
        return Counter(name for features in self.sets for name in features)

    def to_dict(self) -> dict[str, Any]:
        return picked(
            self, "index", "frequencies", "n_resamples", "infeasible", "method", "notices"
        )

    def plot(self) -> Figure:
        from fsconstraints.report.plots import ACCENT, SOFT, row_axes

        shown = dict(list(self.frequencies.items())[:SHOWN])
        figure, axes = row_axes(list(shown), "Share of resamples whose best set has the feature")
        bars = axes.barh(range(len(shown)), list(shown.values()), height=0.6, color=ACCENT)
        axes.bar_label(bars, fmt="{:.0%}", padding=4, color=SOFT, fontsize=9)
        axes.set_xlim(0, 1.06)
        axes.xaxis.set_major_formatter("{x:.0%}")
        return figure

    def parts(self) -> Iterator[Part]:
        index = "unknown" if self.index is None else f"{self.index:.2f}"
        yield f"Stability is {index} over {self.n_resamples} resamples."
        rows = [[name, f"{share:.0%}"] for name, share in self.frequencies.items()]
        yield [["Feature", "In the best set"], *rows[:SHOWN]]
        if len(rows) > SHOWN:
            yield f"{len(rows) - SHOWN:,} more features were chosen no more often."
        yield self.method
        yield "1 means the same set every time, and 0 a random one. Tight rules raise it."
        yield from self.notices
