"""Digests that stay the same from one run of a program to the next."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Mapping, Set
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd


def fingerprint(*things: object) -> str:
    return hashlib.sha256(_described(things).encode("utf-8", "backslashreplace")).hexdigest()[:32]


def _described(thing: Any) -> str:
    """A function counts by its name and code, and not by the variables that it reads."""
    if isinstance(thing, pd.DataFrame):
        cells = pd.util.hash_pandas_object(thing, index=False).to_numpy()
        return _described([list(thing.columns), list(map(str, thing.dtypes)), cells])
    if isinstance(thing, np.ndarray):
        if thing.dtype == object:
            return _described(thing.tolist())
        return f"{thing.shape}{hashlib.sha256(thing.tobytes()).hexdigest()}"
    if isinstance(thing, list | tuple):
        return f"[{','.join(map(_described, thing))}]"
    if isinstance(thing, Mapping | Set):
        items = thing.items() if isinstance(thing, Mapping) else thing
        return f"{{{','.join(sorted(map(_described, items)))}}}"
    if isinstance(thing, CodeType):
        return _described([thing.co_name, thing.co_code, thing.co_consts, thing.co_names])
    if isinstance(thing, functools.partial):
        return _described([thing.func, thing.args, thing.keywords])
    if hasattr(thing, "__code__"):
        return _described(thing.__code__)
    if hasattr(thing, "get_params") and not isinstance(thing, type):
        return type(thing).__qualname__ + _described(thing.get_params(deep=False))
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", repr(thing))
