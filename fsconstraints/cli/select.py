"""`fsconstraints select`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_problem
from fsconstraints.cli.options import Apart, Effort, FormatOption, Inputs, Reading, Search, Thrift
from fsconstraints.cli.terminal import say, show, showing_progress
from fsconstraints.errors import Error


def select(
    inputs: Inputs,
    search: Search,
    apart: Apart,
    thrift: Thrift,
    effort: Effort,
    reading: Reading,
    format: FormatOption = "table",
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page to hand to a colleague.")
    ] = None,
) -> int:
    """Find the best feature sets that obey the rules and differ.

    Exit codes: 0 sets found, 1 the rules cannot be met, 2 bad input, 3 out of time with no set,
    130 interrupted (the best so far is still printed).
    """
    arguments = search.arguments() | apart.arguments() | thrift.arguments()
    arguments |= effort.arguments(inputs.seed)
    page = None if report is None else _page_path(report, inputs)
    if page and effort.checkpoint and page.resolve() == effort.checkpoint.expanduser().resolve():
        raise Error("The report would replace the checkpoint. Give it another name.")
    with showing_progress():
        problem, notices = load_problem(inputs, reading)
        result = problem.alternatives(**arguments)
    result = replace(result, notices=[*notices, *result.notices])
    show(result, format)
    if result.stop == "interrupted":
        return INTERRUPTED
    if page is not None:
        from fsconstraints.report.html import write_report

        with showing_progress():
            write_report(page, problem, result, arguments)
        say(f"Wrote {page}.")
    return 0


def _page_path(report: Path, inputs: Inputs) -> Path:
    from fsconstraints.report.html import report_path

    page = report_path(report)
    for given in (inputs.table, str(inputs.rules or ""), inputs.attributes or ""):
        with suppress(OSError):
            if page.samefile(Path(given).expanduser()):
                raise Error(f"The report would replace the input {given}. Give it another name.")
    return page
