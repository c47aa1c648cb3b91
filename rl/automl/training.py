"""From a task to a finished model: select valid sets, start warm, search, blend and refit."""

from __future__ import annotations

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.explain.wording import counted
from fsconstraints.rl.automl.agent import DEFAULTS, PipelineAgent
from fsconstraints.rl.automl.ensemble import Ensemble, select
from fsconstraints.rl.automl.fitting import Data
from fsconstraints.rl.automl.leaderboard import Leaderboard, LeaderboardRow, scores_of
from fsconstraints.rl.automl.meta import Describe
from fsconstraints.rl.automl.model import AutoModel
from fsconstraints.rl.automl.refit import refitted
from fsconstraints.rl.automl.search import PipelineSearch
from fsconstraints.rl.automl.sets import SetChoice
from fsconstraints.rl.automl.space import PipelineSpace, Preset
from fsconstraints.rl.automl.store import Run, WarmStart, warm_start
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.trials import Columns, Evaluate, PipelineTrial
from fsconstraints.rl.automl.workers import Pool
from fsconstraints.runtime.clock import Clock, progress

_SECONDS = 60
_MOST_WORKERS = 8
_CELLS_FOR_WORKERS = 5000
_FALLBACK_CELLS, _FALLBACK_COLUMNS = 100_000, 200


@dataclass(frozen=True)
class SearchBudget:
    """The time and the number of evaluations that a search may use. None is no limit."""

    clock: Clock
    seconds: float | None
    evaluations: int | None

    @classmethod
    def starting_now(cls, time_limit: object, evaluations: object) -> SearchBudget:
        """Check the user's limits, and start the clock."""
        count = None if evaluations is None else whole("evaluations", evaluations)
        auto = isinstance(time_limit, str) and time_limit == "auto"
        seconds = (None if count else _SECONDS) if auto else time_limit
        clock = Clock(seconds)  # type: ignore[arg-type]
        if clock.remaining < math.inf:
            return cls(clock, float(seconds), count)  # type: ignore[arg-type]
        if count is None:
            raise Error("The search would never end. Give a time limit, evaluations, or both.")
        return cls(clock, None, count)


class Trainer:
    """Runs the stages of a search. The time limit or Ctrl-C may end any of them."""

    def __init__(
        self,
        task: Task,
        budget: SearchBudget,
        runs: Mapping[str, Run],
        agent: Callable[..., PipelineAgent] = PipelineAgent,
    ) -> None:
        self.task, self.budget, self._runs, self._agent = task, budget, runs, agent
        self.data = task.sample(budget.seconds)
        self.sets = SetChoice(task, self.data, task.first_set(self.data, budget.clock))
        self.start, self._meta = WarmStart(), dict[str, float]()
        self.chosen: list[PipelineTrial] = []

    @functools.cached_property
    def search(self) -> PipelineSearch:
        """The search. It is first read once the sets and the warm start are known."""
        return PipelineSearch(self.data, self.sets, self._agent_for)

    def _agent_for(self, columns: Columns, known: Sequence[Preset]) -> PipelineAgent:
        return self._agent(space_for(self.data, len(columns)), self.data.seed, self.start, known)

    def run(self) -> AutoModel:
        """Go through all stages, and return the best model that they leave."""
        clock, interrupted, ensemble = self.budget.clock, False, None
        with closing(Pool(self.data, self._processes(), clock)) as pool:
            self.fallback, self._fallback_truth = _fallback(self.data, self.sets.leader)
            try:
                progress.info("Starting the search")
                if not self.task.is_free:
                    self.sets.gather(pool, self._working())
                self._search(pool)
                longest = (self.budget.seconds or math.inf) / 25
                ensemble = self._blend(clock.share(0.5, at_most=longest))
                if self.search.library:
                    progress.info("Fitting the ensemble's members on all rows")
                    given = self.chosen, self.task, self.data, pool, self._working()
                    ensemble = refitted(ensemble, *given)
            except KeyboardInterrupt:
                interrupted = True
        return self._model(ensemble or self._blend(clock.share(at_most=1)), interrupted)

    def _processes(self) -> int:
        """How many workers to start: none, without a time limit to keep or work to share.

        Fits in this process borrow its BLAS settings, so only the main thread may run them.
        """
        from joblib import effective_n_jobs

        n = int(effective_n_jobs(asked := self.task.dataset.n_jobs))
        if asked < 0:  # Within another pool's worker, this variable is its share of the cores.
            share = os.environ.get("OMP_NUM_THREADS", "")
            n = min(n, _MOST_WORKERS, int(share) or n if share.isdecimal() else n)
        alone = n == 1 or self.data.X.size < _CELLS_FOR_WORKERS
        if self.budget.seconds is not None or not alone:
            return n
        return 0 if threading.current_thread() is threading.main_thread() else 1

    def _search(self, pool: Pool) -> None:
        clock, budget, columns = self._working(), self.budget, self.sets.leader
        (meta,) = pool.gather([Describe(columns)], clock, clock.remaining / 5 + 1)
        self._meta = meta if isinstance(meta, dict) else {}
        self.start, left = warm_start(self._runs, self._meta), budget.evaluations or math.inf
        if budget.seconds is None:
            self.search.by_count(pool, int(left))
        else:
            growth = len(self.task.dataset.train) / len(self.data.folds[0][0])
            self.search.by_time(pool, clock.share(0.98), left, growth)

    def _working(self) -> Clock:
        """The time left, less a moment to stop the workers and put the model together."""
        clock, closing_up = self.budget.clock, 0.05 + 2e-5 * len(self.sets.leader)
        return clock.share(at_most=max(clock.remaining - closing_up, 0))

    def _blend(self, clock: Clock) -> Ensemble:
        progress.info("Building the ensemble")
        self._truth = self.data.truth if self.search.library else self._fallback_truth
        library = self.search.library or [self.fallback]
        predictions = [trial.predictions for trial in library if trial.predictions is not None]
        kinds = [trial.pipeline.model for trial in library]
        members, blend, self._predictions = select(predictions, kinds, self._truth, clock)
        self.chosen = [library[i] for i in members]
        return Ensemble(tuple(t.member for t in self.chosen if t.member), blend)

    def _model(self, ensemble: Ensemble, interrupted: bool) -> AutoModel:
        task, offered = self.task, self.chosen[0].columns
        models = (model for member in ensemble.members for model in member.models)
        read = tuple(sorted({j for model in models for j in model.encoder.columns.tolist()}))
        kept = task.obeys(read) and task.bonus(read) >= task.bonus(offered)
        columns = read if kept else offered
        if not (task.obeys(columns) and set(read) <= set(columns)):
            raise RuntimeError(f"The model's columns {task.set_of(read)} break the rules.")
        inputs = dict(zip(columns, task.inputs(columns), strict=True))
        return AutoModel(
            task.columns,
            task.named,
            tuple(inputs.get(j) for j in range(len(task.features))),
            task.dataset.target_name,
            task.classes,
            task.unit,
            ensemble,
            self._leaderboard(ensemble, columns, interrupted),
            self.search.agent.run(self._meta) if self._meta else None,
        )

    def _leaderboard(self, ensemble: Ensemble, columns: Columns, interrupted: bool) -> Leaderboard:
        task, trials, everything = self.task, self.search.trials, self.search.everything
        weights = dict(zip(self.chosen, ensemble.blend.shares.tolist(), strict=True))
        scores = functools.partial(scores_of, self._truth, unit=task.unit)
        rows = [
            LeaderboardRow(
                str(trial.pipeline),
                dict(trial.pipeline.settings),
                trial.status,
                {} if trial.predictions is None else scores(trial.predictions),
                weights.get(trial, 0.0),
                trial.seconds,
            )
            for trial in dict.fromkeys([*trials, *self.chosen])
        ]
        spent = len(everything) >= (self.budget.evaluations or math.inf)
        stop = "evaluations" if spent else "time_limit"
        stop = stop if self.search.agent.table.paths else "exhausted"
        return Leaderboard(
            list(task.set_of(columns)),
            task.rules,
            task.budgets(columns),
            scores(self._predictions),
            rows,
            0 if task.is_free else len({trial.columns for trial in everything}),
            len(everything),
            self.start.neighbours,
            "interrupted" if interrupted else stop,
            self.budget.clock.elapsed,
            [*task.notices, *self.sets.notices, *self._notices(interrupted)],
        )

    def _notices(self, interrupted: bool) -> Iterator[str]:
        if interrupted:
            yield "The search was interrupted, so the model is the best so far."
        if failed := [trial for trial in self.search.trials if trial.status == "failed"]:
            yield (
                f"{len(failed)} of {counted(len(self.search.trials), 'pipeline')} failed. The "
                f"first was {failed[0].pipeline}: {failed[0].failure.rstrip('.')}."
            )
        if self.chosen[0] is self.fallback:
            advice = "" if interrupted or failed else " Allow more time."
            yield f"No pipeline was finished, so the model is a quick linear one.{advice}"
        if len(self.data.y) < (rows := len(self.task.dataset.train)):
            yield f"The search used {len(self.data.y):,} of the {rows:,} rows."


def space_for(data: Data, n_columns: int) -> PipelineSpace:
    """The pipelines that suit so many columns of this table."""
    y = data.y
    skewed = y.min() >= 0 and ((y - y.mean()) ** 3).mean() > 0.5 * y.std() ** 3
    return PipelineSpace(bool(data.n_classes), n_columns, not data.n_classes and bool(skewed))


def _fallback(data: Data, columns: Columns) -> tuple[PipelineTrial, Floats]:
    """A linear model that takes a moment in this process, and its validation targets."""
    used, rng = data.likeliest(columns, _FALLBACK_COLUMNS), np.random.default_rng(data.seed)
    most = _FALLBACK_CELLS // (len(used) + 10 * np.count_nonzero(data.levels[list(used)]) + 20)
    folds = [(rng.permutation(train)[:most], test[:most]) for train, test in data.folds[-3:]]
    pipeline = PipelineSpace(bool(data.n_classes), 1).pipeline(DEFAULTS[0])
    small = replace(data, folds=folds)
    return replace(Evaluate(pipeline, used)(small), columns=columns), small.truth
