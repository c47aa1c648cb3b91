"""Formulas as immutable trees: a column's name, a number, or an operator and its operands."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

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
"""Of a column alone: 1 where its cell is missing or infinite, and else 0."""


class Call(NamedTuple):
    op: str
    args: tuple[Tree, ...]


Tree: TypeAlias = Call | str | float
Path = tuple[int, ...]
"""From the root, which operand to take at each step."""


def call(op: str, *args: Tree) -> Call:
    return Call(op, args)


def walk(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Every subtree, each before its operands."""
    yield path, tree
    if isinstance(tree, Call):
        for at, operand in enumerate(tree.args):
            yield from walk(operand, (*path, at))


def leaves(tree: Tree) -> list[str | float]:
    if isinstance(tree, Call):
        return [leaf for operand in tree.args for leaf in leaves(operand)]
    return [tree]


def columns(tree: Tree) -> frozenset[str]:
    return frozenset(leaf for leaf in leaves(tree) if isinstance(leaf, str))


def grafted(tree: Tree, path: Path, branch: Tree) -> Tree:
    if not path:
        return branch
    assert isinstance(tree, Call)
    at, args = path[0], tree.args
    return Call(tree.op, (*args[:at], grafted(args[at], path[1:], branch), *args[at + 1 :]))


def with_leaves(tree: Tree, change: Callable[[Any], Tree]) -> Tree:
    if isinstance(tree, Call):
        return Call(tree.op, tuple(with_leaves(operand, change) for operand in tree.args))
    return change(tree)


def filled(tree: Tree, values: Mapping[str, Tree]) -> Tree:
    """The tree with some of its names replaced."""
    return with_leaves(tree, lambda leaf: values.get(leaf, leaf))


def tidy(tree: Tree) -> Tree:
    """Constants folded, idle steps dropped, and the operands of + and * in one order."""
    if not isinstance(tree, Call):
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
        case "+" | "*", (str() | Call(), str() | Call()):
            return joined(op, sorted(_operands(op, Call(op, args)), key=_order))
        case "+" | "-", (Call("+" | "-" as inner, (left, float(first))), float(second)):
            total = float(f"{OPERATORS[op](OPERATORS[inner](0.0, first), second):.15g}")
            return tidy(call("+", left, total))
        case "+" | "-", (left, float(number)) if number < 0:
            return call("-" if op == "+" else "+", left, -number)
    return Call(op, args)


def joined(op: str, operands: Iterable[Tree]) -> Tree:
    return functools.reduce(lambda left, right: call(op, left, right), operands)


def _operands(op: str, tree: Tree) -> list[Tree]:
    """Those of a chain of + or of *. A number stays with what it shifts or weighs."""
    if isinstance(tree, Call) and tree.op == op and float not in map(type, tree.args):
        return [each for operand in tree.args for each in _operands(op, operand)]
    return [tree]


def _order(tree: Tree) -> tuple[int, str]:
    return len(leaves(tree)), str(tree)


class Evaluator:
    """Works out trees on whole columns, and each shared subexpression once.

    `values` have their `gaps` filled. A name may stand for a matrix with a row for each of its
    values, and the result is then one too.
    """

    def __init__(self, values: Mapping[str, Floats], gaps: Mapping[str, Flags] | None = None):
        self._values, self._gaps = values, gaps or {}
        self._known: dict[Tree, Floats] = {}

    def __call__(self, tree: Tree) -> Floats:
        with np.errstate(all="ignore"):
            values: Floats = self._value(tree)
        return values

    def _value(self, tree: Tree) -> Any:
        if not isinstance(tree, Call):
            return self._values[tree] if isinstance(tree, str) else tree
        if tree.op == MISSING:
            return self._gaps[str(tree.args[0])].astype(np.float64)
        if tree not in self._known:
            self._known[tree] = OPERATORS[tree.op](*map(self._value, tree.args))
        return self._known[tree]
