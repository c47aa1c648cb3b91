"""Notices about lines that the reader left out, and about cells that it may have misread."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from fsconstraints.io.tables.layout import Layout
from fsconstraints.io.tables.table import FileTable, ReadOptions

_CODE = re.compile(r"0\d{2,}")
_PLACES, _ZERO_LAST = re.compile(r"\.\d+$", re.M), re.compile(r"\.\d+0$", re.M)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def on_totals(unit: str, totals: Sequence[int]) -> list[str]:
    """Say which rows of totals were left out. `unit` is "line" or "row"."""
    if len(totals) > 3:
        first = str(totals[:3])[1:-1]
        return [f"{len(totals):,} {unit}s sum up others and were left out: {first}, ..."]
    return [f"{unit.title()} {at} sums up the table and was left out." for at in totals]


def on_skipped(layout: Layout, totals: Sequence[int]) -> Iterator[str]:
    """Say which titles, totals and notes around the rows were left out."""
    if layout.title_lines:
        yield f"{layout.title_lines} line(s) above the header were skipped."
    yield from on_totals("line", totals)
    if notes := layout.text[layout.end :].strip():
        first = notes.split("\n")[0].strip(layout.separator + '"')
        yield f"The notes below the table were skipped, from {first[:40]!r} on."


def on_doubts(table: FileTable, layout: Layout, hints: ReadOptions) -> Iterator[str]:
    """Point out cells that were read as numbers, although they have a second likely meaning."""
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
