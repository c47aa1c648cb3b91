"""Columns that cannot predict anything: constants and identifiers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.arrays import Flags, Floats, Ints
from fsconstraints.data.blocks import by_blocks
from fsconstraints.data.table import Table

_HEAD = 32
"""Most columns show within this many rows that they are neither constant nor a counter."""

_COUNTER_ROWS = 50
"""In a shorter table 0, 1, 2... may well be a dose or a step of an experiment."""

_NEARLY_ALL = 0.9

_ID_NAME = re.compile(
    r"(?i:^(?:[pu]|[gu]u|row|user)?id$|^id[\W_]|[\W_](?:id|uuid|key)$|^unnamed: \d+$"
    r"|^(?:index|idx|key|no\.?|nr|order|row|serial|#)$"
    r"|(?:account|case|customer|employee|hospital|invoice|order|patient|phone|record|row|sample"
    r"|serial|subject|ticket)[\W_]?(?:no|nr|num|number|index)$)"
    r"|[a-z]I[Dd]$"
)


def constants(table: Table, features: Ints) -> Ints:
    """Those of the features that have one value. Missing counts as a value."""
    suspects = features[_is_constant(_head(table).block(features))]
    if not len(suspects):
        return suspects
    flags = by_blocks(lambda block: _is_constant(table.block(block)), suspects, table.n_rows, 1)
    return suspects[np.concatenate(flags)]


def identifiers(table: Table, names: Sequence[str]) -> list[int]:
    """Text that hardly repeats, row counters, and unique integers under a name such as `id`."""
    named = [j for j, name in enumerate(names) if not table.levels[j] and _ID_NAME.search(name)]
    texts = np.flatnonzero(table.levels > _NEARLY_ALL * table.n_rows / 2).tolist()
    return [j for j in named + texts if _labels_rows(table.block([j])[0])] + _counters(table)


def _head(table: Table) -> Table:
    n_rows = min(_HEAD, table.n_rows)
    if table.rows is None:
        return replace(table, values=[values[:n_rows] for values in table.values], n_rows=n_rows)
    return table.take(np.arange(n_rows))


def _is_constant(block: Floats) -> Flags:
    return np.asarray((block == block[:, :1]).all(axis=1) | np.isnan(block).all(axis=1))


def _labels_rows(values: Floats) -> bool:
    present = values[np.isfinite(values)]
    return (
        2 * len(present) > len(values)
        and bool((present == np.floor(present)).all())
        and len(np.unique(present)) > _NEARLY_ALL * len(present)
    )


def _counters(table: Table) -> list[int]:
    if table.n_rows < _COUNTER_ROWS:
        return []
    head = _head(table).block(np.arange(len(table.values)))
    return [j for j in np.flatnonzero(_counts_up(head)).tolist() if _counts_up(table.block([j]))[0]]


def _counts_up(block: Floats) -> Flags:
    start = block[:, :1]
    steps = (block == start + np.arange(block.shape[1])).all(axis=1)
    return np.asarray(steps & ((start == 0) | (start == 1))[:, 0])
