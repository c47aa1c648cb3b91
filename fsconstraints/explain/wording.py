"""Phrases that several answers share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from fsconstraints.core.result import Selection
from fsconstraints.search.measured.measure import NOTHING_FOUND
from fsconstraints.search.question import ABOUT_A_SET, Question

UNFITTED = "excluded before fitting"
NOT_PROVEN = "The time limit passed before this was proven. Better sets may exist."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(number: Fraction | float) -> str:
    return f"{float(number):.{4 if isinstance(number, float) else 12}g}"


def score(selection: Selection, metric: str | None) -> str:
    """A set's objective, with the metric if it is measured."""
    return amount(selection.objective) + (f" ({metric})" if metric else "")


def indented(items: Iterable[object]) -> Iterator[str]:
    return (f"  {item}" for item in items)


def warnings_in(notices: Iterable[str]) -> Iterator[str]:
    """The notices that are printed beside a list of sets, as they put its scores in doubt."""
    return (notice for notice in notices if notice.startswith((ABOUT_A_SET, NOTHING_FOUND)))


def size_of(question: Question) -> str | None:
    return None if question.size_rule is None else question.size_rule.source.text


def with_size(size: str | None) -> str:
    return f" with {size}" if size else ""


def scores_shown(sets: Sequence[Selection]) -> list[str]:
    """The objectives with the same number of decimals: five digits of the largest."""
    largest = max((abs(each.objective) for each in sets), default=0) or 1
    decimals = max(0, 4 - math.floor(math.log10(largest)))
    return [f"{each.objective:.{decimals}f}" for each in sets]
