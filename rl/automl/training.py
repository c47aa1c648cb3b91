"""From a task to a finished model: race the sets, start warm, search, blend and refit."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.arrays import Floats
from fsconstraints.clock import Clock, progress
from fsconstraints.errors import Error, whole
from fsconstraints.rl.automl.agent import DEFAULTS, Agent
from fsconstraints.rl.automl.ensemble import Ensemble, select
from fsconstraints.rl.automl.fitting import Data, Fitted
from fsconstraints.rl.automl.leaderboard import leaderboard
from fsconstraints.rl.automl.meta import Describe
from fsconstraints.rl.automl.model import Model
from fsconstraints.rl.automl.race import Race
from fsconstraints.rl.automl.search import Search
from fsconstraints.rl.automl.space import Space
from fsconstraints.rl.automl.store import Run, Start, warm_start
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.trials import Columns, Evaluate, Member, Refit, Trial
from fsconstraints.rl.automl.workers import Pool

_SECONDS = 60
_MOST_WORKERS = 8
_CELLS_FOR_WORKERS = 5000
_RACE_SHARE, _MOST_SETS = 0.3, 60
_FALLBACK_CELLS, _FALLBACK_COLUMNS = 100_000, 200
_REFIT_CELLS = 100_000_000


@dataclass(frozen=True)
class Budget:
    clock: Clock
    seconds: float | None
    evaluations: int | None

    @classmethod
    def starting_now(cls, time_limit: object, evaluations: object) -> Budget:
        count = None if evaluations is None else whole("evaluations", evaluations)
        auto = isinstance(time_limit, str) and time_limit == "auto"
        seconds = (None if count else _SECONDS) if auto else time_limit
        clock = Clock(seconds)  # type: ignore[arg-type]
        if clock.remaining < math.inf:
            return cls(clock, float(seconds), count)  # type: ignore[arg-type]
        if count is None:
            raise Error("The search would never end. Give a time limit, evaluations, or both.")
        return cls(clock, None, count)


class Training:
    """Each stage leaves a usable model behind, for the time limit or Ctrl-C to end on."""

    def __init__(
        self,
        task: Task,
        budget: Budget,
        runs: Mapping[str, Run],
        agent: Callable[..., Agent] = Agent,
    ) -> None:
        self.task, self.budget, self._runs, self._agent = task, budget, runs, agent
        first = task.check_feasible(budget.clock)
        self.data = task.sample(budget.seconds)
        self.race = Race(task, self.data, first)
        self.search: Search | None = None
        self.start, self._meta = Start(), dict[str, float]()
        self.chosen: list[Trial] = []
        self.ensemble: Ensemble | None = None

    def run(self) -> Model:
        clock, interrupted = self.budget.clock, False
        with closing(Pool(self.data, self._processes(), clock)) as pool:
            self._first_set()
            self.fallback, self._fallback_truth = _fallback(self.data, self.race.winner)
            try:
                self._explore(pool)
                self._blend(clock.share(0.5, at_most=(self.budget.seconds or math.inf) / 25))
                self._refit(pool)
            except KeyboardInterrupt:
                interrupted = True
        if self.ensemble is None:
            self._blend(clock.share(at_most=1))
        return self._model(interrupted)

    def _processes(self) -> int:
        """None, if there is neither a time limit to keep nor work to share."""
        from joblib import effective_n_jobs

        n = int(effective_n_jobs(asked := self.task.dataset.n_jobs))
        if asked < 0:  # Within another pool's worker, this variable is its share of the cores.
            share = os.environ.get("OMP_NUM_THREADS", "")
            n = min(n, _MOST_WORKERS, int(share) or n if share.isdecimal() else n)
        alone = n == 1 or self.data.X.size < _CELLS_FOR_WORKERS
        return 0 if self.budget.seconds is None and alone else n

    def _first_set(self) -> None:
        """A fair set by correlation, in case the race never ends a round."""
        if not self.task.is_free:
            from fsconstraints.quality.filters import correlation

            dataset, features = self.task.dataset, self.task.features
            rows = dataset.train[:: 1 + len(dataset.train) * len(features) // 1_000_000]
            weights = correlation(dataset.subset(rows), features).scores[features]
            found = self.task.greedy_set(weights, self.budget.clock.share(0.1))
            self.race.winner = found or self.race.winner

    def _explore(self, pool: Pool) -> None:
        clock, (seconds, evaluations) = (
            self._working(),
            (self.budget.seconds, self.budget.evaluations),
        )
        progress.info("Starting the search")
        if not self.task.is_free:
            pool.gather([Describe(self.race.winner[:1])], clock)  # The race starts with a worker.
            most = (
                _MOST_SETS if evaluations is None else min(_MOST_SETS, math.ceil(evaluations / 3))
            )
            self.race.run(pool, clock.share(_RACE_SHARE), most, pool.size if seconds else 1)
        columns = self.race.winner
        if isinstance(
            meta := pool.gather([Describe(columns)], clock, (seconds or math.inf) / 5 + 1)[0], dict
        ):
            self._meta, self.start = meta, warm_start(self._runs, meta)
        space = Space(bool(self.data.n_classes), len(columns), _is_skewed(self.data))
        agent = self._agent(space, self.data.seed, self.start.values, self.start.tips)
        self.search = search = Search(self.data, columns, agent, self._raced())
        left = (evaluations or math.inf) - len(self.race.trials)
        if seconds is None:
            search.by_count(pool, int(left))
        else:
            growth = len(self.task.dataset.train) / len(self.data.folds[0][0])
            search.by_time(pool, clock.share(0.98), left, growth)

    def _working(self) -> Clock:
        """Leaves a moment to stop the workers and put the model together."""
        clock, closing_up = self.budget.clock, 0.05 + 1e-4 * len(self.race.winner)
        return clock.share(at_most=max(clock.remaining - closing_up, 0))

    def _raced(self) -> list[Trial]:
        return [trial for trial in self.race.trials if trial.columns == self.race.winner]

    def _blend(self, clock: Clock) -> None:
        progress.info("Building the ensemble")
        library = self.search.library if self.search else [t for t in self._raced() if t.member]
        self.truth = self.data.truth if library else self._fallback_truth
        library = library or [self.fallback]
        predictions = [trial.predictions for trial in library if trial.predictions is not None]
        members, blend, self.predictions = select(predictions, self.truth, clock)
        self.chosen = [library[i] for i in members]
        self.ensemble = Ensemble(tuple(t.member for t in self.chosen if t.member), blend)

    def _refit(self, pool: Pool) -> None:
        """The weightiest members first, on all rows, or as many as there is time for."""
        assert self.ensemble is not None
        progress.info("Fitting the ensemble's members on all rows")
        clock, refits = self._working(), dict[int, Refit]()
        spare, train = 0.9 * clock.remaining * pool.size, self.task.dataset.train
        in_a_fold, shares = len(self.data.folds[0][0]), self.ensemble.blend.shares
        larger: dict[int, Data] = {}
        for i, trial in enumerate(self.chosen):
            a_row = 1.2 * trial.seconds / len(self.data.folds) / in_a_fold
            seconds = min(spare * min(1, 2 * shares[i] / shares[i:].sum()), 0.8 * clock.remaining)
            rows = int(min(len(train), seconds / a_row, _REFIT_CELLS / len(self.task.features)))
            if rows >= len(self.data.y) and trial is not self.fallback:
                if rows > len(self.data.y) and rows not in larger:
                    drawn = np.random.default_rng(self.data.seed).permutation(train)[:rows]
                    larger[rows] = self.task.data(np.sort(drawn), [])
                refits[i] = Refit(trial.pipeline, trial.columns, trial.rounds, larger.get(rows))
                spare -= rows * a_row
        members = list(self.ensemble.members)
        for i, fitted in zip(refits, pool.gather(refits.values(), clock), strict=True):
            if isinstance(fitted, Fitted):
                members[i] = _with_refit(
                    members[i], fitted, len((refits[i].data or self.data).y) / in_a_fold
                )
        self.ensemble = replace(self.ensemble, members=tuple(members))

    def _model(self, interrupted: bool) -> Model:
        assert self.ensemble is not None
        task, offered = self.task, self.chosen[0].columns
        models = (model for member in self.ensemble.members for model in member.models)
        read = tuple(
            np.unique(np.concatenate([model.encoder.columns for model in models])).tolist()
        )
        kept = task.obeys(read) and task.bonus(read) >= task.bonus(offered)
        columns = read if kept else offered
        if not (task.obeys(columns) and set(read) <= set(columns)):
            raise RuntimeError(f"The model's columns {task.set_of(read)} break the rules.")
        inputs = dict(zip(columns, task.inputs(columns), strict=True))
        run = Run.of(self._meta, self.search.agent) if self.search and self._meta else None
        return Model(
            task.columns,
            task.named,
            tuple(inputs.get(j) for j in range(len(task.features))),
            task.dataset.target_name,
            task.classes,
            task.unit,
            self.ensemble,
            leaderboard(self, columns, interrupted),
            run,
        )


def _with_refit(member: Member, fitted: Fitted, growth: float) -> Member:
    n = len(member.models)
    share = 0.5 if n > 1 else 1 - 0.4 / growth**2
    shares = np.append(np.full(n, (1 - share) / n), share)
    return replace(member, models=(*member.models, fitted), shares=shares)


def _is_skewed(data: Data) -> bool:
    y = data.y
    return not data.n_classes and y.min() >= 0 and ((y - y.mean()) ** 3).mean() > 0.5 * y.std() ** 3


def _fallback(data: Data, columns: Columns) -> tuple[Trial, Floats]:
    """A linear model that takes a moment in this process, and its validation targets."""
    used, rng = columns[:_FALLBACK_COLUMNS], np.random.default_rng(data.seed)
    most = _FALLBACK_CELLS // (len(used) + 10 * np.count_nonzero(data.levels[list(used)]) + 20)
    folds = [(rng.permutation(train)[:most], test[:most]) for train, test in data.folds[-3:]]
    pipeline, small = (
        Space(bool(data.n_classes), 1).pipeline(DEFAULTS[0]),
        replace(data, folds=folds),
    )
    return replace(Evaluate(pipeline, used)(small), columns=columns), small.truth
