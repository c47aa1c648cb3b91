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
from fsconstraints.io.tables.formats import PARQUET_OPTIONS, with_gaps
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


class _Piece(NamedTuple):
    """What a partition has of one file. Only the task that reads it holds the footer."""

    path: str
    row_groups: list[int]
    cells: Mapping[str, str | None]
    """The values that the subfolders give to all its rows."""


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
        partitions, schema, notices = _opened(folder, hints.categorical)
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


def _opened(
    folder: Path, categorical: Collection[str]
) -> tuple[list[list[_Piece]], Any, list[str]]:
    """The partitions, a schema that fits all of them, and notices."""
    notices: list[str] = []
    files = parquet_files(folder, notices)
    schemas, counts = zip(*map(_schema_and_rows, files), strict=True)
    notices += on_copies(itertools.compress(files, map(any, counts)))
    types = _common_types(schemas, files, notices)
    cells = [_subfolder_cells(file.relative_to(folder), types) for file in files]
    keys = _subfolder_types(cells, categorical)
    partitions = _partitions(files, counts, cells, len(types | keys))
    return partitions, dask_module("pyarrow").schema(types | keys), notices


def _schema_and_rows(file: Path) -> tuple[Any, list[int]]:
    """The file's schema, and the number of rows in each of its row groups."""
    try:
        with dask_module("pyarrow.parquet").ParquetFile(file, **PARQUET_OPTIONS) as opened:
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            return opened.schema_arrow, [group.num_rows for group in groups]
    except dask_module("pyarrow").ArrowException:
        raise Error(f"{file.name} is damaged or cut short. Write it again, or remove it.") from None


def _common_types(
    schemas: Sequence[Any], files: Sequence[Path], notices: list[str]
) -> dict[str, Any]:
    """Widen each column's type until it holds that of every file."""
    types: dict[str, Any] = {}
    for schema, file in zip(schemas, files, strict=True):
        if len(set(schema.names)) < len(schema.names):
            raise Error(f"{file.name} has two columns of one name. Rename one of them.")
        for field in schema:
            own = _plain_type(field.type)
            if (known := types.setdefault(field.name, own)) != own:
                types[field.name] = _wider_type(field.name, known, own, file)
    types = {name: kind for name, kind in types.items() if not _ROW_LABELS.fullmatch(name)}
    everywhere = set(types).intersection(*(schema.names for schema in schemas))
    if partly := [name for name in types if name not in everywhere]:
        notices.append(f"Some files lack {listed(partly)}, whose values count as missing there.")
    return types


def _subfolder_cells(file: Path, stored: Collection[str]) -> dict[str, str | None]:
    """What the subfolders above a file say of the columns that the files do not store."""
    pairs = (map(unquote, part.split("=", 1)) for part in file.parent.parts if "=" in part)
    return {name: None if text in _NO_VALUE else text for name, text in pairs if name not in stored}


def _subfolder_types(
    cells: Sequence[Mapping[str, str | None]], categorical: Collection[str]
) -> dict[str, Any]:
    arrow, values = dask_module("pyarrow"), defaultdict[str, set[str]](set)
    for name, text in (pair for own in cells for pair in own.items()):
        values[name].update(filter(None, [text]))
    types = dict.fromkeys(values, arrow.string())
    codes = {name for name in types if any(map(_CODE.fullmatch, values[name]))}
    for name, kind in itertools.product(types.keys() - codes - set(categorical), _SUBFOLDER_TYPES):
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


def _wider_type(name: str, known: Any, own: Any, file: Path) -> Any:
    arrow = dask_module("pyarrow")
    floats = [arrow.types.is_floating(kind) for kind in (known, own)]
    if any(floats) and any(arrow.types.is_integer(kind) for kind in (known, own)):
        return arrow.float64()  # Arrow would choose a float32, which loses digits.
    schemas = [arrow.schema([(name, kind)]) for kind in (known, own)]
    try:
        return arrow.unify_schemas(schemas, promote_options="permissive").field(name).type
    except arrow.ArrowException:
        raise Error(
            f"The column {name!r} has the type {own} in {file.name}, and {known} in an "
            "earlier file. Write it with one type in all of them."
        ) from None


def _partitions(
    files: Sequence[Path],
    counts: Sequence[Sequence[int]],
    cells: Sequence[Mapping[str, str | None]],
    width: int,
) -> list[list[_Piece]]:
    """Runs of whole row groups, which may span files. `counts` has the rows of each group."""
    partitions: list[list[_Piece]] = [[]]
    size = 0
    for file, rows, own in zip(files, counts, cells, strict=True):
        path = str(file.absolute())
        for group in itertools.compress(range(len(rows)), rows):
            if size and size + rows[group] * width > _PARTITION_CELLS:
                partitions.append([])
                size = 0
            if not size or partitions[-1][-1].path != path:
                partitions[-1].append(_Piece(path, [], own))
            partitions[-1][-1].row_groups.append(group)
            size += rows[group] * width
    return partitions


def _arrow_table(piece: _Piece, schema: Any, columns: list[str]) -> Any:
    arrow, datasets = dask_module("pyarrow"), dask_module("pyarrow.dataset")
    given = datasets.scalar(True)
    for name, text in piece.cells.items():
        if text is not None:
            given &= datasets.field(name) == arrow.scalar(text).cast(schema.field(name).type)
    disk, parquet = dask_module("pyarrow.fs").LocalFileSystem(), datasets.ParquetFileFormat
    with _naming(piece.path):
        file = parquet(**PARQUET_OPTIONS).make_fragment(piece.path, disk, given, piece.row_groups)
        return file.to_table(schema=schema, columns=columns, **_SCAN)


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
    with _naming(listed([piece.path for piece in pieces])):
        frame: pd.DataFrame = table.rename_columns(list(columns)).to_pandas(**_CONVERT)
    if missing:
        frame = pd.DataFrame({name: with_gaps(values, missing) for name, values in frame.items()})
    return frame.astype({name: "category" for name in columns if name in categorical})
