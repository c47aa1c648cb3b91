"""The errors that the package raises on purpose, and the place in the rules that they point to."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Source:
    """A rule as its author wrote it. Rules from options or from Python have no line."""

    text: str
    line: int | None = None
    file: str | None = None
    label: str | None = None

    def __str__(self) -> str:
        text = " ".join(part.strip() for part in self.text.splitlines())
        if self.line is None:
            return text
        return f"{self.file}:{self.line}: {text}" if self.file else f"line {self.line}: {text}"


class Error(ValueError):
    """Bad input. The message says what is wrong and what to do about it."""


class Infeasible(Error):
    """No feature set obeys the rules. `conflict` lists rules that cannot hold together."""

    def __init__(self, conflict: Sequence[Source], minimal: bool = True) -> None:
        super().__init__(list(conflict), minimal)
        self.conflict = list(conflict)
        self.minimal = minimal
        """Whether dropping any one rule of the conflict is proven to resolve it."""

    def __str__(self) -> str:
        if len(self.conflict) == 1:
            head = "No feature set obeys this rule:"
        elif self.minimal:
            head = "No feature set obeys these rules together:"
        else:
            head = "No feature set obeys these rules together (fewer of them may clash already):"
        return "\n".join([head, *(f"  {source}" for source in self.conflict)])


class OutOfTime(TimeoutError):
    """The time limit passed before there was an answer."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A "did you mean" hint that starts with a space, or nothing if no known name is close."""
    folded = {candidate.casefold(): candidate for candidate in sorted(known, reverse=True)}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.6)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def one_of(option: str, value: object, choices: Sequence[str]) -> str:
    """The value of an option that takes one of a few names."""
    if isinstance(value, str) and value in choices:
        return value
    hint = suggest(str(value), choices)
    raise Error(f"Unknown {option} {value!r}: use one of {', '.join(choices)}.{hint}")
