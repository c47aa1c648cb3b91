"""Lines and tables, rendered as plain text or as HTML.

Rich is imported on first use, because a search that prints nothing should not wait for it.
"""

from __future__ import annotations

import html
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from fsconstraints.core.text import printable

if TYPE_CHECKING:
    from rich.table import Table

Grid = list[list[str]]
"""A heading row and the rows below it. The first cell of each is its label."""

Part = str | Grid

_GAP = 2
_LONG_LABEL = 32
_WORD = re.compile(r"[^\W\d]{3}")


def render_parts(parts: Iterable[Part], width: int = 80, styled: bool = False) -> str:
    """Render lines and tables as text, with the first line as a headline. Long names wrap."""
    from rich.console import Console
    from rich.text import Text

    page = io.StringIO()
    console = Console(
        file=page, width=max(width, 40), force_terminal=styled, force_jupyter=False, highlight=False
    )
    after_table = False
    for position, part in enumerate(parts):
        if isinstance(part, str):
            console.line(after_table)
            console.print(Text(printable(part), style="" if position else "bold"))
            after_table = False
        else:
            for table in _tables(part, console.width):
                console.line()
                console.print(table)
                after_table = True
    return "".join(line.rstrip() + "\n" for line in page.getvalue().splitlines())


def _tables(grid: Grid, width: int) -> Iterator[Table]:
    """The grid as one table, or as several with the same labels if it is too wide."""
    from rich.cells import cell_len

    if len(grid) < 2:
        return
    labels, *columns = ([printable(cell) for cell in column] for column in zip(*grid, strict=True))
    room = width - min(max(map(cell_len, labels)), _LONG_LABEL, width // 2)
    block: list[list[str]] = []
    for column in columns:
        if block and sum(_GAP + max(map(cell_len, c)) for c in [*block, column]) > room:
            yield _table(labels, block)
            block = []
        block.append(column)
    yield _table(labels, block)


def _table(labels: Sequence[str], columns: Sequence[Sequence[str]]) -> Table:
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, padding=(0, 0, 0, _GAP), pad_edge=False)
    table.add_column(Text(labels[0]), overflow="fold")
    for column in columns:
        table.add_column(Text(column[0]), justify="right", no_wrap=True)
    for row in list(zip(labels, *columns, strict=True))[1:]:
        table.add_row(*map(Text, row))
    return table


def parts_html(parts: Iterable[Part]) -> str:
    """Render lines and tables as escaped HTML, with the first line in bold."""
    blocks = [f"<p>{_escaped(p)}</p>" if isinstance(p, str) else _html_table(p) for p in parts]
    blocks[0] = f"<strong>{blocks[0]}</strong>"
    # The last two classes keep notebooks from reading a $ in a name as maths.
    return "\n".join(['<div class="parts tex2jax_ignore mathjax_ignore">', *blocks, "</div>"])


def _html_table(grid: Grid) -> str:
    """Render a table, with labels and columns of words aligned left, and numbers right."""
    if len(grid) < 2:
        return ""
    _, *columns = zip(*grid[1:], strict=True)
    wordy = [True, *(all(map(_WORD.search, filter(None, column))) for column in columns)]
    styles = [f'style="text-align: {"left" if words else "right"}"' for words in wordy]

    def row(cells: list[str], tag: str) -> str:
        pairs = zip(styles, map(_escaped, cells), strict=True)
        return f"<tr>{''.join(f'<{tag} {style}>{text}</{tag}>' for style, text in pairs)}</tr>\n"

    head, body = row(grid[0], "th"), "".join(row(cells, "td") for cells in grid[1:])
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div style="overflow-x: auto">{table}</div>'


def _escaped(text: str) -> str:
    return html.escape(printable(text))
