"""The portfolio: pipelines that were all tried on many tables, and which of them to try next.

A pipeline's result on a new table says much about the others, as they rise and fall together across
the stored tables. So the results so far give a normal distribution for each untried pipeline.
"""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from fsconstraints.core.arrays import Floats
from fsconstraints.rl.automl.space import Pipeline, PipelineSpace, Preset

PACKAGED = Path(__file__).with_name("portfolio.json")

_SQUASH = 0.3
"""Beyond about this logarithm of a loss over the least, it hardly matters how bad a pipeline is."""
_NEAR_ENOUGH = 0.05
"""A pipeline that is this far behind the best still helps the ensemble."""
_NOISE = 0.1
_POWER_OF_COST, _POWER_OF_PLACE = 0.5, 0.7


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Pipelines in the order in which each added most to the ensembles of the stored tables."""

    presets: list[Preset]
    costs: Floats
    """Roughly how long each pipeline takes, relative to the others."""
    meta: dict[str, dict[str, float]]
    """The meta-features of each stored table, by its name."""
    rewards: Floats
    """By table and pipeline, the least loss over the pipeline's own. NaN if it does not suit."""

    @staticmethod
    @functools.cache
    def packaged() -> Portfolio:
        """Read the portfolio that ships with the package."""
        content = json.loads(PACKAGED.read_text())
        pipelines, tables = content["pipelines"], content["tables"]
        return Portfolio(
            [(tuple(each["steps"]), each["settings"]) for each in pipelines],
            np.array([each["cost"] for each in pipelines]),
            {table["name"]: table["meta"] for table in tables},
            np.array([table["rewards"] for table in tables], float),
        )


class Recommender:
    """Chooses among the portfolio's pipelines. `weights` says how much each stored table counts."""

    def __init__(self, portfolio: Portfolio, weights: Floats, space: PipelineSpace) -> None:
        paths, places = space.paths(), dict[Pipeline, int]()
        for place, (steps, settings) in enumerate(portfolio.presets):
            if steps in paths:
                places.setdefault(space.pipeline(steps, settings), place)
        self.pipelines, self._places = list(places), np.array(list(places.values()))
        self._costs = portfolio.costs[self._places]
        stored = _regrets(portfolio.rewards)
        stored = np.where(np.isnan(stored), np.nanmedian(stored, axis=1, keepdims=True), stored)
        stored, shares = stored[:, self._places], weights / weights.sum()
        self._means = shares @ stored
        spread = (stored - self._means).T * shares @ (stored - self._means)
        # The constant leaves the level free, as the best result on this table is not yet known.
        self._covariance = (1 - _NOISE) * spread + np.diag(_NOISE * spread.diagonal() + 1e-6) + 1

    def best(
        self,
        rewards: Mapping[Pipeline, float],
        seconds: Mapping[Pipeline, float],
        barred: Container[Pipeline],
    ) -> Pipeline | None:
        """The pipeline of most expected improvement, less a discount for its cost and its place."""
        means, spreads = self.forecast(rewards)
        z = (_NEAR_ENOUGH - means) / spreads
        gains = spreads * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
        gains /= self._expected_costs(seconds) ** _POWER_OF_COST
        gains /= (1 + self._places) ** _POWER_OF_PLACE
        ranked = (self.pipelines[i] for i in np.argsort(-gains, kind="stable"))
        return next((pipeline for pipeline in ranked if pipeline not in barred), None)

    def forecast(self, rewards: Mapping[Pipeline, float]) -> tuple[Floats, Floats]:
        """The mean and standard deviation of how far each pipeline will be behind the best."""
        earned = np.array([rewards.get(pipeline, 0.0) for pipeline in self.pipelines])
        seen, covariance = np.flatnonzero(earned), self._covariance
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen])
        means = self._means + (_regrets(earned[seen]) - self._means[seen]) @ slopes
        variances = covariance.diagonal() - (covariance[seen] * slopes).sum(axis=0)
        return means, np.sqrt(np.maximum(variances, 1e-9))

    def _expected_costs(self, seconds: Mapping[Pipeline, float]) -> Floats:
        """The stored costs, corrected for each model by the time that it has taken here."""
        taken = np.array([seconds.get(pipeline, 0.0) for pipeline in self.pipelines])
        models, timed = np.array([pipeline.model for pipeline in self.pipelines]), taken > 0
        ratios = np.log(taken[timed] / self._costs[timed])
        factors = np.full(len(taken), np.median(ratios) if timed.any() else 0.0)
        for model in set(models[timed]):
            factors[models == model] = ratios[models[timed] == model].mean()
        return np.asarray(self._costs * np.exp(factors))


def _regrets(rewards: Floats) -> Floats:
    return np.asarray(_SQUASH * np.log1p(-np.log(np.maximum(rewards, 1e-3)) / _SQUASH))
