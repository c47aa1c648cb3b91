"""The options for reading a table from a file, and the table that results."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsconstraints.io.tables.cells import (
    Spelling,
    TextColumn,
    lossless_values,
    numpy_typed,
)
from fsconstraints.io.tables.layout import Layout
from fsconstraints.io.tables.parsing import parse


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
    """A saved model's target. It is read as labels if the table has it."""
    fixed_kinds: bool = False
    """Whether something saved decides which columns are categories, so that the user cannot."""


@dataclass(frozen=True, eq=False)
class FileTable:
    """A table's values and, unless its format stores types, the text that they were read from."""

    frame: pd.DataFrame
    layout: Layout | None
    spelling: Spelling = field(default_factory=Spelling)
    """How the file writes numbers and dates, as the user said or as its values showed."""
    rows: NDArray[np.intp] | None = None
    """Which of the text's rows the frame has, if not all."""
    texts: dict[int, Any] = field(default_factory=dict)
    """The cells of the columns that were asked for so far, by position."""

    def as_it_stands(self) -> FileTable:
        """Return the table for writing out, with its index, and with codes such as 007 as text."""
        if self.layout is None:
            frame = self.frame.reset_index(names="") if has_row_labels(self.frame) else self.frame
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
                columns[name] = numpy_typed(lossless_values(column))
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


def has_row_labels(frame: pd.DataFrame) -> bool:
    """Whether the index has no name and holds more than row numbers."""
    return list(frame.index.names) == [None] and frame.index.dtype.kind not in "iu"


def _has_codes(texts: pd.Series[Any]) -> bool:
    """Whether a number would lose a leading zero, or digits."""
    return bool(re.search(r"\n *(0\d+|\d{16,}) *\n", "\n".join(["", *texts, ""])))
