"""Which sets are nearly as good as the best."""

from __future__ import annotations

import math
import numbers
from fractions import Fraction
from typing import Literal

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.listing import list_sets
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found
from fsconstraints.solvers.model import shape_of

Within = Fraction | Literal["level"]
"""How far a cheap set may fall short: by a share of the best, or by what the data cannot tell."""


def within_of(given: object) -> Within:
    if isinstance(given, str):
        if given != "level":
            raise Error(f'within is a share from 0 to 1, such as 0.05, or "level", not {given!r}.')
        return "level"
    return exact_share(0.05 if given is None else given)


def share_of(within: Within) -> Fraction:
    """Where scores have no interval, only a tie is level."""
    return Fraction(0) if within == "level" else within


def range_shown(within: Within) -> str:
    if within == "level":
        return "tied with the best score"
    return f"within {float(within * 100):g}% of the best score"


def exact_share(share: object) -> Fraction:
    if isinstance(share, bool) or not isinstance(share, numbers.Real) or not 0 <= float(share) <= 1:
        raise Error(f"A share of the best is a number from 0 to 1, such as 0.05, not {share!r}.")
    return Fraction(str(share))


def worth(question: Question, found: Found) -> int:
    """A set's value without the small charge for each feature that breaks ties."""
    return int(found.value) + (len(found.features) if question.size is None else 0)


def least_worth(question: Question, best: Found, share: Fraction) -> int:
    top = worth(question, best)
    return math.ceil(top - share * abs(top))


def least_value(question: Question, least: int) -> int:
    """Return the lowest solver value that a set whose `worth` is `least` can have."""
    return least - (shape_of(question.model).high if question.size is None else 0)


def near_best(
    question: Question, best: Found, share: Fraction, limit: int, clock: Clock
) -> tuple[list[Found], bool]:
    """List the sets within a share of the best, best first, and say if the list is proven.

    It holds one more than `limit` if there are more.
    """
    least, n = least_worth(question, best, share), len(question.catalog)
    need = least_value(question, least)
    pool, rest, _ = list_sets(question.model.copy(), question.objective, need, 2 * limit + 2, clock)
    found = {best.features: best.value}
    for i in np.argsort(-pool.value, kind="stable")[: limit + 1]:
        found[tuple(sorted(j for j in pool.members[i].tolist() if j < n))] = float(pool.value[i])
    ranked = sorted(found.items(), key=lambda item: -item[1])[: limit + 1]
    sets = [Found(*item, max(0.0, rest - item[1])) for item in ranked]
    sets = [each for each in sets if worth(question, each) >= least]
    proven = rest < need or (len(sets) > limit and sets[-1].gap < 1)
    return sets, proven and best.gap < 1
