"""The arrays that the subset search reads and writes."""

from __future__ import annotations

from typing import NamedTuple

from fsconstraints.core.arrays import Floats, Ints

# Rows of `Levels.vectors`. For each candidate column:
VARIANCE = 0  # what the chosen columns leave of its variance
ERROR = 1  # how much its regression on them amplifies rounding errors
PEAK = 2  # its diagonal entry when the inverse was computed
PENDING = 3  # its covariance with the column chosen last, not yet taken out of the matrix
CROSS = 4  # its covariance with each target's residual; then come as many rows of coefficients

# Columns of `Levels.counts`.
WIDTH = 0  # the number of candidate columns
PHASE = 1
SOURCE = 2  # the level whose matrix of covariances applies
INVERTED = 3  # whether the inverse is at hand
ANCHOR = 4  # the level of the last fit of all remaining columns, or -1
MARK = 5  # the trail's length before this level's decision
FEATURE = 6  # the feature that the decision takes
CURSOR = 7  # how many candidates the last pass has still to visit
STALE = 8  # whether PENDING is not all zero
PLACES = 9  # how many places the last pass fills
DROPPED = 10  # columns since the last fit of all remaining columns
N_COUNTS = 11

FRESH, BRANCHING, FINISHING = range(3)

# Columns of `Levels.numbers`.
LOSS = 0  # of the chosen features
FLOOR = 1  # the loss of the chosen features and all candidates together
REFITTED = 2  # the floor just after its last fit
TESTED = 3  # the loss that this fit was compared with
CERTAIN = 4  # a proven lower bound on the floor
TARGET_ERROR = 5  # as ERROR, for the targets
BOUND = 6  # on the values of the sets below this level
OTHER_BOUND = 7  # on those without the feature that the decision takes
N_NUMBERS = 8

NEEDS_INVERSE = 5
"""A step's ending, beside those of the main kernel: LAPACK is to invert a large matrix."""


class Levels(NamedTuple):
    """The path of the search. Level d has d chosen features. Matrices are lower triangles."""

    counts: Ints
    numbers: Floats
    column: Ints
    """The candidate columns, by position."""
    place: Ints
    """Each candidate column's position."""
    vectors: Floats
    covariance: Floats
    """Of the candidates, given the chosen columns."""
    inverse: Floats
    """The inverse of the covariance or, beyond least squares, of half the Hessian."""
    own: Floats
    """The coefficients of the chosen columns alone, in the order of the levels."""
    anchor_place: Ints
    """Each column's position in the last fit of all remaining columns."""
    anchor_hessian: Floats
    anchor_score: Floats
    """The Hessian times the coefficients, plus the gradient: the right side of a warm start."""
    convexity: float
    """No eigenvalue of a matrix of covariances is smaller."""


class NodeScratch(NamedTuple):
    """Room for one node."""

    losses: Floats
    """By feature, what dropping it adds to the floor."""
    top: Ints
    """The features with the largest of those."""
    partners: Ints
    """The features to try as the last, with one as the last but one."""
    sums: Floats
    shrunk: Floats
    """Rows for the pass over pairs."""
    positions: Ints
    members: Ints
    block: Floats
    borders: Floats
    """The Hessian's entries between each candidate and the chosen columns."""
    doubt: Floats
    """Holds the highest value that a set whose fit stalled could have."""
