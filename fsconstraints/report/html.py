"""A result and the reasons for it, as one page that opens offline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from fsconstraints.core import __version__
from fsconstraints.core.errors import Source
from fsconstraints.core.rendering import Grid, Part, parts_html
from fsconstraints.core.text import printable
from fsconstraints.io.files import File, as_path, check_ending, writable, write_whole
from fsconstraints.report import text
from fsconstraints.report.result import Result


@dataclass(frozen=True)
class Section:
    """One titled part of the page, below the sets. `key` is its anchor."""

    key: str
    title: str
    parts: list[Part] = field(default_factory=list)
    image: str = ""
    folded: bool = False
    """Whether the plot says all that the tables do."""
    notices: Sequence[str] = ()
    missing: str = ""
    """Why there is no answer."""


def report_path(path: File) -> Path:
    """The path, once it is fit for a report. Call it before a long search."""
    target = as_path(path)
    check_ending(target, "a report", ".html", ".htm")
    writable(target)
    return target


def write_page(
    path: Path,
    result: Result,
    sections: Sequence[Section],
    rules: Sequence[Source],
    n_rows: int | None,
    **texts: str,
) -> None:
    """Write the page whole or not at all. `texts` are its `title` and its line of `settings`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fsconstraints.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "parts_html": parts_html}
    facts = ({} if n_rows is None else {"Rows": f"{n_rows:,}"}) | {
        "Features": f"{len(result[0].features.catalog):,}",
        "Rules": f"{len(rules):,}",
        "Sets proven optimal": f"{sum(s.status == 'optimal' for s in result)} of {len(result)}",
        "Features in every set": f"{len(result.common):,}",
    }
    page = environment.get_template("report.html").render(
        score_heading="Share" if result.quality == "auto" else "Score on its own",
        headline=text.headline(result),
        facts=facts,
        matrix=_matrix(result),
        scored=bool(result.scores),
        summary=_summary(result),
        legend=list(text.legend(result)),
        notices=result.notices,
        sections=sections,
        rules=sorted(rules, key=lambda source: (source.file or "", source.line or 0)),
        version=__version__,
        **texts,
    )
    write_whole(path, page.encode(errors="backslashreplace"), result.origin.get("rule_files", ()))


def _matrix(result: Result) -> list[dict[str, Any]]:
    top, shown = max(result.scores.values(), default=0), text.number_format(result.scores.values())
    return [
        {
            "name": name,
            "score": shown(result.scores.get(name)),
            "percent": round(100 * max(result.scores.get(name, 0), 0) / top) if top > 0 else 0,
            "used": [name in selection.features for selection in result],
        }
        for name in text.features_by_use(result)
    ]


def _summary(result: Result) -> Grid:
    """The sets' figures, turned to stand under the matrix's columns."""
    rows = text.sets_grid(result)[: len(result) + 1]
    budgets = text.budgets_grid(result)[1:]
    return [
        *map(list, zip(*rows, strict=True)),
        *([f"{name} (limit {limit})", *used] for name, limit, *used in budgets),
    ]
