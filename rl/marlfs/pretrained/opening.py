"""The sets that a stage starts from, and what its rules leave open."""

from __future__ import annotations

import math

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.scorer import Features
from fsconstraints.search.measured.search import SetSearch
from fsconstraints.search.measured.valid import ValidSets

OF_THE_RULES = ("candidates", "free_size", "priced")
PROPOSED = ("votes", "lasted")

_RANDOM_STARTS = 4


class Opening:
    """With a table, the starts are the proposals of `search`. Without one they are random."""

    def __init__(
        self, valid: ValidSets, search: SetSearch | None, rng: np.random.Generator
    ) -> None:
        self.valid, n, shape = valid, valid.model.n_features, valid.shape
        self.proposed: Floats = np.zeros((n, len(PROPOSED)))
        """For each feature, the share of the starts that have it, and how long it lasted in
        recursive elimination."""
        self.starts = [] if search is None else search.proposals
        if search is not None and self.starts:
            votes = np.bincount(np.concatenate(self.starts), minlength=n) / len(self.starts)
            lasted = search.proposers.lasted
            self.proposed = np.column_stack([votes, lasted / max(lasted.max(), 1)])
        else:
            self.starts = self._at_random(rng)
        priced = bool(np.ptp(valid.prices[valid.possible]) > 0)
        self.prices = valid.prices if priced else np.full(n, 1 / max(shape.high, 1))
        """About the share of the budget, or else of the size, that each feature takes."""
        self.mended: Floats = np.zeros(n)
        """How often the solver has been asked to find each agent a move."""
        self.of_the_rules = np.array(
            [math.log10(min(len(valid.possible), 2000)) - 1.5, not valid.fixed, priced]
        )

    def slack(self, features: Features) -> float:
        """About how many more members of the usual price the set has room for."""
        spent = float(self.prices[list(features)].sum())
        return math.asinh(max(1 - spent, 0) * len(features) / spent)

    def _at_random(self, rng: np.random.Generator) -> list[Features]:
        """Sets of several sizes, each with features that the earlier ones lack."""
        valid, starts = self.valid, list[Features]()
        used = np.zeros(valid.model.n_features)
        low, high = max(valid.shape.low, 1), max(valid.shape.high, 1)
        for _ in range(_RANDOM_STARTS):
            weights = rng.random(len(used)) - used
            size = int(low * ((high + 1) / low) ** math.sqrt(rng.random()))
            weights -= np.sort(weights[valid.possible])[-size:][0] - 1e-6
            if found := valid.best(weights):
                starts.append(found)
                used[list(found)] += 1
        return starts
