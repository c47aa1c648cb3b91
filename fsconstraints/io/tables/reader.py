"""The one table reader, for data and attributes as people save them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsconstraints.core.errors import Error, one_of, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import (
    Spelling,
    TextColumn,
    as_labels,
    attribute_cells,
    data_values,
    decimal_mark,
    is_number,
    tidy,
    whole_numbers,
)
from fsconstraints.io.tables.dates import century_of, day_order, is_date
from fsconstraints.io.tables.files import Content, reading
from fsconstraints.io.tables.formats import without
from fsconstraints.io.tables.header import fold
from fsconstraints.io.tables.layout import Layout, NoHeader, find_layout
from fsconstraints.io.tables.parsing import numbers_or_text, parse
from fsconstraints.io.tables.records import is_records, records_in
from fsconstraints.io.tables.sheets import Rank, as_attributes, as_data, sheet_as_text
from fsconstraints.io.tables.totals import labelled_totals, stored_totals, unlabelled_total
from fsconstraints.runtime.clock import progress

_BARE = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]?\d+)?)?", re.ASCII)
_CODE = re.compile(r"0\d{2,}")
_PLACES, _ZERO_LAST = re.compile(r"\.\d+$", re.M), re.compile(r"\.\d+0$", re.M)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows about a table."""

    target: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    categorical: Collection[str] = ()
    unchecked: Collection[str] = ()
    """Columns that are no features. They stay text if their cells are of mixed kinds."""
    earlier: Spelling = field(default_factory=Spelling)
    """The spelling of a model's training file. It settles what this file leaves open."""
    needed: Collection[str] | None = None
    """The columns that a model reads. If given, every row is kept, and other columns stay as is."""
    sheet: str | None = None
    header: bool | None = None
    """Whether the table has a row of names. None means that the file has to show it."""
    label: str | None = None
    """A model's target, which this table need not have."""


@dataclass(frozen=True, eq=False)
class FileTable:
    """A table's values and, unless its format stores types, the text that they were read from."""

    frame: pd.DataFrame
    layout: Layout | None
    spelling: Spelling = field(default_factory=Spelling)
    """As it was given, or as the file showed it."""
    rows: NDArray[np.intp] | None = None
    """Which of the text's rows the frame has, if not all."""
    texts: dict[int, Any] = field(default_factory=dict)
    """The cells of the columns that were asked for so far, by position."""

    def as_it_stands(self) -> FileTable:
        """The same rows for writing out: with their index, and with codes such as 007 as text."""
        if self.layout is None:
            frame = self.frame.reset_index(names="") if _has_labels(self.frame) else self.frame
            return FileTable(frame.reset_index(drop=True), None)
        names = self.layout.names
        cells = self.cells([name for j, name in enumerate(names) if name or j == 0])
        columns = {}
        for name, texts in cells.items():
            values = self.frame.get(name)
            if values is not None and not (values.dtype.kind in "if" and _has_codes(texts)):
                columns[name] = values
            elif texts.any():
                column = TextColumn.of("", texts.to_numpy(), np.arange(len(texts)), self.spelling)
                columns[name] = _plain(_untouched(column))
        return replace(self, frame=pd.DataFrame(columns))

    def cells(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns as the file spells them. Added ones get its decimal mark."""
        if self.layout is None:
            return self.frame[list(names)]
        position = {name: j for j, name in reversed(list(enumerate(self.layout.names)))}
        own = {name: position[name] for name in names if name in position}
        if unread := set(own.values()) - self.texts.keys():
            self.texts.update(parse(self.layout, unread)[0])
        rows = slice(None) if self.rows is None else self.rows
        cells = pd.DataFrame({name: self.texts[j][rows] for name, j in own.items()}, dtype=object)
        mark = "." if self.layout.separator == "," else self.spelling.decimal or "."
        for name in set(names).difference(own):
            cells[name] = values = self.frame[name]
            if values.dtype.kind == "f":
                cells[name] = [repr(value).replace(".", mark) for value in values.tolist()]
        return cells[list(names)]


def read_table(
    file: File,
    target: str | None = None,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Collection[str] | str = (),
    categorical: Collection[str] | str = (),
    sheet: str | None = None,
    header: bool | Literal["auto"] = "auto",
) -> pd.DataFrame:
    """Read a table from a file as people save it.

    It may be delimited text, a workbook, Parquet, Feather, ORC, Stata, SAS, SPSS, ARFF or JSON
    records, and may be compressed. The options settle what a file leaves unclear, and an error asks
    for them when they are needed. Notices, such as a totals row left out, are logged as warnings.

    Parameters
    ----------
    file : str or Path
        The file, or "-" for standard input.
    target : str, default=None
        A column that must exist. Its name also marks the header row.
    decimal : {".", ","}, default=None
        The decimal mark, where the values leave it open.
    day_first : bool, default=None
        Whether 01/02/2024 is in February, where no date shows the order.
    missing : str or collection of str, default=()
        Further words that mark a missing value.
    categorical : str or collection of str, default=()
        Columns to read as categories, even if they look like numbers.
    sheet : str, default=None
        The workbook's sheet. By default, the visible one that looks most like the table.
    header : bool or "auto", default="auto"
        Whether the table has a row of names. Without one, the columns are x0, x1 and so on.

    Returns
    -------
    DataFrame
        The table, with numbers, dates, booleans and text in their own types.
    """
    spelling = Spelling(decimal, day_first, _words(missing))
    if not isinstance(header, bool) and header != "auto":
        raise Error(f"header is True, False or 'auto', not {header!r}.")
    hints = ReadOptions(
        target, spelling, _words(categorical), sheet=None if sheet is None else str(sheet),
        header=None if header == "auto" else header,
    )  # fmt: skip
    table, notices = read_data(file, hints)
    for notice in notices:
        progress.warning(notice)
    return table.frame


def read_data(file: File, hints: ReadOptions) -> tuple[FileTable, list[str]]:
    """Read a table of data, and return it with notices."""
    with reading(file, hints.spelling.missing | hints.earlier.missing) as (content, notices):
        return _table_in(content, hints, notices), notices


def read_cases(
    file: File, hints: ReadOptions, worded: Collection[str] = ()
) -> tuple[pd.DataFrame | list[dict[str, Any]], Spelling, list[str]]:
    """Read nested records if the file is JSON, or else a table whose `worded` columns stay text."""
    with reading(file, hints.spelling.missing | hints.earlier.missing) as (content, notices):
        if not (isinstance(content, str) and is_records(content)):
            hints = replace(hints, categorical={*hints.categorical, *worded})
            table = _table_in(content, hints, notices)
            return table.frame, table.spelling, notices
        is_spelled = hints.spelling != Spelling()
        if hints.categorical or hints.sheet or hints.header is False or is_spelled:
            raise Error(
                "It is JSON, so the options for reading a table do not apply. Use a schema."
            )
        return records_in(content), Spelling(), notices


def _table_in(content: Content, hints: ReadOptions, notices: list[str]) -> FileTable:
    try:
        table, spelling = _found(content, hints, as_data(hints.target), notices)
    except NoHeader as error:
        raise Error(
            f"{error} Add a header, or pass --no-header (header=False in Python) to call them "
            "x0, x1 and so on. If these are the names, pass --header."
        ) from None
    if isinstance(table, Layout):
        layout = replace(table, names=_checked(table.names, hints))
        saved = _typed(layout, spelling, hints, notices)
    else:
        saved = FileTable(_stored(table, hints, notices), None, Spelling(missing=spelling.missing))
    for name in hints.categorical:
        saved.frame[name] = saved.frame[name].astype("category")
    return saved


def _found(
    content: Content, hints: ReadOptions, rank: Rank, notices: list[str]
) -> tuple[Layout | pd.DataFrame, Spelling]:
    """A frame, or where the table is in a text. The spelling has the decimal mark if it shows."""
    spelling, from_sheet = hints.spelling, isinstance(content, bytes)
    if spelling.decimal is not None:
        one_of("decimal mark", spelling.decimal, [".", ","])
    if isinstance(content, bytes):
        content, mark = sheet_as_text(content, hints.sheet, rank, spelling, hints.earlier, notices)
    elif hints.sheet is not None:
        raise Error("It is no workbook, so it has no sheets. Leave out --sheet.")
    elif isinstance(content, str) and is_records(content):
        records = records_in(content)
        if len(records) == 1 and all(isinstance(v, dict | list) for v in records[0].values()):
            raise Error("It is one JSON object, not records. Save it with an object for each row.")
        content = pd.DataFrame(records)
    if not isinstance(content, str):
        if hints.header is False:
            raise Error("Its format stores the columns' names. Leave out --no-header.")
        return content, spelling
    layout = find_layout(content, hints.target, hints.header, hints.needed is not None)
    if not from_sheet:
        mark = spelling.decimal or decimal_mark(chain.from_iterable(layout.sample))
    return replace(layout, from_sheet=from_sheet), replace(spelling, decimal=mark)


def _stored(frame: pd.DataFrame, hints: ReadOptions, notices: list[str]) -> pd.DataFrame:
    """A frame from a format that stores types. Its index becomes columns if it has names."""
    if not len(frame):
        raise Error("The table has a header but no rows.")
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    if _has_labels(frame) and hints.needed is None:
        notices.append("The row index has no name, so it is no column.")
    frame = frame.set_axis(_checked([str(name) for name in frame.columns], hints), axis=1)
    if missing := hints.spelling.missing | hints.earlier.missing:
        frame = pd.DataFrame({name: without(values, missing) for name, values in frame.items()})
    if hints.needed is None and (totals := stored_totals(frame)):
        notices += _on_totals("row", [row + 1 for row in totals])
        frame = frame.iloc[np.delete(np.arange(len(frame)), totals)].copy()
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        frame = frame if _has_labels(frame) else frame.reset_index(drop=True)
    return frame


def _has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index holds more than row numbers, and no column repeats it."""
    return list(frame.index.names) == [None] and frame.index.dtype.kind not in "iu"


def read_attributes(
    file: File, features: Collection[str], spelling: Spelling
) -> tuple[pd.DataFrame, list[str]]:
    """A table of attributes, indexed by the column that names most features, and notices."""
    with reading(file, spelling.missing) as (content, notices):
        known = set(map(fold, features))
        hints = ReadOptions(spelling=spelling, header=True)
        layout, spelling = _found(content, hints, as_attributes(features), notices)
        if not isinstance(layout, Layout):
            frame = _stored(layout, replace(hints, needed=()), notices)
            named = {n: len(known.intersection(fold(str(c)) for c in frame[n])) for n in frame}
            best = max(named, key=named.__getitem__)
            has_key = named[best] and not _has_labels(frame)
            return frame.set_index(best) if has_key else frame, notices
        _checked(layout.names, ReadOptions())
        cells, lines = parse(layout, text=range(len(layout.names)))
        matches = {j: len(known.intersection(map(fold, cells[j]))) for j in cells}
        key = max(cells, key=lambda j: (matches[j], bool(layout.names[j])))
        if fold(layout.names[key]) in known and any(map(is_number, layout.names)):
            raise Error("Its first row holds values. Add a header, such as feature,cost.")
        columns = {}
        for j, name in enumerate(layout.names):
            column = TextColumn.of(name, cells[j], lines, spelling)
            if name and j != key:
                columns[name] = attribute_cells(column, spelling, notices)
            elif j > key and any(column.texts):
                raise _unnamed(j)
    rows = pd.Index([tidy(name) or None for name in cells[key]])
    return pd.DataFrame(columns, index=rows), notices


def _words(words: Collection[str] | str) -> frozenset[str]:
    return frozenset([words] if isinstance(words, str) else map(str, words))


def _checked(names: Sequence[str], hints: ReadOptions) -> list[str]:
    """The names, with the target spelled as the user does, and a model's columns as it does."""
    Catalog(name or f"\0{j}" for j, name in enumerate(names))  # It refuses a repeated name.
    known = {*filter(None, [hints.target]), *(hints.needed or ())}
    for absent in sorted(known.difference(names)):
        near = [name for name in names if fold(name) == fold(absent) and name not in known]
        if len(near) == 1:
            names = [absent if name in near else name for name in names]
    for wanted in (hints.target, *hints.categorical):
        if wanted is not None and wanted not in names:
            shown = ", ".join(repr(name[:30]) for name in names[:8])
            listing = f" The header has {shown}{', ...' if len(names) > 8 else '.'}"
            if hints.header is None and all(map(is_number, names)):
                listing += " If that is a row of values, pass --no-header."
            raise Error(f"No column is named {wanted!r}.{suggest(wanted, names) or listing}")
    return list(names)


def _typed(layout: Layout, found: Spelling, hints: ReadOptions, notices: list[str]) -> FileTable:
    names, spelling, whole = layout.names, found.or_else(hints.earlier), hints.needed is not None
    unused = {j for j, name in enumerate(names) if whole and name not in (hints.needed or ())}
    categorical = {names.index(name) for name in hints.categorical}
    cells, lines = numbers_or_text(layout, spelling, categorical | unused)
    raw = [
        TextColumn.of(name, cells[j], lines, spelling) if cells[j].dtype.kind == "O" else cells[j]
        for j, name in enumerate(names)
    ]
    if found.decimal is None and _later_commas(raw):
        return _typed(layout, replace(found, decimal=","), hints, notices)
    rows = np.arange(len(lines))
    if not whole and (totals := labelled_totals(raw, spelling)):
        rows = np.delete(rows, list(totals))
        raw = [column.take(rows) for column in raw]
    if found.day_first is None:
        spelling = Spelling(day_first=_day_order(raw)).or_else(spelling)
    columns, shown = {}, spelling
    for j, (name, column) in enumerate(zip(names, raw, strict=True)):
        values: Any = column
        if isinstance(column, TextColumn):
            is_used = j not in unused
            values = (
                _interpreted(column, spelling, hints, notices) if is_used else _untouched(column)
            )
            shown = shown.or_else(_shown_by(column, values))
        if name or (whole and j == 0 and not pd.isna(values).all()):
            columns[name] = values
        elif pd.isna(values).all():
            continue
        elif not columns and pd.Index(values).is_unique:
            notices.append(f"Column {j + 1} has no name and was left out as the row index.")
        else:
            raise _unnamed(j)
    if not whole and (total := unlabelled_total(list(columns.values()))) is not None:
        others = np.delete(np.arange(len(rows)), total)
        rows, columns = rows[others], {name: v.take(others) for name, v in columns.items()}
    frame = pd.DataFrame({name: _plain(v) for name, v in columns.items()}, copy=False)
    notices += _on_skipped(layout, np.delete(lines, rows).tolist())
    table = FileTable(frame, layout, spelling=shown, rows=rows if len(rows) < len(lines) else None)
    notices += () if whole else _on_doubts(table, layout, hints)
    return table


def _later_commas(columns: Sequence[Any]) -> bool:
    """Whether a column of numbers shows decimal commas, which the first rows did not."""
    starts = (
        c.texts for c in columns if isinstance(c, TextColumn) and any(map(is_number, c.texts[:3]))
    )
    return decimal_mark(chain.from_iterable(starts)) == ","


def _day_order(columns: Sequence[Any]) -> bool | None:
    """Whether the day is first, if all the columns of dates that show it agree."""
    dated = (
        c.texts for c in columns if isinstance(c, TextColumn) and any(map(is_date, c.texts[:3]))
    )
    orders = set(map(day_order, dated)) - {None}
    return orders.pop() if len(orders) == 1 else None


def _shown_by(column: TextColumn, values: Any) -> Spelling:
    if values.dtype.kind == "f":
        return Spelling(decimal=decimal_mark(column.texts[:100]))
    start = century_of(column.texts) if values.dtype.kind == "M" else None
    return Spelling(centuries={column.name: start} if start else {})


def _on_totals(unit: str, totals: Sequence[int]) -> list[str]:
    if len(totals) > 3:
        first = str(totals[:3])[1:-1]
        return [f"{len(totals):,} {unit}s sum up others and were left out: {first}, ..."]
    return [f"{unit.title()} {at} sums up the table and was left out." for at in totals]


def _on_skipped(layout: Layout, totals: Sequence[int]) -> Iterator[str]:
    if layout.title_lines:
        yield f"{layout.title_lines} line(s) above the header were skipped."
    yield from _on_totals("line", totals)
    if notes := layout.text[layout.end :].strip():
        first = notes.split("\n")[0].strip(layout.separator + '"')
        yield f"The notes below the table were skipped, from {first[:40]!r} on."


def _on_doubts(table: FileTable, layout: Layout, hints: ReadOptions) -> Iterator[str]:
    """Cells that were read as numbers, although they have a second likely meaning."""
    frame = table.frame
    open_mark = table.spelling.decimal is None and layout.separator == ";" and not layout.from_sheet
    thousands, codes, uneven = {}, {}, []
    for name, cells in zip(layout.names, zip(*layout.sample, strict=False), strict=False):
        if open_mark and (cell := next(filter(_THOUSANDS.fullmatch, cells), None)):
            thousands[name] = cell
        cell = next(filter(_CODE.fullmatch, cells), None)
        if cell and any(len(other) < len(cell) and other.isdigit() for other in cells):
            codes[name] = cell  # Its zeros are no padding, so 007 may differ from 7.
        places = _PLACES.findall(text) if _ZERO_LAST.search(text := "\n".join(cells)) else []
        if len(set(map(len, places))) > 1 and name in frame:
            uneven.append(name)  # Nor are these, so 250.10 may differ from 250.1.
    for label, texts in table.cells(uneven[:20]).items() if uneven else ():
        spelled: dict[str, str] = {}
        for text in filter(_PLACES.search, texts.unique()):
            if (other := spelled.setdefault(text.rstrip("0"), text)) != text:
                codes[str(label)] = max(text, other)
    for found, doubt in (
        (thousands, "was read as a decimal. If the point marks thousands, pass --decimal ','."),
        (codes, "was read as a number. If it is a code, pass the column to --categorical."),
    ):
        used = (name for name in found if name in frame and name not in hints.unchecked)
        if numeric := [name for name in used if frame[name].dtype.kind in "if"]:
            more = f" The same goes for {len(numeric) - 1:,} more column(s)." * (len(numeric) > 1)
            yield f"{found[numeric[0]]!r} in the column {numeric[0]!r} {doubt}{more}"


def _has_codes(texts: pd.Series[Any]) -> bool:
    """Whether a number would lose a leading zero, or digits."""
    return bool(re.search(r"\n *(0\d+|\d{16,}) *\n", "\n".join(["", *texts, ""])))


def _untouched(column: TextColumn) -> Any:
    """Numbers only if nothing is lost, as it would be from `007` or `5%`."""
    if any(column.texts) and all(map(_BARE.fullmatch, column.texts)):
        return np.array([float(text or "nan") for text in column.texts])[column.codes]
    return column.as_text()


def _unnamed(position: int) -> Error:
    return Error(f"Column {position + 1} has values but no name. Name it in the header.")


def _interpreted(
    column: TextColumn, spelling: Spelling, hints: ReadOptions, notices: list[str]
) -> Any:
    if column.name in hints.categorical:
        return column.as_text()
    if column.name and column.name not in hints.unchecked:
        values = data_values(column, spelling, notices)
        is_label = column.name in (hints.target, hints.label) and values.dtype.kind == "O"
        return as_labels(column, notices).as_text() if is_label else values
    try:
        return data_values(column, spelling, [])
    except Error:
        return column.as_text()


def _plain(values: Any) -> Any:
    """Without gaps, booleans and integers are NumPy's."""
    if not isinstance(values, np.ndarray) and values.dtype.kind in "bi" and not values.isna().any():
        return values.to_numpy(values.dtype.numpy_dtype)
    return whole_numbers(values)
