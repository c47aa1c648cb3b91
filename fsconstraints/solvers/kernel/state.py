"""The arrays of a search in progress. Variables count from 0 here, features first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints

Indices = NDArray[np.uint32]
"""Unsigned, which spares the kernels a test for negative indices."""

FREE = -1

# Positions in `Trail.at`.
LENGTH = 0  # of the trail
HEAD = 1  # how much of the trail has been propagated
N_FREE = 2  # undecided features
N_CHOSEN = 3  # true variables, as far as propagated
COUNT = 4  # true features, as far as propagated
VIOLATED = 5  # rows with negative slack
DEPTH = 6
LOW = 7
HIGH = 8
DENSE = 9
BRANCH = 10  # the variable to branch on
N_PICKED = 11
N_FOUND = 12
WORK = 13  # a count of elementary steps, which unlike time is the same on every run
NODES = 14
PRICED = 15  # whether the prices have had their long first optimisation
MISSING = 16  # the feature whose row has to be loaded
FRUGAL = 17  # whether bounds must do without the rows that are not loaded
N_COUNTERS = 18

# Positions in `Trail.level`.
VALUE = 0  # of the true variables
NEED = 1  # the lowest value that is of interest
BOUND = 2  # on the current node
BOUND_WITHOUT = 3  # on the current node without its branching variable
N_LEVELS = 4

# How a step ended.
OPEN, CLOSED, PAUSED, NEEDS_PAIRS, NEEDS_CLASHES = range(5)

SAVED_DEPTHS = 24
"""Deeper nodes share one row of prices."""


class Trail(NamedTuple):
    """The partial assignment, the order in which it was made, and the search's counters."""

    at: Ints
    level: Floats
    value: NDArray[np.int8]
    order: Ints
    """The assigned variables, oldest first."""
    free: Indices
    """The undecided features come first."""
    place: Ints
    """Each feature's position in `free`."""
    chosen: Ints
    gain: Floats
    """What making each variable true would add to the value now."""


class Rows(NamedTuple):
    """Clauses and rows alike as `sum(coefficient * variable) <= bound`, by row and by column."""

    start: Ints
    variable: Ints
    coefficient: Ints
    """Within a row, the largest in size come first."""
    column_start: Ints
    column_row: Indices
    column_coefficient: Ints
    room: Ints
    """The bound, less what the true variables use."""
    slack: Ints
    """The room, if every undecided variable goes the row's way."""
    excess: Ints
    """By how much the row can still be broken."""
    unit: Floats
    """One over the largest coefficient, so that all rows are priced on one scale."""
    prices: Floats
    """Lagrange multipliers, by depth and row."""


class Pairs(NamedTuple):
    """Rows of pair terms and of clashes. A slot array is empty if there are none."""

    slot: Ints
    terms: Floats
    ceiling: Floats
    diagonal: Floats
    """Makes the terms concave. Empty unless tangents are to give the keys."""
    clash_slot: Ints
    clashes: NDArray[np.bool_]


class Scratch(NamedTuple):
    """Working arrays for the bounds, as the kernels allocate nothing themselves."""

    key: Floats
    """The most that each undecided feature can add."""
    net: Floats
    """The key, less the prices of the rows that the feature uses."""
    share: Floats
    """How much of each feature the last fractional choice had."""
    favour: Floats
    """By places left, how much more often tangents gave the tighter keys."""
    heap: Indices
    picked: Indices
    first: Ints
    following: Ints
    """The cliques of clashing features, as linked lists."""
    shift: Floats
    values: Floats
    price: Floats
    slope: Floats


class Branches(NamedTuple):
    """The decisions whose other side is still to be searched, by depth."""

    mark: Ints
    """The trail's length before each open decision."""
    bound: Floats
    """A bound on the other side of each open decision."""
    inherited: Floats
    """The best bound known on the node at each depth."""


class Solutions(NamedTuple):
    """Solutions, each as its value and its true variables."""

    value: Floats
    end: Ints
    variables: Ints

    def true_variables(self, position: int = -1) -> set[int]:
        """The true variables of one solution, by default the last, numbered as in the model."""
        start, end = self.end[:-1][position], self.end[1:][position]
        return set((self.variables[start:end] + 1).tolist())
