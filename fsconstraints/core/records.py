"""Any of this package's values as plain values, ready for JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from numbers import Integral, Real
from typing import Any


def plain(value: Any) -> Any:
    """Convert a value and its parts to what JSON can hold. An infinite number becomes None."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return list(map(plain, value)) if isinstance(value, list | tuple | Set) else value


def picked(answer: object, *names: str) -> dict[str, Any]:
    """Return these attributes of an answer as plain values."""
    return {name: plain(getattr(answer, name)) for name in names}
