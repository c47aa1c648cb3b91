"""A fitted white-box quality: a score for each feature and, for some, a term for each pair."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints, Numbers
from fsconstraints.core.pairwise import Pairwise


@dataclass(frozen=True, eq=False)
class Quality:
    """The quality of a set is `(a * its scores + b * its pairs) / d`, with `weights` (a, b, d)."""

    name: str
    scores: Floats
    """Each feature on its own, by feature number. Rules read it as `quality`."""
    shape: Literal["linear", "penalty", "mrmr", "jmi"] = "linear"
    pairs: Pairwise | None = None
    """The penalty, redundancy or joint information of each pair."""
    clashes: Pairwise | None = None
    """1 for the pairs that the quality itself keeps apart, else 0."""
    notices: tuple[str, ...] = ()
    negligible: float = 0.0
    """Scores up to this only order the features that have no measured value."""
    metric: str | None = None
    """What a set's quality measures, if it is a statistic that users know."""
    of_sample: bool = False
    """Whether it was fitted to only a sample of the training rows of a partitioned table."""

    def for_any_size(self) -> Quality:
        """The quality where sizes compete. Scores at chance level then count as 0."""
        if not self.negligible:
            return self
        return replace(self, scores=np.where(self.scores > self.negligible, self.scores, 0.0))

    def warnings(self, features: Numbers, names: Sequence[str]) -> Iterator[str]:
        """What a user must know about this set's quality, each as the rest of a sentence."""
        return iter(())

    def weights(self, k: int) -> tuple[int, int, int]:
        """The weights for a search whose largest size is `k`. Each pair counts once."""
        if self.shape == "penalty":
            return 1, -1, 1
        if self.shape == "linear" or k == 1:
            return 1, 0, 1
        return (k - 1, -2, k * (k - 1)) if self.shape == "mrmr" else (0, 2, k * (k - 1))

    def of(self, features: Numbers, k: int) -> float:
        """The quality of this set in a search whose largest size is `k`."""
        a, b, d = self.weights(k)
        total = a * math.fsum(self.scores[np.asarray(features, np.int64)])
        if b and self.pairs is not None:
            total += b * math.fsum(self.pairs.among(features).ravel()) / 2
        return total / d

    def extended(self, wider: Quality, features: frozenset[int]) -> Quality:
        """Add scores for `features` from a fit that included them. All other scores stay.

        The wider fit is rescaled so that the other features have the same total in both.
        """
        added = np.isin(np.arange(len(self.scores)), list(features))
        own, theirs = np.abs(self.scores).sum(), np.abs(wider.scores)
        factor = own / max(theirs[~added].sum(), theirs.sum() / 1000) if own and theirs.any() else 1
        scores = np.where(added, factor * wider.scores, self.scores)
        if self.pairs is None or wider.pairs is None:
            return replace(self, scores=scores)
        block = functools.partial(_joined, self.pairs, wider.pairs, added, factor)
        return replace(self, scores=scores, pairs=Pairwise(len(scores), block, (0, max(factor, 1))))


def _joined(
    own: Pairwise, wider: Pairwise, added: Flags, factor: float, rows: Ints, columns: Ints
) -> Floats:
    new = added[rows, None] | added[columns]
    return np.where(new, factor * wider.block(rows, columns), own.block(rows, columns))
