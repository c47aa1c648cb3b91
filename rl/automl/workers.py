"""Runs jobs in processes that can be killed, so that no fit can outlast the time limit."""

from __future__ import annotations

import faulthandler
import functools
import math
import queue
import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ALL_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from threadpoolctl import ThreadpoolController

from fsconstraints.core.errors import OutOfTime
from fsconstraints.rl.automl.trees import load_libraries
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.processes import POLL_SECONDS, ChildProcess, connect_to_parent
from fsconstraints.runtime.silence import quietly

Job = Callable[[Any], Any]
"""Takes the data that all jobs share."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LONGEST_WAIT = 3600 * 24 * 30


@dataclass(frozen=True)
class Failure:
    """The result of a job that raised an error, crashed or ran out of time."""

    cause: str
    timed_out: bool = False


class Pool:
    """Worker processes that share `data`. With 0 `processes`, jobs run here when submitted."""

    def __init__(self, data: Any, processes: int, clock: Clock) -> None:
        self.size, self._data = max(processes, 1), data
        self._workers = [_Worker(data, clock) for _ in range(processes)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(self.size)
        for worker in self._workers:
            self._idle.put(worker)

    def submit(self, job: Job, limit: float = math.inf) -> Future[Any]:
        """The result is a `Failure` if the job raises, crashes or runs over `limit` seconds."""
        if self._workers:
            return self._threads.submit(self._run, job, limit)
        done: Future[Any] = Future()
        with _thread_pools().limit(limits=1):  # As in a worker, for the same results.
            done.set_result(_guarded(job, self._data))
        return done

    def gather(self, jobs: Iterable[Job], clock: Clock, limit: float = math.inf) -> list[Any]:
        """A result for each job, in order. Those not done in time have failed."""
        futures = [self.submit(job, limit) for job in jobs]
        finished(futures, clock)
        late = Failure("the time limit passed", timed_out=True)
        return [late if f.cancel() or not f.done() else f.result() for f in futures]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, job: Job, limit: float) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(job, limit)
        finally:
            self._idle.put(worker)


_thread_pools = functools.cache(ThreadpoolController)


def finished(
    futures: Collection[Future[Any]], clock: Clock, until: str = ALL_COMPLETED
) -> set[Future[Any]]:
    """Wait for all the futures, or for the first, and return those that are done in time."""
    while True:
        done, pending = wait(futures, min(clock.remaining, POLL_SECONDS), until)
        if not pending or clock.expired or (done and until != ALL_COMPLETED):
            return done


class _Worker:
    """One process at a time. After a crash or a kill, the next job starts another."""

    def __init__(self, data: Any, clock: Clock) -> None:
        self._data, self._clock = data, clock
        self._lock, self._closed, self._ready = threading.Lock(), False, False
        self._child: ChildProcess | None = None
        with suppress(OSError):  # The first job tries again, and reports it.
            self._start()

    def run(self, job: Job, limit: float) -> Any:
        try:
            child = self._start()
            if not self._ready:  # Its start does not count against the job's limit.
                child.send((self._data, min(self._clock.remaining, _LONGEST_WAIT)))
                self._ready = child.receive(Clock())
            child.send(job)
            return child.receive(Clock().share(at_most=limit))
        except OutOfTime:
            self._end()
            return Failure(f"it was stopped after {limit:.1f} s", timed_out=True)
        except (OSError, EOFError) as error:
            code = self._end()
            return Failure(f"its process ended with code {code}" if code else f"{error!r}")

    def close(self) -> None:
        self._closed = True
        self._end()

    def _start(self) -> ChildProcess:
        with self._lock:
            if self._closed:
                raise OSError("the search is over")
            self._child = self._child or ChildProcess(__name__, **_ONE_THREAD)
            return self._child

    def _end(self) -> int | None:
        with self._lock:
            child, self._child, self._ready = self._child, None, False
        return child.kill() if child else None


def _guarded(job: Job, data: Any) -> Any:
    try:
        with quietly():
            return job(data)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")


def serve() -> None:
    """Run a worker. Its first message holds the shared data, and each later one is a job."""
    messages, reply = connect_to_parent()
    load_libraries()
    data, seconds = next(messages)
    # This ends even a fit that hangs with the interpreter's lock, and so misses the parent's end.
    faulthandler.dump_traceback_later(seconds + 5, exit=True)
    reply(True)
    for job in messages:
        reply(_guarded(job, data))
