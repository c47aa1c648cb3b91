"""Checks of an option's value, which raise an `Error` that says what is allowed."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, TypeGuard

from fsconstraints.core.errors import Error, suggest


def one_of(option: str, value: object, choices: Sequence[str]) -> str:
    """Return an option's value if it is one of the choices. Otherwise raise an `Error`."""
    if isinstance(value, str) and value in choices:
        return value
    hint = suggest(str(value), choices)
    raise Error(f"Unknown {option} {value!r}: use one of {', '.join(choices)}.{hint}")


def is_whole(number: object) -> TypeGuard[int]:
    """Whether it is an integer. NumPy's integers count, and True and False do not."""
    return isinstance(number, numbers.Integral) and not isinstance(number, bool)


def whole(what: str, number: object, least: int = 1) -> int:
    """Return an option's value if it is a whole number from `least`. Otherwise raise."""
    if not is_whole(number) or number < least:
        raise Error(f"{what} must be a whole number from {least}, not {number!r}.")
    return int(number)


def non_negative(what: str, number: Any, most: float = math.inf) -> float:
    """Return an option's value if it is a finite number from 0 to `most`. Otherwise raise."""
    is_number = isinstance(number, numbers.Real) and not isinstance(number, bool)
    if not (is_number and math.isfinite(number) and 0 <= number <= most):
        span = "from 0" if most == math.inf else f"from 0 to {most}"
        raise Error(f"{what} must be a number {span}, not {number!r}.")
    return float(number)
