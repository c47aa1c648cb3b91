"""The search for pipelines and their columns: the agent proposes, and workers evaluate."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future
from dataclasses import replace
from typing import Any

from fsconstraints.core.arrays import Floats
from fsconstraints.rl.automl.agent import PipelineAgent
from fsconstraints.rl.automl.combining import row_losses
from fsconstraints.rl.automl.ensemble import HOPELESS
from fsconstraints.rl.automl.fitting import Data
from fsconstraints.rl.automl.sets import SetChoice
from fsconstraints.rl.automl.space import Preset
from fsconstraints.rl.automl.trials import Columns, Evaluate, PipelineTrial
from fsconstraints.rl.automl.workers import Pool, finished
from fsconstraints.runtime.clock import Clock, progress

GENERATION = 4
"""Without a time limit, this many pipelines are proposed at once, for any number of workers."""

_KEPT_A_MODEL = 5
_FUTILE = 30
"""After this many pipelines without a result, something is wrong with the workers."""
_SHARE_A_TRIAL = 0.18


class PipelineSearch:
    """Evaluates the agent's proposals on the leading set, and the challenges of its rivals.

    `agent_for` makes the agent for a set of columns, given the pipelines to try first.
    """

    def __init__(
        self,
        data: Data,
        sets: SetChoice,
        agent_for: Callable[[Columns, Sequence[Preset]], PipelineAgent],
    ) -> None:
        self.data, self.sets, self._agent_for = data, sets, agent_for
        self.agent = agent_for(sets.leader, ())
        self.everything: list[PipelineTrial] = []
        """In the order of their results. Only the best few of each model keep their models."""
        self._is_timed = False

    @property
    def trials(self) -> list[PipelineTrial]:
        """Those on the leading set."""
        return [trial for trial in self.everything if trial.columns == self.sets.leader]

    @property
    def library(self) -> list[PipelineTrial]:
        """The candidates for the ensemble, best first."""
        return sorted((t for t in self.trials if t.member is not None), key=lambda t: t.loss)

    def by_count(self, pool: Pool, evaluations: int) -> None:
        """Try this many pipelines. No result depends on the clock or on the order of others."""
        spent = 0
        while spent < evaluations:
            wanted = range(min(GENERATION, evaluations - spent))
            pipelines = (self._next(spent / evaluations, math.inf) for _ in wanted)
            if not (entries := [entry for entry in pipelines if entry is not None]):
                return
            futures: Iterable[Future[Any]] = map(pool.submit, entries)
            if pool.size > 1:  # Otherwise one at a time, so that Ctrl-C keeps each result.
                futures = list(futures)
            for entry, future in zip(entries, futures, strict=True):
                finished([future], Clock())
                self._record(entry.outcome(future.result()))
            spent += len(entries)

    def by_time(self, pool: Pool, clock: Clock, evaluations: float, growth: float) -> None:
        """Search until only the time to refit on `growth` times the rows of a fold is left."""
        running: dict[Future[Any], Evaluate] = {}
        whole, spent, self._is_timed = clock.remaining, 0, True
        most_reserved = whole * (0.45 if growth > 2 else 0.25)
        while not clock.expired and (self.library or len(self.trials) < _FUTILE):
            reserve = min(self._refitting(growth) / pool.size, most_reserved)
            left = clock.remaining - reserve
            while len(running) < pool.size and spent < evaluations and left > whole / 50:
                used = max(1 - left / (whole - reserve), spent / evaluations)
                seconds = min(_SHARE_A_TRIAL * whole, left)
                if (entry := self._next(used, seconds)) is None:
                    break
                running[pool.submit(entry, 2 * _SHARE_A_TRIAL * whole + 1)] = entry
                spent += 1
            if not running:
                return
            patience = clock.share(at_most=max(left + reserve / 3, 0) if self.library else math.inf)
            done = finished(running, patience, FIRST_COMPLETED)
            for future in done:
                self._record(running.pop(future).outcome(future.result()))
            if not done:
                return

    def _refitting(self, growth: float) -> float:
        """Estimate the seconds to refit the best pipeline of each of the three best models."""
        seconds = sum(trial.seconds for trial in self._leaders()[:3])
        return 1.5 * growth * seconds / len(self.data.folds)

    def _leaders(self) -> list[PipelineTrial]:
        """The best trial of each model, best first."""
        best = {trial.pipeline.model: trial for trial in reversed(self.library)}
        return sorted(best.values(), key=lambda trial: trial.loss)

    def _next(self, used: float, seconds: float) -> Evaluate | None:
        library = self.library
        if (
            library
            and len(self.trials) > 1
            and (rival := self.sets.challenge(library[0], used, seconds))
        ):
            return rival
        if (pipeline := self.agent.propose(used)) is None:
            return None
        return Evaluate(pipeline, self.sets.leader, seconds, self._bar(pipeline.model))

    def _bar(self, model: str) -> Floats | None:
        """The row losses to beat: the best of the same model, as the ensemble needs variety."""
        if not (library := self.library):
            return None
        rival = next((trial for trial in library if trial.pipeline.model == model), None)
        close = rival is not None and rival.loss < HOPELESS * library[0].loss
        predictions = (rival if rival and close else library[0]).predictions
        assert predictions is not None
        losses = row_losses(self.data.truth, predictions)
        return losses if close else losses * HOPELESS

    def _record(self, trial: PipelineTrial) -> None:
        self.everything.append(trial)
        before, leaders = self.library, self._leaders()
        if trial.columns == self.sets.leader:
            self._teach(trial)
        elif before and self.sets.judge(trial, before[0]):
            known = [(each.pipeline.steps, dict(each.pipeline.settings)) for each in leaders[:2]]
            self.agent = self._agent_for(trial.columns, known)
            for earlier in self.trials:
                self._teach(earlier)
        library = self.library
        alike = [other for other in library if other.pipeline.model == trial.pipeline.model]
        for worse in alike[_KEPT_A_MODEL:]:
            self.everything[self.everything.index(worse)] = replace(worse, member=None)
        if library:
            message = "Pipelines tried: %d. The best is %s"
            progress.info(message, len(self.everything), library[0].pipeline)

    def _teach(self, trial: PipelineTrial) -> None:
        """Tell the agent the loss and, under a time limit, how long all folds would take."""
        self.agent.observe(trial.pipeline, trial.loss, trial.whole_seconds * self._is_timed)
