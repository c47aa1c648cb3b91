"""The command line in a new process: the median of 9 runs, or one run with no compiled kernels."""

from __future__ import annotations

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from benchmarks import summary
from benchmarks.harness import Cell, Folders, Job, Record, stopwatch


def _run(argument: str, cache: str) -> Record:
    command = [str(Path(sysconfig.get_path("scripts")) / "fsconstraints"), argument]
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
    before = os.times()
    with tempfile.TemporaryDirectory() as folder, stopwatch() as times:
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=True
        )
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return {**times, "cpu": cpu, "says_compiling": "compiling" in done.stderr.lower()}


def ours(folders: Folders, cell: Cell) -> Record:
    with tempfile.TemporaryDirectory() as cache:
        first = _run(cell["command"], cache)
        if cell["run"] == "first":
            return first
        runs = [_run(cell["command"], cache) for _ in range(9)]
    return sorted(runs, key=lambda run: run["wall"])[4]


def jobs(folders: Folders) -> list[Job]:
    runs = (("--help", "later"), ("demo", "first"), ("demo", "later"))
    return [Job("ours", {"command": command, "run": run}, ours) for command, run in runs]


def report(records: dict[str, list[Record]]) -> list[str]:
    rows = (
        {
            "Command": f"`fsconstraints {record['cell']['command']}`",
            "Run": record["cell"]["run"],
            "Seconds": record["wall"],
            "CPU seconds": record["cpu"],
            "Says it is compiling": "yes" if record["says_compiling"] else "no",
        }
        for record in records["ours"]
    )
    return [summary.table(rows)]
