"""What each point of a frontier gains on held-out rows over the features that every set has."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fsconstraints.core.answer import Part
from fsconstraints.core.records import picked
from fsconstraints.core.text import listed
from fsconstraints.explain.performance import Score


@dataclass(frozen=True)
class HeldOutGains:
    """The scores of a frontier's points on the held-out rows.

    Attributes
    ----------
    metric : str
        What the scores measure.
    rows : int
        How many rows are held out.
    scores : tuple of Score
        The score of each point, with its 95% interval.
    all_features : Score
        The score of the same model with every usable column.
    forced : tuple of str
        The features that every valid set has.
    forced_alone : Score or None
        The score of the same model with only those. None if no feature is forced.
    gains : tuple of Score
        Each point's score less `forced_alone`, on the same rows. Empty if no feature is forced.
    """

    metric: str
    rows: int
    scores: tuple[Score, ...]
    all_features: Score
    forced: tuple[str, ...] = ()
    forced_alone: Score | None = None
    gains: tuple[Score, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON. The points have their own scores.

        Returns
        -------
        dict
        """
        return picked(self, "metric", "rows", "all_features", "forced", "forced_alone")

    def parts(self, costs: Sequence[str]) -> Iterator[Part]:
        """Give the scores as lines and a table for a person.

        Parameters
        ----------
        costs : sequence of str
            The cost of each point, as it is shown.

        Yields
        ------
        str or table
        """
        told = f"On {self.rows:,} held-out rows, all features score {_shown(self.all_features)}"
        if self.forced_alone is not None:
            told += (
                f", and the forced ones alone ({listed(self.forced)}) {_shown(self.forced_alone)}"
            )
        yield f"{told}."
        grid = [["Cost", f"Held-out {self.metric}"]]
        grid += [[cost, _shown(score)] for cost, score in zip(costs, self.scores, strict=True)]
        if self.gains:
            grid[0] += ["Gain over forced", "95% interval"]
        for row, gain in zip(grid[1:], self.gains, strict=False):
            ends = f"{gain.low:+z.3f} to {gain.high:+z.3f}" if gain.sd else ""
            row += [_shown(gain, "+z"), ends]
        yield grid


def _shown(score: Score, sign: str = "") -> str:
    return "failed" if math.isnan(score.value) else f"{score.value:{sign}.3f}"
