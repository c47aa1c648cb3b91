"""A model's cross-validated score as a black box, in batches that joblib may send anywhere."""

from __future__ import annotations

import time
import warnings
from collections.abc import Generator, Sequence

import pandas as pd

from fsconstraints.data.splits import Split
from fsconstraints.quality.fingerprint import fingerprint
from fsconstraints.quality.folds import folds_for
from fsconstraints.quality.model import Case, Judge
from fsconstraints.quality.scorer import Job, Trial, continued

# Workers pay off once sets take this many seconds each, and have taken this many in all.
_FOR_THREADS = 0.03, 0.1
_FOR_PROCESSES = 0.1, 4.0


class CrossValidation:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.folds = folds_for(judge.dataset, judge.spec.cv)
        self.n_folds = len(self.folds)
        self._metric = judge.metric(*(test for _, test in self.folds))
        self.name = f"cross-validated {self._metric.name} of {judge.name}"
        self._sets, self._seconds = 0, 0.0

    def run(self, jobs: Sequence[Job]) -> Generator[Trial]:
        for position, job in enumerate(jobs):
            if self._wants_workers(len(jobs) - position):
                yield from self._by_workers(jobs[position:])
                return
            start = time.perf_counter()
            trial = _scored(self._case(job), self.folds, job)
            self._seconds += (time.perf_counter() - start) * bool(self._sets)  # Less the imports.
            self._sets += 1
            yield trial

    def digest(self) -> str:
        judge, dataset = self.judge, self.judge.dataset
        table = pd.DataFrame(dataset.original(dataset.names, dataset.train))
        model = judge.own.prototype if judge.own else (judge.spec.named, dataset.random_state)
        target = dataset.original_target(dataset.train)
        scoring = judge.spec.scoring, self._metric.name
        return fingerprint(table, target, judge.weights, self.folds, model, scoring)

    def _case(self, job: Job) -> Case:
        return self.judge.case(job[0].features, self._metric)

    def _wants_workers(self, n_jobs_left: int) -> bool:
        from joblib.parallel import LokyBackend, get_active_backend

        if self.judge.dataset.n_jobs == 1:
            return False
        if not isinstance(get_active_backend()[0], LokyBackend):  # The user has chosen one.
            return True
        each, in_all = _FOR_PROCESSES if self.judge.own else _FOR_THREADS
        return n_jobs_left > 1 and self._seconds > max(in_all, each * self._sets)

    def _by_workers(self, jobs: Sequence[Job]) -> Generator[Trial]:
        """Threads serve only the named models, as other estimators may share random state."""
        from joblib import Parallel, delayed

        prefer = None if self.judge.own else "threads"
        parallel = Parallel(self.judge.dataset.n_jobs, prefer=prefer, return_as="generator")
        trials = parallel([delayed(_scored)(self._case(job), self.folds, job) for job in jobs])
        try:
            for trial in trials:  # noqa: UP028 (`yield from` would close it with the warning)
                yield trial
        finally:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* tasks ", UserWarning, "joblib")
                trials.close()


def _scored(case: Case, folds: Sequence[Split], job: Job) -> Trial:
    return continued(job, len(folds), lambda k: case.evaluate(*folds[k], checked=k > 0).score)
