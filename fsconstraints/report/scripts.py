"""A result as JSON or CSV, for scripts and spreadsheets."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fsconstraints.core.text import inert, printable


def as_json(content: Mapping[str, object]) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def as_csv(sets: Iterable[Mapping[str, Any]]) -> str:
    """A row for each of `Result.records()`. Its `features` cell is itself CSV, split by `;`."""
    records = [
        {"set": number, **record}
        | {key: names_cell(record[key]) for key in ("features", "sources") if key in record}
        for number, record in enumerate(sets, 1)
    ]
    return records_as_csv(records)


def names_cell(names: Iterable[str]) -> str:
    return _line(map(_inert, names), ";")


def records_as_csv(records: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(column for record in records for column in record))
    rows = (_line(map(record.get, columns), ",") for record in records)
    return "\n".join([_line(map(_inert, columns), ","), *rows, ""])


def _line(cells: Iterable[object], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="").writerow(cells)
    return line.getvalue()


def _inert(text: str) -> str:
    return inert(printable(text))
