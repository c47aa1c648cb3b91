"""Binding: a program and the facts of a table become a `RuleSet`, or a list of every error."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from fsconstraints.core.errors import Error, Source
from fsconstraints.dsl import build, limits, logic
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.coefficients import coefficient_rule
from fsconstraints.dsl.collinearity import collinearity_limit
from fsconstraints.dsl.context import Context, Facts
from fsconstraints.dsl.derived import lifted_number, lifted_rules
from fsconstraints.dsl.diagnostics import (
    Diagnostic,
    Document,
    LimitExceeded,
    RuleError,
    StatementError,
)
from fsconstraints.dsl.distance import distance_limit
from fsconstraints.dsl.groups import AlreadyReported, Definition, Family, Groups
from fsconstraints.dsl.logic import Expansion, Members, Preference, Rule, RuleSet, class_of_signs
from fsconstraints.dsl.mentions import Mentions, mentions
from fsconstraints.dsl.program import Entry, Program, parsed
from fsconstraints.dsl.quoting import spell
from fsconstraints.dsl.reveals import reveal_limit
from fsconstraints.dsl.truths import Truths
from fsconstraints.dsl.where import Undecided

T = TypeVar("T")

_BANNING = re.compile(
    r"(forbid|exclude|ban|drop|remove|ignore|avoid|omit)(d?en|[dnpt]?e?d|s)?|never|not?|without"
)


def bind(program: Program, facts: Facts) -> RuleSet:
    """Resolve every name, pattern and attribute. Raises `RuleError` with all that is wrong."""
    bound = _Binder(program, facts).rule_set()
    return lifted_rules(bound, facts.catalog) if facts.catalog.sources else bound


def bind_groups(text: str, program: Program, facts: Facts) -> Members | Family:
    """A group or a family in the rule language, which may use the program's `let` names."""
    binder = _Binder(program, facts)
    return binder.expression(
        text, binder.groups.either, "a group or a family", "{a, b} or by(group)"
    )


def bind_units(over: build.Group, program: Program, facts: Facts) -> tuple[Members, ...]:
    """What distance is measured over: each feature of a group, or each group of a family.

    A `str` is in the rule language. Names in a list, and built groups, need no quoting.
    """
    text = str(over if isinstance(over, str | build.Expression) else build.group(over))
    found, users = bind_groups(text, program, facts), facts.catalog.users
    if isinstance(found, frozenset):
        units = tuple(frozenset([j]) for j in sorted(users(found)))
    else:
        units = tuple(dict.fromkeys(users(members) for _, members in found if members))
    if not units:
        raise Error(f"{text!r} holds no features, so no distance can be measured over it.")
    return units


def bind_number(text: str, program: Program, facts: Facts) -> logic.Sum:
    """A number in the rule language, which may use the program's `let` names."""
    binder = _Binder(program, facts)
    number = binder.expression(
        text, binder.truths.number, "a number", "sum(cost) or count(by(site))"
    )
    return lifted_number(number, facts.catalog) if facts.catalog.sources else number


class _Binder:
    """Binds in two passes, because `quality` is fitted without the plainly forbidden features.

    The first pass takes each `forbid` and `let` that does not mention `quality`. Whatever is
    found is kept under its statement's position, and so comes out in the order written.
    """

    def __init__(self, program: Program, facts: Facts) -> None:
        self.entries = program.entries
        self.context = Context(facts)
        self.early: set[int] = set()
        self.lets: dict[str, int] = {}
        self.reading_quality: set[Source] = set()
        self._survey()
        self.groups = Groups(self.context)
        self.groups.later = set(self.lets)
        self.truths = Truths(self.groups)
        self.definitions: dict[str, Definition] = {}
        self.found: dict[int, list[Rule | Preference | Expansion]] = {}
        self.errors: dict[int, list[Diagnostic]] = {}
        self.doubts: dict[int, tuple[Document, list[Undecided]]] = {}
        self.forbidden: set[int] = set()
        self.repeated = 0

    def rule_set(self) -> RuleSet:
        self._pass(early=True)
        self.context.unfitted = frozenset(self.forbidden)
        self._pass(early=False)
        self._raise_errors()
        found = [item for at in sorted(self.found) for item in self.found[at]]
        return RuleSet(
            tuple(item for item in found if isinstance(item, Rule)),
            tuple(item for item in found if isinstance(item, Preference)),
            self.context.unfitted,
            self.context.named,
            tuple(item for item in found if isinstance(item, Expansion)),
            frozenset(self.reading_quality),
        )

    def expression(self, text: str, kind: Callable[[s.Expr], T], wanted: str, examples: str) -> T:
        """Bind a text as one expression of this kind. It may use the program's `let` names."""
        entries = parsed(text, numbered=False)
        Program(tuple(entries)).check_syntax()
        if len(entries) != 1 or not isinstance(entries[0].node, s.Expr):
            raise Error(f"{text!r} is not {wanted}. Write, say, {examples}.")
        self.rule_set()
        with self._binding(len(self.entries), entries[0]):
            bound = kind(entries[0].node)
            self._refuse_outsiders()
        self._raise_errors()
        return bound

    def _survey(self) -> None:
        """Find the `let` names, the statements of the first pass and the features spelled out."""
        lets: dict[str, Mentions] = {}
        names: set[str] = set()
        for at, entry in enumerate(self.entries):
            if isinstance(entry, Rule):
                continue
            if (name := _defines(entry)) is not None:
                self.lets.setdefault(name, at)
            if isinstance(entry.node, s.Broken):
                self.early.add(at)
                continue
            mentioned = mentions(entry.node, lets)
            if mentioned.quality:
                self.reading_quality.add(entry.source)
            if name is not None:
                lets.setdefault(name, mentioned)
            if name is None and not s.forbids(entry.node):
                names |= mentioned.names
            elif not mentioned.quality:
                self.early.add(at)
        for name in reversed(lets):
            if name in names:
                names |= lets[name].names
        numbers = map(self.context.feature, names - lets.keys())
        self.context.named = frozenset(j for j in numbers if j is not None)

    def _pass(self, early: bool) -> None:
        self.groups.scope = {}
        for at, entry in enumerate(self.entries):
            if isinstance(entry, Rule):
                self.found[at] = [entry]
                continue
            if (at in self.early) == early:
                with self._binding(at, entry):
                    self.found[at] = self._statement(at, entry)
            name = _defines(entry)
            if name is not None and self.context.feature(name) is None:
                self.groups.scope[name] = self.definitions.get(name)

    @contextmanager
    def _binding(self, at: int, entry: Entry) -> Iterator[None]:
        """Collect the errors of one statement, each place once."""
        context, scope = self.context, self.groups.scope
        context.document, context.mistakes = entry.document, []
        if not isinstance(entry.node, s.Broken):
            context.statement = entry.node
        self.groups.outsiders, self.groups.expansions, self.groups.doubts = [], {}, []
        try:
            yield
        except StatementError as mistake:
            context.mistakes.append(mistake)
        except AlreadyReported:
            pass
        self.groups.scope = scope
        first = {mistake.span: mistake for mistake in reversed(context.mistakes)}
        located = [entry.document.locate(first[span]) for span in sorted(first)]
        self.errors[at] = entry.syntax_errors() + located
        if self.groups.doubts and not located:
            self.doubts[at] = entry.document, self.groups.doubts
        if any(isinstance(mistake, LimitExceeded) for mistake in context.mistakes):
            self._raise_errors()

    def _report_blanks(self) -> None:
        """This comes last, as a blank does not matter in a feature that any line forbids."""
        for at, (document, doubts) in self.doubts.items():
            found: dict[s.Expr, Diagnostic] = {}
            for members, attribute, advice in doubts:
                if attribute not in found and (lacking := members - self.forbidden):
                    name = document.written(attribute.span)
                    message = f"{name} has no value for {self.context.listed(lacking)}"
                    found[attribute] = document.locate(
                        StatementError(attribute.span, message, advice)
                    )
            self.errors[at] = list(found.values())

    def _raise_errors(self) -> None:
        self._report_blanks()
        if errors := [error for at in sorted(self.errors) for error in self.errors[at]]:
            raise RuleError(errors) from None

    def _statement(self, at: int, entry: Entry) -> list[Rule | Preference | Expansion]:
        if isinstance(entry.node, s.Broken):
            return []
        node, source, core = entry.node, entry.source, s.core(entry.node)
        self._refuse_unquoted(node)
        self._refuse_verb_as_label(node)
        found: list[Rule | Preference | Expansion] = []
        if isinstance(core, s.Let):
            self._let(at, node, core)
        elif isinstance(core, s.Prefer):
            for group, (weight, truth) in self._each(node, lambda: self._preference(core)):
                found.append(Preference(source, weight, truth, group))
        else:
            assert not isinstance(core, s.For | s.Label)
            bound = self._each(node, lambda: self._condition(core))
            groups = tuple(group for group, _ in bound) if s.loops(node) else ()
            conditions = tuple(condition for _, condition in bound)
            if positive := class_of_signs(conditions):
                source = replace(source, remark=f"for the odds of {positive}")
            found.append(Rule(source, conditions, groups))
        if not isinstance(core, s.Let) and not s.forbids(core):
            self._refuse_outsiders()
        return found + [Expansion(source, *item) for item in self.groups.expansions.items()]

    def _each(self, statement: s.Statement, body: Callable[[], T]) -> list[tuple[str, T]]:
        """Bind a body once for each group of its `for` heads, or just once without any."""
        loops = s.loops(statement)
        if not loops:
            return [("", body())]
        outer = self.groups.scope
        if not self._count_passes(loops):
            body()  # Nothing comes of an empty family, but errors in the body are still found.
            return []
        self.groups.scope = outer
        bound = []
        for names in self._passes(loops):
            bound.append((", ".join(names), body()))
            if self.context.mistakes:
                break
        return bound

    def _count_passes(self, loops: Sequence[s.For]) -> int:
        """Leaves each `for` name in scope as an empty group, on which no family's size depends."""
        passes = 1
        for loop in loops:
            passes *= len(self.groups.family(loop.family))
            self.groups.scope = self.groups.scope | {loop.name.text: Definition(frozenset())}
        self.repeated += passes * len(s.walk(loops[-1].body))
        if self.repeated > limits.REPEATED:
            message = f"for statements expand to more than {limits.REPEATED:,} parts in all"
            raise LimitExceeded(loops[-1].family.span, message, "Nest fewer, or use fewer groups.")
        return passes

    def _passes(self, loops: Sequence[s.For]) -> Iterator[tuple[str, ...]]:
        """Put each group in scope in turn, and yield the names of those in scope."""
        if not loops:
            yield ()
            return
        family, scope = self.groups.family(loops[0].family), dict(self.groups.scope)
        for name, members in family:
            scope[loops[0].name.text] = Definition(members)
            self.groups.scope = scope
            for names in self._passes(loops[1:]):
                yield (name, *names)

    def _preference(self, node: s.Prefer) -> tuple[Fraction, logic.Truth]:
        return Fraction(self.truths.constant(node.weight)), self.truths.truth(node.truth)

    def _condition(self, node: s.Expr | s.RequireOrForbid | s.NeedsStatement) -> logic.Condition:
        match node:
            case s.RequireOrForbid("require", items):
                return logic.AllOf(self.groups.combine(items, node))
            case s.RequireOrForbid(_, items):
                members = self.groups.combine(items, node)
                self.forbidden |= members
                return logic.Not(logic.AnyOf(members))
            case s.NeedsStatement(wanting, needed):
                return logic.Needs(self.groups.group(wanting), self.groups.group(needed))
        for bind_limit in (collinearity_limit, coefficient_rule, distance_limit, reveal_limit):
            if limit := bind_limit(node, self.truths):
                return limit
        return self.truths.truth(node)

    def _let(self, at: int, statement: s.Statement, let: s.Let) -> None:
        name, context = let.name.text, self.context
        if statement is not let:
            advice = "Put it on a line of its own."
            raise StatementError(let.span, "a let cannot follow a label or a for", advice)
        if context.feature(name) is not None or name in context.facts.other_columns:
            raise StatementError(
                let.name.span, f"{name!r} is a column", "Give the group another name."
            )
        if self.lets[name] != at:
            advice = "Give this one another name."
            raise StatementError(let.name.span, f"{name!r} is defined twice", advice)
        if isinstance(let.value, s.Number):
            advice = "Write the number where it is used, or a column's name in backticks."
            raise StatementError(
                let.value.span, "a let names a group or a family, not a number", advice
            )
        value = self.groups.either(let.value)
        outsider = next((column for _, column in self.groups.outsiders), None)
        self.definitions[name] = Definition(value, outsider)

    def _refuse_unquoted(self, statement: s.Statement) -> None:
        """`a-b` or `log(a)` must not be read as an expression if a column has just that name."""
        context = self.context
        if not context.document.numbered:
            return
        for node in s.walk(statement):
            if isinstance(node, s.Chain | s.CallExpr | s.Label):
                text = context.document.written(node.span)
                if text in context.catalog.index:
                    advice = f"For the column, write {spell(text)}. If not, space it differently."
                    raise StatementError(
                        node.span, f"{text!r} is also the name of a column", advice
                    )

    def _refuse_verb_as_label(self, statement: s.Statement) -> None:
        """`exclude: age` would be a label and the truth `age`, and so would require it."""
        match statement:
            case s.Label(word, body) if _BANNING.fullmatch(word.casefold()) and _demands(body):
                name = self.context.brief(body)
                names = (part for part in s.walk(body) if isinstance(part, s.Name))
                banned = ", ".join(map(self.context.brief, names))
                if isinstance(body, s.CallExpr):
                    banned = ", ".join(map(self.context.brief, body.items))
                message = f"{word!r} is only a label here, so this rule requires {name}"
                raise StatementError(statement.span, message, f"Write: forbid {banned}")

    def _refuse_outsiders(self) -> None:
        for node, column in self.groups.outsiders:
            message = f"{column!r} is {self.context.facts.other_columns[column]}, not a feature"
            advice = "It is never selected. Only forbid, corr() and reveals() may name it."
            self.context.mistakes.append(StatementError(node.span, message, advice))


def _demands(node: s.Statement) -> bool:
    """Whether only selecting features can make it true, as with `a or b` and `any(G)`."""
    match node:
        case s.Chain(operator="and" | "or"):
            return all(map(_demands, node.items))
    return isinstance(node, s.Name) or getattr(node, "function", "") in ("any", "all")


def _defines(entry: Entry) -> str | None:
    if isinstance(entry.node, s.Broken):
        return entry.node.defines
    core = s.core(entry.node)
    return core.name.text if isinstance(core, s.Let) else None
