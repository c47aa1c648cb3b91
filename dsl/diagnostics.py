"""Errors in rules, as data that says where they are, and as text for people."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fsconstraints.core.errors import Error
from fsconstraints.core.text import printable
from fsconstraints.dsl.syntax import Span

_SHOWN = 100
"""Errors that are printed. All of them stay in `RuleError.diagnostics`."""
_CONTEXT = 80
"""Characters shown on either side of the start of an error in a long line."""


class StatementError(Exception):
    """What is wrong with one piece of a statement, before it is given a line and a column."""

    def __init__(self, span: Span, message: str, suggestion: str = "") -> None:
        super().__init__(span, message, suggestion)
        self.span, self.message, self.suggestion = span, message, suggestion


class LimitExceeded(StatementError):
    """The rules are too large. This ends binding, as going on could take as long again."""


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One error in the rules.

    Attributes
    ----------
    message : str
        What is wrong.
    suggestion : str
        How to mend it, or "".
    file : str or None
        The rules file, if there is one.
    line : int or None
        The line, from 1. Rules built in Python have none.
    column, length : int
        Where the error starts in the line, from 1, and how many characters it spans.
    text : str
        The line that holds the error.
    """

    message: str
    suggestion: str
    file: str | None
    line: int | None
    column: int
    length: int
    text: str

    def __str__(self) -> str:
        from rich.cells import cell_len

        place = f"{self.file or '<rules>'}:{self.line}:{self.column}: " if self.line else ""
        start = self.column - 1
        first, last = max(0, start - _CONTEXT), start + _CONTEXT
        before = "..." * (first > 0) + _printable(self.text[first:start])
        rest = _printable(self.text[start:last]) + "..." * (last < len(self.text))
        marked = _printable(self.text[start:last][: self.length])
        number = str(self.line or "")
        carets = " " * cell_len(before) + "^" * max(1, cell_len(marked))
        return (
            f"{_printable(place)}error: {_printable(self.message)}\n"
            f"  {number} | {before}{rest}\n"
            f"  {' ' * len(number)} | {carets} {_printable(self.suggestion)}"
        ).rstrip()


class RuleError(Error):
    """The rules have errors. The message shows each in its line, with a suggestion.

    Attributes
    ----------
    diagnostics : tuple of Diagnostic
        Every error, in the order written.
    """

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(tuple(diagnostics))
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        shown = [str(diagnostic) for diagnostic in self.diagnostics[:_SHOWN]]
        if len(self.diagnostics) > _SHOWN:
            shown.append(f"... and {len(self.diagnostics) - _SHOWN:,} more errors.")
        return "\n".join(shown)


@dataclass(frozen=True)
class Document:
    """The text that spans point into."""

    text: str
    file: str | None = None
    numbered: bool = True
    """Whether its line numbers mean anything to the user."""

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def written(self, span: Span) -> str:
        return self.text[span[0] : span[1]]

    def line(self, span: Span) -> int | None:
        return bisect.bisect_right(self._starts, span[0]) if self.numbered else None

    def locate(self, mistake: StatementError) -> Diagnostic:
        start, end = mistake.span
        row = bisect.bisect_right(self._starts, start) - 1
        text, offset = self._lines[row], start - self._starts[row]
        return Diagnostic(
            mistake.message,
            mistake.suggestion,
            self.file,
            self.line(mistake.span),
            column=offset + 1,
            length=max(1, min(end - start, len(text) - offset)),
            text=text,
        )


def brief(text: str) -> str:
    """A piece of a rule, short enough to stand inside a message."""
    text = " ".join(text.split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def _printable(text: str) -> str:
    return printable("".join(" " if c.isspace() else c for c in text))
