"""What a result was chosen from, as plain values: rules, options and digests of the tables."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import numbers
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core import __version__
from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.result import Deferred
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.holdout import GivenHoldout, digest_of
from fsconstraints.data.sparse_table import SparseTable
from fsconstraints.data.table import MAX_SPARSE_CELLS, Table, encode, type_column
from fsconstraints.dsl.program import Entry
from fsconstraints.evaluation.spec import Linear, ModelScore
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared


def deferred_origin(prepared: Prepared, options: SearchOptions) -> Deferred:
    """The record of a search, made on first use because digests are slow.

    If the user's array has been changed in place by then, the data's digest is unknown.
    """
    searched = _checksum(prepared.dataset)

    def origin() -> dict[str, Any]:
        found = origin_of(prepared, options)
        if _checksum(prepared.dataset) != searched:
            found["data"]["digest"] = None
        return found

    return Deferred(origin)


def _checksum(dataset: Dataset | None) -> int:
    """A quick checksum of a table that shares its memory with the user's array, or else 0."""
    if dataset is None or not dataset._from_array or dataset.table.is_sparse:
        return 0
    cells = dataset._frame.to_numpy()
    if cells.dtype.kind not in "biuf" or cells.itemsize > 8:
        return 0
    return zlib.crc32(cells.view(f"u{cells.itemsize}").sum(axis=1).tobytes())


def _recorded(prepared: Prepared, options: SearchOptions) -> dict[str, Any]:
    """The options that bear on this kind of quality, and the quality's model."""
    unused = ["method", "random_state", "evaluations"] * prepared.facts.is_formula
    kept = {name: v for name, v in vars(options).items() if name not in ("checkpoint", *unused)}
    kept["away_from"] = list(map(list, options.away_from))
    if isinstance(quality := prepared.facts.asked_quality, ModelScore):
        kept |= {"model": quality.named or quality.estimator, "scoring": quality.scoring}
        kept["cv"] = "given" if isinstance(quality.cv, list | tuple) else quality.cv
    elif isinstance(quality, Linear):
        kept |= {name: value for name, value in vars(quality).items() if value is not None}
    elif hasattr(quality, "fit"):
        kept["model"] = quality
    if prepared.dataset is not None and (holdout := prepared.dataset.holdout):
        kept["holdout"] = holdout.text if isinstance(holdout, GivenHoldout) else holdout
    if (second := prepared.facts.psi_against) is not None:
        columns = [_column_digest(second.iloc[:, j]) for j in range(second.shape[1])]
        kept["psi_against"] = f"{len(second):,} rows, {_digest(sorted(columns))}"
    return {name: _plain(value) for name, value in kept.items()}


def origin_of(prepared: Prepared, options: SearchOptions | None = None) -> dict[str, Any]:
    """The record of a problem's inputs and, if given, of a search's options."""
    program, dataset = prepared.program, prepared.dataset
    documents = {id(e.document): e.document for e in program.entries if isinstance(e, Entry)}
    return {
        "library_version": __version__,
        "rules": "\n".join(document.text.rstrip("\n") for document in documents.values()),
        "rule_files": [document.file for document in documents.values() if document.file],
        "predicates": [e.source.text for e in program.entries if not isinstance(e, Entry)],
        "options": _recorded(prepared, options) if options else {},
        "seed": None if dataset is None else dataset.random_state,
        "data": None if dataset is None else _data(dataset),
        "attributes_digest": _attributes_digest(prepared.catalog),
    }


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.__name__ if callable(value) and hasattr(value, "__name__") else str(value)


def _data(dataset: Dataset) -> dict[str, Any]:
    rows, others = np.arange(dataset.n_rows), dataset.other_columns
    numeric = {name: j for j, name in enumerate(dataset.names) if not dataset.table.levels[j]}
    given = {*dataset.names, *(name for name in others if others[name] != "the target")}
    names = sorted(given - dataset.unread_columns())
    of_numbers = dict(
        zip(numeric, _number_digests(dataset.table, [*numeric.values()]), strict=True)
    )
    columns = [
        of_numbers[name]
        if name in numeric
        else _column_digest(pd.DataFrame(dataset.original([name], rows)).iloc[:, 0])
        for name in names
    ]
    target = pd.DataFrame(dataset.original_target(rows))
    is_given = isinstance(dataset.holdout, GivenHoldout)  # The options do not tell its rows.
    return {
        "digest": _digest([names, columns, *(_column_digest(target[part]) for part in target)]),
        "rows": dataset.n_rows,
        "target": dataset.target_name,
        "other_columns": dict(sorted(others.items())),
        **({"split": digest_of((dataset.all_train, dataset.test))} if is_given else {}),
        **({"sample_rows": len(dataset.train)} if dataset.is_sampled else {}),
    }


def _number_digests(table: Table, features: list[int]) -> Iterator[str]:
    """A digest of each column. If the dense table would be refused, it covers the stored cells."""
    table = table.pick(features)
    if not isinstance(table, SparseTable) or table.n_rows * len(features) <= MAX_SPARSE_CELLS:
        yield from (_values_digest(table.column(j).values) for j in range(len(features)))
        return
    stored = table.stored()
    for j, (start, stop) in enumerate(itertools.pairwise(stored.starts.tolist())):
        own = slice(start, stop)
        yield _values_digest(np.r_[stored.fills[j], stored.rows[own], stored.values[own]])


def _column_digest(series: pd.Series[Any]) -> str:
    """A digest of the values, whatever their dtype. Stored records depend on every step of this."""
    try:
        column = type_column(series)
    except Error:  # An ignored column may hold anything.
        column = type_column(series := series.map(str))
    labels = list(map(str, encode(series)[1])) if column.levels else []
    return _values_digest(column.values) + "".join(map(json.dumps, labels))


def _values_digest(values: Floats) -> str:
    canonical = np.where(np.isnan(values), np.nan, values + 0.0)  # One NaN, and no -0.
    return hashlib.sha256(canonical.astype("<f8").tobytes()).hexdigest()


def _attributes_digest(catalog: Catalog) -> str | None:
    cells = [
        (attribute, name, str(value))
        for attribute, values in sorted(catalog.attributes.items())
        for name, value in zip(catalog.names, values, strict=True)
        if value is not None
    ]
    return _digest(cells) if catalog.attributes else None


def _digest(content: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(content).encode()).hexdigest()
