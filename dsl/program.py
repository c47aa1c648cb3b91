"""Rules from text, files and Python, gathered into one parsed program."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from fsconstraints.core.errors import Error, Source
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.text import decode
from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.diagnostics import Diagnostic, Document, RuleError, StatementError
from fsconstraints.dsl.logic import Predicate, Rule
from fsconstraints.dsl.mentions import mentions
from fsconstraints.dsl.printer import show
from fsconstraints.io.files import as_path

_FILE_NAME = re.compile(r"[^\n#`\"'(){}<>=,]*\.(fsc|txt|rules)", re.IGNORECASE)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Built:
    """A statement, or a part of one, that was built in Python."""

    node: s.Statement

    def __str__(self) -> str:
        if s.is_too_deep(self.node):
            raise Error(f"A rule is nested more than {limits.NESTING} deep. Split it.")
        return show(self.node)

    def __repr__(self) -> str:
        return f"<rule {self}>"

    def __bool__(self) -> bool:
        raise Error(
            "A rule is neither true nor false until a set is chosen. Write & | ~ in place of "
            "and, or, not, and write low <= x <= high as (low <= x) & (x <= high)."
        )


@dataclass(frozen=True, slots=True)
class Entry:
    """A statement and the text that it came from."""

    node: s.Statement | s.Broken
    document: Document
    ambiguous: bool = False
    """Whether "line 1" would not say which of several texts is meant."""

    @property
    def source(self) -> Source:
        label = None if isinstance(self.node, s.Broken) else s.label_of(self.node)
        span, document = self.node.span, self.document
        line = None if self.ambiguous else document.line(span)
        return Source(document.written(span), line, document.file, label)

    def syntax_errors(self) -> list[Diagnostic]:
        node = self.node
        if not isinstance(node, s.Broken):
            return []
        return [self.document.locate(StatementError(node.span, node.message, node.suggestion))]


@dataclass(frozen=True, slots=True)
class Program:
    """Parsed rules. Syntax errors wait here, so that `bind` reports them with all the others."""

    entries: tuple[Entry | Rule, ...] = ()
    """A predicate needs no binding, so it is a `Rule` already."""

    @property
    def mentions_quality(self) -> bool:
        """Whether any statement uses the attribute `quality`."""
        nodes = (entry.node for entry in self.entries if isinstance(entry, Entry))
        return any(mentions(node, {}).quality for node in nodes if not isinstance(node, s.Broken))

    def check_syntax(self) -> None:
        """Raise the syntax errors now, before a large table is read."""
        errors = [d for e in self.entries if isinstance(e, Entry) for d in e.syntax_errors()]
        if errors:
            raise RuleError(errors)


Rules: TypeAlias = (
    "str | os.PathLike[str] | Built | Rule | Program | Callable[[FeatureSet], bool]"
    " | Sequence[Rules] | None"
)


def load(rules: Rules) -> Program:
    """Parse text (a `str`), a file (a `Path`), built rules, predicates, or a list of these."""
    entries = tuple(_entries(rules))
    with_lines = {id(e.document) for e in entries if isinstance(e, Entry) and e.document.numbered}
    if len(with_lines) > 1:
        entries = tuple(
            replace(e, ambiguous=True) if isinstance(e, Entry) and e.document.file is None else e
            for e in entries
        )
    return Program(entries)


def predicate(accepts: Callable[[FeatureSet], bool], label: str | None = None) -> Rule:
    """Make a rule that holds for the sets that a function accepts.

    Parameters
    ----------
    accepts : callable
        Takes a `FeatureSet` and returns whether it is allowed.
    label : str, default=None
        A name for the rule in messages and reports.

    Returns
    -------
    Rule
        The rule, to pass as `rules`.
    """
    text = f"predicate {getattr(accepts, '__name__', type(accepts).__name__)}"
    source = Source(f"{label}: {text}" if label else text, label=label)
    return Rule(source, (Predicate(accepts),))


def parsed(text: str, file: str | None = None, numbered: bool = True) -> list[Entry]:
    if len(text) > limits.TEXT:
        raise Error(f"The rules are over {limits.TEXT:,} characters. Shorten them with patterns.")
    if not text.strip():
        return []
    from fsconstraints.dsl.parse import parse

    document = Document(text.replace("\r\n", "\n").replace("\r", "\n"), file, numbered)
    return [Entry(node, document) for node in parse(document.text)]


def _entries(rules: Rules) -> Iterator[Entry | Rule]:
    if isinstance(rules, str):
        if _FILE_NAME.fullmatch(rules.strip()) and not rules.startswith(("require ", "forbid ")):
            raise Error(
                f"{rules!r} looks like a file name, but a str is read as the rules themselves. "
                f"Pass pathlib.Path({rules!r})."
            )
        yield from parsed(rules)
    elif isinstance(rules, os.PathLike):
        yield from parsed(_read(as_path(rules)), os.fspath(rules))
    elif isinstance(rules, Built):
        # Parsing its own printed form gives a built rule the same checks and carets as text.
        yield from parsed(str(rules), numbered=False)
    elif isinstance(rules, Program):
        yield from rules.entries
    elif isinstance(rules, Rule):
        yield rules
    elif isinstance(rules, list | tuple):
        for part in rules:
            yield from _entries(part)
    elif callable(rules):
        yield predicate(rules)
    elif rules is not None:
        raise Error(
            "Rules are text, a Path, a built rule, a function of a feature set, or a list of "
            f"these, not {type(rules).__name__}."
        )


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.TEXT + 1)
        if len(data) > limits.TEXT:
            raise Error(f"It is over {limits.TEXT:,} bytes. Is it the table, by mistake?")
        return decode(data)
    except OSError as error:
        raise Error(f"Cannot read the rules file {path}: {error.strerror}.") from None
    except Error as error:
        raise Error(f"Cannot read the rules file {path}. {error}") from None
