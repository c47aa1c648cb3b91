"""Reads a description of the fields and their costs, in the format of Janisch et al."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fsconstraints.core.checks import one_of
from fsconstraints.core.errors import Error
from fsconstraints.io.tables.records import read_json
from fsconstraints.rl.acquire.schema import MAX_DEPTH, Field, Kind, Schema

_UNPRICED = object()
_TYPES: dict[str, Kind | None] = {
    "float": "number",
    "binary": "category",
    "category": "category",
    "date": "date",
    "str2trigram": "text",
    "bag": "list",
    "label": None,
    "skip": None,
}


@dataclass(frozen=True)
class SchemaFile:
    """The content of a schema file: the fields, their costs and the label's name."""

    schema: Schema
    costs: dict[str, Any]
    label: str | None


def read_schema(schema: Any) -> SchemaFile | None:
    """Read a schema file, or its content, in the format of Janisch et al."""
    if schema is None:
        return None
    content = schema if isinstance(schema, Mapping) else read_json(schema)
    description = content.get("description") if isinstance(content, Mapping) else None
    if not isinstance(description, Mapping):
        raise Error(
            'A schema is an object with a "description" of its fields, such as '
            '{"description": {"age": {"type": "float", "cost": 1}}}.'
        )
    entries = list(_entries(description, None, 0))
    labels = [key for key, entry in description.items() if entry["type"] == "label"]
    costs = {field.name: cost for field, cost in entries if cost is not _UNPRICED}
    return SchemaFile(Schema(tuple(field for field, _ in entries)), costs, next(iter(labels), None))


def _entries(
    description: Mapping[str, Any], within: str | None, depth: int
) -> Iterator[tuple[Field, Any]]:
    for key, entry in description.items():
        name = key if within is None else f"{within}.{key}"
        if within is not None and not isinstance(entry, Mapping):
            continue  # The list's own type and cost.
        if not isinstance(entry, Mapping) or depth > MAX_DEPTH:
            raise Error(f'Describe {name!r:.60} in the schema as {{"type": "float", "cost": 1}}.')
        kind = _TYPES[one_of(f"type of {name!r} in the schema:", entry.get("type"), list(_TYPES))]
        if kind is not None:
            yield Field(name, (key,), kind, within), entry.get("cost", _UNPRICED)
        if kind == "list":
            yield from _entries(entry, name, depth + 1)
