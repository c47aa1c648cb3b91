"""Records from JSON Lines or a JSON list, and other JSON files."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from fsconstraints.data.reader import Hints, reading, table_in
from fsconstraints.data.reader_cells import Spelling
from fsconstraints.data.reader_files import load
from fsconstraints.errors import Error
from fsconstraints.files import File

_SPACE = re.compile(r"[\s\ufeff]*")
_RECORDS = re.compile(r"[\s\ufeff]*(\[\s*)?\{")


def read_json(file: File) -> Any:
    """The one value in a file."""
    with reading(file) as notices:
        content = load(file, None, notices)
        values = list(_values(content)) if isinstance(content, str) else []
        if len(values) != 1:
            raise Error("It must hold one JSON object.")
    return values[0][1]


def read_cases(
    file: File, hints: Hints, worded: Collection[str] = ()
) -> tuple[pd.DataFrame | list[dict[str, Any]], Spelling, list[str]]:
    """Records if the file is JSON, or else a table whose `worded` columns stay text."""
    with reading(file) as notices:
        content = load(file, hints.target, notices)
        if not (isinstance(content, str) and _RECORDS.match(content)):
            hints = replace(hints, categorical={*hints.categorical, *worded})
            table = table_in(content, hints, notices)
            return table.frame, table.spelling, notices
        if hints.categorical or hints.spelling != Spelling():
            raise Error(
                "It is JSON, so the options for reading a table do not apply. Use a schema."
            )
        return _records(content), Spelling(), notices


def _records(text: str) -> list[dict[str, Any]]:
    """Objects one after another, or in lists."""
    records = []
    for position, value in _values(text):
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                line = text.count("\n", 0, position) + 1
                raise Error(f"Line {line} has {record!r:.40} where a record {{...}} should be.")
            records.append(record)
    return records


def _values(text: str) -> Iterator[tuple[int, Any]]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_object), 0
    while (start := _after_space(text, end)) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise Error(f"It is not valid JSON at {place}: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start) + 1
            raise Error(f"The value at line {line} cannot be read: {error}") from None
        yield start, value


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON readers keep only the last of two equal keys, which would lose a value."""
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise Error(f"an object has the key {max(keys, key=keys.count)!r} twice.")
    return found
