"""Attributes, and arithmetic on them."""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property

from fsconstraints.core.arrays import Floats
from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import Context, asking, exact, times, visible_form
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import Exact, Members
from fsconstraints.dsl.quoting import decimal, quote, spell

Cell = Exact | str | None
_RESERVED = ("quality", "missing")
BUILT_IN = (*_RESERVED, "iv", "psi")
"""A user's own attribute takes the place of a built-in one, unless its name is reserved."""


class AttributeColumn:
    """A cell for each feature, with indexes that spare each test a pass over a wide table."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.cells = tuple(cells)

    @cached_property
    def filled(self) -> Members:
        return frozenset(j for j, cell in enumerate(self.cells) if cell is not None)

    @cached_property
    def texts(self) -> Members:
        return frozenset(j for j, cell in enumerate(self.cells) if isinstance(cell, str))

    @cached_property
    def groups(self) -> dict[str, Members]:
        """The features under each value. A cell may list several, with `;` between them."""
        found: dict[str, list[int]] = {}
        for j, cell in enumerate(self.cells):
            if cell is not None:
                for label in cell.split(";") if isinstance(cell, str) else [decimal(cell)]:
                    found.setdefault(label.strip(), []).append(j)
        return {label: frozenset(members) for label, members in found.items() if label}

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """The values that differ only in case or spacing, or that list it with `,` or `|`.

        A name that is no value by itself, as in `Boston, MA`, makes no list.
        """
        found: dict[str, list[str]] = {}
        for label in sorted(self.groups):
            later = (part.strip() for part in label.split(",")[1:])
            is_name = any(part[:1].isupper() and part not in self.groups for part in later)
            for part in set(map(plain_form, [label, *re.split("[,|]", label) * (not is_name)])):
                found.setdefault(part, []).append(label)
        return found

    @cached_property
    def _ranked(self) -> tuple[list[Exact], list[int]]:
        pairs = sorted(
            (cell, j) for j, cell in enumerate(self.cells) if isinstance(cell, int | Fraction)
        )
        return [cell for cell, _ in pairs], [j for _, j in pairs]

    def compared(self, relation: str, literal: Exact | str) -> Members:
        if relation == "!=":
            return self.filled - self.compared("==", literal)
        if isinstance(literal, str):
            if ";" in literal:
                return frozenset(
                    j for j in self.texts if _listed(self.cells[j]) == _listed(literal)
                )
            return self.groups.get(literal, frozenset())
        values, features = self._ranked
        low, high = bisect.bisect_left(values, literal), bisect.bisect_right(values, literal)
        if relation == "==":
            return frozenset(features[low:high]) | self.groups.get(decimal(literal), frozenset())
        cut = low if relation in ("<", ">=") else high
        return frozenset(features[:cut] if relation in ("<", "<=") else features[cut:])


class Attributes:
    """Binds the expressions that have a value for each feature, such as `2 * cost`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._columns: dict[s.Expr, AttributeColumn] = {}
        self._whole: dict[str, AttributeColumn] = {}

    def column(self, node: s.Expr) -> AttributeColumn:
        if node not in self._columns:
            self.context.spend(node, len(self.context.catalog))
            self._columns[node] = AttributeColumn(self._cells(node))
        return self._columns[node]

    def numbers(self, node: s.Expr) -> tuple[Exact | None, ...]:
        """The cells of an attribute that must hold no text."""
        column = self.column(node)
        if column.texts:
            j = min(column.texts)
            raise StatementError(
                node.span,
                f"{self.context.brief(node)} is {column.cells[j]!r} for "
                f"{self.context.listed([j])}, which is not a number",
                "Correct the attributes table, or test text with == or !=.",
            )
        return column.cells  # type: ignore[return-value]

    def in_any_row(self, node: s.Expr) -> AttributeColumn:
        """The cells of the features, and of the attribute rows that describe none of them."""
        column, others = self.column(node), self.context.catalog.other_values
        if not isinstance(node, s.Name) or not others.get(node.text):
            return column
        if node.text not in self._whole:
            self._whole[node.text] = AttributeColumn([*column.cells, *others[node.text]])
        return self._whole[node.text]

    def needed(self, node: s.Expr) -> list[s.Name]:
        """The user's attributes that an expression reads."""
        match node:
            case s.Name(text):
                return [node] * (text in self.context.catalog.attributes)
            case s.CallExpr("corr"):
                return []
        parts = (part for part in s.children(node) if isinstance(part, s.Expr))
        return [name for part in parts for name in self.needed(part)]

    def is_measured(self, node: s.Statement) -> bool:
        """Whether it is an attribute that is measured on the table."""
        if isinstance(node, s.Name):
            return node.text in BUILT_IN and node.text not in self.context.catalog.attributes
        return isinstance(node, s.CallExpr) and node.function == "corr"

    def described(self, node: s.Expr) -> Members:
        """The usable features, and the derived ones with a value that the expression reads."""
        context = self.context
        if not context.derived:
            return context.usable
        own = (context.derived & self.column(name).filled for name in self.needed(node))
        return context.usable.union(*own)

    def _cells(self, node: s.Expr) -> Iterable[Cell]:
        match node:
            case s.Name():
                return self._named(node)
            case s.Number(value):
                return itertools.repeat(exact(value), len(self.context.catalog))
            case s.CallExpr("corr"):
                return self._corr(node)
            case s.Unary("-", operand):
                return (None if cell is None else -cell for cell in self.numbers(operand))
            case s.Chain(operator="+" | "-" | "*"):
                rows = zip(*map(self.numbers, node.items), strict=True)
                steps = len(node.operators) * len(self.context.catalog)
                self.context.spend(node, limits.ARITHMETIC * steps)
                return (_arithmetic(node, row) for row in rows)
            case s.Text(text):
                advice = f"Write an attribute without quotes: {spell(text)}"
                raise self.context.misplaced(node, "an attribute", advice)
        raise self.context.misplaced(node, "an attribute", self._choices())

    def _named(self, node: s.Name) -> Iterable[Cell]:
        context, name = self.context, node.text
        given = context.catalog.attributes.get(name)
        if given is not None and name in _RESERVED:
            message = f"{name!r} is both a built-in attribute and one of yours"
            raise StatementError(node.span, message, "Rename that column of the attributes table.")
        if given is not None:
            return (exact(cell) if isinstance(cell, Fraction) else cell for cell in given)
        if name not in BUILT_IN:
            raise StatementError(node.span, f"no attribute is named {name!r}", self._advice(name))
        with asking(node, name):
            match name:
                case "missing":
                    return _rounded(context.facts.missing())
                case "iv":
                    return _rounded(context.facts.information_values())
                case "psi":
                    return _rounded(context.facts.stability_indexes())
            return _rounded(context.facts.quality(context.catalog.users(context.unfitted)))

    def _corr(self, call: s.CallExpr) -> Iterable[Cell]:
        name = self.context.column(call)
        with asking(call, "corr()"):
            return _rounded(self.context.facts.corr(name))

    def _advice(self, name: str) -> str:
        context = self.context
        given = context.catalog.attributes
        if context.may_search(context.catalog.names) and any(
            name in cells for cells in given.values()
        ):
            return f"If it is a value, put it in quotes: {quote(name, chr(34))}"
        if context.feature(name) is not None:
            return (
                f"{spell(name)} is a feature. Rules choose columns, not rows; "
                "to count features, use count()."
            )
        return context.near(name, given, BUILT_IN) or self._choices()

    def _choices(self) -> str:
        given = self.context.catalog.attributes
        names = dict.fromkeys([*map(spell, itertools.islice(given, 20)), *BUILT_IN])
        choices = ", ".join([*names, "corr(column)"])
        return f"There are: {choices}." + ("" if given else " For more, give an attributes table.")


def plain_form(value: str) -> str:
    """A value without its spacing and case. Case that is deliberate, as in `mM`, stays."""
    return visible_form(value if re.search(r"\b[a-zµμ][A-Z]", value) else value.casefold())


def _listed(cell: Cell) -> set[str]:
    return {label.strip() for label in str(cell).split(";")}


def _arithmetic(chain: s.Chain, row: tuple[Exact | None, ...]) -> Exact | None:
    total, *rest = row
    for sign, cell in zip(chain.operators, rest, strict=True):
        if total is None or cell is None:
            return None
        if sign == "*":
            total = times(total, cell, chain)
        else:
            total = exact(total + cell if sign == "+" else total - cell)
    return total


def _rounded(values: Floats) -> list[Cell]:
    """To nine decimal places, so that noise in the last bits cannot decide a rule."""
    return [exact(Fraction(f"{x:.9f}")) if math.isfinite(x) else None for x in values.tolist()]
