"""Formats that store their columns' types: Parquet, Feather, ORC, Stata, SAS, SPSS and ARFF."""

from __future__ import annotations

import functools
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.io.tables.cells import LARGEST_EXACT, whole_numbers
from fsconstraints.io.tables.layout import check_width

MAX_CELLS = 2_000_000_000

PARQUET_OPTIONS = {"coerce_int96_timestamp_unit": "us"}
"""Spark's times are otherwise read in nanoseconds, in which the year 9999 wraps round to 1816."""
_STATISTICAL = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("Stata", "read_dta"),
    rb"\$FL[23]@": ("SPSS", "read_sav"),
    rb"(?s).{40}ASCII SPSS PORT FILE": ("SPSS", "read_por"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}
"""How a file starts, the program that wrote it, and pyreadstat's function for it."""
ARFF_START = re.compile(r"(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_ARFF_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+('(?:\\.|[^'\\\n])*'|"[^"\n]*"|[^\s{]+)[ \t]*(\w*)(.*)$""", re.I | re.M
)
_JAVA_DATE = {"yyyy": "%Y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


def arrow(purpose: str) -> Any:
    """Import pyarrow, or say which extra installs it."""
    try:
        import_module("pyarrow.parquet")
        return import_module("pyarrow")
    except ImportError:
        raise Error(f"{purpose} needs pyarrow: pip install 'fsconstraints[parquet]'.") from None


def binary_table(data: bytes, missing: Collection[str], notices: list[str]) -> pd.DataFrame | None:
    """The table, or None if the data is in none of the binary formats."""
    if re.match(rb"PAR1(?:\x15|.*PAR1\Z)", data, re.DOTALL):
        return _arrow_table(data, "Parquet")
    if data.startswith((b"ARROW1\0", b"FEA1\0")) or data[:4] == data[-4:] == b"FEA1":
        return _arrow_table(data, "Feather")
    if data.startswith(b"ORC") and data[-4:-1] == b"ORC" and b"\0" in data:
        return _arrow_table(data, "ORC")
    for start, (program, function) in _STATISTICAL.items():
        if re.match(start, data):
            return _statistical(data, program, function, missing, notices)
    return None


@contextmanager
def _parsing(format: str, *own_errors: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = OSError, ValueError, LookupError, TypeError, OverflowError
    try:
        yield
    except Error:
        raise
    except damage + own_errors as error:
        raise Error(f"The {format} file cannot be read: {' '.join(str(error).split())}") from None


def _check_shape(rows: int, columns: int) -> None:
    check_width(columns)
    if rows * columns > MAX_CELLS:
        raise Error(f"It has over {MAX_CELLS:,} cells. Use a sample of its rows.")


def _arrow_table(data: bytes, format: str) -> pd.DataFrame:
    pyarrow = arrow(f"Reading {format}")
    with _parsing(format, pyarrow.ArrowException):
        if not data.startswith(b"FEA1"):  # Feather's first version is never compressed.
            kind = getattr(import_module("pyarrow.dataset"), f"{format.title()}FileFormat")
            file = kind().make_fragment(pyarrow.py_buffer(data))
            _check_shape(file.count_rows(), len(file.physical_schema))
        options = PARQUET_OPTIONS if format == "Parquet" else {}

        def read(**which: Any) -> Any:
            return getattr(pd, f"read_{format.lower()}")(io.BytesIO(data), **options, **which)

        frame: pd.DataFrame = read()
        nullable = functools.partial(read, dtype_backend="numpy_nullable")
        restore_digits(frame, frame, lambda name: nullable(columns=[str(name)]).iloc[:, 0].array)
    return frame


def restore_digits(frame: pd.DataFrame, among: pd.DataFrame, stored: Callable[[Any], Any]) -> None:
    """Take long integers from `stored`, if a gap has made pandas round them to floats.

    `among` has the columns of the frame that this may have happened to.
    """
    floats = among.select_dtypes(np.float64)
    for name in floats.columns[(floats.max() >= LARGEST_EXACT) | (floats.min() <= -LARGEST_EXACT)]:
        if (values := pd.array(stored(name))).dtype.kind in "iu":
            frame[name] = values


def _statistical(
    data: bytes, program: str, function: str, missing: Collection[str], notices: list[str]
) -> pd.DataFrame:
    library = import_module("pyreadstat")
    read = getattr(library, function)
    with _parsing(program, library.ReadstatError, library.PyreadstatError):
        _, about = read(io.BytesIO(data), metadataonly=True)
        _check_shape(about.number_rows or 0, about.number_columns)
        frame, about = read(io.BytesIO(data), dates_as_pandas_datetime=True)
    columns = {}
    for name, values in frame.items():
        stored = about.readstat_variable_types[name]
        if stored == "string":
            values = values.mask(values == "")
        elif pd.api.types.infer_dtype(values) in ("integer", "floating", "empty"):
            values = values.astype(np.float32 if stored == "float" else np.float64)
            values = pd.Series(whole_numbers(values.to_numpy()), name=name)
        labels = about.variable_value_labels.get(name)
        columns[name] = _labelled(values, labels, missing, notices) if labels else values
    return pd.DataFrame(columns)


def _labelled(
    values: pd.Series[Any], labels: Mapping[Any, str], missing: Collection[str], notices: list[str]
) -> pd.Series[Any]:
    """The labels as categories if each value has one. Otherwise the values, with a notice."""
    values = with_gaps(values, [*missing, *(code for code in labels if labels[code] in missing)])
    codes = sorted(values.dropna().unique().tolist())
    used = {code: labels[code] for code in codes if code in labels}
    if used and len(used) == len(codes):
        shared = Counter(used.values())
        names = [f"{text} ({code})" if shared[text] > 1 else text for code, text in used.items()]
        places = pd.Index(codes).get_indexer(pd.Index(values))
        return pd.Series(pd.Categorical.from_codes(places, pd.Index(names)))
    if used:
        shown = ", ".join(f"{code} is {text!r}" for code, text in list(used.items())[:4])
        notices.append(
            f"Only some values of {values.name!r} have labels ({shown}), so its values are read "
            "as they are. Pass a label that marks a gap to --missing."
        )
    return values


def with_gaps(values: pd.Series[Any], missing: Collection[Any]) -> pd.Series[Any]:
    """The column with gaps in place of these words, or of the numbers that they spell."""
    words = pd.Series(list(missing), dtype=object)
    numbers = pd.to_numeric(words, errors="coerce").dropna()
    if values.dtype.kind in "iuf":
        found = values.isin(numbers.astype(values.dtype) if values.dtype.kind == "f" else numbers)
    else:
        found = values.astype(str).isin(words) & values.notna()
    if not found.any():
        return values
    is_long = values.dtype.kind in "iu" and (values.abs() >= LARGEST_EXACT).any()
    return (values.convert_dtypes() if is_long else values).mask(found)


def arff_table(text: str) -> pd.DataFrame:
    library, formats = import_module("arff"), []

    def declared(found: re.Match[str]) -> str:
        """The library knows no dates or ranges, and would cut the decimals off an integer."""
        name, kind, rest = found[1], found[2].lower(), found[3].strip()
        formats.append(rest.strip("'\"") if kind == "date" else None)
        kind = {"date": "string", "integer": "numeric"}.get(kind, kind)
        return f"@attribute {name} {kind or rest}"

    text = _ARFF_ATTRIBUTE.sub(declared, text)
    _check_shape(text.count("\n") - len(formats), len(formats))
    with _parsing("ARFF", library.ArffException):
        content = library.load(line.strip() for line in io.StringIO(text, newline=None))
        frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
        for (name, kind), pattern in zip(content["attributes"], formats, strict=True):
            if pattern is not None:
                format = re.sub("|".join(_JAVA_DATE), lambda m: _JAVA_DATE[m[0]], pattern)
                frame[name] = pd.to_datetime(frame[name], format=format.replace("'", "") or None)
            elif isinstance(kind, list):
                frame[name] = pd.Categorical(frame[name], kind).remove_unused_categories()
            elif kind != "STRING":
                frame[name] = whole_numbers(frame[name].to_numpy(np.float64, na_value=np.nan))
    return frame
