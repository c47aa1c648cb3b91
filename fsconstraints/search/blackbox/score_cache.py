"""The record of scored sets, through which every evaluation goes."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, MutableMapping, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

import numpy as np

from fsconstraints.core.errors import OutOfTime
from fsconstraints.dsl import evaluate
from fsconstraints.evaluation.scorer import Features, Job, Pace, Race, Scorer, Trial
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.question import Question

_FEWEST_TO_RACE = 3
_RECENT = 30


class ScoredSet(NamedTuple):
    """What is known of one set. It is "dropped" if it trailed too far after its first folds."""

    value: float
    """The score plus the preferences: an estimate if dropped, and -inf if failed."""
    state: Literal["complete", "dropped", "failed"]
    trial: Trial
    bonus: float

    @property
    def complete(self) -> bool:
        return self.state == "complete"

    @property
    def score(self) -> float:
        """The mean over the folds that were scored, without the preferences."""
        return statistics.fmean(self.trial.folds)


class ScoreCache:
    """Scores each set once, and counts the evaluations.

    `memory` holds the trials of earlier runs. They save fits, but count as evaluations like any
    others, so that a resumed search takes the same path as one that was never stopped.
    """

    def __init__(
        self,
        question: Question,
        scorer: Scorer,
        clock: Clock | None = None,
        memory: MutableMapping[Features, Trial] | None = None,
    ) -> None:
        self.question, self.scorer, self.clock = question, scorer, clock or Clock()
        self.entries: dict[Features, ScoredSet] = {}
        """In the order of their first evaluation."""
        self.memory = {} if memory is None else memory
        self._ceilings: dict[Features, float] = {}
        """The most that a set counts for, if a method has passed it over for another."""
        self._obeying: set[Features] = set()
        self._complete: list[ScoredSet] = []
        self._top, self._pace = -math.inf, Pace(self.clock)

    @property
    def spent(self) -> int:
        return len(self.entries)

    @property
    def failures(self) -> list[str]:
        return [e.trial.failure for e in self.entries.values() if e.trial.failure is not None]

    @property
    def curve(self) -> list[float]:
        """The best complete value after each evaluation."""
        values = [e.value if e.complete else -math.inf for e in self.entries.values()]
        return list(np.maximum.accumulate(values).tolist())

    def worth(self, features: Features) -> float:
        """What ranks a scored set: its value, unless it was passed over."""
        return min(self.entries[features].value, self._ceilings.get(features, math.inf))

    def rank_below(self, features: Features, other: Features) -> None:
        """Pass over one scored set for another, whatever their scores are or become."""
        ceiling = math.nextafter(self.worth(other), -math.inf)
        self._ceilings[features] = min(ceiling, self._ceilings.get(features, math.inf))

    def obeys(self, features: Features) -> bool:
        """Whether the plain evaluator finds that the set obeys the rules and the size."""
        if features not in self._obeying:
            chosen = self.question.catalog.numbered(features)
            if not chosen or evaluate.broken(self.question.rules, chosen):
                return False
            self._obeying.add(features)
        return True

    def score(self, sets: Iterable[Iterable[int]], to_beat: float | None = None) -> list[float]:
        """Score valid sets. Only a set that is new costs an evaluation.

        A set that is far from the value `to_beat` after its first folds is dropped there, and is
        taken up again if a later call asks less of it. `OutOfTime` keeps what was scored. The
        first evaluation is started however late it is.

        Parameters
        ----------
        sets : iterable of iterables of int
            Each set's feature numbers.
        to_beat : float, default=None
            The value that a set must approach to be scored on all folds. With None, all are.

        Returns
        -------
        list of float
            Each set's score plus its preferences, or minus infinity if its fit failed.
        """
        asked = [tuple(sorted(set(map(int, features)))) for features in sets]
        race = self._race(to_beat)
        jobs = [self._job(features, race) for features in dict.fromkeys(asked)]
        jobs = [self._recalled(job) for job in jobs if self._open(job)]
        unfinished = [job for job in jobs if self._open(job)]
        with closing(self.scorer.run(unfinished, self._pace)) as results:
            for trial, its_race in jobs:
                if self._open((trial, its_race)):
                    if self.entries:
                        self.clock.check()
                    trial = self.memory[trial.features] = next(results)
                    if self._open((trial, its_race)):
                        raise OutOfTime("The time limit passed while a set was being scored.")
                self._record(trial, its_race)
        return [self.entries[features].value for features in asked]

    def adopt(self, trials: Iterable[Trial]) -> None:
        """Enter the complete trials of other runs whose sets are valid here."""
        for trial in trials:
            known = self.entries.get(trial.features)
            new = known.state == "dropped" if known else self.obeys(trial.features)
            if new and len(trial.folds) == self.scorer.n_folds:
                self._record(trial, None)

    def _job(self, features: Features, race: Race | None) -> Job:
        if features in self.entries:
            trial, bonus = self.entries[features][2:]
        elif self.obeys(features):
            trial, bonus = Trial(features), self._bonus(features)
        else:
            raise RuntimeError(f"The set {features} breaks a rule, so it is not evaluated.")
        return trial, race and Race(race.to_beat - bonus, race.reference, race.spread)

    def _open(self, job: Job) -> bool:
        trial, race = job
        unfinished = trial.failure is None and len(trial.folds) < self.scorer.n_folds
        return unfinished and not (race and race.lost(trial.folds))

    def _recalled(self, job: Job) -> Job:
        """The job with the folds that `memory` has, up to where the set would be dropped."""
        trial, race = job
        known = self.memory.get(trial.features, trial)
        while len(trial.folds) < len(known.folds) and self._open((trial, race)):
            trial = Trial(trial.features, known.folds[: len(trial.folds) + 1])
        return trial, race

    def _race(self, to_beat: float | None) -> Race | None:
        if to_beat is None or not math.isfinite(to_beat) or self.scorer.n_folds < 2:
            return None
        if len(self._complete) < _FEWEST_TO_RACE:
            return None
        reference = min(self._complete, key=lambda entry: abs(entry.value - to_beat))
        others = [e.trial.folds for e in self._complete[-_RECENT:] if e is not reference]
        variances = (np.array(others) - reference.trial.folds).var(axis=1, ddof=1)
        spread = math.sqrt(variances.mean())
        return Race(to_beat, reference.trial.folds, spread) if spread else None

    def _record(self, trial: Trial, race: Race | None) -> None:
        bonus = self._bonus(trial.features)
        if trial.failure is not None:
            entry = ScoredSet(-math.inf, "failed", trial, bonus)
        elif race and len(trial.folds) < self.scorer.n_folds:
            entry = ScoredSet(race.estimate(trial.folds) + bonus, "dropped", trial, bonus)
        else:
            entry = ScoredSet(statistics.fmean(trial.folds) + bonus, "complete", trial, bonus)
            self._complete.append(entry)
            self._top = max(self._top, entry.value)
        self.entries[trial.features] = entry
        progress.info("Scored %d sets, the best at %.4g", self.spent, self._top)

    def _bonus(self, features: Sequence[int]) -> float:
        chosen = self.question.catalog.numbered(features)
        return float(evaluate.bonus(self.question.preferences, chosen))
