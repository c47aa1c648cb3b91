"""What binding may ask about the table, and the state that all parts of binding share."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Literal, Protocol

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.diagnostics import Document, LimitExceeded, StatementError, brief
from fsconstraints.dsl.logic import Exact, Members, ProxyMeasure
from fsconstraints.dsl.quoting import spell
from fsconstraints.dsl.syntax import Node

FUNCTIONS = {
    "all": "all(group)",
    "any": "any(group)",
    "blank": "blank(attribute), inside where()",
    "by": "by(attribute) or by(/regex/)",
    "corr": "corr(column)",
    "correlation": "correlation(group) or correlation(group, spearman)",
    "count": "count(group) or count(family)",
    "distance": "distance(attribute), distance(attribute, group) or distance(/regex/)",
    "negative": "negative(group)",
    "none": "none(group)",
    "positive": "positive(group)",
    "pvalue": "pvalue(group)",
    "reveals": "reveals(column)",
    "sum": "sum(attribute), sum(attribute, group) or sum(attribute, family)",
    "together": "together(group)",
    "vif": "vif(group)",
    "where": "where(test)",
}
_USUAL_LIMITS = {"correlation": "0.7", "vif": "5", "pvalue": "0.05", "reveals": "0.7"}
_LARGEST_PRODUCT = 10**limits.PRODUCT_DIGITS
_NAMES_COMPARED = 200_000
"""The search for near names stops here, so that many errors on a wide table come quickly."""


class Coefficients(Protocol):
    """The linear model of any set. Each method takes the set and one of its features."""

    @property
    def n_classes(self) -> int: ...

    @property
    def categories(self) -> Members: ...

    @property
    def positive_class(self) -> str | None:
        """The class whose odds a positive coefficient raises, or None if that goes unsaid."""

    def pvalue(self, features: Sequence[int], feature: int) -> float: ...

    def lowest(self, features: Sequence[int], feature: int) -> float:
        """The feature's coefficient or, with several targets, the lowest of them."""

    def highest(self, features: Sequence[int], feature: int) -> float: ...


class Facts(Protocol):
    """What rules may ask about the table.

    A method is called only if a rule needs it, and may raise `Error` if it has no answer.
    """

    @property
    def catalog(self) -> Catalog: ...

    @property
    def left_out(self) -> Members:
        """Constant and identifier columns."""

    @property
    def other_columns(self) -> Mapping[str, str]:
        """What each column that is no feature is instead, such as "the target" or "ignored"."""

    def quality(self, without: Members) -> Floats:
        """Each feature's quality, fitted without these features."""

    def missing(self) -> Floats:
        """Each feature's share of missing values."""

    def information_values(self) -> Floats:
        """Each feature's information value, on the training rows."""

    def stability_indexes(self) -> Floats:
        """Each feature's population stability index, over time or against a second table."""

    def corr(self, column: str) -> Floats:
        """Each feature's absolute correlation with a column."""

    def association(self, method: Literal["pearson", "spearman"]) -> Pairwise: ...

    def vif(self, features: Sequence[int]) -> float:
        """The largest variance inflation factor among two or more features."""

    def coefficients(self, without: Members) -> Coefficients:
        """The linear models of the sets that have none of these features."""

    def proxies(self, column: str) -> ProxyMeasure:
        """How well sets of features predict a column."""


class Context:
    """The table, the statement that is being bound, and the errors found in it so far."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.catalog = facts.catalog
        self.derived: Members = frozenset(map(self.catalog.number, self.catalog.sources))
        """A derived feature counts only where it is named, or has an attribute of its own."""
        self.usable: Members = frozenset(range(len(self.catalog))) - facts.left_out - self.derived
        """The features that patterns and tests range over."""
        self.named: Members = frozenset()
        self.unfitted: Members = frozenset()
        self.document = Document("")
        self.statement: s.Statement = s.Features()
        self.mistakes: list[StatementError] = []
        """Those of the current statement."""
        self._members = 0
        self._compared = 0

    def written(self, node: s.Node) -> str:
        return " ".join(self.document.written(node.span).split("\n"))

    def brief(self, node: s.Node) -> str:
        return brief(self.document.written(node.span))

    def feature(self, name: str) -> int | None:
        """The feature with this name, or else the only one whose name looks just the same."""
        j = self.catalog.index.get(name)
        return self._lookalikes.get(visible_form(name)) if j is None else j

    @cached_property
    def _lookalikes(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for j, seen in enumerate(map(visible_form, self.catalog.names)):
            found[seen] = None if seen in found else j
        return found

    def listed(self, features: Iterable[int]) -> str:
        names = [spell(name) for name in self.catalog.in_table_order(features)]
        return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")

    def may_search(self, known: Collection[str]) -> bool:
        """Whether there is still time to look through these names for a suggestion."""
        self._compared += len(known)
        return self._compared - len(known) <= _NAMES_COMPARED

    def near(self, name: str, known: Collection[str], *more: Iterable[str]) -> str:
        """A "did you mean" hint, or nothing."""
        if not self.may_search(known):
            return ""
        return suggest(spell(name), map(spell, itertools.chain(known, *more))).strip()

    def arguments(self, call: s.CallExpr, most: int | None = 1) -> tuple[s.Expr, ...]:
        if not call.items or (most and len(call.items) > most):
            message = f"too {'many' if call.items else 'few'} arguments for {call.function}()"
            raise StatementError(call.span, message, f"Write {FUNCTIONS[call.function]}.")
        return call.items

    def column(self, call: s.CallExpr) -> str:
        """The name of the column that is a call's only argument. It need not be a feature."""
        (column,) = self.arguments(call)
        if not isinstance(column, s.Name):
            raise self.misplaced(column, "a column's name", "Put an odd name in backticks.")
        if (name := column.text) in self.facts.other_columns:
            return name
        if (j := self.feature(name)) is None:
            advice = self.near(name, self.catalog.names, self.facts.other_columns)
            advice = advice or "Name a column of the table."
            raise StatementError(column.span, f"no column is named {name!r}", advice)
        return self.catalog.names[j]

    def misplaced(self, node: s.Expr, expected: str, advice: str) -> StatementError:
        """The error for an expression of the wrong kind."""
        if isinstance(node, s.CallExpr) and node.function not in FUNCTIONS:
            advice = self.near(node.function, FUNCTIONS) or f"There are: {', '.join(FUNCTIONS)}."
            return StatementError(node.span, f"no function is named {node.function!r}", advice)
        if isinstance(node, s.CallExpr) and node.function in ("positive", "negative"):
            message = f"{node.function}() can only be a rule of its own"
            return StatementError(node.span, message, f"Write: {self.brief(node)}")
        if isinstance(node, s.CallExpr) and node.function == "distance":
            message = "distance() can only be given a lower limit, in a rule of its own"
            return StatementError(node.span, message, f"Write: {self.brief(node)} >= 20")
        if isinstance(node, s.CallExpr) and (limit := _USUAL_LIMITS.get(node.function)):
            message = f"{node.function}() can only be given an upper limit, in a rule of its own"
            return StatementError(node.span, message, f"Write: {self.brief(node)} <= {limit}")
        return StatementError(node.span, f"{self.brief(node)} is not {expected}", advice)

    def spend(self, node: s.Node, members: int) -> None:
        """Count the members of a new group or sum, and refuse rules that expand too far."""
        self._members += members
        if self._members > limits.MEMBERS:
            message = f"the rules expand to more than {limits.MEMBERS:,} members of groups and sums"
            raise LimitExceeded(node.span, message, "Use fewer or smaller groups.")


def exact(value: Exact) -> Exact:
    """Whole numbers become `int`, which is many times faster than `Fraction`."""
    return value.numerator if value.denominator == 1 else value


def times(left: Exact, right: Exact, node: s.Node) -> Exact:
    """Multiply exactly, and refuse a product with too many digits."""
    product = left * right
    if abs(product.numerator) > _LARGEST_PRODUCT or product.denominator > _LARGEST_PRODUCT:
        message = f"this product has more than {limits.PRODUCT_DIGITS} digits"
        raise StatementError(node.span, message, "Use fewer or rounder factors.")
    return exact(product)


def visible_form(name: str) -> str:
    """A name without what the eye cannot tell apart: kinds of space, and composed accents."""
    return " ".join(unicodedata.normalize("NFC", name).split())


@contextmanager
def asking(node: Node, what: str) -> Iterator[None]:
    """Report an `Error` from the facts as an error in the rule that asked for them."""
    try:
        yield
    except Error as error:
        raise StatementError(node.span, f"{what} is not available", str(error)) from None
