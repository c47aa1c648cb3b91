"""What the white-box qualities tell the agents before the first evaluation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.relief import relief_weights
from fsconstraints.search.blackbox.stage import Setting, Stage
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.search.scaling import objective_for
from fsconstraints.solvers.model import shape_of

_SHORTLIST = 400
"""Pairs and margins are measured among this many features."""
_STARTS = ("gain", "jmi", "mrmr", "mi")
_WORK = 3_000_000
_MOST_FOR_PAIRS = 60
_WORTH = {"gain": 1, "mi": 0.1, "relief": 1.5, "size": 0, "synergy": 0.4, "correlation": -0.5}
"""What each trait is expected to be worth. The evaluations soon correct it."""
_SHARED = 0.5
"""How much of its own value a feature shares with an exact copy."""


@dataclass(frozen=True, eq=False)
class Priors:
    """A set's traits are sums over its features and over its pairs of features."""

    singles: Floats
    """A row of traits for each feature."""
    places: Ints
    """Each feature's row and column in `pairs`. Those beyond the shortlist share the last."""
    pairs: Floats
    """For each pair, how alike the two are, and then its traits."""
    weights: Floats
    """What each trait is expected to be worth."""
    spread: Floats
    """How far each feature's value may lie from what its traits suggest."""

    @classmethod
    def flat(cls, n: int) -> Priors:
        singles, pairs = np.ones((n, 1)), np.zeros((1, 1, 1))
        return cls(singles, np.zeros(n, np.int64), pairs, np.zeros(1), np.ones(n))

    @classmethod
    def of_table(cls, setting: Setting) -> Priors:
        assert setting.dataset is not None
        question = setting.question
        n, k = len(question.catalog), max(1, min(question.k, shape_of(question.model).high))
        jmi = setting.white_box("jmi")
        assert jmi.pairs is not None
        gain, relevance = np.sqrt(setting.white_box("gain").scores), jmi.scores
        singles = np.column_stack([_unit(gain, k), _unit(np.sqrt(relevance), k)])
        merit = singles.mean(axis=1)
        short = np.sort(np.argsort(-merit, kind="stable")[:_SHORTLIST])
        places, relief = np.full(n, len(short)), np.zeros(n)
        places[short] = np.arange(len(short))
        relief[short] = np.sqrt(relief_weights(setting.dataset, short, gain[short]))
        singles = np.column_stack([singles, _unit(relief, k), np.ones(n)])

        correlation = setting.dataset.association().among(short)
        synergy = jmi.pairs.among(short) - relevance[short] - relevance[short, None]
        np.fill_diagonal(synergy, 0)
        top = np.argsort(-merit[short], kind="stable")[: 3 * k]
        synergy /= 2 * k * (synergy[np.ix_(top, top)].std() + 1e-4)
        pairs = np.dstack([_likeness(correlation), synergy, correlation**4 / 2])
        pairs = np.pad(pairs, ((0, 1), (0, 1), (0, 0)))
        return cls(singles, places, pairs, np.array(list(_WORTH.values())), 0.75 + merit / 4)

    @property
    def merit(self) -> Floats:
        """What each feature is expected to add on its own."""
        return self.singles @ self.weights[: self.singles.shape[1]]


def white_box_optima(setting: Setting, stage: Stage) -> Iterator[Features]:
    """The best valid set by each of a few qualities, as far as a fixed amount of work finds it."""
    for name in _STARTS:
        if name in ("jmi", "mrmr") and shape_of(stage.model).high > _MOST_FOR_PAIRS:
            continue
        question = replace(setting.question, quality=setting.white_box(name))
        fixed = question.size is not None
        best = Incumbent(
            stage.model, objective_for(stage.model, question.formula, question.k, fixed)
        )
        best.branch(stage.clock, _WORK)
        if best.features:
            yield best.features


def _unit(scores: Floats, k: int) -> Floats:
    """Rescale the scores so that the k best are 1 on average."""
    return np.asarray(scores / (np.sort(scores)[-k:].mean() or 1))


def _likeness(correlation: Floats) -> Floats:
    """Features are alike if the same features are close to them. This is a true covariance."""
    profiles = correlation**4 + np.eye(len(correlation))
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    return np.asarray(_SHARED * (profiles @ profiles.T - np.eye(len(correlation))))
