"""Binding: a program and the facts of a table become a `RuleSet`, or a list of every error."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

from fsconstraints.dsl import limits, logic
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import Context
from fsconstraints.dsl.diagnostics import Diagnostic, LimitPassed, Mistake, RuleError
from fsconstraints.dsl.facts import Facts
from fsconstraints.dsl.groups import AlreadyReported, Definition, Groups
from fsconstraints.dsl.logic import Expansion, Members, Preference, Rule, RuleSet
from fsconstraints.dsl.mentions import Mentions, mentions
from fsconstraints.dsl.program import Entry, Program, parsed
from fsconstraints.dsl.truths import Truths
from fsconstraints.dsl.whole_set import whole_set_limit
from fsconstraints.errors import Error


def bind(program: Program, facts: Facts) -> RuleSet:
    """Resolve every name, pattern and attribute. Raises `RuleError` with all that is wrong."""
    return _Binder(program, facts).rule_set()


def bind_units(text: str, program: Program, facts: Facts) -> tuple[Members, ...]:
    """What distance is measured over: each feature of a group, or each group of a family."""
    entries = parsed(text, numbered=False)
    Program(tuple(entries)).check_syntax()
    if len(entries) != 1 or not isinstance(entries[0].node, s.Expr):
        raise Error(f"{text!r} is not a group or a family. Write, say, {{a, b}} or by(group).")
    binder = _Binder(program, facts)
    binder.rule_set()
    units = binder.units(entries[0], entries[0].node)
    if not units:
        raise Error(f"{text!r} holds no features, so no distance can be measured over it.")
    return units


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
        self._survey()
        self.groups = Groups(self.context)
        self.groups.later = set(self.lets)
        self.truths = Truths(self.groups)
        self.definitions: dict[str, Definition] = {}
        self.found: dict[int, list[Rule | Preference | Expansion]] = {}
        self.errors: dict[int, list[Diagnostic]] = {}
        self.forbidden: set[int] = set()
        self.repeats = 0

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
        )

    def units(self, entry: Entry, node: s.Expr) -> tuple[Members, ...]:
        over = None
        with self._binding(len(self.entries), entry):
            over = self.groups.either(node)
            self._refuse_outsiders()
        self._raise_errors()
        if isinstance(over, frozenset):
            return tuple(frozenset([j]) for j in sorted(over))
        return tuple(dict.fromkeys(members for _, members in over or () if members))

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
            if name is not None:
                lets.setdefault(name, mentioned)
            if name is None and not _forbids(entry.node):
                names |= mentioned.names
            elif not mentioned.quality:
                self.early.add(at)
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
        self.groups.outsiders, self.groups.expansions = [], {}
        try:
            yield
        except Mistake as mistake:
            context.mistakes.append(mistake)
        except AlreadyReported:
            pass
        self.groups.scope = scope
        first = {mistake.span: mistake for mistake in reversed(context.mistakes)}
        located = [entry.document.locate(first[span]) for span in sorted(first)]
        self.errors[at] = entry.syntax_errors() + located
        if any(isinstance(mistake, LimitPassed) for mistake in context.mistakes):
            self._raise_errors()

    def _raise_errors(self) -> None:
        if errors := [error for at in sorted(self.errors) for error in self.errors[at]]:
            raise RuleError(errors) from None

    def _statement(self, at: int, entry: Entry) -> list[Rule | Preference | Expansion]:
        if isinstance(entry.node, s.Broken):
            return []
        source, core = entry.source, s.core(entry.node)
        found: list[Rule | Preference | Expansion] = []
        if isinstance(core, s.Let):
            self._let(at, entry.node, core)
        elif isinstance(core, s.Prefer):
            for path in self._passes(entry.node, ()):
                weight = Fraction(self.truths.constant(core.weight))
                truth = self.truths.truth(core.truth)
                if path is not None:
                    found.append(Preference(source, weight, truth, ", ".join(path)))
        else:
            assert not isinstance(core, s.For | s.Label)
            bound = [(path, self._condition(core)) for path in self._passes(entry.node, ())]
            conditions = tuple(condition for path, condition in bound if path is not None)
            found.append(Rule(source, conditions, tuple(", ".join(p) for p, _ in bound if p)))
        if not isinstance(core, s.Let) and not _forbids(core):
            self._refuse_outsiders()
        return found + [Expansion(source, *item) for item in self.groups.expansions.items()]

    def _passes(
        self, node: s.Statement, path: tuple[str, ...] | None
    ) -> Iterator[tuple[str, ...] | None]:
        """Put each `for` name in scope in turn, and yield the names of the groups it stands for.

        An empty family gets one pass with no path, so that errors in its body are still found.
        """
        if isinstance(node, s.Label):
            yield from self._passes(node.body, path)
        elif isinstance(node, s.For):
            family, scope = self.groups.family(node.family), self.groups.scope
            self.repeats += len(family)
            if self.repeats > limits.REPEATS:
                message = f"for statements repeat more than {limits.REPEATS:,} times in all"
                raise LimitPassed(node.family.span, message, "Nest fewer, or use smaller families.")
            for name, members in family or [("", frozenset())]:
                self.groups.scope = scope | {node.name.text: Definition(members)}
                inner = (*path, name) if family and path is not None else None
                yield from self._passes(node.body, inner)
            self.groups.scope = scope
        else:
            yield path

    def _condition(self, node: s.Expr | s.Listing | s.Needs) -> logic.Condition:
        match node:
            case s.Listing("require", items):
                return logic.AllOf(self.groups.union(items, node))
            case s.Listing(_, items):
                members = self.groups.union(items, node)
                self.forbidden |= members
                return logic.Not(logic.AnyOf(members))
            case s.Needs(wanting, needed):
                return logic.Needs(self.groups.group(wanting), self.groups.group(needed))
        return whole_set_limit(node, self.truths) or self.truths.truth(node)

    def _let(self, at: int, statement: s.Statement, let: s.Let) -> None:
        name, context = let.name.text, self.context
        if statement is not let:
            advice = "Put it on a line of its own."
            raise Mistake(let.span, "a let cannot follow a label or a for", advice)
        if context.feature(name) is not None or name in context.facts.other_columns:
            raise Mistake(let.name.span, f"{name!r} is a column", "Give the group another name.")
        if self.lets[name] != at:
            raise Mistake(
                let.name.span, f"{name!r} is defined twice", "Give this one another name."
            )
        if isinstance(let.value, s.Number):
            advice = "Write the number where it is used, or a column's name in backticks."
            raise Mistake(let.value.span, "a let names a group or a family, not a number", advice)
        value = self.groups.either(let.value)
        outsider = next((column for _, column in self.groups.outsiders), None)
        self.definitions[name] = Definition(value, outsider)

    def _refuse_outsiders(self) -> None:
        for node, column in self.groups.outsiders:
            message = f"{column!r} is {self.context.facts.other_columns[column]}, not a feature"
            advice = "It is never selected. Only forbid and corr() may name it."
            self.context.mistakes.append(Mistake(node.span, message, advice))


def _defines(entry: Entry) -> str | None:
    if isinstance(entry.node, s.Broken):
        return entry.node.defines
    core = s.core(entry.node)
    return core.name.text if isinstance(core, s.Let) else None


def _forbids(statement: s.Statement) -> bool:
    core = s.core(statement)
    return isinstance(core, s.Listing) and core.verb == "forbid"
