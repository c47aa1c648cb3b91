"""Phrases and plain values that several answers share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from fractions import Fraction
from typing import Any

from fsconstraints.core.errors import Source
from fsconstraints.search.question import Question

UNFITTED = "excluded before fitting"
NOT_PROVEN = "The time limit passed before this was proven. Better sets may exist."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(number: Fraction | float) -> str:
    return f"{float(number):.{4 if isinstance(number, float) else 12}g}"


def plain(number: Fraction | float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def as_dicts(rules: Iterable[Source]) -> list[dict[str, Any]]:
    return list(map(asdict, rules))


def indented(items: Iterable[object]) -> Iterator[str]:
    return (f"  {item}" for item in items)


def size_of(question: Question) -> str | None:
    return None if question.size_rule is None else question.size_rule.source.text


def with_size(size: str | None) -> str:
    return f" with {size}" if size else ""
