"""Maximises with Z3, in exact arithmetic. Z3 misses its timeouts, so it runs in a child process."""

from __future__ import annotations

import atexit
import math
import os
from collections import defaultdict
from contextlib import suppress

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.processes import ChildProcess
from fsconstraints.solvers import z3_child
from fsconstraints.solvers.formats import smtlib
from fsconstraints.solvers.linear import LinearProgram, Report

_idle: defaultdict[int, list[ChildProcess]] = defaultdict(list)
"""Children that wait for a problem, by parent, as a forked process must start its own."""


def maximise(program: LinearProgram, clock: Clock, report: Report) -> float:
    """Report solutions, and return a bound on the value of any other."""
    try:
        text = smtlib(program, clock=clock)
    except OutOfTime:
        return math.inf
    child, proven = _take_child(), False
    try:
        child.send(text)
        while isinstance(reply := child.receive(clock), set):
            report(reply)
        proven = reply
    except OutOfTime:
        return math.inf
    except EOFError:
        pass
    finally:
        if proven:
            _idle[os.getpid()].append(child)
        else:
            child.kill()
    if not proven:
        raise Error("Z3 stopped without an answer, perhaps for lack of memory. Use another solver.")
    return -math.inf


def _take_child() -> ChildProcess:
    with suppress(IndexError):
        while (child := _idle[os.getpid()].pop()).process.poll() is not None:
            child.kill()
        return child
    return ChildProcess(z3_child.__name__)


@atexit.register
def _kill_idle() -> None:
    for child in _idle.pop(os.getpid(), []):
        child.kill()
