"""Digests that stay the same from one run of a program to the next."""

from __future__ import annotations

import dis
import functools
import hashlib
import numbers
import re
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd

_DATA = (numbers.Number, str, bytes, tuple, frozenset, np.ndarray, FunctionType, functools.partial)
_SIGNS_OF_DATA = ("to_numpy", "tocsr", "get_params")


def fingerprint(*things: object) -> str:
    return hashlib.sha256(_described(things).encode("utf-8", "backslashreplace")).hexdigest()[:32]


def _described(thing: Any, within: tuple[int, ...] = ()) -> str:
    if id(thing) in within:
        return "itself"
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        return f"{thing.shape}{hashlib.sha256(thing.tobytes()).hexdigest()}"
    parts = _parts(thing)
    if parts is None:
        return re.sub(r" at 0x[0-9A-Fa-f]+", "", repr(thing))
    texts = [_described(part, (*within, id(thing))) for part in parts]
    return f"[{','.join(sorted(texts) if isinstance(thing, Mapping | Set) else texts)}]"


def _parts(thing: Any) -> list[Any] | None:
    """What tells the thing from others of its kind. None if its `repr` does."""
    if isinstance(thing, type | numbers.Number | str):
        return None
    if isinstance(thing, list | tuple | Set | Mapping):
        return list(thing.items() if isinstance(thing, Mapping) else thing)
    if isinstance(thing, CodeType):
        return [thing.co_name, thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        defaults = [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
        return [thing.__code__, list(filter(_is_data, defaults)), _variables(thing)]
    if isinstance(thing, MethodType):
        return [thing.__func__, _state(thing.__self__, thing.__func__)]
    if hasattr(type(thing), "get_params"):
        return [type(thing).__qualname__, thing.get_params(deep=False)]
    if type(thing).__module__.startswith("sklearn."):  # A scorer, a splitter or a column selector.
        return [type(thing).__qualname__, getattr(thing, "__dict__", None)]
    if callable(thing) and isinstance(thing.__call__, MethodType):
        return [thing.__call__]
    return _cells(thing)


def _cells(table: Any) -> list[Any] | None:
    if isinstance(table, pd.DataFrame):
        columns = (c.map(repr) if c.dtype == object else c for _, c in table.items())
        cells = [pd.util.hash_pandas_object(c, index=False).to_numpy() for c in columns]
        return [list(table.columns), list(map(str, table.dtypes)), cells]
    if isinstance(table, np.ndarray):
        return [table.tolist()]
    if hasattr(table, "tocsr"):
        matrix = table.tocsr()
        return [matrix.shape, matrix.data, matrix.indices, matrix.indptr]
    if isinstance(table, pd.Series):
        return [table.index.to_numpy(), table.to_numpy()]
    return [table.to_numpy()] if hasattr(table, "to_numpy") else None


def _is_data(value: object) -> bool:
    """Lists, dictionaries and other objects are not: they are often logs, which keep changing."""
    return isinstance(value, _DATA) or any(hasattr(type(value), sign) for sign in _SIGNS_OF_DATA)


def _variables(function: FunctionType) -> dict[str, object]:
    """The data that a function reads from outside and does not assign."""
    code, outer = function.__code__, function.__globals__
    found = {name: outer.get(name) for name in _names(code, "LOAD_GLOBAL")}
    # Following other modules' functions would take in whole libraries.
    found = {n: v for n, v in found.items() if getattr(v, "__globals__", outer) is outer}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            found[name] = cell.cell_contents
    assigned = set(_names(code, "STORE_GLOBAL", "STORE_DEREF"))
    return {name: v for name, v in found.items() if name not in assigned and _is_data(v)}


def _state(owner: object, method: Any) -> list[object]:
    """The same for the attributes of a method's object."""
    if hasattr(type(owner), "get_params"):
        return [owner]
    assigned = set(_names(method.__code__, "STORE_ATTR")) if hasattr(method, "__code__") else ()
    attributes = getattr(owner, "__dict__", {}).items()
    return [{name: v for name, v in attributes if name not in assigned and _is_data(v)}]


def _names(code: CodeType, *operations: str) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant, *operations)
