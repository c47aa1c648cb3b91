"""Records from JSON Lines or a JSON list, and other JSON files."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.files import load
from fsconstraints.io.tables.reader import ReadOptions, reading, table_in
from fsconstraints.io.tables.records import is_records, records_in, values_in


def read_json(file: File) -> Any:
    """The one value in a file."""
    with reading(file) as notices:
        content = load(file, (), notices)
        values = list(values_in(content)) if isinstance(content, str) else []
        if len(values) != 1:
            raise Error("It must hold one JSON object.")
    return values[0][1]


def read_cases(
    file: File, hints: ReadOptions, worded: Collection[str] = ()
) -> tuple[pd.DataFrame | list[dict[str, Any]], Spelling, list[str]]:
    """Records if the file is JSON, or else a table whose `worded` columns stay text."""
    with reading(file) as notices:
        content = load(file, hints.spelling.or_else(hints.earlier).missing, notices)
        if not (isinstance(content, str) and is_records(content)):
            hints = replace(hints, categorical={*hints.categorical, *worded})
            table = table_in(content, hints, notices)
            return table.frame, table.spelling, notices
        if (
            hints.categorical
            or hints.sheet
            or hints.header is False
            or hints.spelling != Spelling()
        ):
            raise Error(
                "It is JSON, so the options for reading a table do not apply. Use a schema."
            )
        return records_in(content), Spelling(), notices
