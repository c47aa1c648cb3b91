"""`fsconstraints demo`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fsconstraints.cli.options import FormatOption
from fsconstraints.cli.terminal import say


def demo(
    folder: Annotated[Path, typer.Argument(help="Where the example's files go.")] = Path(
        "fsconstraints-demo"
    ),
    format: FormatOption = "table",
) -> int:
    """Write an example to edit, and run `select` on it.

    Files that are already there are kept, so a second run shows the effect of your edits.
    """
    from fsconstraints.cli.app import run
    from fsconstraints.demo import ATTRIBUTES, RULES, TABLE, TARGET, write_missing

    folder = folder.absolute() if str(folder).startswith("-") else folder
    written = write_missing(folder)
    files = ["--rules", str(folder / RULES), "--attributes", str(folder / ATTRIBUTES)]
    args = ["select", str(folder / TABLE), "--target", TARGET, *files, "--holdout", "0.25"]
    if format != "table":
        args += ["--format", format]
    say(f"Wrote {', '.join(written)} in {folder}." if written else f"Using the files in {folder}.")
    say(f"The costs in {ATTRIBUTES} are made up. Edit {RULES}, then run this again:\n")
    say(f"  fsconstraints {shlex.join(args)}\n")
    return run(args)
