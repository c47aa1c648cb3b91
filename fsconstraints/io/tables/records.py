"""The values and records in a JSON text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from fsconstraints.core.errors import Error
from fsconstraints.io.files import File
from fsconstraints.io.tables.files import reading

_START = re.compile(r"[^\s\ufeff]")
_RECORDS = re.compile(r"[\s\ufeff]*(\[\s*)?\{(?!\w+\})")


def read_json(file: File) -> Any:
    """Return the one JSON value in a file."""
    with reading(file) as (content, _):
        values = list(_values_in(content)) if isinstance(content, str) else []
        if len(values) != 1:
            raise Error("It must hold one JSON object.")
    return values[0][1]


def is_records(text: str) -> bool:
    """Whether the text starts as a JSON object does, and not as a name in braces."""
    return bool(_RECORDS.match(text))


def records_in(text: str) -> list[dict[str, Any]]:
    """Return the JSON objects in a text, whether they stand one after another or in lists."""
    records = []
    for position, value in _values_in(text):
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                line = text.count("\n", 0, position) + 1
                raise Error(f"Line {line} has {record!r:.40} where a record {{...}} should be.")
            records.append(record)
    return records


def _values_in(text: str) -> Iterator[tuple[int, Any]]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_object), 0
    while found := _START.search(text, end):
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise Error(f"It is not valid JSON at {place}: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start) + 1
            raise Error(f"The value at line {line} cannot be read: {error}") from None
        yield start, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make a JSON object, and refuse a repeated key, of which `json` would keep only the last."""
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise Error(f"an object has the key {max(keys, key=keys.count)!r} twice.")
    return found
