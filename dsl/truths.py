"""Truths and numbers: the expressions whose value depends on the selected set."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import cast

from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import exact, times
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.groups import Family, Groups
from fsconstraints.dsl.logic import (
    AllOf,
    And,
    AnyOf,
    Compare,
    Exact,
    Iff,
    Members,
    Not,
    Or,
    Relation,
    Sum,
    Term,
    Truth,
)
from fsconstraints.dsl.quoting import decimal, spell


class Truths:
    """Binds the expressions that are true or false, or a number, for each feature set."""

    def __init__(self, groups: Groups) -> None:
        self.groups = groups
        self.context = groups.context
        self._totals: dict[tuple[s.Expr | None, Members | Family], Sum] = {}
        self._multiples: dict[tuple[int, Exact], tuple[Sum, Sum]] = {}
        """By the identity of a sum, which is kept beside its multiple so that it stays unique."""

    def truth(self, node: s.Expr) -> Truth:
        match node:
            case s.Name(text) if text not in self.groups.scope:
                return AnyOf(self.groups.feature(node))
            case s.Unary("not", operand):
                return Not(self.truth(operand))
            case s.CallExpr("any" | "all" | "none" | "together" as function):
                members = self.groups.combine(self.context.arguments(node, most=None), node)
                return _quantified(function, members)
            case s.Chain(operator=operator) if operator in s.CONNECTIVES:
                return _connected(operator, tuple(map(self.truth, node.items)))
            case s.Chain(operator=operator) if operator in s.RELATIONS:
                return self._comparison(node)
        raise self._no_truth(node)

    def number(self, node: s.Expr) -> Sum:
        match node:
            case s.Number(value):
                return Sum(constant=exact(value))
            case s.Name(text) if text not in self.groups.scope:
                return Sum(dict.fromkeys(self.groups.feature(node), 1))
            case s.CallExpr("count"):
                return self._total(node, None, self.context.arguments(node, most=None))
            case s.CallExpr("sum"):
                attribute, *over = self.context.arguments(node, most=2)
                return self._total(node, attribute, tuple(over) or (s.Features(),))
            case s.Unary("-", operand):
                return self._combined([(-1, self.number(operand))], node)
            case s.Chain(operator="+" | "-"):
                signs = [1, *(1 if sign == "+" else -1 for sign in node.operators)]
                parts = zip(signs, map(self.number, node.items), strict=True)
                return self._combined(list(parts), node)
            case s.Chain(operator="*"):
                return self._product(node)
        if _is_group(node):
            self.groups.either(node)
            advice = f"For how many are selected, write count({self.context.brief(node)})."
            raise self.context.misplaced(node, "a number", advice)
        return Sum(terms=(Term(1, self.truth(node)),))

    def constant(self, node: s.Expr) -> Exact:
        number = self.number(node)
        if not number.is_constant:
            raise self.context.misplaced(node, "a constant", "Write a plain number here.")
        return number.constant

    def _comparison(self, chain: s.Chain) -> Truth:
        for left, right in zip(chain.items, chain.items[1:], strict=False):
            self._refuse_row_filter(left, right, chain)
            self._refuse_row_filter(right, left, chain)
            self._refuse_negative_count(left, right)
            self._refuse_negative_count(right, left)
        sides = [
            dataclasses.replace(self.number(item), text=self.context.written(item))
            for item in chain.items
        ]
        relations = cast(tuple[Relation, ...], chain.operators)
        comparisons = tuple(map(Compare, sides, relations, sides[1:]))
        return comparisons[0] if len(comparisons) == 1 else And(comparisons)

    def _refuse_row_filter(self, name: s.Expr, value: s.Expr, chain: s.Chain) -> None:
        """Even `smoker == 1` is refused: it could be read, but seldom as its author meant."""
        match name, value:
            case s.Name(text), s.Number() | s.Text() | s.Unary("-", s.Number()):
                if text not in self.groups.scope and self.context.feature(text) is not None:
                    raise StatementError(
                        chain.span,
                        "rules choose columns, not rows",
                        f"Filter the table's rows first. Here {spell(text)} means "
                        f'"{spell(text)} is selected": use it alone, or after not.',
                    )

    def _refuse_negative_count(self, count: s.Expr, limit: s.Expr) -> None:
        match count, limit:
            case s.CallExpr("count"), s.Unary("-", s.Number(value)) if value:
                raise StatementError(limit.span, "a count is never negative", "Use a limit from 0.")

    def _product(self, chain: s.Chain) -> Sum:
        factor: Exact = 1
        varying: list[Sum] = []
        for number in map(self.number, chain.items):
            if number.is_constant and not number.has_attribute:
                factor = times(factor, number.constant, chain)
            else:
                varying.append(number)
        if len(varying) > 1:
            advice = "Multiply by a constant only. For two features, write (a and b)."
            raise StatementError(chain.span, "both factors depend on the selected features", advice)
        return self._combined([(factor, varying[0] if varying else Sum(constant=1))], chain)

    def _combined(self, parts: Sequence[tuple[Exact, Sum]], node: s.Expr) -> Sum:
        """The sum of each part times its factor."""
        weights: dict[int, Exact] = {}
        terms: list[Term] = []
        constant: Exact = 0
        for factor, part in parts:
            self.context.spend(node, len(part.weights) + len(part.terms))
            part = part if factor == 1 else self._scaled(part, factor, node)
            shared = {j: weights[j] + part.weights[j] for j in weights.keys() & part.weights.keys()}
            self.context.spend(node, limits.ARITHMETIC * len(shared))
            weights.update(part.weights)
            for j, weight in shared.items():
                if weight:
                    weights[j] = exact(weight)
                else:
                    del weights[j]
            terms += part.terms
            constant += part.constant
        has_attribute = any(part.has_attribute for _, part in parts)
        return Sum(weights, tuple(terms), exact(constant), has_attribute)

    def _scaled(self, number: Sum, factor: Exact, node: s.Expr) -> Sum:
        if not factor:
            return Sum()
        key = id(number), factor
        if key not in self._multiples:
            self.context.spend(node, limits.ARITHMETIC * (len(number.weights) + len(number.terms)))
            multiple = Sum(
                {j: times(factor, weight, node) for j, weight in number.weights.items()},
                tuple(Term(times(factor, t.weight, node), t.truth, t.label) for t in number.terms),
                times(factor, number.constant, node),
            )
            self._multiples[key] = number, multiple
        return self._multiples[key][1]

    def _total(self, call: s.CallExpr, attribute: s.Expr | None, items: tuple[s.Expr, ...]) -> Sum:
        """A `sum`, or without an attribute a `count`."""
        over = self.groups.either(items[0]) if len(items) == 1 else self.groups.combine(items, call)
        if attribute is not None and isinstance(over, frozenset) and _holds_features(items[0]):
            over |= self.groups.attributes.described(attribute) & self.context.derived
        if attribute is not None and isinstance(over, tuple):
            self._refuse_unpaid(call, attribute)
        if (attribute, over) not in self._totals:
            self.context.spend(call, len(over))
            total = _count(over) if attribute is None else self._sum(attribute, over)
            self._totals[attribute, over] = total
        return self._totals[attribute, over]

    def _refuse_unpaid(self, call: s.CallExpr, attribute: s.Expr) -> None:
        """A blank group must not waive a feature's own fee, unless another sum deals with that."""
        context = self.context
        match call.items[-1]:
            case s.CallExpr("by", (s.Name() as key,)):
                blank = context.usable - self.groups.attributes.column(key).filled
            case _:
                return
        cells = self.groups.attributes.numbers(attribute)
        unpaid = [j for j in blank - context.unfitted if cells[j]]
        if not unpaid or len({cells[j] for j in context.usable}) == 1:
            return
        nodes = s.walk(context.statement)
        sums = (node for node in nodes if isinstance(node, s.CallExpr) and node.function == "sum")
        if not any(each != call and each.items[:1] == (attribute,) for each in sums):
            name, group = context.brief(attribute), context.brief(key)
            raise StatementError(
                key.span,
                f"{group} has no value for {context.listed(unpaid)}, so its {name} is never paid",
                f"Give it a group, or 0 as its {name}, or add sum({name}, where(blank({group}))).",
            )

    def _sum(self, attribute: s.Expr, over: Members | Family) -> Sum:
        if isinstance(over, frozenset):
            weights = {j: value for j, value in self._values(attribute, over).items() if value}
            return Sum(weights, has_attribute=True)
        values = self._values(attribute, frozenset().union(*(members for _, members in over)))
        fees = (
            Term(self._fee(attribute, name, members, values), AnyOf(members), name)
            for name, members in over
        )
        return Sum(terms=tuple(fee for fee in fees if fee.weight), has_attribute=True)

    def _values(self, attribute: s.Expr, members: Members) -> dict[int, Exact]:
        """Each member's number. Only a feature that can never be selected may lack one."""
        context, cells = self.context, self.groups.attributes.numbers(attribute)
        values = {j: cell for j in sorted(members) if (cell := cells[j]) is not None}
        if lacking := members.difference(values) - context.unfitted - context.derived:
            raise StatementError(
                attribute.span,
                f"{context.brief(attribute)} has no value for {context.listed(lacking)}",
                "Fill it in (0 if free), forbid the feature, or sum over a group without it.",
            )
        return values

    def _fee(
        self, attribute: s.Expr, name: str, members: Members, values: dict[int, Exact]
    ) -> Exact:
        payers = {values[j]: j for j in sorted(members, reverse=True) if j in values}
        if len(payers) > 1:
            seen = [f"{decimal(v)} for {self.context.listed([j])}" for v, j in payers.items()]
            raise StatementError(
                attribute.span,
                f"{self.context.brief(attribute)} differs within the group {name!r}: "
                f"{seen[0]}, but {seen[1]}",
                "A sum over a family pays once for each group, so its members must agree.",
            )
        return next(iter(payers), 0)

    def _no_truth(self, node: s.Expr) -> StatementError:
        context, text = self.context, self.context.brief(node)
        match node:
            case s.Text(name) if context.feature(name) is not None:
                advice = f"Quotes make a pattern. For the column, write {spell(name)}."
            case s.Chain(operator="|" | "&" as sign):
                word = "or" if sign == "|" else "and"
                advice = f"{sign} combines groups. Write {word!r}, or any({text}) or all({text})."
            case s.Number():
                advice = f"If it is a column, write `{text}`."
            case _ if _is_group(node):
                self.groups.group(node)
                advice = f"Write any({text}) or all({text})."
                return StatementError(
                    node.span, f"{text} is a group, which is not true or false", advice
                )
            case s.CallExpr("corr"):
                advice = f"It is an attribute. Write, say: forbid where({text} > 0.8)"
            case _:
                advice = f"Compare a number, as in {text} <= 3. Put a group in any() or all()."
        return context.misplaced(node, "true or false", advice)


def _is_group(node: s.Expr) -> bool:
    """Whether it is a group or a family, given that it is not a feature."""
    match node:
        case s.Name() | s.Text() | s.Regex() | s.Features() | s.Braces() | s.Brackets():
            return True
        case s.CallExpr("where" | "by") | s.Chain(operator="|" | "&"):
            return True
    return False


def _holds_features(node: s.Expr) -> bool:
    """Whether it is `features`, perhaps less some of them."""
    if isinstance(node, s.Chain) and node.operator == "-":
        node = node.items[0]
    return isinstance(node, s.Features)


def _quantified(function: str, members: Members) -> Truth:
    match function:
        case "any":
            return AnyOf(members)
        case "all":
            return AllOf(members)
        case "none":
            return Not(AnyOf(members))
    return Or((Not(AnyOf(members)), AllOf(members)))


def _connected(operator: str, operands: tuple[Truth, ...]) -> Truth:
    match operator:
        case "and":
            return And(operands)
        case "or":
            return Or(operands)
        case "->":
            return Or((*map(Not, operands[:-1]), operands[-1]))
        case "xor":
            return Not(Iff(*operands))
    return Iff(*operands)


def _count(over: Members | Family) -> Sum:
    if isinstance(over, frozenset):
        return Sum(dict.fromkeys(sorted(over), 1))
    return Sum(terms=tuple(Term(1, AnyOf(members), name) for name, members in over))
