"""Phrases and plain values that several answers share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any

from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.search.question import Question

UNFITTED = "excluded before fitting"
NOT_PROVEN = "The time limit passed before this was proven. Better sets may exist."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(number: Fraction | float) -> str:
    return f"{float(number):.{4 if isinstance(number, float) else 12}g}"


def plain(value: Any) -> Any:
    """Convert a value and its parts to what JSON can hold. An infinite number becomes None."""
    if isinstance(value, Fraction | float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return list(map(plain, value)) if isinstance(value, list | tuple | FeatureSet) else value


def picked(answer: object, *names: str) -> dict[str, Any]:
    """Return these attributes of an answer as plain values."""
    return {name: plain(getattr(answer, name)) for name in names}


def indented(items: Iterable[object]) -> Iterator[str]:
    return (f"  {item}" for item in items)


def size_of(question: Question) -> str | None:
    return None if question.size_rule is None else question.size_rule.source.text


def with_size(size: str | None) -> str:
    return f" with {size}" if size else ""


def scores_shown(sets: Sequence[Selection]) -> list[str]:
    """The objectives with the same number of decimals: five digits of the largest."""
    largest = max((abs(each.objective) for each in sets), default=0) or 1
    decimals = max(0, 4 - math.floor(math.log10(largest)))
    return [f"{each.objective:.{decimals}f}" for each in sets]
