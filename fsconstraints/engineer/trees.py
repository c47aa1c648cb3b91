"""Formulas as immutable trees: a column's name, a number, or an operator and its operands."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from fsconstraints.core.arrays import Flags, Floats

BINARY: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
UNARY: dict[str, Any] = {
    "square": np.square,
    "sqrt": np.sqrt,
    "log": np.log,
    "abs": np.abs,
    "tanh": np.tanh,
}
OPERATORS = BINARY | UNARY
MISSING = "missing"
"""An operator on one column. It gives 1 where the cell is missing or infinite, and else 0."""
MEAN, COUNT = "mean", "count"
"""Aggregates by the category that is their last operand: a column's mean, and a count of rows."""
LOOKUP = "lookup"
"""An operator on a category. It gives the number that `levels` has for the row's label, or 0."""
BY_CATEGORY = MEAN, COUNT, LOOKUP


class Operation(NamedTuple):
    op: str
    args: tuple[Tree, ...]
    levels: tuple[tuple[str, float], ...] = ()
    """The labels and numbers of a lookup."""


Tree: TypeAlias = Operation | str | float
Path = tuple[int, ...]
"""From the root, which operand to take at each step."""


def call(op: str, *args: Tree) -> Operation:
    return Operation(op, args)


def walk(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Yield every subtree with its path, each before its operands."""
    yield path, tree
    if isinstance(tree, Operation):
        for at, operand in enumerate(tree.args):
            yield from walk(operand, (*path, at))


def leaves(tree: Tree) -> list[str | float]:
    if isinstance(tree, Operation):
        return [leaf for operand in tree.args for leaf in leaves(operand)]
    return [tree]


def columns(tree: Tree) -> frozenset[str]:
    return frozenset(leaf for leaf in leaves(tree) if isinstance(leaf, str))


def operations(tree: Tree, *operators: str) -> list[Operation]:
    """Return the parts of the tree that have one of these operators."""
    parts = (part for _, part in walk(tree))
    return [part for part in parts if isinstance(part, Operation) and part.op in operators]


def numeric_columns(tree: Tree) -> list[str]:
    """Return the columns that are read as numbers, in the order in which the tree names them."""
    if not isinstance(tree, Operation):
        return [tree] if isinstance(tree, str) else []
    operands = tree.args[:-1] if tree.op in BY_CATEGORY else tree.args
    return [name for operand in operands for name in numeric_columns(operand)]


def replaced_at(tree: Tree, path: Path, branch: Tree) -> Tree:
    """Return the tree with `branch` in place of the subtree at `path`."""
    if not path:
        return branch
    assert isinstance(tree, Operation)
    at, args = path[0], tree.args
    return Operation(
        tree.op, (*args[:at], replaced_at(args[at], path[1:], branch), *args[at + 1 :])
    )


def filled(tree: Tree, values: Mapping[Any, Tree]) -> Tree:
    """Return the tree with some of its names replaced."""
    if isinstance(tree, Operation):
        return Operation(tree.op, tuple(filled(operand, values) for operand in tree.args))
    return values.get(tree, tree)


def tidy(tree: Tree) -> Tree:
    """Fold constants, drop steps that change nothing, and sort the operands of + and *."""
    if not isinstance(tree, Operation) or tree.op in BY_CATEGORY:
        return tree
    op, args = tree.op, tuple(map(tidy, tree.args))
    if all(isinstance(operand, float) for operand in args):
        with np.errstate(all="ignore"):
            return float(OPERATORS[op](*args))
    if op in "+*":
        args = tuple(sorted(args, key=lambda a: (isinstance(a, float) == (op == "+"), *_order(a))))
    match op, args:
        case ("+" | "-", (same, 0.0)) | ("*", (1.0, same)) | ("/", (same, 1.0)):
            return same
        case "*", (0.0, _):
            return 0.0
        case "*", (left, right) if left == right:
            return call("square", left)
        case "+" | "*", (str() | Operation(), str() | Operation()):
            return joined(op, sorted(_operands(op, Operation(op, args)), key=_order))
        case "+" | "-", (Operation("+" | "-" as inner, (left, float(first))), float(second)):
            total = float(f"{OPERATORS[op](OPERATORS[inner](0.0, first), second):.15g}")
            return tidy(call("+", left, total))
        case "+" | "-", (left, float(number)) if number < 0:
            return call("-" if op == "+" else "+", left, -number)
    return Operation(op, args)


def stripped(tree: Tree) -> Tree:
    """Drop an outer scale, offset or plain column, which any model adds by itself."""
    match tree := tidy(tree):
        case Operation(
            "+" | "-", (Operation() as inner, str() | float()) | (str() | float(), inner)
        ):
            return stripped(inner)
        case Operation("*", (float(), inner)) | Operation("/", (inner, float())):
            return stripped(inner)
        case Operation("/", (float(), inner)):
            return call("/", 1.0, inner)
    return tree


def is_feature(tree: Tree) -> bool:
    """Whether the tree is an operation on columns, but no sum, which is better as two features."""
    return isinstance(tree, Operation) and tree.op not in "+-" and bool(columns(tree))


def joined(op: str, operands: Iterable[Tree]) -> Tree:
    return functools.reduce(lambda left, right: call(op, left, right), operands)


def _operands(op: str, tree: Tree) -> list[Tree]:
    """Flatten a chain of + or of *. A number stays with the operand that it shifts or scales."""
    if isinstance(tree, Operation) and tree.op == op and float not in map(type, tree.args):
        return [each for operand in tree.args for each in _operands(op, operand)]
    return [tree]


def _order(tree: Tree) -> tuple[int, str]:
    return len(leaves(tree)), str(tree)


class TreeEvaluator:
    """Works out trees on whole columns, and each shared subexpression once.

    `values` have their `gaps` filled. A name may stand for a matrix with a row for each of its
    values, and the result is then one too. `aggregate` works out the operators on a category.
    """

    def __init__(
        self,
        values: Mapping[str, Floats],
        gaps: Mapping[str, Flags] | None = None,
        aggregate: Callable[[Operation], Floats] | None = None,
    ) -> None:
        self._values, self._gaps, self._aggregate = values, gaps or {}, aggregate
        self._known: dict[Tree, Floats] = {}

    @classmethod
    def filling(
        cls,
        raw: Mapping[str, Floats],
        fills: Mapping[str, float],
        aggregate: Callable[[Operation], Floats],
    ) -> TreeEvaluator:
        """Evaluate on columns whose missing and infinite cells count as their entry in `fills`."""
        gaps = {name: ~np.isfinite(values) for name, values in raw.items()}
        values = {name: np.where(gaps[name], fills[name], raw[name]) for name in raw}
        return cls(values, gaps, aggregate)

    def __call__(self, tree: Tree) -> Floats:
        with np.errstate(all="ignore"):
            return cast(Floats, self._value(tree))

    def _value(self, tree: Tree) -> Any:
        if not isinstance(tree, Operation):
            return self._values[tree] if isinstance(tree, str) else tree
        if tree.op == MISSING:
            return self._gaps[str(tree.args[0])].astype(np.float64)
        if tree not in self._known and self._aggregate and tree.op in BY_CATEGORY:
            self._known[tree] = self._aggregate(tree)
        if tree not in self._known:
            self._known[tree] = OPERATORS[tree.op](*map(self._value, tree.args))
        return self._known[tree]
