"""Formulas as text. What is printed parses to the same tree, and nothing is ever run as code."""

from __future__ import annotations

import functools
import json
import math
from typing import Any

from fsconstraints.core.errors import Error
from fsconstraints.dsl.quoting import spell, unquote
from fsconstraints.engineer.trees import (
    BINARY,
    COUNT,
    LOOKUP,
    MEAN,
    MISSING,
    UNARY,
    Operation,
    Tree,
    call,
)

_LONGEST, _MOST_NODES = 20_000, 200
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_GRAMMAR = r"""
?sum: product | sum (PLUS | MINUS) product -> binary
?product: signed | product (TIMES | OVER) signed -> binary
?signed: power | MINUS NUMBER -> negative
?power: atom | atom "^" "2" -> square
?atom: NUMBER -> number | column | NAME "(" sum ")" -> function | "(" sum ")"
    | NAME "(" column "by" column ")" -> aggregate
    | NAME "(" column ("," ESCAPED_STRING ":" signed)+ ")" -> lookup
column: NAME -> name | QUOTED -> quoted
PLUS: "+"
MINUS: "-"
TIMES: "*"
OVER: "/"
NAME: /[^\W\d][\w.]*/
QUOTED: /`(\\.|[^`\\])*`/s
%import common (ESCAPED_STRING, NUMBER)
%ignore " "
"""


def show(tree: Tree) -> str:
    return _shown(tree, _SUM)


def _shown(tree: Tree, place: int) -> str:
    """Write a tree, in brackets if its operator binds less tightly than `place` needs."""
    if isinstance(tree, str):
        return spell(tree)
    if not isinstance(tree, Operation):
        level, text = _PRODUCT if tree < 0 else _ATOM, repr(tree + 0.0).removesuffix(".0")
    elif tree.op == "square":
        level, text = _POWER, f"{_shown(tree.args[0], _ATOM)}^2"
    elif tree.op in (MEAN, COUNT):
        what = show(tree.args[0]) if tree.op == MEAN else "rows"
        level, text = _ATOM, f"{tree.op}({what} by {show(tree.args[-1])})"
    elif tree.op == LOOKUP:
        pairs = (f"{json.dumps(label, ensure_ascii=False)}: {show(x)}" for label, x in tree.levels)
        level, text = _ATOM, f"{LOOKUP}({show(tree.args[0])}, {', '.join(pairs)})"
    elif tree.op not in BINARY:
        level, text = _ATOM, f"{tree.op}({show(tree.args[0])})"
    else:
        level = _SUM if tree.op in "+-" else _PRODUCT
        text = f"{_shown(tree.args[0], level)} {tree.op} {_shown(tree.args[1], level + 1)}"
    return text if level >= place else f"({text})"


def parse(text: str) -> Tree:
    from lark import LarkError

    if len(text) > _LONGEST:
        raise Error(f"A formula is over {_LONGEST:,} characters long. Split it.")
    try:
        parsed = _parser().parse(text)
    except LarkError:
        raise Error(
            f"Cannot read the formula {text!r:.200}. Use columns, numbers, + - * /, ^2 and "
            f"{', '.join(UNARY)}, with odd names in backticks."
        ) from None
    if sum(1 for _ in parsed.iter_subtrees()) > _MOST_NODES:
        raise Error(f"A formula has over {_MOST_NODES} parts. Split it.")
    return _built(parsed)


@functools.cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="sum", parser="lalr")


def _built(node: Any) -> Tree:
    match str(node.data), node.children:
        case "binary", [left, op, right]:
            return call(str(op), _built(left), _built(right))
        case "square", [operand]:
            return call("square", _built(operand))
        case "function", [name, operand] if name in UNARY:
            return call(str(name), _built(operand))
        case "function", [name, operand] if name == MISSING and operand.data in ("name", "quoted"):
            return call(MISSING, _built(operand))
        case "aggregate", [name, column, category] if name == MEAN:
            return call(MEAN, _built(column), _built(category))
        case "aggregate", [name, rows, category] if name == COUNT and _built(rows) == "rows":
            return call(COUNT, _built(category))
        case "lookup", [name, category, *pairs] if name == LOOKUP:
            numbers = [number for number in map(_built, pairs[1::2]) if isinstance(number, float)]
            if 2 * len(numbers) == len(pairs):
                levels = tuple(zip(map(json.loads, pairs[::2]), numbers, strict=True))
                return Operation(LOOKUP, (_built(category),), levels)
        case "name", [name]:
            return str(name)
        case "quoted", [name]:
            return unquote(str(name))
        case "number" | "negative", digits if math.isfinite(number := float("".join(digits))):
            return number
    raise Error(
        f"A formula cannot use {''.join(node.children[0])!r:.60}. Its numbers are finite, and its "
        f"functions are {', '.join(UNARY)}, {MISSING}(column), {MEAN}(column by category), "
        f'{COUNT}(rows by category) and {LOOKUP}(category, "label": number, ...).'
    )
