"""The feature step under rules: a race between valid sets, which the solver proposes.

The union of different sets would break a budget, so the ensemble is built within the winner.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.data.dataset import Dataset
from fsconstraints.quality import fit_quality
from fsconstraints.rl.automl.agent import Preset
from fsconstraints.rl.automl.combining import row_losses
from fsconstraints.rl.automl.fitting import Data, usefulness
from fsconstraints.rl.automl.space import PipelineSpace
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.trials import Columns, Evaluate, PipelineTrial
from fsconstraints.rl.automl.workers import Pool
from fsconstraints.runtime.clock import Clock, progress

_SCORERS: tuple[Preset, ...] = (
    (("plain", "all", "lightgbm"), {"rate": 0.2, "leaf_rows": 5}),
    (("standard", "all", "ridge"), {"penalty": 10}),
    (("plain", "all", "extra_trees"), {}),
)
_SAMPLE_ROWS, _GAIN_WORK = 10_000, 4_000_000
_MOST_WEIGHED = 1000
_FRUITLESS = 20
_HANDICAP = 1.06
"""A forest must be this much better than the others to be worth its time."""


@dataclass(frozen=True)
class Weigh:
    """A worker's job: score these columns by a quality, as if there were no others."""

    quality: str
    columns: Columns

    def __call__(self, data: Data) -> Floats:
        rows = np.random.default_rng(data.seed).permutation(len(data.y))[:_SAMPLE_ROWS]
        columns, weights = np.array(self.columns), np.zeros(len(data.levels))
        work = len(rows) * len(columns) * (data.n_classes if data.n_classes > 2 else 1)
        if self.quality == "forest" or (self.quality == "importance" and work > _GAIN_WORK):
            weights[columns] = usefulness(data, rows, columns)
        else:
            frame = pd.DataFrame(data.X[np.ix_(rows, columns)]).rename(columns="{:09}".format)
            frame = frame.astype(dict.fromkeys(frame.columns[data.levels[columns] > 0], "category"))
            task = "classification" if data.n_classes else "regression"
            table = Dataset(frame, data.y[rows], task=task, random_state=data.seed, n_jobs=1)
            weights[columns] = fit_quality(self.quality, table).scores
        return weights / (weights.sum() or 1)


class SetRace:
    """Compares valid sets. `winner` is always valid, so the race may be cut short anywhere."""

    def __init__(self, task: Task, data: Data, first: Columns) -> None:
        self.winner = first
        self.trials: list[PipelineTrial] = []
        self._task, self._data = task, data
        self._rng = np.random.default_rng(data.seed)
        self._leader: PipelineTrial | None = None
        self._seen: set[Columns] = set()

    def run(self, pool: Pool, clock: Clock, most: int, batch: int) -> None:
        """First the best sets by several qualities, then changes to the leader, up to `most`."""
        self._pool, self._clock, self._most = pool, clock, most
        self._seconds = clock.remaining / 6
        likeliest = self._data.likeliest(range(len(self._data.levels)), _MOST_WEIGHED)
        self._all = tuple(sorted({*likeliest, *self.winner}))
        qualities = self._weighed(Weigh(name, self._all) for name in ("importance", "forest", "mi"))
        if not qualities:
            return
        prior = np.mean(qualities, axis=0)
        sets = self._sets([0.7 * qualities[0] + 0.3 * prior, prior**0.4, *qualities[::-1]])
        self._choose_scorer(next(sets, self.winner))
        for columns in sets:
            self._enter([columns])
        fruitless = 0
        while self._is_on and self._leader and fruitless < _FRUITLESS:
            pools = [Weigh("importance", self._widened(prior)) for _ in range(batch)]
            noise = self._rng.lognormal(0, 0.2 + 0.1 * fruitless, len(prior))
            changed = list(self._sets((w + 0.05 * prior) * noise for w in self._weighed(pools)))
            fruitless = 0 if self._enter(changed) else fruitless + 1

    @property
    def _is_on(self) -> bool:
        return len(self.trials) < self._most and not self._clock.expired

    def _weighed(self, tasks: Iterable[Weigh]) -> list[Floats]:
        results = self._pool.gather(tasks, self._clock.share(0.8), 4 * self._seconds + 2)
        return [result for result in results if isinstance(result, np.ndarray)]

    def _sets(self, weights: Iterable[Floats]) -> Iterator[Columns]:
        """Yield the best valid set for each array of column weights, unless it was tried."""
        for each in weights:
            if self._seen and not self._is_on:
                return
            clock = self._clock.share(at_most=min(self._seconds / 2, 10))
            columns = self._task.best_set(each, self._all, clock)
            if columns and columns not in self._seen:
                self._seen.add(columns)
                yield columns

    def _widened(self, prior: Floats) -> Columns:
        """The leader, perhaps less one column, and some others that might replace its columns."""
        rng, inside = self._rng, np.array(self.winner)
        outside = np.setdiff1d(self._all, inside)
        luck = (np.sqrt(prior[outside]) + 0.01) / rng.exponential(size=len(outside))
        joining = outside[np.argsort(-luck)[: max(3, len(inside) // 2)]]
        staying = rng.permutation(inside)[int(rng.integers(2) and len(inside) > 1) :]
        return tuple(np.union1d(staying, joining).tolist())

    def _choose_scorer(self, columns: Columns) -> None:
        """One cheap pipeline scores all sets: whichever does best on the first."""
        self.winner, space = columns, PipelineSpace(bool(self._data.n_classes), len(columns))
        scorers = [Evaluate(space.pipeline(*each), columns, self._seconds) for each in _SCORERS]
        trials = self._tried(scorers[: math.ceil(self._most / 3)])
        losses = {t: t.loss * _HANDICAP ** (t.pipeline.model == "extra_trees") for t in trials}
        self._leader = min(losses, key=losses.__getitem__, default=None)

    def _enter(self, sets: Sequence[Columns]) -> bool:
        """Cross-validate these sets, and say whether one of them has taken the lead."""
        if (leader := self._leader) is None or not self._is_on:
            return False
        bar = self._losses(leader)
        base = Evaluate(leader.pipeline, (), self._seconds, bar)
        entries = [
            replace(base, columns=columns, bar=bar + self._allowance(columns, leader))
            for columns in sets[: self._most - len(self.trials)]
        ]
        for trial in self._tried(entries):
            gains = self._losses(self._leader or leader) - self._losses(trial)
            lead = gains.mean() + self._allowance(trial.columns, self._leader or leader)
            if lead > 0.3 * gains.std() / math.sqrt(len(gains)):
                self._leader, self.winner = trial, trial.columns
        progress.info(
            "Racing valid sets: %d tried, the best of %d columns", len(self._seen), len(self.winner)
        )
        return self._leader is not leader

    def _allowance(self, columns: Columns, leader: PipelineTrial) -> float:
        """The loss that a set's preferences make up for. A weight of 1 is a constant's loss."""
        data = self._data
        guess = -np.exp(data.log_prior) @ data.log_prior if data.n_classes else data.y.var()
        return float(guess) * (self._task.bonus(columns) - self._task.bonus(leader.columns))

    def _tried(self, entries: Sequence[Evaluate]) -> list[PipelineTrial]:
        """Evaluate these entries, and return the trials that were scored on every fold."""
        results = self._pool.gather(entries, self._clock, 4 * self._seconds + 2)
        trials = [entry.outcome(result) for entry, result in zip(entries, results, strict=True)]
        self.trials += trials
        return [trial for trial in trials if trial.status == "scored"]

    def _losses(self, trial: PipelineTrial) -> Floats:
        assert trial.predictions is not None
        return row_losses(self._data.truth, trial.predictions)
