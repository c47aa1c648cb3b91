"""Compiles the kernels of the default quality on two cores, the first time that it is used."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.featureset import Catalog
from fsconstraints.data.association import Association
from fsconstraints.data.encoding import Bins
from fsconstraints.data.table import Table
from fsconstraints.evaluation.quick.trees import Growth, boost
from fsconstraints.runtime.jit import child_compiling
from fsconstraints.runtime.processes import connect_to_parent
from fsconstraints.search.screen import Screen
from fsconstraints.solvers.kernel.search import load_kernel
from fsconstraints.solvers.model import Model


def load_kernels() -> None:
    """Load the solver's kernel. If that must be compiled, a child compiles the others meanwhile."""
    with child_compiling(__name__):
        load_kernel()


def serve() -> None:
    """In the child, call each of the other kernels once, which writes it to the cache."""
    messages, reply = connect_to_parent()
    next(messages)
    block, rows = np.arange(4.0)[None], np.arange(4)
    bins = Bins.fit(block, 2)(block).astype(np.uint8)
    boost(bins, rows[:1], rows, len(rows), block.T, np.ones(len(rows)), Growth(1, 1, 1.0, 1.0, 1))
    Screen(Model(Catalog("x"))).passes(rows[:1], np.ones((1, 1), bool))
    table = Table([block[0]], np.zeros(1, np.int64), len(rows))
    Association(table, "spearman", 1)(rows[:1], rows[:1])
    reply(None)
