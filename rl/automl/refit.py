"""The last stage: each member gains a model that has learnt from all rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.rl.automl.ensemble import Ensemble
from fsconstraints.rl.automl.fitting import Data, Fitted
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.trials import PipelineTrial, Refit
from fsconstraints.rl.automl.workers import Pool
from fsconstraints.runtime.clock import Clock

_MOST_CELLS = 100_000_000


def refitted(
    ensemble: Ensemble,
    trials: Sequence[PipelineTrial],
    task: Task,
    data: Data,
    pool: Pool,
    clock: Clock,
) -> Ensemble:
    """Add a refitted model to each member that there is time for."""
    rows = _affordable(ensemble, trials, task, data, pool.size, clock)
    larger = data
    if (most := max(rows.values(), default=0)) > len(data.y):
        drawn = np.random.default_rng(data.seed).permutation(task.dataset.train)
        larger = task.data(drawn[:most], [])
    refits, members = [], list(ensemble.members)
    for i, n in rows.items():
        head = replace(larger, X=larger.X[:n], y=larger.y[:n], rankings={})
        sent = None if n == len(data.y) else head  # The workers already have the search's rows.
        refits.append(Refit(trials[i].pipeline, trials[i].columns, trials[i].course, sent))
    for i, fitted in zip(rows, pool.gather(refits, clock), strict=True):
        if isinstance(fitted, Fitted):
            n, growth = len(members[i].models), rows[i] / len(data.folds[0][0])
            share = 0.6 if n > 1 else 1 - 0.4 / growth**2
            shares = np.append(np.full(n, (1 - share) / n), share)
            members[i] = replace(members[i], models=(*members[i].models, fitted), shares=shares)
    return replace(ensemble, members=tuple(members))


def _affordable(
    ensemble: Ensemble,
    trials: Sequence[PipelineTrial],
    task: Task,
    data: Data,
    workers: int,
    clock: Clock,
) -> dict[int, int]:
    """Return how many rows there is time to refit each member on. Heavier members go first."""
    shares, spare, rows = ensemble.blend.shares, 0.9 * clock.remaining * workers, {}
    most = min(len(task.dataset.train), max(len(data.y), _MOST_CELLS // len(task.features)))
    for i in np.argsort(-shares, kind="stable").tolist():
        a_row = 1.2 * trials[i].seconds / sum(len(train) for train, _ in data.folds)
        part = min(1, 2 * shares[i] / shares[shares <= shares[i]].sum())
        seconds = min(spare * part if most > len(data.y) else spare, 0.85 * clock.remaining)
        if (n := int(min(most, seconds / a_row))) >= len(data.y):
            rows[i] = n
            spare -= n * a_row
    return rows
