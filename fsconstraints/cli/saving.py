"""How every command treats its output files: checked before the work, and never lost after."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from fsconstraints.cli.terminal import say
from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, writable, write_whole


def check_outputs(files: Mapping[str, Path | None], inputs: Collection[File]) -> None:
    """Each file, by its option, must be fit to write, and neither an input nor another output."""
    taken: dict[Path, str] = {}
    for option, file in files.items():
        if file is not None:
            other = taken.setdefault(writable(file, inputs), option)
            if other != option:
                raise Error(f"{option} would replace {other}. Give it another name.")


def write_file(
    file: Path, content: bytes, inputs: Collection[File], notices: Sequence[str] = ()
) -> None:
    write_whole(file, content, inputs)
    say(" ".join([f"Wrote {file}.", *notices]))


def show_and_save(show: Callable[[], None], save: Callable[[], None]) -> int:
    """Do both even if one fails, and give the exit code. A closed pipe does not lose the files."""
    code = 0
    try:
        show()
    finally:
        try:
            save()
        except Error as error:  # Raising it would print a second JSON object.
            say(f"error: {error}")
            code = 2
    return code
