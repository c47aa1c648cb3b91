"""Runs tasks in processes that can be killed, so that no fit can outlast the time limit.

A worker is a fresh interpreter that imports nothing of the user's, so it starts alike from a
script without a main guard, a notebook or another pool's worker. It ends when its input closes.
"""

from __future__ import annotations

import faulthandler
import functools
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ALL_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from threadpoolctl import ThreadpoolController

from fsconstraints.rl.automl.trees import load_libraries
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.progress import quietly

Task = Callable[[Any], Any]
"""Takes the data that all tasks share."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LONGEST_WAIT = 3600 * 24 * 30
_BREATH = 0.1


@dataclass(frozen=True)
class Failure:
    cause: str
    timed_out: bool = False


class Pool:
    """With no `processes`, tasks run in this one as they are submitted."""

    def __init__(self, data: Any, processes: int, clock: Clock) -> None:
        self.size, self._data = max(processes, 1), data
        self._workers = [_Worker(data, clock) for _ in range(processes)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(self.size)
        for worker in self._workers:
            self._idle.put(worker)

    def submit(self, task: Task, limit: float = math.inf) -> Future[Any]:
        """The result is a `Failure` if the task raises, crashes or runs over `limit` seconds."""
        if self._workers:
            return self._threads.submit(self._run, task, limit)
        done: Future[Any] = Future()
        with _thread_pools().limit(limits=1):  # As in a worker, for the same results.
            done.set_result(_guarded(task, self._data))
        return done

    def gather(self, tasks: Iterable[Task], clock: Clock, limit: float = math.inf) -> list[Any]:
        """A result for each task, in order. Those not done in time have failed."""
        futures = [self.submit(task, limit) for task in tasks]
        finished(futures, clock)
        late = Failure("the time limit passed", timed_out=True)
        return [late if f.cancel() or not f.done() else f.result() for f in futures]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, task: Task, limit: float) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(task, limit)
        finally:
            self._idle.put(worker)


_thread_pools = functools.cache(ThreadpoolController)


def finished(
    futures: Collection[Future[Any]], clock: Clock, until: str = ALL_COMPLETED
) -> set[Future[Any]]:
    """The futures that are done in time. The waits are short, as on Windows they ignore Ctrl-C."""
    while True:
        done, pending = wait(futures, min(clock.remaining, _BREATH), until)
        if not pending or clock.expired or (done and until != ALL_COMPLETED):
            return done


class _Worker:
    """One process at a time. After a crash or a kill, the next task starts another."""

    def __init__(self, data: Any, clock: Clock) -> None:
        self._data, self._clock = data, clock
        self._lock, self._closed, self._ready = threading.Lock(), False, False
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):  # The first task tries again, and reports it.
            self._start()

    def run(self, task: Task, limit: float) -> Any:
        late = threading.Event()
        try:
            process = self._start()
            if not self._ready:
                self._ready = _ask(process, (self._data, min(self._clock.remaining, _LONGEST_WAIT)))
            timer = threading.Timer(min(limit, _LONGEST_WAIT), _stop, (process, late))
            timer.start()
            try:
                return _ask(process, task)
            finally:
                timer.cancel()
                if late.is_set():
                    self._end()
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            code = self._end()
            if late.is_set():
                return Failure(f"it was stopped after {limit:.1f} s", timed_out=True)
            return Failure(f"its process ended with code {code}" if code else f"{error!r}")

    def close(self) -> None:
        self._closed = True
        self._end()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise OSError("the search is over")
            if self._process is None:
                path = os.pathsep.join(map(os.path.abspath, sys.path))
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
                    start_new_session=True,  # Ctrl-C is for the parent.
                )
            return self._process

    def _end(self) -> int | None:
        with self._lock:
            process, self._process, self._ready = self._process, None, False
        if process is None:
            return None
        with suppress(OSError), process:
            process.kill()
        return process.wait()


def _stop(process: subprocess.Popen[bytes], late: threading.Event) -> None:
    late.set()
    process.kill()


def _ask(process: subprocess.Popen[bytes], message: object) -> Any:
    assert process.stdin is not None and process.stdout is not None
    pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _guarded(task: Task, data: Any) -> Any:
    try:
        with quietly():
            return task(data)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")


def serve() -> None:
    """The worker's side. What libraries print is kept out of the replies."""
    replies, messages = os.fdopen(os.dup(1), "wb"), queue.SimpleQueue[Any]()
    os.dup2(2, 1)
    # On Windows, a library that loads while a thread is reading standard input can deadlock. So
    # the requests move to another descriptor, and the libraries are loaded before any is read.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    load_libraries()

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    data, seconds = messages.get()
    # This ends even a fit that hangs with the interpreter's lock, which would stop `listen`.
    faulthandler.dump_traceback_later(seconds + 5, exit=True)
    reply = True
    while True:
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        reply = _guarded(messages.get(), data)
