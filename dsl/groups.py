"""Groups and families of features, and the names that stand for them."""

from __future__ import annotations

import functools
import operator
import re
from dataclasses import dataclass

from fsconstraints.dsl import patterns
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.attributes import BUILT_IN, Attributes
from fsconstraints.dsl.context import Context
from fsconstraints.dsl.diagnostics import Mistake
from fsconstraints.dsl.logic import Members
from fsconstraints.dsl.quoting import spell

Family = tuple[tuple[str, Members], ...]
"""Groups with their names."""

_NOTHING: Members = frozenset()
_SET_OPERATORS = {"|": operator.or_, "&": operator.and_, "-": operator.sub}


class AlreadyReported(Exception):
    """A statement uses a `let` that has an error of its own."""


@dataclass(frozen=True, slots=True)
class Definition:
    value: Members | Family
    outsider: str | None = None
    """A column in it that is no feature, which only `forbid` may mention."""


class Groups:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.attributes = Attributes(context)
        self.everything = context.usable | context.named
        """A left-out column that a rule brings back must still count in `count(features)`."""
        self.scope: dict[str, Definition | None] = {}
        """The `let` and `for` names in force. One with an error has no definition."""
        self.later: set[str] = set()
        """Every `let` name, to explain a use that comes too soon."""
        self.outsiders: list[tuple[s.Node, str]] = []
        """Where the current statement mentions the target or an ignored column."""
        self.expansions: dict[str, Family] = {}
        """What the current statement's patterns, tests and families stood for."""
        self._found: dict[s.Expr, Members] = {}
        self._families: dict[s.Expr, Family] = {}
        self._combined: dict[tuple[str, tuple[Members, ...]], Members] = {}

    def either(self, node: s.Expr) -> Members | Family:
        return self.family(node) if self._is_family(node) else self.group(node)

    def group(self, node: s.Expr) -> Members:
        if self._is_family(node):
            advice = "Use it in for, count() or sum(). A single group goes in braces: {a, b}"
            raise Mistake(node.span, f"{self.context.brief(node)} is a family, not a group", advice)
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
                return self.union(items, node)
            case s.Text() | s.Regex() | s.Call("where"):
                members = self._found[node] if node in self._found else self._find(node)
                self.expansions[self.context.written(node)] = (("", members),)
                return members
            case s.Chain(operator="|" | "&" | "-") if "+" not in node.operators:
                return self._combine(node.operator, tuple(map(self.group, node.items)), node)
            case s.Number():
                advice = f"If it is a column, write `{self.context.brief(node)}`."
            case _:
                advice = "List features as in {a, b}, and combine groups with |, & and -."
        raise self.context.misplaced(node, "a group", advice)

    def union(self, items: tuple[s.Expr, ...], node: s.Node) -> Members:
        return self._combine("|", tuple(map(self.group, items)), node)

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
                return self._noted(node, tuple((self._title(i), self.group(i)) for i in items))
            case s.Call("by"):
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
            case s.Brackets() | s.Call("by"):
                return True
        return False

    def _defined(self, node: s.Name) -> Members | Family:
        definition = self.scope[node.text]
        if definition is None:
            raise AlreadyReported
        if definition.outsider is not None:
            self.outsiders.append((node, definition.outsider))
        return definition.value

    def _combine(self, sign: str, groups: tuple[Members, ...], node: s.Node) -> Members:
        if len(groups) == 1:
            return groups[0]
        if (sign, groups) not in self._combined:
            if sign == "|":
                members = _NOTHING.union(*groups)
            else:
                members = functools.reduce(_SET_OPERATORS[sign], groups)
            self.context.spend(node, len(members))
            self._combined[sign, groups] = members
        return self._combined[sign, groups]

    def _find(self, node: s.Text | s.Regex | s.Call) -> Members:
        context = self.context
        if isinstance(node, s.Call):
            members = self.attributes.passing(*context.arguments(node))
        elif matches := patterns.matching(node, context.catalog.names):
            members = context.usable.intersection(matches)
        else:
            others = sorted(context.facts.other_columns)
            if matches := patterns.matching(node, others):
                self.outsiders.append((node, others[matches[0]]))
            else:
                context.mistakes.append(self._unmatched(node))
            return _NOTHING
        context.spend(node, len(members))
        self._found[node] = members
        return members

    def _by(self, key: s.Expr) -> Family:
        if isinstance(key, s.Regex):
            found = patterns.captures(key, self.context.catalog.names, required=True)
            if not found:
                raise self._unmatched(key)
            captured: dict[str, set[int]] = {}
            for j, capture in found.items():
                if capture is not None:
                    captured.setdefault(capture, set()).add(j)
            groups = {name: frozenset(members) for name, members in captured.items()}
        else:
            groups = self.attributes.column(key).groups
        self.context.spend(key, sum(map(len, groups.values())))
        usable = ((name, groups[name] & self.context.usable) for name in sorted(groups))
        return tuple((name, members) for name, members in usable if members)

    def _noted(self, node: s.Expr, family: Family) -> Family:
        self.expansions[self.context.written(node)] = family
        return family

    def _title(self, node: s.Expr) -> str:
        return node.text if isinstance(node, s.Name) else self.context.brief(node)

    def _unmatched(self, node: s.Text | s.Regex) -> Mistake:
        names = self.context.catalog.names
        advice = "A regex is searched for in each name, and case matters: /(?i)soil/ ignores it."
        if isinstance(node, s.Text):
            advice = 'A glob must match a whole name, and case matters: "*Area*" finds any Area.'
            advice = f"{self.context.near(re.sub(r'[*?]', '', node.text), names)} {advice}".strip()
        return Mistake(node.span, f"{self.context.brief(node)} matches no column", advice)

    def _unknown(self, node: s.Name) -> Mistake:
        context, name = self.context, node.text
        if name in self.later:
            return Mistake(node.span, f"{name!r} is used before its let", "Move the let above.")
        if name in context.catalog.attributes or name in BUILT_IN:
            advice = (
                f"Use it as in sum({spell(name)}), where({spell(name)} < 5) or by({spell(name)})."
            )
            return Mistake(node.span, f"{name!r} is an attribute, not a feature", advice)
        advice = (
            self._unquoted(node)
            or context.near(name, context.catalog.names, self.scope)
            or f"The columns start with {', '.join(map(spell, context.catalog.columns[:5]))}."
        )
        return Mistake(node.span, f"no column is named {name!r}", advice)

    def _unquoted(self, node: s.Name) -> str:
        """Advice for a name that is a piece of a longer one, such as `capital-gain`."""
        text, (start, end) = self.context.document.text, node.span
        names = self.context.catalog.names
        for name in names if self.context.may_search(names) else ():
            if node.text in name and name in text[max(end - len(name), 0) : start + len(name)]:
                return f"Put the whole name in backticks: {spell(name)}"
        return ""
