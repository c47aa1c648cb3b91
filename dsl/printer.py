"""A syntax tree as text that parses back to the same tree."""

from __future__ import annotations

from collections.abc import Iterable
from typing import assert_never

from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.quoting import decimal, quote, quote_regex, spell

_LOOSEST_FIRST = [("<->",), ("->",), ("or", "xor"), ("and",), ("not",), s.RELATIONS, "+-|&", "*"]
_PRECEDENCE = {operator: level for level, row in enumerate(_LOOSEST_FIRST) for operator in row}
_TIGHTEST = len(_LOOSEST_FIRST)


def show(node: s.Statement) -> str:
    match node:
        case s.Name(text):
            return spell(text)
        case s.Number(value):
            return decimal(value)
        case s.Text(text):
            return quote(text, '"')
        case s.Regex(pattern):
            return quote_regex(pattern)
        case s.Features():
            return "features"
        case s.Braces(items):
            return f"{{{_listed(items)}}}"
        case s.Brackets(items):
            return f"[{_listed(items)}]"
        case s.CallExpr(function, items):
            return f"{function}({_listed(items)})"
        case s.Unary(operator, operand):
            return ("not " if operator == "not" else "-") + _inside(operand, precedence(node))
        case s.Chain():
            return _chain(node)
        case s.RequireOrForbid(verb, items):
            return f"{verb} {_listed(items)}"
        case s.NeedsStatement(wanting, needed):
            return f"{show(wanting)} needs {show(needed)}"
        case s.Let(name, value):
            return f"let {show(name)} = {show(value)}"
        case s.For(name, family, body):
            return f"for {show(name)} in {show(family)}: {show(body)}"
        case s.Prefer(weight, truth):
            return f"prefer {show(weight)}: {show(truth)}"
        case s.Label(text, body):
            return f"{spell(text)}: {show(body)}"
    assert_never(node)


def precedence(node: s.Expr) -> int:
    match node:
        case s.Chain(operator=operator) | s.Unary("not" as operator):
            return _PRECEDENCE[operator]
    return _TIGHTEST


def _chain(node: s.Chain) -> str:
    level = _PRECEDENCE["not"] if node.operator == "xor" else precedence(node) + 1
    first, *rest = (_inside(item, level) for item in node.items)
    return first + "".join(f" {op} {item}" for op, item in zip(node.operators, rest, strict=True))


def _inside(node: s.Expr, level: int) -> str:
    return show(node) if precedence(node) >= level else f"({show(node)})"


def _listed(items: Iterable[s.Expr]) -> str:
    return ", ".join(map(show, items))
