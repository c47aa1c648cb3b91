"""The tests inside `where`. A test that cannot mean what its author intended is refused."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from fsconstraints.core.errors import suggest
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.attributes import AttributeColumn, Attributes, plain_form
from fsconstraints.dsl.context import exact
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import MIRRORED, RELATIONS, Exact, Members
from fsconstraints.dsl.quoting import decimal, quote

_NOTHING: Members = frozenset()
_CODE = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?", re.ASCII)


class Undecided(NamedTuple):
    """Features for which a blank cell leaves it open whether they are in a group."""

    members: Members
    attribute: s.Expr
    advice: str


class Membership(NamedTuple):
    """The features that are surely in a group, and those that may be."""

    sure: Members
    doubts: tuple[Undecided, ...] = ()

    @property
    def possible(self) -> Members:
        return self.sure.union(*(doubt.members for doubt in self.doubts))


def combined(sign: str, parts: Sequence[Membership]) -> Membership:
    """The union, intersection or difference. A blank that cannot change it is no longer a doubt."""
    first, *rest = parts
    if sign == "|":
        sure = first.sure.union(*(part.sure for part in rest))
    elif sign == "&":
        sure = first.sure.intersection(*(part.sure for part in rest))
    else:
        sure = first.sure.difference(*(part.possible for part in rest))
    if not (doubts := [doubt for part in parts for doubt in part.doubts]):
        return Membership(sure)
    if sign == "|":
        possible = _NOTHING.union(*(doubt.members for doubt in doubts))
    elif sign == "&":
        possible = first.possible.intersection(*(part.possible for part in rest))
    else:
        possible = first.possible.difference(*(part.sure for part in rest))
    narrowed = (each._replace(members=each.members & possible - sure) for each in doubts)
    return Membership(sure, tuple(dict.fromkeys(each for each in narrowed if each.members)))


class Where:
    """One whole test, bound to the features that it ranges over."""

    def __init__(self, test: s.Expr, attributes: Attributes) -> None:
        self.attributes, self.context = attributes, attributes.context
        self.scope = attributes.described(test)
        nodes = s.walk(test)
        if s.forbids(self.context.statement) and any(map(attributes.is_measured, nodes)):
            self.scope |= self.context.derived  # A ratio may be a proxy where its parts are none.
        self.texts = {node.text for node in nodes if isinstance(node, s.Text)}

    def passing(self, test: s.Expr) -> Membership:
        match test:
            case s.Unary("not", operand):
                return combined("-", [Membership(self.scope), self.passing(operand)])
            case s.Chain(operator="or"):
                return combined("|", list(map(self.passing, test.items)))
            case s.Chain(operator="and"):
                return self._all(test, list(map(self.passing, test.items)))
            case s.Chain() if test.operator in s.RELATIONS:
                return self._all(test, [self._compared(*each) for each in _comparisons(test)])
            case s.CallExpr("blank"):
                column = self.attributes.column(*self.context.arguments(test))
                return Membership(self.scope - column.filled)
            case s.Name():
                self.attributes.column(test)
        advice = 'Compare attributes, as in cost < 5 or group == "A", joined by not, and, or.'
        raise self.context.misplaced(test, "a test", advice)

    def _all(self, test: s.Chain, parts: Sequence[Membership]) -> Membership:
        """The features that pass every part. The parts must be able to hold together."""
        outcome = combined("&", [Membership(self.scope), *parts])
        if outcome.sure:
            return outcome
        limits: dict[s.Expr, list[tuple[str, Exact | str]]] = {}
        for attribute, relation, other in _comparisons(test):
            if (literal := _literal(other)) is not None:
                limits.setdefault(attribute, []).append((relation, literal))
        for attribute, its in limits.items():
            if len(its) > 1 and _contradict(its, self.attributes.column(attribute)):
                message = f"no value of {self.context.brief(attribute)} can pass this test"
                raise StatementError(
                    test.span, message, "For one part or the other, join them with or."
                )
        return outcome

    def _compared(self, left: s.Expr, relation: str, right: s.Expr) -> Membership:
        literal = _literal(right)
        if relation not in ("==", "!="):
            if isinstance(literal, str):
                advice = "Use == or != for text, and write a number without quotes."
                raise StatementError(right.span, f"text cannot be compared with {relation}", advice)
            for side in (left, right) if literal is None else (left,):
                self.attributes.numbers(side)
        if literal is None:
            return self._between_attributes(left, relation, right)
        column = self.attributes.column(left)
        if isinstance(literal, str):
            literal = self._known_value(left, right, literal)
        else:
            self._check_number(left, relation, right, literal)
        is_text = isinstance(_literal(right), str)
        return Membership(
            column.compared(relation, literal), self._doubts([left], relation, is_text)
        )

    def _between_attributes(self, left: s.Expr, relation: str, right: s.Expr) -> Membership:
        first, second = self.attributes.column(left), self.attributes.column(right)
        for text, number, node in (first, second, left), (second, first, right):
            if text.filled and text.texts == text.filled and number.filled and not number.texts:
                message = f"{self.context.brief(node)} holds text, which never equals a number"
                raise StatementError(node.span, message, "Compare it with text in quotes.")
        holds, filled = RELATIONS[relation], first.filled & second.filled
        passing = frozenset(j for j in filled if holds(first.cells[j], second.cells[j]))
        return Membership(passing, self._doubts([left, right], relation, bool(first.texts)))

    def _doubts(
        self, sides: Sequence[s.Expr], relation: str, is_text: bool
    ) -> tuple[Undecided, ...]:
        """A blank equals no text. Any other comparison with it has no answer."""
        if is_text and relation == "==":
            return ()
        doubts = []
        for node in (name for side in sides for name in self.attributes.needed(side)):
            name = self.context.brief(node)
            advice = (
                f"Fill it in, or add 'or blank({name})' to take in such features, "
                f"or 'and not blank({name})' to leave them out."
            )
            blank = self.context.usable - self.attributes.column(node).filled
            doubts += [Undecided(blank, node, advice)] * bool(blank)
        return tuple(doubts)

    def _known_value(self, attribute: s.Expr, node: s.Expr, text: str) -> Exact | str:
        """The value that the text names, which some row of the attributes table must have."""
        column, name = self.attributes.in_any_row(attribute), self.context.brief(attribute)
        if not column.compared("==", text):
            if _CODE.fullmatch(text) and column.compared("==", number := exact(Fraction(text))):
                return number  # A cell written 007 is held as 7.
            if not text.strip():
                advice = f"For an empty cell, write blank({name})."
            elif re.search(r"[;,|*?]", text):
                advice = f"Test one whole value at a time, joined by or. {_values(column)}"
            else:
                near = (
                    suggest(text, column.groups) if self.context.may_search(column.groups) else ""
                )
                advice = near.strip() or _values(column)
            raise StatementError(node.span, f"no feature has {text!r} as its {name}", advice)
        for other in self.attributes.column(attribute).spellings.get(plain_form(text), ()):
            if other not in self.texts:
                advice = (
                    "Spell a value one way, and put ; between several in a cell. If the two "
                    f"differ, name both: and not {name} == {quote(other, chr(34))}"
                )
                raise StatementError(node.span, f"{name} has both {text!r} and {other!r}", advice)
        return text

    def _check_number(self, attribute: s.Expr, relation: str, node: s.Expr, number: Exact) -> None:
        name = self.context.brief(attribute)
        match attribute:
            case s.Name("missing") | s.CallExpr("corr"):
                if not 0 <= number <= 1 or (relation, number) in ((">", 1), ("<", 0)):
                    what = "a share" if isinstance(attribute, s.Name) else "an absolute correlation"
                    meant = Fraction(max(number, -number), 1 if -1 < number < 1 else 100)
                    advice = f"Write a limit such as {decimal(meant) if 0 < meant < 1 else 0.3}."
                    raise StatementError(node.span, f"{name} is {what} from 0 to 1", advice)
            case s.Name("iv" | "psi") if self.attributes.is_measured(attribute):
                if number < 0 or (relation, number) == ("<", 0):
                    advice = f"Write a limit such as {0.02 if name == 'iv' else 0.25}."
                    raise StatementError(node.span, f"{name} is never below 0", advice)
            case s.Name("quality"):
                scores = self.attributes.column(attribute)
                if number > 1 and scores.filled and not scores.compared(">", 1):
                    advice = f"Write a limit such as {decimal(Fraction(min(number, 30), 100))}."
                    raise StatementError(node.span, "no feature's quality is above 1", advice)
            case s.Name() if relation in ("==", "!="):
                column = self.attributes.in_any_row(attribute)
                if column.texts == column.filled != _NOTHING and not any(
                    map(_CODE.fullmatch, column.groups)
                ):
                    message = f"{name} holds text, which never equals a number"
                    raise StatementError(node.span, message, _values(column))
                is_flag = number == 0 or (number == 1 and not column.compared("!=", 0))
                is_code = any(_CODE.fullmatch(str(column.cells[j])) for j in column.texts)
                if not (is_flag or is_code or column.compared("==", number)):
                    message = f"no feature has {decimal(number)} as its {name}"
                    raise StatementError(node.span, message, _values(column))


def _comparisons(test: s.Expr) -> Iterator[tuple[s.Expr, str, s.Expr]]:
    """The comparisons that must all hold, each with its literal, if any, on the right."""
    if isinstance(test, s.Chain) and test.operator == "and":
        yield from itertools.chain.from_iterable(map(_comparisons, test.items))
    elif isinstance(test, s.Chain) and test.operator in s.RELATIONS:
        for left, relation, right in zip(test.items, test.operators, test.items[1:], strict=False):
            turned = _literal(left) is not None and _literal(right) is None
            yield (right, MIRRORED[relation], left) if turned else (left, relation, right)


def _contradict(limits: Sequence[tuple[str, Exact | str]], column: AttributeColumn) -> bool:
    """Whether no single value meets all these limits. A cell that lists several values may."""
    if any(";" in str(column.cells[j]) for j in column.texts):
        return False
    if len({value for sign, value in limits if sign == "==" and isinstance(value, str)}) > 1:
        return True
    numbers = [(sign, value) for sign, value in limits if not isinstance(value, str)]
    lows = [(value, sign == ">") for sign, value in numbers if sign in (">", ">=", "==")]
    highs = [(value, sign != "<") for sign, value in numbers if sign in ("<", "<=", "==")]
    return bool(lows and highs) and max(lows) >= min(highs)


def _values(column: AttributeColumn) -> str:
    if column.groups.keys() <= {"0", "1"}:
        return "Its cells are numbers or blank, and true and false count as 1 and 0."
    shown = [quote(v, '"') if column.texts else v for v in sorted(column.groups)[:10]]
    return f"There are: {', '.join(shown)}{', ...' * (len(column.groups) > 10)}."


def _literal(node: s.Expr) -> Exact | str | None:
    match node:
        case s.Text(text):
            return text
        case s.Number(value):
            return exact(value)
        case s.Unary("-", s.Number(value)):
            return -exact(value)
    return None
