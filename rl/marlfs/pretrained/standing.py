"""What the evaluations so far say: about the leading sets, and about each feature.

The black box's scores can have any scale. They are read in a unit of their own, the usual
difference between two leading sets.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.pretrained.evidence import OF_A_SET, OF_THE_TABLE, FeatureEvidence
from fsconstraints.rl.marlfs.pretrained.opening import OF_THE_RULES, PROPOSED, Opening
from fsconstraints.search.blackbox.score_cache import ScoredSet

OF_THE_SEARCH = (
    "size", "evaluations", "folds", "noise", "explained", "spread_of_fits", "worth_of_fit",
    "worth_of_smoothed_fit", "worth_of_forest",
)  # fmt: skip
CONTEXT = (*OF_THE_TABLE, *OF_THE_RULES, *OF_THE_SEARCH)
LEARNT = ("own_effect", "doubt", "tries", "best_try")
SETS = (
    "score", "small_lead", "regressed_score", "predicted_score", "median_fold", "error", "central",
    "members", *OF_A_SET, *PROPOSED, "slack", "neighbours_tried", "farther_tried",
)  # fmt: skip
"""All but the last three are differences from the mean of the leaders."""

CONTENDERS, _LEADERS, _MEMORY = 14, 8, 100
_TRAITS = [OF_A_SET.index(name) for name in ("fit", "smoothed_fit", "forest")]
# The prior variances of the regression.
_LEVEL, _TRAIT, _OWN, _NOISE = 25.0, 0.3, 0.3, 0.15


class Standing:
    """The leading sets as the networks read them, and a Bayesian regression of all scores.

    The regression is what the agents learn during a search: each feature's own effect on this black
    box, and how far the black box agrees with the table's evidence.
    """

    def __init__(
        self,
        sets: Sequence[Features],
        entries: Mapping[Features, ScoredSet],
        evidence: FeatureEvidence,
        opening: Opening,
    ) -> None:
        """`sets` have complete scores, and the best comes first."""
        self.sets = list(sets)
        folds = np.array([entries[s].trial.folds for s in sets])
        self._top, n_folds = folds[0].mean(), folds.shape[1]
        folds = folds - folds[:_LEADERS].mean(axis=0)
        errors = folds.std(axis=1) / math.sqrt(max(n_folds - 1, 1))
        leads = folds.mean(axis=1)
        apart = np.hypot(leads - leads[0], 1.5 * errors)[:CONTENDERS]
        rounding = 1e-12 * abs(self._top) or 1e-100
        self.unit = float(np.median(real)) if len(real := apart[apart > rounding]) else rounding
        self.noise = min(1.5 * float(np.median(errors)) / self.unit, 2)
        """About how much of a unit is due to chance."""
        values = np.array([entries[s].value for s in sets])
        self.leads = (values - values[0]) / self.unit
        """Of each set over the first, with their preferences."""
        described = np.array([evidence.of_set(s) for s in sets])
        regressed, predicted = self._regress(entries, evidence)
        own, scores = self._members[: len(sets)], leads / self.unit
        differences = np.column_stack([
            scores, np.tanh(scores - scores[0]), regressed, predicted,
            np.median(folds, axis=1) / self.unit, errors / self.unit,
            own @ (own[:_LEADERS].mean(axis=0) - 0.5), own.sum(axis=1), described,
            own @ opening.proposed[self._used],
        ])  # fmt: skip
        differences -= differences[:_LEADERS].mean(axis=0)
        distances = self._distances[: len(sets)]
        tried = [np.log1p((distances <= most).sum(axis=1) - 1) / 2 for most in (2, 4)]
        slack = [opening.slack(s) for s in sets]
        fits = np.abs(described[:CONTENDERS, 0] - described[0, 0])
        search = (
            math.log(len(sets[0]) / 6), math.log(min(len(entries), 150) / 20), n_folds**-0.5,
            self.noise, evidence.explained(sets[0]),
            math.log(0.1 + float(np.median(fits))) / 2, *self.worths[:3],
        )  # fmt: skip
        self.context = np.concatenate([evidence.of_the_table, opening.of_the_rules, search])
        self.rows = np.column_stack([2 * np.arcsinh(differences / 2).clip(-4, 4), slack, *tried])
        """The columns of `SETS` for each set."""

    def learnt(self, centre: Features, agents: Ints) -> Floats:
        """The columns of `LEARNT` for these agents, when the current set is `centre`."""
        rows = np.tile([0.0, 1.0, 0.0, 0.0], (len(agents), 1))
        places = np.searchsorted(self._used, agents).clip(max=len(self._used) - 1)
        known = self._used[places] == agents
        members, at = self._members[:, places[known]], self.sets.index(centre)
        doubts = np.sqrt((1 - _OWN * (members * (self._inverse @ members)).sum(axis=0)).clip(0))
        near = self._distances[at] <= 4
        flipped = members[near] != members[at]
        outcomes = np.where(flipped, (self._scores[near] - self._scores[at])[:, None], -np.inf)
        best = np.where(flipped.any(axis=0), outcomes.max(axis=0), 0)
        effects = _OWN * self._weights @ members
        rows[known] = np.column_stack([effects, doubts, np.log1p(flipped.sum(axis=0)), best])
        return rows

    def _regress(
        self, entries: Mapping[Features, ScoredSet], evidence: FeatureEvidence
    ) -> tuple[Floats, Floats]:
        """Return each leading set's fitted score, and its score as predicted from the others."""
        sets = list(dict.fromkeys([*self.sets, *reversed(list(entries))]))[:_MEMORY]
        self._used, places = np.unique(np.concatenate(sets), return_inverse=True)
        self._members = members = np.zeros((len(sets), len(self._used)))
        sizes = np.array(list(map(len, sets)))
        members[np.repeat(np.arange(len(sets)), sizes), places] = 1
        scores = np.array([entries[s].value - entries[s].bonus for s in sets])
        failed = ~np.isfinite(scores)
        scores[failed] = scores[~failed].min() - self.unit
        self._scores = scores = np.arcsinh((scores - self._top) / self.unit).clip(-5, 5)
        traits = np.column_stack([np.array([evidence.of_set(s) for s in sets])[:, _TRAITS], sizes])
        traits, shared = np.arcsinh(traits - traits[0]), members @ members.T
        self._distances = sizes + sizes[:, None] - 2 * shared
        covariance = _LEVEL + _TRAIT * traits @ traits.T + _OWN * shared
        self._inverse = np.linalg.inv(covariance + _NOISE * np.eye(len(sets)))
        self._weights = self._inverse @ scores
        self.worths: Floats = _TRAIT * self._weights @ traits
        """What the two fits, the gain in the forest and the size are worth to the black box."""
        count = len(self.sets)
        left_out = scores - self._weights / self._inverse.diagonal()
        return (scores - _NOISE * self._weights)[:count], left_out[:count]
