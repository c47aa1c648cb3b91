"""The blocks that the report is made of, and the one page that they are written to."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import jinja2

from fsconstraints.core import __version__
from fsconstraints.core.rendering import Grid
from fsconstraints.core.text import printable
from fsconstraints.io.files import File, as_path, check_ending, writable, write_whole

_LONG_WORD = re.compile(r"\S{31}")
"""A cell with such a word may break anywhere. Others break only between words."""

TableStyle = Literal["", "cards", "matrix", "points", "facts", "code", "signature", "folded"]
"""Each is a class of the style sheet. On a phone, each row of "cards" is a block of its own."""


@dataclass(frozen=True)
class Paragraph:
    """A paragraph in a style of its own. A plain paragraph is a `str`."""

    style: Literal["lead", "heading", "aside", "notice", "missing"]
    text: str


@dataclass(frozen=True)
class Names:
    """The features of a set, or the boxes to tick, shown one by one."""

    names: Sequence[str]
    style: Literal["names", "choices"] = "names"


@dataclass(frozen=True)
class Figures:
    """A few large numbers, each with a label above it and a remark below."""

    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Tabulated:
    """A table whose first row holds the headings, unless they are all empty."""

    grid: Grid
    words: Collection[int] = (0,)
    """The columns of text, which may wrap. The others hold numbers."""
    marked: Collection[int] = ()
    """The rows to highlight, counted from 0 below the headings."""
    style: TableStyle = ""

    @classmethod
    def of_columns(
        cls,
        columns: Mapping[str, Sequence[str]],
        words: Collection[int] = (0,),
        marked: Collection[int] = (),
        style: TableStyle = "",
    ) -> Tabulated:
        """The table that has these cells under each heading."""
        rows = map(list, zip(*columns.values(), strict=True))
        return cls([list(columns), *rows], words, marked, style)


@dataclass(frozen=True)
class Picture:
    """A plot, as the data address that `as_image` gives."""

    address: str
    narrow: bool = False


Block = str | Paragraph | Names | Figures | Tabulated | Picture


@dataclass(frozen=True)
class Section:
    """One titled part of the page. `key` is its anchor."""

    key: str
    title: str
    blocks: Sequence[Block]


def report_path(path: File) -> Path:
    """The path, once it is fit for a report. Call it before a long search."""
    target = as_path(path)
    check_ending(target, "a report", ".html", ".htm")
    writable(target)
    return target


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    appendix: Sequence[Section],
    inputs: Collection[File],
) -> None:
    """Write the page whole or not at all. It never replaces one of the `inputs`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fsconstraints.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "kind": lambda block: type(block).__name__}
    environment.tests["has_long_word"] = _LONG_WORD.search
    page = environment.get_template("report.html").render(
        title=title, sections=sections, appendix=appendix, version=__version__
    )
    write_whole(path, page.encode(errors="backslashreplace"), inputs)
