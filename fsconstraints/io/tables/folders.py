"""Opens a folder of Parquet files as one Dask DataFrame, without reading its rows."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.io.tables.folder_files import on_copies, parquet_files
from fsconstraints.io.tables.formats import PARQUET_OPTIONS, restore_digits, with_gaps
from fsconstraints.io.tables.reader import checked_names
from fsconstraints.io.tables.table import ReadOptions

_PARTITION_CELLS = 20_000_000
"""Row groups and small files are joined into partitions of up to about this many cells."""
_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")
_CODE = re.compile(r"0\d{2,}")
_SUBFOLDER_TYPES = "timestamp[us]", "date32", "bool", "float64", "int64"
"""A subfolder's column gets the last of these that fits all its values, or else stays text."""
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__", "NULL", ""
"""How a subfolder marks a missing value. The second is that of older releases of DuckDB."""
_SCAN = {"use_threads": False, "batch_size": 2**30}
"""Dask reads several pieces at once, so each gets one thread."""
_CONVERT = {"date_as_object": False, "split_blocks": True, "use_threads": False}
"""With these, a column of numbers without gaps is not copied."""


class _File(NamedTuple):
    path: Path
    place: Path
    """The path within the folder."""
    rows: list[int]
    """The number of rows in each row group."""
    types: Mapping[str, Any]
    cells: Mapping[str, str | None]
    """The values that the subfolders give to all its rows, in columns that it does not store."""


class _Piece(NamedTuple):
    """What a partition has of one file. Only the task that reads it holds the footer."""

    path: str
    row_groups: list[int]
    cells: Mapping[str, str | None]


def dask_module(name: str) -> Any:
    """Import a module that partitions need, or say which extra installs it."""
    try:
        return import_module(name)
    except ImportError:
        raise Error(
            "A folder of Parquet files, or a scheduler, needs Dask: "
            "pip install 'fsconstraints[dask]'."
        ) from None


def read_folder(folder: Path, hints: ReadOptions) -> tuple[Any, pd.DataFrame, list[str]]:
    """The table, an empty frame with its columns, and notices.

    Subfolders named as in `year=2024` give columns.
    """
    frames, dask = dask_module("dask.dataframe"), dask_module("dask")
    with _naming(folder):
        if hints.sheet is not None or hints.header is False:
            raise Error("Parquet has neither sheets nor a row of names. Leave out that option.")
        partitions, schema, notices = _opened(folder, hints)
        names = dict(zip(checked_names(schema.names, hints), schema.names, strict=True))
    read = functools.partial(_read, schema, names, hints.spelling.missing, set(hints.categorical))
    empty = read([], columns=list(names))
    with dask.config.set({"dataframe.convert-string": False}):  # It would make text of booleans.
        table = frames.from_map(read, partitions, meta=empty, label="read-parquet")
    return table, empty, [f"{folder}: {notice}" for notice in notices]


@contextmanager
def _naming(path: object) -> Iterator[None]:
    """Put the path in front of any error, and turn those of reading into our own."""
    try:
        yield
    except Error as error:
        raise Error(f"{path}: {error}") from None
    except (OSError, dask_module("pyarrow").ArrowException) as error:
        raise Error(f"{path} cannot be read as Parquet: {' '.join(str(error).split())}") from None


def _opened(folder: Path, hints: ReadOptions) -> tuple[list[list[_Piece]], Any, list[str]]:
    """The partitions, a schema that fits all of them, and notices."""
    notices: list[str] = []
    files = [_footer(path, folder, hints) for path in parquet_files(folder, notices)]
    files = [file for file in files if any(file.rows)] or files[:1]
    notices += on_copies(file.path for file in files)
    types = _common_types(files, hints.categorical)
    everywhere = set(types).intersection(*({*file.types, *file.cells} for file in files))
    if partly := [name for name in types if name not in everywhere]:
        notices.append(f"Some files lack {listed(partly)}, whose values count as missing there.")
    return _partitions(files, len(types)), dask_module("pyarrow").schema(types), notices


def _footer(path: Path, folder: Path, hints: ReadOptions) -> _File:
    place = path.relative_to(folder)
    try:
        with dask_module("pyarrow.parquet").ParquetFile(path, **PARQUET_OPTIONS) as opened:
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            schema, rows = opened.schema_arrow, [group.num_rows for group in groups]
    except dask_module("pyarrow").ArrowException:
        raise Error(f"{place} is damaged or cut short. Write it again, or remove it.") from None
    if len(set(schema.names)) < len(schema.names):
        raise Error(f"{place} has two columns of one name. Rename one of them.")
    types = {f.name: _plain_type(f.type) for f in schema if not _ROW_LABELS.fullmatch(f.name)}
    pairs = (map(unquote, part.split("=", 1)) for part in place.parent.parts if "=" in part)
    gaps = {*_NO_VALUE, *hints.spelling.missing}
    cells = {name: None if text in gaps else text for name, text in pairs if name not in types}
    return _File(path, place, rows, types, cells)


def _common_types(files: Sequence[_File], categorical: Collection[str]) -> dict[str, Any]:
    """Widen each column's type until it holds the values of every file and subfolder."""
    first = {name: kind for file in files for name, kind in file.types.items()}
    mixed = {name for file in files for name, kind in file.types.items() if kind != first[name]}
    mixed |= first.keys() & {name for file in files for name in file.cells}
    found: dict[str, tuple[Any, object]] = {}
    for file in files if mixed else ():
        for name in _with_values(file, mixed.intersection(file.types)):
            known = found.setdefault(name, own := (file.types[name], file.place))
            found[name] = _wider_type(name, known, own), known[1]
    stored = {name: kind for name, (kind, _) in found.items()}
    for name, kind in _subfolder_types(files, stored, categorical).items():
        in_files = stored.get(name, kind), "the files"
        stored[name] = _wider_type(name, in_files, (kind, "the names of the subfolders"))
    return first | stored


def _with_values(file: _File, among: Collection[str]) -> list[str]:
    """The columns that have a value in this file. Writers can only guess at the others' types."""
    fragment, field = _fragment(str(file.path.absolute())), dask_module("pyarrow.dataset").field
    return [name for name in among if fragment.count_rows(filter=field(name).is_valid())]


def _fragment(path: str, row_groups: list[int] | None = None) -> Any:
    parquet = dask_module("pyarrow.dataset").ParquetFileFormat(**PARQUET_OPTIONS)
    disk = dask_module("pyarrow.fs").LocalFileSystem()
    return parquet.make_fragment(path, disk, row_groups=row_groups)


def _subfolder_types(
    files: Sequence[_File], stored: Mapping[str, Any], categorical: Collection[str]
) -> dict[str, Any]:
    """If some files store a subfolder's column too, their type has the first claim."""
    arrow, values = dask_module("pyarrow"), defaultdict[str, set[str]](set)
    for name, text in (pair for file in files for pair in file.cells.items()):
        values[name].update(filter(None, [text]))
    types = dict.fromkeys(values, arrow.string())
    codes = {name for name in types if any(map(_CODE.fullmatch, values[name]))}
    tries = itertools.product(types.keys() - codes - set(categorical), _SUBFOLDER_TYPES)
    for name, kind in (*tries, *((name, stored[name]) for name in types if name in stored)):
        with suppress(arrow.ArrowException):
            cast = arrow.array(sorted(values[name]), arrow.string()).cast(kind)
            if len(cast.unique()) == len(cast):  # 7 and 07 must not become one value.
                types[name] = cast.type
    return types


def _plain_type(kind: Any) -> Any:
    """Decimals become floats, and a dictionary of text the text itself."""
    arrow = dask_module("pyarrow")
    if arrow.types.is_decimal(kind):
        return arrow.float64()
    return kind.value_type if arrow.types.is_dictionary(kind) and not kind.ordered else kind


def _wider_type(name: str, *sides: tuple[Any, object]) -> Any:
    """Each of the two sides is a type, with the place where the column has it."""
    arrow, kinds = dask_module("pyarrow"), [kind for kind, _ in sides]
    if any(map(arrow.types.is_floating, kinds)) and any(map(arrow.types.is_integer, kinds)):
        return arrow.float64()  # Arrow would choose a float32, which loses digits.
    schemas = [arrow.schema([(name, kind)]) for kind in kinds]
    try:
        return arrow.unify_schemas(schemas, promote_options="permissive").field(name).type
    except arrow.ArrowException:
        found = ", and ".join(f"{kind} in {place}" for kind, place in reversed(sides))
        raise Error(
            f"The column {name!r} has the type {found}. Write it with one type in all files."
        ) from None


def _partitions(files: Sequence[_File], width: int) -> list[list[_Piece]]:
    """Runs of whole row groups, which may span files."""
    partitions: list[list[_Piece]] = [[]]
    size = 0
    for file in files:
        path, rows = str(file.path.absolute()), file.rows
        for group in itertools.compress(range(len(rows)), rows):
            if size and size + rows[group] * width > _PARTITION_CELLS:
                partitions.append([])
                size = 0
            if not size or partitions[-1][-1].path != path:
                partitions[-1].append(_Piece(path, [], file.cells))
            partitions[-1][-1].row_groups.append(group)
            size += rows[group] * width
    return partitions


def _arrow_table(piece: _Piece, schema: Any, columns: list[str]) -> Any:
    arrow = dask_module("pyarrow")

    def filled(name: str) -> Any:
        kind = schema.field(name).type
        if name in stored and (values := table[name]).null_count < len(values):
            return values.cast(kind, safe=not arrow.types.is_floating(kind))  # Floats may round.
        if (text := piece.cells.get(name)) is None:
            return arrow.nulls(table.num_rows, kind)
        return arrow.repeat(arrow.scalar(text).cast(kind), table.num_rows)

    with _naming(piece.path):
        file = _fragment(piece.path, piece.row_groups)
        stored = set(file.physical_schema.names)
        table = file.to_table(columns=[name for name in columns if name in stored], **_SCAN)
        return arrow.table(list(map(filled, columns)), columns) if columns else table


def _read(
    schema: Any,
    names: dict[str, str],
    missing: Collection[str],
    categorical: Collection[str],
    pieces: Sequence[_Piece],
    columns: Sequence[str],
) -> pd.DataFrame:
    """Some columns of one partition. `names` has the names that they have in the files."""
    stored = [names[name] for name in columns]
    tables = [_arrow_table(piece, schema, stored) for piece in pieces]
    table = dask_module("pyarrow").concat_tables(tables or [schema.empty_table().select(stored)])
    table, is_integer = table.rename_columns(list(columns)), dask_module("pyarrow").types.is_integer
    with _naming(listed([piece.path for piece in pieces])):
        frame: pd.DataFrame = table.to_pandas(**_CONVERT)
    if gappy := [f.name for f in table.schema if is_integer(f.type) and table[f.name].null_count]:
        restore_digits(frame, frame[gappy], lambda name: table[name].to_pylist())
    if missing:
        frame = pd.DataFrame({name: with_gaps(values, missing) for name, values in frame.items()})
    return frame.astype({name: "category" for name in columns if name in categorical})
