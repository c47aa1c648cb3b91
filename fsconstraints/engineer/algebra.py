"""Trees to SymPy and back, built node by node."""

from __future__ import annotations

import operator
from typing import Any

import sympy

from fsconstraints.engineer.trees import MISSING, Operation, Tree, call, joined, tidy, walk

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
_FUNCTIONS = {sympy.log: "log", sympy.Abs: "abs", sympy.tanh: "tanh"}


def to_sympy(tree: Tree) -> Any:
    if isinstance(tree, Operation):
        return _TO_SYMPY[tree.op](*map(to_sympy, tree.args))
    if isinstance(tree, str):
        return sympy.Symbol(tree, real=True)
    return sympy.Integer(int(tree)) if tree.is_integer() else sympy.Float(tree)


def simplified(tree: Tree) -> Tree:
    """The tree with like terms and factors collected, if that is shorter."""
    try:
        other = tidy(_from_sympy(sympy.factor_terms(to_sympy(tree))))
    except (KeyError, TypeError):  # It needs a function or a number that trees lack.
        return tree
    return min(tree, other, key=lambda form: len(list(walk(form))))


def _from_sympy(expression: Any) -> Tree:
    if expression.is_Symbol:
        return str(expression.name)
    if expression.is_number:
        return float(expression)
    if expression.is_Add:
        first, *rest = sorted(expression.as_ordered_terms(), key=_is_negative)
        total = _from_sympy(first)
        for term in rest:
            op, amount = ("-", -term) if _is_negative(term) else ("+", term)
            total = call(op, total, _from_sympy(amount))
        return total
    above, below = sympy.fraction(expression)
    if below != 1:
        return call("/", _from_sympy(above), _from_sympy(below))
    if expression.is_Mul:
        return joined("*", map(_from_sympy, expression.as_ordered_factors()))
    if expression.is_Pow:
        return call(
            {2: "square", sympy.S.Half: "sqrt"}[expression.exp], _from_sympy(expression.base)
        )
    return call(_FUNCTIONS[expression.func], _from_sympy(expression.args[0]))


def _is_negative(term: Any) -> bool:
    return bool(term.could_extract_minus_sign())
