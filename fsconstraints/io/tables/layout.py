"""Where the table is in a text file: its separator, its header and its rows."""

from __future__ import annotations

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.io.tables.header import (
    Row,
    first_full_row,
    first_row_of_values,
    header_of,
    is_data,
    names_target,
)

SEPARATORS = "\t;|,"
"""In order of preference: a comma is the likeliest to be part of a value."""
MAX_COLUMNS = 200_000
MAX_CELL_LENGTH = 10_000_000

_BLOCK = 2**17
_ALNUM = np.array([bytes([code]).isalnum() for code in range(256)])
_PADDING = ' \t\xa0"\x1a'
_NOTE = re.compile(r"[*#©†(].*[^\W\d]{3}|.*[^\W\d]:(\s|$)|(sources?|notes?|quelle)\b", re.I)
_CELL_LIMIT = threading.RLock()


class NoHeader(Error):
    """The first row holds values, not names."""


@dataclass(frozen=True)
class Layout:
    """A table in a text. There is a name for each column, which may be empty."""

    text: str
    separator: str
    header_end: int
    """The number of the last line before the rows."""
    names: Row
    sample: list[Row]
    """The cells of the first rows."""
    title_lines: int
    """How many lines with content stand above the header."""
    end: int
    """Where in the text the rows end, and notes may follow."""
    from_sheet: bool = False


class RowStream(io.TextIOBase):
    """The table's rows as a stream, so that a large text is never copied.

    pandas would pad a short row without a word, so the cells are counted on the way.
    """

    def __init__(self, layout: Layout) -> None:
        self.lines: list[int] = []
        """The line on which each row that was read starts."""
        self._layout = layout
        self._at = sum(map(len, islice(_lines(layout.text), layout.header_end)))
        self._line = layout.header_end + 1
        separator = layout.separator
        self._content = bytes(set(range(256)).difference(f'{separator}"\n'.encode()))
        self._full_row = f"{separator * (len(layout.names) - 1)}\n".encode()
        self._blank_line = re.compile(f"\n(?:[{separator}{_PADDING}]*\n|```)")
        self._space_after_quote = re.compile(f'" +(?=[{separator}\n]|$)')

    def read(self, size: int | None = -1) -> str:
        text, stop, block = self._layout.text, self._layout.end, ""
        while not block and self._at < stop:
            end = text.find("\n", self._at + _BLOCK, stop) + 1 or stop
            block = text[self._at : end]
            if count := self._plain_rows(block):
                self.lines += range(self._line, self._line + count)
                self._at, self._line = end, self._line + count
            else:
                with _long_cells():
                    block = "".join(self._row_by_row(end))
        return block

    def _plain_rows(self, block: str) -> int:
        """The number of lines, if each is one full row. Otherwise 0."""
        codes = np.frombuffer(data := block.encode(), np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        starts, count = np.append(0, ends[:-1] + 1), len(ends)
        is_filled = _ALNUM[codes[starts]] | _ALNUM[codes.take(starts + 1, mode="clip")]
        may_be_blank = not is_filled.all() or len(self._layout.names) < 2
        if not block.endswith("\n") or (may_be_blank and self._blank_line.search("\n" + block)):
            return 0
        marks = data.translate(None, self._content)
        if b'"""' not in marks and marks.replace(b'""', b"") == self._full_row * count:
            return count
        separator, width = self._layout.separator, len(self._layout.names)
        quoted, expected = [], []  # For speed, csv sees only the stretch of a line that has quotes.
        for line in block[:-1].split("\n"):
            start = line.rfind(separator, 0, max(line.find('"'), 0)) + 1
            quoted.append(stretch := line[start : line.rfind('"') + 2])
            expected.append(width - line.count(separator) + stretch.count(separator))
        reader = csv.reader(quoted, delimiter=separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            return count if list(map(len, reader)) == expected else 0
        return 0

    def _row_by_row(self, end: int) -> Iterator[str]:
        separator, width = self._layout.separator, len(self._layout.names)
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in _lines(self._layout.text, self._at):
                if not taken and _is_blank(line, separator):
                    taken.append(line)
                    yield "\n"
                else:
                    taken.append(line)
                    yield self._space_after_quote.sub('"', line) if '" ' in line else line

        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
        while self._at < end:
            try:
                cells = len(next(reader))
            except csv.Error as error:
                raise _bad_quote(self._line, error) from None
            row = "".join(taken)
            if cells:
                if cells != width:
                    raise _wrong_width(self._line, row, cells, self._layout)
                self.lines.append(self._line)
                yield row
            self._at, self._line = self._at + len(row), self._line + len(taken)
            taken.clear()


def find_layout(
    text: str, target: str | None, header: bool | None = None, every_row: bool = False
) -> Layout:
    """Find the table. The target's name, where there is one, marks the header.

    `header` says whether there is one, if that is known. With `every_row`, no line counts as a
    note, and the target may be the only column.
    """
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = text.replace("\0", "")
    heads = {mark: _head(text, mark) for mark in SEPARATORS}
    alone = every_row and [target] in list(heads["\t"].values())[:1]
    separator = (
        "\t" if alone else max(heads, key=lambda mark: _fit(list(heads[mark].values()), target))
    )
    if len(heads[separator]) < 2 and len(text) > MAX_CELL_LENGTH:
        raise _long_cell(max(heads[separator], default=0) + 1)
    ends, head = [0, *heads[separator]], list(heads[separator].values())
    if not head:
        raise Error("The file is empty.")
    if max(map(len, head)) < 2 and not alone:
        raise Error(
            "The file has only one column. Separate columns by commas, semicolons, tabs or '|'."
        )
    top = first_row_of_values(head) if header is False else first_full_row(head, target)
    width = mode(map(len, head[top:]))
    if header is False:
        titles, first, names = top, top, [f"x{j}" for j in range(width)]
    else:
        titles, names = header_of(head, top, width)
        first = titles + 1
        if header is None and titles == top and is_data(head[top], head[first:], target):
            shown = separator.join(head[top])[:40]
            raise NoHeader(f"Line {ends[first]} holds values, not the columns' names: {shown!r}.")
    if not head[first:]:
        raise Error("The table has a header but no rows.")
    second_row = sum(map(len, islice(_lines(text), ends[first + 1])))
    end = len(text) if every_row else _end_of_rows(text, second_row, separator, len(names))
    return Layout(text, separator, ends[first], names, head[first:], titles, end)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Error(
            f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Leave some out."
        )


@contextmanager
def _long_cells() -> Iterator[None]:
    """Raise the csv module's limit on a cell's length, which is global, and restore it after."""
    with _CELL_LIMIT:
        before = csv.field_size_limit(MAX_CELL_LENGTH)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _lines(text: str, start: int = 0) -> Iterator[str]:
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _is_blank(line: str, separator: str) -> bool:
    return not line.lstrip(f"{separator}{_PADDING}\n") or line.startswith("```")


def _head(text: str, separator: str) -> dict[int, Row]:
    """The first rows with content, by the line on which each ends."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    head: dict[int, Row] = {}
    with _long_cells(), suppress(csv.Error):  # An overlong cell: a wrong separator or open quote.
        for cells in reader:
            check_width(len(cells))
            if not _is_blank(separator.join(cells), separator):
                head[reader.line_num] = cells
                if len(head) >= (50 if len(cells) < 500 else 6):
                    break
    return head


def _fit(head: Sequence[Row], target: str | None) -> tuple[bool, int, int]:
    """Rate a separator by the rows that it gives: the target is a cell, and widths are equal."""
    widths = Counter(len(row) for row in head if len(row) > 1)
    named = any(names_target(row, target) for row in head)
    return named, max(widths.values(), default=0), len(head)


def _end_of_rows(text: str, earliest: int, separator: str, width: int) -> int:
    """Where the notes below the table start, such as "Source: survey"."""
    end = at = len(text)
    while at > earliest:
        start = text.rfind("\n", 0, at - 1) + 1
        line, at = text[start:at], start
        if _is_blank(line, separator):
            continue
        if len(line) > 2000 or line.count('"') % 2:
            break
        first, *rest = cells = next(csv.reader([line], delimiter=separator))
        others, is_short = sum(bool(cell.strip()) for cell in rest), len(cells) < width
        is_prose = len(first.split()) > 2 and first[:1].isalpha() and (is_short or width > 2)
        is_marked = bool(_NOTE.match(first))
        if others:  # A note may hold the separator, or have its label in a cell of its own.
            is_note = is_marked and (is_short or (first.endswith(":") and others == 1 < width - 2))
        else:
            is_note = is_marked or is_prose
        if not is_note:
            break
        end = start
    return end


def _long_cell(number: int) -> Error:
    return Error(
        f"Line {number} has a cell of over {MAX_CELL_LENGTH:,} characters, or a quote that is "
        "not closed. Shorten the cell, or close the quote."
    )


def _bad_quote(number: int, error: csv.Error) -> Error:
    if "field limit" in str(error):
        return _long_cell(number)
    return Error(
        f"Line {number} has a quote that is not closed at the end of its cell. "
        'Close it, and write a quote inside a quoted cell as "".'
    )


def _wrong_width(number: int, row: str, cells: int, layout: Layout) -> Error:
    width = len(layout.names)
    if cells < width:
        return Error(
            f"Line {number} has {cells} of the table's {width} cells: {row.strip()[:40]!r}. "
            "Complete or delete the line."
        )
    return Error(
        f"Line {number} has {cells} cells, but the table has {width} columns. "
        f"Put quotes around a value that holds {layout.separator!r}."
    )
