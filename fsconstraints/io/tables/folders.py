"""Opens a folder of Parquet files as one Dask DataFrame, without reading its rows."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.io.tables.formats import with_gaps
from fsconstraints.io.tables.reader import checked_names
from fsconstraints.io.tables.table import ReadOptions

_PARTITION_CELLS = 20_000_000
"""A file's row groups are joined into partitions of up to about this many cells."""
_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")
_CODE = re.compile(r"0\d{2,}")
_SUBFOLDER_TYPES = "date32", "bool", "float64", "int64"
"""A subfolder's column gets the last of these that fits all its values, or else stays text."""
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_SCAN = {"use_threads": False, "batch_size": 2**30}
"""Dask reads several pieces at once, so each gets one thread."""
_CONVERT = {"date_as_object": False, "split_blocks": True, "use_threads": False}
"""With these, a column of numbers without gaps is not copied."""
_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata": "Iceberg"}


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

    Subfolders named as in `year=2024` give columns. Names that start with _ or . are passed over.
    """
    frames, dask = dask_module("dask.dataframe"), dask_module("dask")
    with _naming(folder):
        if hints.sheet is not None or hints.header is False:
            raise Error("Parquet has neither sheets nor a row of names. Leave out that option.")
        fragments, schema, notices = _opened(folder, hints.categorical)
        names = dict(zip(checked_names(schema.names, hints), schema.names, strict=True))
    read = functools.partial(_read, schema, names, hints.spelling.missing, set(hints.categorical))
    pieces = [piece for fragment in fragments for piece in _pieces(fragment, len(names))]
    empty = read(None, columns=list(names))
    with dask.config.set({"dataframe.convert-string": False}):  # It would make text of booleans.
        table = frames.from_map(read, pieces or [None], meta=empty, label="read-parquet")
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


def _files(folder: Path) -> list[Path]:
    """The files in the order of their names, in which part-2 comes before part-10."""
    if not folder.is_dir():
        return [folder]
    for log, program in _TRANSACTION_LOGS.items():
        if (folder / log).is_dir():
            raise Error(
                f"It is a table of {program}, whose files may hold deleted rows. Export it as "
                "plain Parquet, or load it as a Dask DataFrame in Python."
            )
    found = {
        file: [int(x) if k % 2 else x for k, x in enumerate(re.split(r"(\d+)", str(file)))]
        for file in folder.rglob("*")
        if file.is_file() and not any(x[0] in "_." for x in file.relative_to(folder).parts)
    }
    return sorted(found, key=lambda file: (found[file], file))


def _opened(folder: Path, categorical: Collection[str]) -> tuple[list[Any], Any, list[str]]:
    """Each file as a fragment of one data set, a schema that fits all of them, and notices."""
    datasets, files, others = dask_module("pyarrow.dataset"), list[Path](), list[Path]()
    for file in _files(folder):
        with file.open("rb") as stream:
            is_parquet = stream.read(4) == b"PAR1" or file.suffix in (".parquet", ".parq", ".pq")
        (files if is_parquet else others).append(file)
    if not files:
        raise Error("It holds no Parquet files. Name a table's file, or a folder of such files.")
    base, paths = folder.absolute(), [str(file.absolute()) for file in files]
    schemas = list(map(_schema_of, files))
    notices: list[str] = []
    types = _common_types(schemas, files, notices)
    keys = _subfolder_types([file.relative_to(folder) for file in files], types, categorical)
    schema, layout = (dask_module("pyarrow").schema(each) for each in (types | keys, keys))
    whole = datasets.dataset(
        paths,
        schema,
        partitioning=datasets.partitioning(layout, flavor="hive") if keys else None,
        partition_base_dir=str(base),
    )
    if others:
        names = listed([str(file.relative_to(folder)) for file in others])
        notices.append(f"These files are not Parquet, and are not read: {names}.")
    return list(whole.get_fragments()), schema, notices


def _schema_of(file: Path) -> Any:
    try:
        return dask_module("pyarrow.parquet").read_schema(file)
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


def _subfolder_types(
    files: Sequence[Path], stored: Collection[str], categorical: Collection[str]
) -> dict[str, Any]:
    """The type of each column that subfolders give, and that the files do not store themselves."""
    arrow, values = dask_module("pyarrow"), defaultdict(set)
    for part in (part for file in files for part in file.parent.parts if "=" in part):
        name, value = map(unquote, part.split("=", 1))
        values[name].update({value} - {_NO_VALUE})
    types = {name: arrow.string() for name in values if name not in stored}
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


def _pieces(fragment: Any, width: int) -> Iterator[Any]:
    """The file in runs of whole row groups."""
    groups: list[int] = []
    cells = 0
    for group in fragment.row_groups:
        if groups and cells + group.num_rows * width > _PARTITION_CELLS:
            yield fragment.subset(row_group_ids=groups)
            groups, cells = [], 0
        groups.append(group.id)
        cells += group.num_rows * width
    if cells:
        yield fragment.subset(row_group_ids=groups)


def _read(
    schema: Any,
    names: dict[str, str],
    missing: Collection[str],
    categorical: Collection[str],
    piece: Any,
    columns: Sequence[str],
) -> pd.DataFrame:
    """Some columns of one piece of a file, or of no rows at all. `names` has the files' names."""
    stored = [names[name] for name in columns]
    with _naming(getattr(piece, "path", "")):
        if piece is None:
            table = schema.empty_table().select(stored)
        else:
            table = piece.to_table(schema=schema, columns=stored, **_SCAN)
        frame: pd.DataFrame = table.rename_columns(list(columns)).to_pandas(**_CONVERT)
    if missing:
        frame = pd.DataFrame({name: with_gaps(values, missing) for name, values in frame.items()})
    return frame.astype({name: "category" for name in columns if name in categorical})
