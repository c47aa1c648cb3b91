"""Formulas as SymPy expressions."""

from __future__ import annotations

import operator
from typing import Any

import sympy
from sympy.core.symbol import Str

from fsconstraints.engineer.trees import COUNT, LOOKUP, MEAN, MISSING, Operation, Tree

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
    if isinstance(tree, Operation) and tree.op == LOOKUP:
        levels = sympy.Dict({Str(label): to_sympy(number) for label, number in tree.levels})
        return sympy.Function(LOOKUP)(to_sympy(tree.args[0]), levels)
    if isinstance(tree, Operation):
        return _TO_SYMPY[tree.op](*map(to_sympy, tree.args))
    if isinstance(tree, str):
        return sympy.Symbol(tree, real=True)
    return sympy.Integer(int(tree)) if tree.is_integer() else sympy.Float(tree)
