"""Runs a measurement in a fresh process, for a hard time cap or a true peak of memory."""

from __future__ import annotations

import multiprocessing
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.harness import Record


def call(function: Callable[..., Record], *args: Any) -> Record | None:
    """The function's record, or None if it ran into its `cap`."""
    # A spawned child would inherit this process's peak memory; the fork server is small.
    context = multiprocessing.get_context("forkserver")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send, args=(sender, function, args))
    process.start()
    sender.close()
    try:
        record: Record | None = receiver.recv()
    except EOFError:
        record = None
    process.join()
    if record is None and process.exitcode != -signal.SIGALRM:
        raise RuntimeError(f"{function.__name__} ended with exit code {process.exitcode}")
    return record


def _send(sender: Connection, function: Callable[..., Record], args: tuple[Any, ...]) -> None:
    sender.send(function(*args))


@contextmanager
def cap(seconds: float) -> Iterator[None]:
    """Inside `call`: ends the process when the block takes longer, even in native code."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (peak if sys.platform == "darwin" else peak * 1024) / 1e6
