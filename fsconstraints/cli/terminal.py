"""Results go to standard output; progress, notices and errors to standard error."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from fsconstraints.core.text import printable
from fsconstraints.runtime.progress import listening

if TYPE_CHECKING:
    from fsconstraints.cli.options import Format
    from fsconstraints.core.answer import Answer, Part
    from fsconstraints.report.result import Result


class OutputLost(Exception):
    """Standard output is closed or full."""

    def __init__(self, cause: OSError) -> None:
        super().__init__(f"The output could not be written: {cause.strerror}.")
        self.exit_code = 141 if isinstance(cause, BrokenPipeError) else 2


def write(text: str, encoding: str | None = None) -> None:
    """Write a result. Without an encoding, what the terminal cannot show is escaped."""
    try:
        sys.stdout.buffer.write(text.encode(encoding or sys.stdout.encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        # Otherwise Python tries again on exit, and reports the failure a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OutputLost(error) from None


def say(message: str) -> None:
    """Print a message on standard error, with any control characters spelled out."""
    with suppress(OSError):
        print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def show(result: Result, format: Format) -> None:
    from fsconstraints.report import scripts, text

    if format == "json":
        write(scripts.as_json(result.to_dict()))
    elif format == "csv":
        write(scripts.as_csv(result.records()), "utf-8")
    else:
        _show_parts(text.result_parts(result))
    show_notices(result.notices)


def show_answers(answers: Mapping[str, Answer], format: str, notices: Sequence[str]) -> None:
    """Print the answers one after another or, for "json", as one object with these keys."""
    from fsconstraints.report import scripts

    if format == "json":
        content = {key: answer.to_dict() for key, answer in answers.items()}
        write(scripts.as_json({**content, "notices": list(notices)}))
    else:
        for position, answer in enumerate(answers.values()):
            write("\n" if position else "")
            _show_parts(answer.parts())
    show_notices(notices)


def _show_parts(parts: Iterable[Part]) -> None:
    from fsconstraints.core.rendering import render_parts

    if sys.stdout.isatty():
        write(render_parts(parts, shutil.get_terminal_size().columns, styled=True))
    else:
        write(render_parts(parts))


def show_notices(notices: Iterable[str]) -> None:
    from fsconstraints.report.text import notice_line

    _held.clear()
    for notice in notices:
        say(notice_line(notice))


_warned: set[str] = set()
"""The warnings that the current command has shown."""
_held: list[str] = []
"""The notices from reading the current command's files, until its answer has shown them."""


def forget_messages() -> None:
    """Call this when a command starts. Each warning is shown only once in a command."""
    _warned.clear()
    _held.clear()


def hold_notices(notices: Iterable[str]) -> None:
    """Keep the notices from reading a file, as they may explain why the command fails."""
    _held.extend(notices)


def held_notices() -> list[str]:
    return list(_held)


def _warn(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        say(message)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the current step beside a spinner on a terminal, and warnings anywhere."""
    with ExitStack() as stack:
        spin = _spinner(stack) if sys.stderr.isatty() else lambda _: None
        with listening(spin, _warn):
            yield


def _spinner(stack: ExitStack) -> Callable[[str], None]:
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    status = stack.enter_context(console.status(Text("Starting"), spinner="line"))
    return lambda step: status.update(Text(printable(step)))
