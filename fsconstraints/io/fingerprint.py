"""Digests of data that stay the same from one run of a program to the next."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd


def fingerprint(*things: object) -> str:
    """A digest of tables, arrays, plain values and collections of these. Checkpoints store it."""
    return hashlib.sha256(_described(things).encode("utf-8", "backslashreplace")).hexdigest()[:32]


def _described(thing: Any) -> str:
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        return f"{thing.shape}{hashlib.sha256(thing.tobytes()).hexdigest()}"
    if (parts := _parts(thing)) is None:
        return repr(thing)
    texts = list(map(_described, parts))
    return f"[{','.join(sorted(texts) if isinstance(thing, Mapping | Set) else texts)}]"


def _parts(thing: Any) -> list[Any] | None:
    """The contents of a collection or a table, or None for a plain value."""
    if isinstance(thing, list | tuple | Set | Mapping):
        return list(thing.items() if isinstance(thing, Mapping) else thing)
    if isinstance(thing, pd.DataFrame):
        columns = (c.map(repr) if c.dtype == object else c for _, c in thing.items())
        cells = [pd.util.hash_pandas_object(c, index=False).to_numpy() for c in columns]
        return [list(thing.columns), list(map(str, thing.dtypes)), cells]
    if isinstance(thing, np.ndarray):
        return [thing.tolist()]
    if isinstance(thing, pd.Series):
        return [thing.index.to_numpy(), thing.to_numpy()]
    return [thing.to_numpy()] if hasattr(thing, "to_numpy") else None
