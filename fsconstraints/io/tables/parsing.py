"""The rows of a delimited text as columns, parsed by pandas."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TextIO, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fsconstraints.core.errors import Error
from fsconstraints.io.tables.cells import NO_NUMBER, Spelling, is_number
from fsconstraints.io.tables.layout import Layout, RowStream
from fsconstraints.runtime.silence import quietly

_COMMON_MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"]
_COUNTS_ZEROS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
"""Whether pandas' quick parser stops after 17 digits, leading zeros included."""

Parsed = tuple[dict[int, Any], NDArray[np.intp]]
"""The columns by position, and the line on which each row starts."""


def numbers_or_text(layout: Layout, spelling: Spelling, text: set[int]) -> Parsed:
    """Each column as numbers if pandas reads it so, or else as untouched text."""
    no_word = NO_NUMBER | spelling.missing
    for row in layout.sample[:5]:
        text = text | {
            j for j, cell in enumerate(row) if not (is_number(cell) or cell.lower() in no_word)
        }
    cells, lines = parse(layout, text, spelling)
    # In these, pandas has taken "NA" for missing before it met their first word.
    late = [j for j, values in cells.items() if j not in text and values.dtype.kind not in "iuf"]
    late += (j for j in text if j in cells and infer_dtype(cells[j], skipna=False) != "string")
    late += (j for j, values in cells.items() if _may_have_lost_digits(layout, j, values))
    if late:
        cells |= parse(layout, late)[0]
    return cells, lines


def parse(layout: Layout, text: Collection[int], numbers: Spelling | None = None) -> Parsed:
    """The `text` columns and, given the spelling of `numbers`, all others too."""
    positions = list(range(len(layout.names)))
    others = [j for j in positions if j not in text] if numbers else []
    missing = [*_COMMON_MISSING, *filter(str.isprintable, numbers.missing)] if numbers else []
    rows = RowStream(layout)
    careful = _COUNTS_ZEROS and numbers and "00000" in layout.text
    precision: dict[str, Any] = {"float_precision": "round_trip"} if careful else {}
    with quietly(pd.errors.DtypeWarning):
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
                **precision,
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


def _may_have_lost_digits(layout: Layout, position: int, values: Any) -> bool:
    """Whether long integers were read as floats because of a gap. Floats hold only 15 digits."""
    cells = (row[position] for row in layout.sample[:10] if position < len(row))
    return values.dtype.kind == "f" and any(len(cell) > 15 and cell.isdigit() for cell in cells)
