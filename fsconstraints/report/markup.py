"""HTML from templates, which escape everything that they are given."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

import jinja2

from fsconstraints.core.answer import Grid, Part
from fsconstraints.core.text import printable

_WORD = re.compile(r"[^\W\d]{3}")


def parts_html(parts: Iterable[Part]) -> str:
    """Lines and tables for a notebook, which styles them itself."""
    return filled("notebook.html", parts=list(parts))


def filled(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fsconstraints.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "alignments": _alignments}
    return environment


def _alignments(grid: Grid) -> list[str]:
    """Labels and columns of words go left, and numbers right."""
    _, *columns = zip(*grid[1:], strict=True)
    return [
        "left",
        *("left" if all(map(_WORD.search, filter(None, c))) else "right" for c in columns),
    ]
