"""Formulas as SymPy expressions, and their simplification."""

from __future__ import annotations

import operator
import re
from typing import Any

import sympy

from fsconstraints.core.errors import Error
from fsconstraints.engineer.notation import parse
from fsconstraints.engineer.trees import MISSING, Operation, Tree, columns, filled, tidy, walk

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
    MISSING: sympy.Function(MISSING),
}


def to_sympy(tree: Tree) -> Any:
    if isinstance(tree, Operation):
        return _TO_SYMPY[tree.op](*map(to_sympy, tree.args))
    if isinstance(tree, str):
        return sympy.Symbol(tree, real=True)
    return sympy.Integer(int(tree)) if tree.is_integer() else sympy.Float(tree)


def simplified(tree: Tree) -> Tree:
    """Return the tree with like terms and factors collected, if that is shorter."""
    aliases = {name: f"x{at:03}" for at, name in enumerate(sorted(columns(tree)))}
    text = str(sympy.factor_terms(to_sympy(filled(tree, aliases))))
    text = re.sub(r"-(?=[a-z(])", "-1*", text.replace("Abs", "abs").replace("**", "^"))
    try:
        other = tidy(filled(parse(text), {alias: name for name, alias in aliases.items()}))
    except Error:  # It needs a function or a power that formulas lack.
        return tree
    if not columns(other) <= columns(tree):  # SymPy has named a constant, such as infinity.
        return tree
    return min(tree, other, key=lambda form: len(list(walk(form))))
