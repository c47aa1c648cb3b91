"""Groups and families of features, and the names that stand for them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fsconstraints.dsl import patterns
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.attributes import BUILT_IN, Attributes, plain_form
from fsconstraints.dsl.context import Context
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import Members
from fsconstraints.dsl.quoting import spell
from fsconstraints.dsl.where import Membership, Undecided, Where, combined

Family = tuple[tuple[str, Members], ...]
"""Groups with their names."""

_NOTHING: Members = frozenset()


class AlreadyReported(Exception):
    """A statement uses a `let` that has an error of its own."""


@dataclass(frozen=True, slots=True)
class Definition:
    value: Members | Family
    outsider: str | None = None
    """A column in it that is no feature, which only `forbid` may mention."""


class Groups:
    """Binds the expressions that stand for groups and families, and remembers the results."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.attributes = Attributes(context)
        self.everything = context.usable | (context.named - context.derived)
        """A left-out column that a rule brings back must still count in `count(features)`."""
        self.scope: dict[str, Definition | None] = {}
        """The `let` and `for` names in force. One with an error has no definition."""
        self.later: set[str] = set()
        """Every `let` name, to explain a use that comes too soon."""
        self.outsiders: list[tuple[s.Node, str]] = []
        """Where the current statement mentions the target or an ignored column."""
        self.expansions: dict[str, Family] = {}
        """What the current statement's patterns, tests and families stood for."""
        self.doubts: list[Undecided] = []
        """Where a blank cell leaves a group of the current statement undecided."""
        self._found: dict[s.Expr, Members] = {}
        self._tested: dict[s.Expr, tuple[Undecided, ...]] = {}
        self._families: dict[s.Expr, Family] = {}
        self._combined: dict[tuple[str, tuple[Membership, ...]], Membership] = {}

    def either(self, node: s.Expr) -> Members | Family:
        return self.family(node) if self._is_family(node) else self.group(node)

    def group(self, node: s.Expr) -> Members:
        if self._is_family(node):
            advice = "Use it in for, count() or sum(). A single group goes in braces: {a, b}"
            raise StatementError(
                node.span, f"{self.context.brief(node)} is a family, not a group", advice
            )
        match node:
            case s.Name(text) if text in self.scope:
                members = self._defined(node)
                assert isinstance(members, frozenset)
                return members
            case s.Name():
                return self.feature(node)
            case s.Features():
                return self.everything
            case s.Braces(items):
                return self.combine(items, node)
            case s.Text() | s.Regex() | s.CallExpr("where"):
                if self.context.derived and isinstance(node, s.CallExpr):  # It depends on the verb.
                    self._found.pop(node, None)
                members = self._found[node] if node in self._found else self._find(node)
                self.expansions[self.context.written(node)] = (("", members),)
                self.doubts += _placed(self._tested.get(node, ()), node)
                return members
            case s.Chain(operator="|" | "&" | "-") if "+" not in node.operators:
                self._refuse_common_part_of_features(node)
                return self.combine(node.items, node, node.operator)
            case s.Number():
                advice = f"If it is a column, write `{self.context.brief(node)}`."
            case _:
                advice = "List features as in {a, b}, and combine groups with |, & and -."
        raise self.context.misplaced(node, "a group", advice)

    def family(self, node: s.Expr) -> Family:
        match node:
            case s.Name(text) if text in self.scope:
                family = self._defined(node)
                if isinstance(family, tuple):
                    return family
            case s.Name(text) if text not in self.context.catalog.attributes:
                if self.context.feature(text) is None:
                    raise self._unknown(node)
            case s.Brackets(items):
                names = [i.text if isinstance(i, s.Name) else self.context.brief(i) for i in items]
                return self._noted(node, tuple(zip(names, map(self.group, items), strict=True)))
            case s.CallExpr("by"):
                if node not in self._families:
                    self._families[node] = self._by(*self.context.arguments(node))
                return self._noted(node, self._families[node])
        advice = "Write by(attribute), by(/regex/), or a list of groups as in [G, H]."
        raise self.context.misplaced(node, "a family", advice)

    def feature(self, node: s.Name) -> Members:
        """An unknown name is noted and binding goes on, so that its neighbours are checked too."""
        j = self.context.feature(node.text)
        if j is not None:
            return frozenset([j])
        if node.text in self.context.facts.other_columns:
            self.outsiders.append((node, node.text))
        else:
            self.context.mistakes.append(self._unknown(node))
        return _NOTHING

    def _is_family(self, node: s.Expr) -> bool:
        match node:
            case s.Name(text):
                definition = self.scope.get(text)
                return definition is not None and isinstance(definition.value, tuple)
            case s.Brackets() | s.CallExpr("by"):
                return True
        return False

    def _defined(self, node: s.Name) -> Members | Family:
        definition = self.scope[node.text]
        if definition is None:
            raise AlreadyReported
        if definition.outsider is not None:
            self.outsiders.append((node, definition.outsider))
        return definition.value

    def combine(self, items: tuple[s.Expr, ...], node: s.Statement, sign: str = "|") -> Members:
        """Join groups by `|`, or intersect or subtract them with `&` or `-` as the sign."""
        if len(items) <= 1:
            return self.group(*items) if items else _NOTHING
        parts = tuple(map(self._membership, items))
        if (sign, parts) not in self._combined:
            self._combined[sign, parts] = combined(sign, parts)
            self.context.spend(node, len(self._combined[sign, parts].sure))
        members, doubts = self._combined[sign, parts]
        self.doubts += _placed(doubts, node)
        return members

    def _membership(self, node: s.Expr) -> Membership:
        """A part of a group, whose doubts the other parts may settle."""
        start, members = len(self.doubts), self.group(node)
        doubts, self.doubts[start:] = tuple(self.doubts[start:]), []
        return Membership(members, doubts)

    def is_feature(self, node: s.Expr) -> bool:
        """Whether it is the name of one column."""
        if not isinstance(node, s.Name) or node.text in self.scope:
            return False
        return self.context.feature(node.text) is not None

    def _refuse_common_part_of_features(self, node: s.Chain) -> None:
        if node.operator == "&" and len(set(filter(self.is_feature, node.items))) > 1:
            message = "& keeps what two groups share, and two features share nothing"
            raise StatementError(node.span, message, "For both, list them: {a, b}")

    def _find(self, node: s.Text | s.Regex | s.CallExpr) -> Members:
        context = self.context
        if isinstance(node, s.CallExpr):
            (test,) = context.arguments(node)
            members, self._tested[node] = Where(test, self.attributes).passing(test)
        elif matches := patterns.matching(node, context.catalog.names):
            members = context.usable.intersection(matches)
        else:
            others = sorted(context.facts.other_columns)
            if matches := patterns.matching(node, others):
                self.outsiders.append((node, others[matches[0]]))
            else:
                context.mistakes.append(self.unmatched(node))
            return _NOTHING
        context.spend(node, len(members))
        self._found[node] = members
        return members

    def _by(self, key: s.Expr) -> Family:
        if isinstance(key, s.Regex):
            found = patterns.captures(key, self.context.catalog.names, required=True)
            if not found:
                raise self.unmatched(key)
            captured: dict[str, set[int]] = {}
            for j, capture in found.items():
                if capture is not None:
                    captured.setdefault(capture, set()).add(j)
            groups = {name: frozenset(members) for name, members in captured.items()}
            scope = self.context.usable
        else:
            groups, scope = self._values(key), self.attributes.described(key)
        self.context.spend(key, sum(map(len, groups.values())))
        usable = ((name, groups[name] & scope) for name in sorted(groups))
        return tuple((name, members) for name, members in usable if members)

    def _values(self, attribute: s.Expr) -> dict[str, Members]:
        """The features under each value. A value that is spelled two ways would split a group."""
        column, name = self.attributes.column(attribute), self.context.brief(attribute)
        if not self.attributes.in_any_row(attribute).groups:
            raise StatementError(
                attribute.span, f"every cell of {name} is blank", "Fill in the groups."
            )
        for value in column.groups if column.texts else ():
            if others := set(column.spellings[plain_form(value)]) - {value}:
                message = f"{name} has both {value!r} and {min(others)!r}"
                advice = "Spell a value one way, and put ; between several in a cell."
                raise StatementError(attribute.span, message, advice)
        return column.groups

    def _noted(self, node: s.Expr, family: Family) -> Family:
        self.expansions[self.context.written(node)] = family
        return family

    def unmatched(self, node: s.Text | s.Regex) -> StatementError:
        names = self.context.catalog.names
        advice = "A regex is searched for in each name, and case matters: /(?i)soil/ ignores it."
        if isinstance(node, s.Text):
            advice = 'A glob must match a whole name, and case matters: "*Area*" finds any Area.'
            advice = f"{self.context.near(re.sub(r'[*?]', '', node.text), names)} {advice}".strip()
        return StatementError(node.span, f"{self.context.brief(node)} matches no column", advice)

    def _unknown(self, node: s.Name) -> StatementError:
        context, name = self.context, node.text
        if name in self.later:
            return StatementError(
                node.span, f"{name!r} is used before its let", "Move the let above."
            )
        if name in context.catalog.attributes or name in BUILT_IN:
            advice = (
                f"Use it as in sum({spell(name)}), where({spell(name)} < 5) or by({spell(name)})."
            )
            return StatementError(node.span, f"{name!r} is an attribute, not a feature", advice)
        advice = (
            self._unquoted(node)
            or context.near(name, context.catalog.names, self.scope)
            or f"The columns start with {', '.join(map(spell, context.catalog.columns[:5]))}."
        )
        return StatementError(node.span, f"no column is named {name!r}", advice)

    def _unquoted(self, node: s.Name) -> str:
        """Advice for a name that is a piece of a longer one, such as `capital-gain`."""
        text, (start, end) = self.context.document.text, node.span
        names = self.context.catalog.names
        for name in names if self.context.may_search(names) else ():
            if node.text in name and name in text[max(end - len(name), 0) : start + len(name)]:
                return f"Put the whole name in backticks: {spell(name)}"
        return ""


def _placed(doubts: Iterable[Undecided], group: s.Statement) -> Iterator[Undecided]:
    """Point each doubt into this group, as a cached one points to an earlier statement."""
    for doubt in doubts:
        same = (n for n in s.walk(group) if isinstance(n, s.Name) and n == doubt.attribute)
        yield doubt._replace(attribute=next(same, doubt.attribute))
