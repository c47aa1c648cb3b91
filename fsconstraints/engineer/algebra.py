"""Formulas as SymPy expressions."""

from __future__ import annotations

import operator
from typing import Any

import sympy

from fsconstraints.engineer.trees import COUNT, MEAN, MISSING, Operation, Tree

_TO_SYMPY: dict[str, Any] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "square": lambda operand: operand**2,
    "sqrt": sympy.sqrt,
    "log": sympy.log,
    "abs": sympy.Abs,
    "tanh": sympy.tanh,
    **{name: sympy.Function(name) for name in (MISSING, MEAN, COUNT)},
}


def to_sympy(tree: Tree) -> Any:
    if isinstance(tree, Operation):
        return _TO_SYMPY[tree.op](*map(to_sympy, tree.args))
    if isinstance(tree, str):
        return sympy.Symbol(tree, real=True)
    return sympy.Integer(int(tree)) if tree.is_integer() else sympy.Float(tree)
