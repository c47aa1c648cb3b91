"""Cross-validates a model on batches of sets, in this process or on joblib's workers."""

from __future__ import annotations

import itertools
import numbers
import time
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import pandas as pd
from joblib.parallel import LokyBackend, Parallel, delayed, effective_n_jobs, get_active_backend

from fsconstraints.data.splits import Split
from fsconstraints.evaluation.folds import folds_for
from fsconstraints.evaluation.model import ModelEvaluator, SetEvaluator
from fsconstraints.evaluation.scorer import Job, Pace, Trial, continue_trial
from fsconstraints.io.fingerprint import fingerprint

# Workers pay off once sets take this many seconds each, and have taken this many in all.
_FOR_THREADS = 0.03, 0.1
_FOR_PROCESSES = 0.1, 4.0


class CrossValidation:
    """A `Scorer` that fits a model to each fold, and uses workers once they pay off."""

    def __init__(self, evaluator: ModelEvaluator) -> None:
        self.evaluator = evaluator
        self.folds = folds_for(evaluator.dataset, evaluator.spec.cv)
        self.n_folds = len(self.folds)
        self._metric = evaluator.metric(*(test for _, test in self.folds))
        self.name = f"cross-validated {self._metric.name} of {evaluator.name}"
        self.runs_user_code = evaluator.own is not None or callable(evaluator.spec.scoring)
        self._sets, self._seconds = 0, 0.0

    def run(self, jobs: Sequence[Job], pace: Pace) -> Generator[Trial]:
        for position, job in enumerate(jobs):
            if self._wants_workers(len(jobs) - position):
                yield from self._by_workers(jobs[position:], pace)
                return
            start = time.perf_counter()
            trial = _scored(self._for_set(job), self.folds, job, pace)
            self._seconds += (time.perf_counter() - start) * bool(self._sets)  # Less the imports.
            self._sets += 1
            yield trial

    def digest(self) -> str:
        evaluator, dataset = self.evaluator, self.evaluator.dataset
        table = pd.DataFrame(dataset.original(dataset.names, dataset.train))
        target = dataset.original_target(dataset.train)
        model: Any = evaluator.spec.named, dataset.random_state
        if evaluator.own:
            parts = {"": evaluator.own.prototype, **evaluator.own.prototype.get_params()}
            model = {name: _by_name(part) for name, part in parts.items()}
        scoring = _by_name(evaluator.spec.scoring), self._metric.name
        return fingerprint(table, target, evaluator.weights, self.folds, model, scoring)

    def _for_set(self, job: Job) -> SetEvaluator:
        return self.evaluator.for_set(job[0].features, self._metric)

    def _wants_workers(self, n_jobs_left: int) -> bool:
        if self.evaluator.dataset.n_jobs == 1:
            return False
        backend = _backend()
        threads = getattr(backend, "supports_sharedmem", False)
        if threads and self.evaluator.own:  # Its fits may share random state, as liblinear's do.
            return False
        # Within another pool's worker, joblib has chosen the back end. Otherwise the user has.
        if not backend.nesting_level and not isinstance(backend, LokyBackend):
            return True
        each, in_all = _FOR_PROCESSES if self.evaluator.own else _FOR_THREADS
        return n_jobs_left > 1 and self._seconds > max(in_all, each * self._sets)

    def _by_workers(self, jobs: Sequence[Job], pace: Pace) -> Generator[Trial]:
        n_jobs, prefer = self.evaluator.dataset.n_jobs, None if self.evaluator.own else "threads"
        tasks = (delayed(_scored)(self._for_set(job), self.folds, job, pace) for job in jobs)
        if not _backend().supports_return_generator:
            with Parallel(n_jobs, prefer=prefer) as parallel:
                while wave := list(itertools.islice(tasks, effective_n_jobs(n_jobs))):
                    yield from parallel(wave)
            return
        trials = Parallel(n_jobs, prefer=prefer, return_as="generator")(tasks)
        try:
            for trial in trials:  # noqa: UP028 (`yield from` would close it, and joblib would warn)
                yield trial
        finally:
            with suppress(CancelledError):
                trials.throw(CancelledError())


def _backend() -> Any:
    """The joblib back end in force. A mere preference for threads or processes is ignored."""
    return get_active_backend(prefer=None)[0]


def _by_name(value: Any) -> Any:
    """Replace a function or an object with its name, which stays the same between runs."""
    if value is None or isinstance(value, str | numbers.Number):
        return value
    return getattr(value, "__name__", type(value).__name__)


def _scored(one_set: SetEvaluator, folds: Sequence[Split], job: Job, pace: Pace) -> Trial:
    return continue_trial(job, len(folds), lambda k: one_set.evaluate(*folds[k], k > 0).score, pace)
