"""Fields that must not be bought, and names that match no field."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from fsconstraints.core.errors import Error, suggest
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.schema import labels_in
from fsconstraints.rl.acquire.labels import Labelled
from fsconstraints.rl.acquire.records import Given, Items, keys_of
from fsconstraints.rl.acquire.schema import Schema, infer

_SENTENCE = 3
"""With this many words on average, text that never repeats is prose and no identifier."""


def useless(schema: Schema, levels: Sequence[Items], dataset: Dataset) -> dict[str, str]:
    """The constants and identifiers among the plain fields outside lists, with the reason."""
    reasons = {dataset.names[j]: reason for j, reason in dataset.left_out.items()}
    return {
        field.name: reasons[field.name]
        for field, column in zip(schema.levels[0].fields, levels[0].columns, strict=True)
        if field.name in reasons and field.kind != "list"
        if field.kind != "text" or not _is_prose(labels_in(column)[1])
    }


def _is_prose(texts: Sequence[str]) -> bool:
    return sum(len(text.split()) for text in texts) >= _SENTENCE * len(texts)


def copies(
    schema: Schema,
    levels: Sequence[Items],
    training: Labelled,
    priced: Collection[str],
    skipped: Collection[str],
) -> dict[str, str]:
    """Cases often bring their label along, perhaps respelt, when `y` does not name it.

    A field with a price is a feature on purpose, unless it has the target's own name.
    """
    if (target := str(training.y.name)) in skipped:
        return {}
    codes = labels_in(training.y)[0]
    return {
        field.name: "a copy of the target"
        for field, column in zip(schema.levels[0].fields, levels[0].columns, strict=True)
        if field.kind != "list" and (field.name == target or field.name not in priced)
        if np.array_equal(labels_in(column.iloc[:50])[0][: len(codes)], codes[:50])
        if np.array_equal(labels_in(column.iloc[: len(codes)])[0], codes)
    }


def check_known(cases: Given, names: Sequence[str]) -> None:
    """A misspelt name to ignore must not let the field in."""
    if unknown := set(names) - keys_of(cases):
        paths = infer(cases, [name for name in names if name not in unknown]).catalog.names
        for name in sorted(unknown):
            if not any(f"{path}.".startswith(f"{name}.") for path in paths):
                raise Error(f"There is no field {name!r} to ignore.{suggest(name, paths)}")


def check_described(schema: Schema, levels: Sequence[Items], cases: Given) -> None:
    """A misspelt field of a schema would be missing in every case."""
    empty = [
        field
        for level, items in zip(schema.levels, levels, strict=True)
        for field, column in zip(level.fields, items.columns, strict=True)
        if not items.blank.all() and (column == 0 if field.kind == "list" else column.isna()).all()
    ]
    found = infer(cases).fields if empty else ()
    for field in empty:
        if not any((f.within, f.keys) == (field.within, field.keys) for f in found):
            hint = suggest(field.name, {f.name for f in found} - {field.name})
            raise Error(f"The schema describes {field.name!r}, but no case has such a key.{hint}")
