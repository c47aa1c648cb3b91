"""R's leaps, okridge and abess, each on one thread and with its limit in CPU seconds."""

from __future__ import annotations

import gc
import io
import os
import signal
import subprocess
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import harness, linear_tables, summary
from benchmarks.harness import Cell, Folders, Record, stopwatch

RIDGE = 0.001
GAP = 1e-4
"""The ridge, and the relative gap at which okridge stops, as in its paper."""

LEAPS = """
library(leaps)
given <- commandArgs(TRUE)
size <- as.integer(given[3])
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), as.integer(given[2]))
X <- table[, -1]
colnames(X) <- paste0("x", seq_len(ncol(X)) - 1)
search <- function(X, size) regsubsets(X, table[, 1], nvmax = size, really.big = TRUE)
invisible(capture.output(search(X[, 1:3], 2)))
times <- system.time(capture.output(found <- search(X, size)))
cat(times[1] + times[2], times[3], names(which(summary(found)$which[size, -1])))
"""


def capped_before(folders: Folders, side: str, method: str, cell: Cell) -> bool:
    """Whether this method has already reached its limit at a smaller size of the same problem."""
    records = [r for r in harness.read(folders.log("linear", side)) if r["method"] == method]
    same = summary.where(records, **{axis: cell[axis] for axis in cell if axis != "size"})
    return any(not r["proven"] and r["cell"]["size"] < cell["size"] for r in same)


def leaps(folders: Folders, cell: Cell) -> Record:
    """Only `regsubsets` is timed. R gets one second more than the limit, for starting."""
    capped = {"cpu": cell["limit"], "wall": cell["limit"], "proven": False, "set": None}
    if capped_before(folders, "peer", "leaps", cell):
        return capped
    X, y = linear_tables.of(folders, cell)
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "search.R"), Path(folder, "table")
        script.write_text(LEAPS)
        np.column_stack([y, X]).T.tofile(table)
        limited = ["sh", "-c", f'ulimit -t {cell["limit"] + 1}; exec Rscript "$@"', "sh"]
        done = subprocess.run(
            [*limited, script, table, str(len(X)), str(cell["size"])],
            env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
    if -done.returncode in (signal.SIGKILL, signal.SIGXCPU):
        return capped
    if done.returncode:
        raise RuntimeError(done.stderr)
    cpu, wall, *features = done.stdout.split()
    return {"cpu": float(cpu), "wall": float(wall), "proven": True, "set": features}


def okridge(folders: Folders, cell: Cell) -> Record:
    from okridge.tree import BNBTree

    X, y = linear_tables.of(folders, cell)
    gc.freeze()  # It collects garbage at every node, and must not pay for the objects of others.
    with (
        threadpool_limits(1),
        redirect_stdout(io.StringIO()),
        stopwatch() as times,
        mock.patch("time.time", time.process_time),
    ):
        tree = BNBTree(X.to_numpy(), y.to_numpy(), lambda2=RIDGE)
        _, beta, gap, _, searched = tree.solve(cell["size"], GAP, time_limit=cell["limit"])
    gc.unfreeze()
    proven = bool(gap <= GAP or searched < cell["limit"])
    return {**times, "proven": proven, "gap": float(gap), "set": list(X.columns[beta != 0])}


def abess(folders: Folders, cell: Cell) -> Record:
    """Its set of this size, with its default settings."""
    from abess import linear

    X, y = linear_tables.of(folders, cell)
    model = linear.LogisticRegression if cell["model"] == "logistic" else linear.LinearRegression
    with threadpool_limits(1), stopwatch() as times:
        fitted = model(support_size=[cell["size"]]).fit(X.to_numpy(), y.to_numpy())
    return {**times, "set": list(X.columns[fitted.coef_ != 0])}
