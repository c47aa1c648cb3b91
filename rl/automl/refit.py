"""The last stage: each member gains a model that has learnt from all rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.rl.automl.ensemble import Ensemble
from fsconstraints.rl.automl.fitting import Data, Fitted
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.trials import Member, PipelineTrial, Refit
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
    """Members that there is no time for keep their fold models alone."""
    rows = _affordable(ensemble, trials, task, data, pool.size, clock)
    larger = data
    if (most := max(rows.values(), default=0)) > len(data.y):
        drawn = np.random.default_rng(data.seed).permutation(task.dataset.train)
        larger = task.data(drawn[:most], [])
    refits = [
        Refit(trials[i].pipeline, trials[i].columns, trials[i].course, _head(larger, n, data))
        for i, n in rows.items()
    ]
    members = list(ensemble.members)
    for i, fitted in zip(rows, pool.gather(refits, clock), strict=True):
        if isinstance(fitted, Fitted):
            members[i] = _joined(members[i], fitted, rows[i] / len(data.folds[0][0]))
    return replace(ensemble, members=tuple(members))


def _affordable(
    ensemble: Ensemble,
    trials: Sequence[PipelineTrial],
    task: Task,
    data: Data,
    workers: int,
    clock: Clock,
) -> dict[int, int]:
    """How many rows each member may have, the weightiest first."""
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


def _head(larger: Data, n: int, own: Data) -> Data | None:
    """None for the rows that the workers have already."""
    return None if n == len(own.y) else replace(larger, X=larger.X[:n], y=larger.y[:n], rankings={})


def _joined(member: Member, fitted: Fitted, growth: float) -> Member:
    n = len(member.models)
    share = 0.6 if n > 1 else 1 - 0.4 / growth**2
    shares = np.append(np.full(n, (1 - share) / n), share)
    return replace(member, models=(*member.models, fitted), shares=shares)
