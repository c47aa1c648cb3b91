"""The errors that the package raises on purpose, and the place in the rules that they point to."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from fsconstraints.core.records import picked


@dataclass(frozen=True, slots=True)
class Source:
    """A rule as its author wrote it.

    Attributes
    ----------
    text : str
    line : int or None
        Rules from options or from Python have none.
    file : str or None
    label : str or None
        The name that the author gave the rule.
    remark : str or None
        What the text leaves unsaid, such as the class that a sign refers to. It is only printed.
    """

    text: str
    line: int | None = None
    file: str | None = None
    label: str | None = None
    remark: str | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the rule and its place as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return picked(self, "text", "line", "file", "label")

    def __str__(self) -> str:
        text = " ".join(part.strip() for part in self.text.splitlines())
        text += f" ({self.remark})" if self.remark else ""
        if self.line is None:
            return text
        return f"{self.file}:{self.line}: {text}" if self.file else f"line {self.line}: {text}"


@dataclass(frozen=True, slots=True)
class Change:
    """One edit to a rule or an option.

    Attributes
    ----------
    kind : str
        What is edited.
    text : str
        The edit in words.
    rule : Source or None
        The rule that is edited, if any.
    old, new : Fraction or None
        The number before and after, where one changes.
    """

    kind: Literal["drop", "limit", "size", "tau", "n_sets", "away_from"]
    text: str
    rule: Source | None = None
    old: Fraction | None = None
    new: Fraction | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return picked(self, "kind", "text", "rule", "old", "new")


@dataclass(frozen=True, slots=True)
class Repair:
    """Changes that, made together, are proven to resolve every conflict.

    Attributes
    ----------
    changes : tuple of Change
    smallest : bool
        Whether it is also proven that less would not do.
    """

    changes: tuple[Change, ...]
    smallest: bool = True

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return {"text": str(self), **picked(self, "changes", "smallest")}

    def __str__(self) -> str:
        text = ", and ".join(change.text for change in self.changes)
        return text if self.smallest else f"{text} (less may do)"


class Error(ValueError):
    """Bad input. The message says what is wrong and what to do about it."""


class Infeasible(Error):
    """No feature set obeys the rules.

    Attributes
    ----------
    conflict : list of Source
        Rules that cannot hold together.
    minimal : bool
        Whether dropping any one rule of the conflict is proven to resolve it.
    repairs : list of Repair
        The smallest changes that allow a set, as far as they were found in time.
    """

    def __init__(
        self, conflict: Sequence[Source], minimal: bool = True, repairs: Sequence[Repair] = ()
    ) -> None:
        self.conflict, self.minimal, self.repairs = list(conflict), minimal, list(repairs)
        super().__init__(self.conflict, minimal, self.repairs)

    def lines(self, subject: str = "No feature set obeys") -> list[str]:
        """Give the message line by line.

        Parameters
        ----------
        subject : str
            The words with which it starts.

        Returns
        -------
        list of str
        """
        if len(self.conflict) == 1:
            head = f"{subject} this rule:"
        elif self.minimal:
            head = f"{subject} these rules together:"
        else:
            head = f"{subject} these rules together (fewer of them may clash already):"
        lines = [head, *(f"  {source}" for source in self.conflict)]
        if self.repairs:
            lines.append("To repair that:" if len(self.repairs) == 1 else "Any one repair will do:")
        return lines + [f"  {repair}" for repair in self.repairs]

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return picked(self, "conflict", "minimal", "repairs")

    def __str__(self) -> str:
        return "\n".join(self.lines())


class OutOfTime(TimeoutError):
    """The time limit passed before there was an answer."""


NO_SET_IN_TIME = "The time limit passed before any valid set was found. Allow more time."


class TooLarge(OutOfTime):
    """A model would not fit in memory, so that no time limit would bring an answer."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A "did you mean" hint that starts with a space, or nothing if no known name is close."""
    folded = {candidate.casefold(): candidate for candidate in sorted(known, reverse=True)}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.6)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
