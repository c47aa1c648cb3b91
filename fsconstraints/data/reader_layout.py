"""Where the table is in a text file: its separator, its header and its rows."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, tee
from statistics import mode

import numpy as np

from fsconstraints.data.reader_cells import is_number, tidy
from fsconstraints.errors import Error

SEPARATORS = "\t;|,"
"""In order of preference: a comma is the likeliest to be part of a value."""
MAX_COLUMNS = 200_000

_BLOCK = 2**17
_ALNUM = np.array([bytes([code]).isalnum() for code in range(256)])

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """A table in a text. There is a name for each column, which may be empty."""

    text: str
    separator: str
    header_end: int
    """The number of the header's last line."""
    names: Row
    sample: list[Row]
    """The cells of the first rows."""
    title_lines: int
    """How many lines with content stand above the header."""


class Rows(io.TextIOBase):
    """The table's rows as a stream, so that a large text is never copied.

    pandas would pad a short row without a word, so the cells are counted on the way.
    """

    def __init__(self, layout: Layout) -> None:
        self.lines: list[int] = []
        """The line on which each row that was read starts."""
        self._layout = layout
        self._at = sum(map(len, islice(_lines(layout.text), layout.header_end)))
        self._line = layout.header_end + 1

    def read(self, size: int | None = -1) -> str:
        text, block = self._layout.text, ""
        while not block and self._at < len(text):
            end = text.find("\n", self._at + _BLOCK) + 1 or len(text)
            block = text[self._at : end]
            if count := _regular_rows(block, self._layout):
                self.lines += range(self._line, self._line + count)
                self._at, self._line = end, self._line + count
            else:
                block = "".join(self._row_by_row(end))
        return block

    def _row_by_row(self, end: int) -> Iterator[str]:
        separator, width = self._layout.separator, len(self._layout.names)
        quoted_cell = re.compile(f'"(?<![^{separator}]")[^"]*"')
        lines = _lines(self._layout.text, self._at)
        while self._at < end:
            row = next(lines)
            if not _is_blank(row, separator):
                self.lines.append(self._line)
                bare = quoted_cell.sub("", row) if '"' in row else row
                if '"' in bare or bare.count(separator) != width - 1:
                    row = _quoted_row(self._line, chain([row], lines), self._layout)
                    self._line += row.count("\n") - 1
                yield row
            self._at, self._line = self._at + len(row), self._line + 1


def _regular_rows(block: str, layout: Layout) -> int:
    """The number of lines, if each is a full row and no quotes hide a separator. Otherwise 0."""
    data, width = b"\n" + block.encode(), len(layout.names)
    if width < 2 or not block.endswith("\n"):
        return 0
    codes, separator = np.frombuffer(data, np.uint8), ord(layout.separator)
    is_end = codes == ord("\n")
    is_edge, ends = is_end | (codes == separator), np.flatnonzero(is_end)
    marks = np.flatnonzero(is_edge | (codes == ord('"')) if '"' in block else is_edge)
    if '"' in block:
        is_quote = codes.take(marks) == ord('"')
        opening, closing = (np.flatnonzero(is_quote)[side::2] for side in (0, 1))
        if not (np.array_equal(opening + 1, closing) and is_edge[marks[opening] - 1].all()):
            return 0
        marks = marks[~is_quote]
    if not np.array_equal(marks[::width], ends):
        return 0
    doubtful = np.flatnonzero(~(_ALNUM[codes[ends[:-1] + 1]] | _ALNUM[codes[ends[:-1] + 2]]))
    lines = (data[ends[i] + 1 : ends[i + 1]].decode() for i in doubtful)
    return 0 if any(_is_blank(line, layout.separator) for line in lines) else len(ends) - 1


def fold(name: str) -> str:
    """What is left of a name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_layout(text: str, target: str | None, may_be_alone: bool = False) -> Layout:
    """Find the table. The target's name, where there is one, marks the header."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = text.replace("\0", "")
    heads = {mark: _head(text, mark) for mark in SEPARATORS}
    alone = may_be_alone and [target] in list(heads["\t"].values())[:1]
    separator = (
        "\t" if alone else max(heads, key=lambda mark: _fit(list(heads[mark].values()), target))
    )
    ends, head = list(heads[separator]), list(heads[separator].values())
    if not head:
        raise Error("The file is empty.")
    if max(map(len, head)) < 2 and not alone:
        raise Error(
            "The file has only one column. Separate columns by commas, semicolons, tabs or '|'."
        )
    top = _header_row(head, target)
    sample = head[top + 1 :]
    if not sample:
        raise Error("The table has a header but no rows.")
    names = _names(head[top], mode(map(len, head[top:])))
    return Layout(text, separator, ends[top], names, sample, top)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Error(
            f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Leave some out."
        )


def _lines(text: str, start: int = 0) -> Iterator[str]:
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _is_blank(line: str, separator: str) -> bool:
    return not line.lstrip(separator + ' \t\n\xa0"\x1a') or line.startswith("```")


def _head(text: str, separator: str) -> dict[int, Row]:
    """The first rows with content, by the line on which each ends."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    head: dict[int, Row] = {}
    with suppress(csv.Error):  # An overlong cell: the wrong separator, or an open quote.
        for cells in reader:
            check_width(len(cells))
            if not _is_blank(separator.join(cells), separator):
                head[reader.line_num] = cells
                if len(head) >= (50 if len(cells) < 500 else 6):
                    break
    return head


def _has(row: Row, target: str | None) -> bool:
    return target is not None and len(row) > 1 and fold(target) in map(fold, row)


def _fit(head: Sequence[Row], target: str | None) -> tuple[bool, int, int]:
    """The right separator sets the target's name apart, and gives rows of equal width."""
    widths = Counter(len(row) for row in head if len(row) > 1)
    return any(_has(row, target) for row in head), max(widths.values(), default=0), len(head)


def _header_row(head: Sequence[Row], target: str | None) -> int:
    """Titles and export details fill at most half of the table's width."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    if head[-1][0].strip():  # The corner above row labels is often empty.
        filled = [count + (not row[0].strip()) for count, row in zip(filled, head, strict=True)]
    wide = [i for i, count in enumerate(filled) if 2 * count > max(filled)]
    named = next((i for i in wide if _has(head[i], target)), None)
    if named is not None:
        return named
    top = wide[0]
    if top + 1 < len(head) and filled[top + 1] > filled[top] + 1:
        is_text = not any(map(is_number, head[top + 1]))
        return top + is_text  # A sparse row of group names above the column names.
    return top


def _names(header: Row, width: int) -> Row:
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else tidy(name) for name in header]
    while len(names) > width and not names[-1]:
        names.pop()
    return names + [""] * (width - len(names))


def _quoted_row(number: int, lines: Iterator[str], layout: Layout) -> str:
    """A row whose cells take more than a count to find. It may span several lines."""
    to_parse, to_keep = tee(lines)
    reader = csv.reader(to_parse, delimiter=layout.separator, skipinitialspace=True, strict=True)
    try:
        cells = len(next(reader))
    except csv.Error:
        raise Error(
            f"Line {number} has a quote that is not closed at the end of its cell. "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from None
    row, width = "".join(islice(to_keep, reader.line_num)), len(layout.names)
    if cells < width:
        raise Error(
            f"Line {number} has {cells} of the table's {width} cells: {row.strip()[:40]!r}. "
            "Complete or delete the line."
        )
    if cells > width:
        raise Error(
            f"Line {number} has {cells} cells, but the table has {width} columns. "
            f"Put quotes around a value that holds {layout.separator!r}."
        )
    return row
