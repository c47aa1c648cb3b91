"""Z3, the second opinion in exact arithmetic. It misses its timeouts, so it runs as a child."""

from __future__ import annotations

import atexit
import json
import math
import os
import queue
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.formats import smtlib
from fsconstraints.solvers.program import LinearProgram, Report


class _Child:
    def __init__(self) -> None:
        # -P keeps this folder off the child's path, where this file would hide the real z3.
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("z3_child.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self.messages: queue.SimpleQueue[list[int] | str] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines, suppress(ValueError):  # A kill can cut a line short.
            for line in lines:
                self.messages.put(json.loads(line))
        self.messages.put("died")

    def send(self, text: str) -> None:
        assert self.process.stdin
        with suppress(OSError):  # The reader reports a dead child.
            self.process.stdin.write(json.dumps(text).encode() + b"\n")
            self.process.stdin.flush()

    def kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()


_idle: defaultdict[int, list[_Child]] = defaultdict(list)
"""Children that wait for a problem, by parent, as a forked process must start its own."""


def maximise(program: LinearProgram, clock: Clock, report: Report) -> float:
    """Report solutions, and return a bound on the value of any other."""
    try:
        text = smtlib(program, clock=clock)
    except OutOfTime:
        return math.inf
    child, ending = _take_child(), None
    try:
        child.send(text)
        ending = _relay(child, clock, report)
    finally:
        if ending == "proven":
            _idle[os.getpid()].append(child)
        else:
            child.kill()
    if ending not in ("proven", None):
        raise Error("Z3 stopped without an answer, perhaps for lack of memory. Use another solver.")
    return -math.inf if ending else math.inf


def _relay(child: _Child, clock: Clock, report: Report) -> str | None:
    """Report the child's solutions until its last word, or None at the deadline."""
    while not clock.expired:
        try:
            # Short waits, as Windows does not interrupt one for Ctrl-C.
            message = child.messages.get(timeout=min(clock.remaining, 0.1))
        except queue.Empty:
            continue
        if isinstance(message, str):
            return message
        report(set(message))
    return None


def _take_child() -> _Child:
    with suppress(IndexError):
        while (child := _idle[os.getpid()].pop()).process.poll() is not None:
            child.kill()
        return child
    return _Child()


@atexit.register
def _kill_idle() -> None:
    for child in _idle.pop(os.getpid(), []):
        child.kill()
