"""The agent's first action under rules: which of the solver's valid sets a pipeline gets.

The union of different sets would break a budget, so the ensemble is built on the leading set alone.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import OutOfTime
from fsconstraints.evaluation.intervals import paired_z
from fsconstraints.rl.automl.combining import row_losses
from fsconstraints.rl.automl.fitting import Data, usefulness
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.trials import Columns, Evaluate, PipelineTrial
from fsconstraints.rl.automl.workers import Pool, finished
from fsconstraints.runtime.clock import Clock, progress

_MOST_WEIGHED = 1000
_SELECTION_SHARE, _SELECTION_SECONDS, _WAITING_SHARE = 0.25, 60, 0.45
_LAST_CHALLENGE = 0.5
"""After this share of the search, too little is left to build an ensemble on another set."""
_TO_LEAD = 0.3
"""In standard errors."""
_HOPELESS = 1.25
"""A rival with this many times the leader's loss gets no further pipeline."""


@dataclass(frozen=True)
class Weigh:
    """A worker's job: score these columns by their importance to a forest."""

    columns: Columns

    def __call__(self, data: Data) -> Floats:
        rows, weights = np.arange(len(data.y)), np.zeros(len(data.levels))
        rows = np.random.default_rng(data.seed).permutation(rows)[:10_000]
        weights[list(self.columns)] = usefulness(data, rows, np.array(self.columns))
        return weights / (weights.sum() or 1)


class SetChoice:
    """Keeps the leading set, and lets its rivals challenge it with the best pipeline so far.

    `leader` is always valid, so the search may be cut short anywhere.
    """

    def __init__(self, task: Task, data: Data, first: Columns) -> None:
        self.leader, self.rivals = first, list[Columns]()
        self.notices: list[str] = []
        self._task, self._data = task, data
        self._met: set[tuple[Columns, str]] = set()
        """Each set with the models that it has been given."""

    def gather(self, pool: Pool, clock: Clock) -> None:
        """Lead with the default selection of `Problem`, filled up as far as the rules allow.

        An ensemble gains a little from weak columns, too little for a challenge to show. The rivals
        are the selection as it was, and the valid set of most importance to a forest.
        """
        progress.info("Selecting valid sets of columns")
        self.leader = self._default_selection(clock) or self.leader
        likeliest = self._data.likeliest(range(len(self._data.levels)), _MOST_WEIGHED)
        among = tuple(sorted({*likeliest, *self.leader}))
        (weights,) = pool.gather([Weigh(among)], clock.share(0.3))
        if isinstance(weights, np.ndarray):
            chosen = np.isin(np.arange(len(weights)), self.leader)
            filled, weightiest = (
                self._task.best_set(each, among, clock.share(0.05, at_most=10))
                for each in (weights + chosen / len(self.leader) ** 0.5, weights)
            )
            self.leader, *self.rivals = dict.fromkeys(
                filter(None, (filled, self.leader, weightiest))
            )

    def challenge(self, best: PipelineTrial, used: float, seconds: float) -> Evaluate | None:
        """The leader's best pipeline on a rival that has not yet had that model, if any."""
        model = best.pipeline.model
        rival = next((each for each in self.rivals if (each, model) not in self._met), None)
        if rival is None or used > _LAST_CHALLENGE:
            return None
        self._met |= {(rival, model), (self.leader, model)}
        return Evaluate(best.pipeline, rival, seconds, self._bar(best, rival))

    def judge(self, trial: PipelineTrial, best: PipelineTrial) -> bool:
        """Compare a rival's trial with the leader's best, and say whether the rival now leads."""
        if trial.columns not in self.rivals:
            return False
        bar = self._bar(best, trial.columns)
        if _HOPELESS * bar.mean() < trial.loss < np.inf:
            self.rivals.remove(trial.columns)
        elif trial.predictions is not None:
            losses = row_losses(self._data.truth, trial.predictions)
            if paired_z(bar - losses) > _TO_LEAD:
                self.rivals[self.rivals.index(trial.columns)] = self.leader
                self.leader = trial.columns
        return self.leader == trial.columns

    def _bar(self, best: PipelineTrial, rival: Columns) -> Floats:
        """The row losses for a rival to beat. A preference of weight 1 is a constant's loss."""
        assert best.predictions is not None
        data, bonus = self._data, self._task.bonus
        guess = -np.exp(data.log_prior) @ data.log_prior if data.n_classes else data.y.var()
        allowance = float(guess) * (bonus(rival) - bonus(best.columns))
        return row_losses(data.truth, best.predictions) + allowance

    def _default_selection(self, clock: Clock) -> Columns | None:
        """It runs in a thread, as no time limit can stop its kernels from compiling."""
        share = clock.share(_SELECTION_SHARE, at_most=_SELECTION_SECONDS)
        if clock.remaining == np.inf:
            return self._task.default_selection(Clock())
        if not clock.expired:
            threads = ThreadPoolExecutor(1)
            future = threads.submit(self._task.default_selection, share)
            threads.shutdown(wait=False)
            with suppress(OutOfTime):
                if finished([future], clock.share(_WAITING_SHARE)):
                    return future.result()
        self.notices.append(
            "There was no time to select columns by cross-validation, so a quicker choice was used."
        )
        return None
