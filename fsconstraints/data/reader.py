"""The one table reader, for data and attributes as people save them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TextIO, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fsconstraints.clock import progress
from fsconstraints.data.reader_cells import (
    NO_NUMBER,
    Column,
    Spelling,
    attribute_cells,
    data_values,
    day_order,
    decimal_mark,
    is_number,
    tidy,
)
from fsconstraints.data.reader_files import load
from fsconstraints.data.reader_layout import Layout, Rows, find_layout, fold
from fsconstraints.errors import Error, one_of, suggest
from fsconstraints.featureset import Catalog
from fsconstraints.files import File

_SUMMARY = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|mean|average)( ?[:(].*)?", re.I)
_BARE = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]?\d+)?)?", re.ASCII)
_COMMON_MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"]

Parsed = tuple[dict[int, Any], NDArray[np.intp]]
"""The columns by position, and the line on which each row starts."""


@dataclass(frozen=True)
class Hints:
    """What the user knows about a table."""

    target: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    categorical: Collection[str] = ()
    unchecked: Collection[str] = ()
    """Columns that are no features. They stay text if their cells are of mixed kinds."""
    earlier: Spelling = field(default_factory=Spelling)
    """That of the file which a model was trained on. It settles what this one leaves open."""
    needed: Collection[str] | None = None
    """All that a model reads. Then every row is kept, and other columns stay as they are."""


@dataclass(frozen=True, eq=False)
class Saved:
    """A table's values and, unless it was Parquet, the text that they were read from."""

    frame: pd.DataFrame
    layout: Layout | None
    spelling: Spelling = field(default_factory=Spelling, kw_only=True)
    """As it was given, or as the file showed it."""

    def as_it_stands(self) -> Saved:
        """The same rows for writing out: with their index, and with codes such as 007 as text."""
        if self.layout is None:
            named = all(
                name is not None and name not in self.frame for name in self.frame.index.names
            )
            return Saved(self.frame.reset_index(drop=not named), None)
        whole = _typed(self.layout, Hints(needed=()), [])
        columns = {}
        for name, texts in whole.frame.iloc[: len(self.frame)].items():
            typed = self.frame.get(name, texts)
            is_code = (
                typed.dtype.kind in "if" and texts.dtype.kind not in "if" and _has_codes(texts)
            )
            columns[name] = texts if is_code else typed
        return Saved(pd.DataFrame(columns), self.layout, spelling=self.spelling)

    def cells(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns as the file spells them."""
        if self.layout is None:
            return self.frame[list(names)]
        position = {name: j for j, name in enumerate(self.layout.names)}
        cells, _ = _parse(self.layout, {position[name] for name in names})
        rows = len(self.frame)
        return pd.DataFrame({name: cells[position[name]][:rows] for name in names}, dtype=object)


def read_table(
    file: File,
    target: str | None = None,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Collection[str] | str = (),
    categorical: Collection[str] | str = (),
) -> pd.DataFrame:
    """Read CSV, TSV, gzip, xlsx or Parquet from a path, or from standard input for "-".

    `target` names a column that must exist, which also marks the header row. The other options
    settle what a file leaves unclear; an error asks for them when they are needed. Notices,
    such as a totals row left out, are logged as warnings.
    """
    spelling = Spelling(decimal, day_first, _words(missing))
    table, notices = read_data(file, Hints(target, spelling, _words(categorical)))
    for notice in notices:
        progress.warning(notice)
    return table.frame


def read_data(file: File, hints: Hints) -> tuple[Saved, list[str]]:
    """A table of data, and notices."""
    with reading(file) as notices:
        return table_in(load(file, hints.target, notices), hints, notices), notices


def table_in(content: str | pd.DataFrame, hints: Hints, notices: list[str]) -> Saved:
    if isinstance(content, str):
        layout = find_layout(content, hints.target, hints.needed is not None)
        layout = replace(layout, names=_checked(layout.names, hints))
        saved = _typed(layout, hints, notices)
    else:
        names = _checked([str(name) for name in content.columns], hints)
        saved = Saved(content.set_axis(names, axis=1), None)
    for name in hints.categorical:
        saved.frame[name] = saved.frame[name].astype("category")
    return saved


def read_attributes(
    file: File, features: Collection[str], spelling: Spelling
) -> tuple[pd.DataFrame, list[str]]:
    """A table of attributes, indexed by the column that names most features, and notices."""
    with reading(file) as notices:
        content = load(file, None, notices)
        if not isinstance(content, str):
            return content, notices
        layout = find_layout(content, None)
        _checked(layout.names, Hints())
        spelling = _with_decimal(spelling, layout)
        cells, lines = _parse(layout, text=range(len(layout.names)))
        known = set(map(fold, features))
        matches = {j: len(known.intersection(map(fold, cells[j]))) for j in cells}
        key = max(cells, key=lambda j: (matches[j], bool(layout.names[j])))
        columns = {}
        for j, name in enumerate(layout.names):
            column = Column.of(name, cells[j], lines, spelling)
            if name and j != key:
                columns[name] = attribute_cells(column, spelling, notices)
            elif j > key and any(column.texts):
                raise _unnamed(j)
    rows = pd.Index([tidy(name) or None for name in cells[key]])
    return pd.DataFrame(columns, index=rows), notices


def _words(words: Collection[str] | str) -> frozenset[str]:
    return frozenset([words] if isinstance(words, str) else map(str, words))


@contextmanager
def reading(file: File) -> Iterator[list[str]]:
    """Collect notices, and put the file's name before them and before any error."""
    name = "standard input" if str(file) == "-" else str(file)
    notices: list[str] = []
    try:
        yield notices
    except Error as error:
        raise Error(f"{name}: {error}") from None
    notices[:] = [f"{name}: {notice}" for notice in notices]


def _checked(names: Sequence[str], hints: Hints) -> list[str]:
    """The names, with the target spelled as the user spells it."""
    Catalog(name or f"\0{j}" for j, name in enumerate(names))  # It refuses a repeated name.
    if hints.target is not None and hints.target not in names:
        near = [name for name in names if fold(name) == fold(hints.target)]
        if len(near) == 1:
            names = [hints.target if name in near else name for name in names]
    for wanted in (hints.target, *hints.categorical):
        if wanted is not None and wanted not in names:
            shown = ", ".join(repr(name[:30]) for name in names[:8])
            listing = f" The header has {shown}{', ...' if len(names) > 8 else '.'}"
            raise Error(f"No column is named {wanted!r}.{suggest(wanted, names) or listing}")
    return list(names)


def _with_decimal(spelling: Spelling, layout: Layout) -> Spelling:
    if spelling.decimal is not None:
        one_of("decimal mark", spelling.decimal, [".", ","])
        return spelling
    return replace(spelling, decimal=decimal_mark(chain.from_iterable(layout.sample)))


def _typed(layout: Layout, hints: Hints, notices: list[str]) -> Saved:
    if layout.title_lines:
        notices.append(f"{layout.title_lines} line(s) above the header were skipped.")
    names, spelling = layout.names, _with_decimal(hints.spelling, layout).or_else(hints.earlier)
    whole = hints.needed is not None
    unused = {j for j, name in enumerate(names) if whole and name not in (hints.needed or ())}
    categorical = {names.index(name) for name in hints.categorical}
    cells, all_lines = _numbers_or_text(layout, spelling, categorical | unused)
    lines = all_lines if whole else all_lines[: _rows_before_summary(cells)]
    columns, shown = {}, spelling
    for j, name in enumerate(names):
        values = cells[j][: len(lines)]
        if values.dtype.kind == "O":
            column = Column.of(name, values, lines, spelling)
            values = (
                _untouched(column)
                if j in unused
                else _interpreted(column, spelling, hints, notices)
            )
            if values.dtype.kind == "f":
                shown = shown.or_else(Spelling(decimal=decimal_mark(column.texts[:100])))
            elif values.dtype.kind == "M":
                shown = shown.or_else(Spelling(day_first=day_order(column.texts)))
        if name or (whole and j == 0 and names.count("") == 1 and not pd.isna(values).all()):
            columns[name] = values
        elif pd.isna(values).all():
            continue
        elif not columns and pd.Index(values).is_unique:
            notices.append(f"Column {j + 1} has no name and was left out as the row index.")
        else:
            raise _unnamed(j)
    kept = len(lines) - (not whole and _ends_in_sums(list(columns.values())))
    notices.extend(f"Line {n} sums up the table and was left out." for n in all_lines[kept:])
    frame = pd.DataFrame({name: _plain(v[:kept]) for name, v in columns.items()}, copy=False)
    return Saved(frame, layout, spelling=shown)


def _has_codes(texts: pd.Series[Any]) -> bool:
    """Whether a number would lose a leading zero, or digits."""
    return bool(texts.dropna().astype(str).str.fullmatch(r"0\d+|\d{16,}").any())


def _untouched(column: Column) -> Any:
    """Numbers only if nothing is lost, as it would be from `007` or `5%`."""
    if any(column.texts) and all(map(_BARE.fullmatch, column.texts)):
        return np.array([float(text or "nan") for text in column.texts])[column.codes]
    return column.as_text()


def _unnamed(position: int) -> Error:
    return Error(f"Column {position + 1} has values but no name. Name it in the header.")


def _interpreted(column: Column, spelling: Spelling, hints: Hints, notices: list[str]) -> Any:
    if column.name in hints.categorical:
        return column.as_text()
    if column.name and column.name not in hints.unchecked:
        return data_values(column, spelling, notices)
    try:
        return data_values(column, spelling, [])
    except Error:
        return column.as_text()


def _numbers_or_text(layout: Layout, spelling: Spelling, text: set[int]) -> Parsed:
    """Each column as numbers if pandas reads it so, or else as untouched text."""
    no_word = NO_NUMBER | spelling.missing
    for row in layout.sample[:5]:
        text = text | {
            j for j, cell in enumerate(row) if not (is_number(cell) or cell.lower() in no_word)
        }
    cells, lines = _parse(layout, text, spelling)
    # In these, pandas has taken "NA" for missing before it met their first word.
    late = [j for j, values in cells.items() if j not in text and values.dtype.kind not in "iuf"]
    late += (j for j in text if j in cells and infer_dtype(cells[j], skipna=False) != "string")
    if late:
        cells |= _parse(layout, late)[0]
    return cells, lines


def _parse(layout: Layout, text: Collection[int], numbers: Spelling | None = None) -> Parsed:
    """The `text` columns and, given the spelling of `numbers`, all others too."""
    positions = list(range(len(layout.names)))
    others = [j for j in positions if j not in text] if numbers else []
    missing = [*_COMMON_MISSING, *filter(str.isprintable, numbers.missing)] if numbers else []
    rows = Rows(layout)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        try:
            frame = pd.read_csv(
                cast(TextIO, rows),
                sep=layout.separator,
                names=positions,
                usecols=None if numbers else list(text),
                dtype={j: object for j in text if not (numbers and _wordy(layout, j))} or None,
                na_values=cast(Any, dict.fromkeys(others, missing) if text else missing),
                keep_default_na=False,
                decimal=(numbers.decimal if numbers else None) or ".",
                skipinitialspace=True,
                index_col=False,
                low_memory=len(positions) < 1000,
            )
        except pd.errors.ParserError:
            frame = None
    if frame is None or len(frame) != len(rows.lines):
        raise Error("The table's quotes do not pair up. Save it again as CSV.")
    cells = {j: v.array if v.dtype == "str" else v.to_numpy() for j, v in frame.items()}
    return cast(dict[int, Any], cells), np.array(rows.lines)


def _wordy(layout: Layout, position: int) -> bool:
    """Whether pandas will likely find text there itself, which is quicker than being told."""
    cells = (row[position].lower() for row in layout.sample if position < len(row))
    return any(cell[:1].isalpha() and cell not in ("true", "false") for cell in cells)


def _rows_before_summary(cells: dict[int, Any]) -> int:
    """Last rows that start with a word like "Total", which no other row has, are no data."""
    rows = len(cells[0])
    while rows > 2:
        filled = (v for v in cells.values() if pd.notna(v[rows - 1]) and v[rows - 1] != "")
        values = next(filled, cells[0])
        label = values[rows - 1]
        if not _SUMMARY.fullmatch(str(label).strip()) or np.count_nonzero(values == label) > 1:
            break
        rows -= 1
    return rows


def _ends_in_sums(columns: Sequence[Any]) -> bool:
    """Whether most numbers of the last row are the sums of the rows above."""
    last = [v for v in columns if v.dtype.kind in "if" and np.isfinite(v[-1]) and v[-1] != 0][:50]
    sums = sum(
        bool(np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-4)) and np.count_nonzero(v[:-1]) > 3
        for v in last
    )
    return bool(2 * sums > len(last))


def _plain(values: Any) -> Any:
    """Without gaps, booleans are NumPy's, and 12.0 is an integer just as 12 is."""
    if values.dtype.kind == "b" and not values.isna().any():
        return values.to_numpy(bool)
    if values.dtype.kind != "f" or not values[0].is_integer():
        return values
    exact = np.all(np.abs(values) <= 2**53) and np.all(values == np.rint(values))
    return values.astype(np.int64) if exact else values
