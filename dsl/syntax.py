"""The syntax tree. Nodes know where they were written, and nothing of any table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from fsconstraints.dsl import limits

Span = tuple[int, int]
"""Start and end offsets in the text."""

RELATIONS = ("<", "<=", "==", "!=", ">=", ">")
CONNECTIVES = ("and", "or", "xor", "->", "<->")
KEYWORDS = frozenset(
    {
        "and",
        "features",
        "for",
        "forbid",
        "in",
        "let",
        "needs",
        "not",
        "or",
        "prefer",
        "require",
        "xor",
    }
)


@dataclass(frozen=True, slots=True)
class Node:
    span: Span = field(default=(0, 0), compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Name(Node):
    text: str


@dataclass(frozen=True, slots=True)
class Number(Node):
    """A decimal that is not negative."""

    value: Fraction


@dataclass(frozen=True, slots=True)
class Text(Node):
    """A glob where a group is expected, and a literal in a test."""

    text: str


@dataclass(frozen=True, slots=True)
class Regex(Node):
    pattern: str


@dataclass(frozen=True, slots=True)
class Features(Node):
    pass


@dataclass(frozen=True, slots=True)
class Braces(Node):
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Brackets(Node):
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class CallExpr(Node):
    function: str
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Unary(Node):
    operator: str
    operand: Expr


@dataclass(frozen=True, slots=True)
class Chain(Node):
    """Items joined by operators of one precedence. It is flat, so that length is not depth."""

    operators: tuple[str, ...]
    items: tuple[Expr, ...]

    @property
    def operator(self) -> str:
        return self.operators[0]


Expr = Name | Number | Text | Regex | Features | Braces | Brackets | CallExpr | Unary | Chain


@dataclass(frozen=True, slots=True)
class RequireOrForbid(Node):
    verb: Literal["require", "forbid"]
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class NeedsStatement(Node):
    wanting: Expr
    needed: Expr


@dataclass(frozen=True, slots=True)
class Let(Node):
    name: Name
    value: Expr


@dataclass(frozen=True, slots=True)
class For(Node):
    name: Name
    family: Expr
    body: Statement


@dataclass(frozen=True, slots=True)
class Prefer(Node):
    weight: Expr
    truth: Expr


@dataclass(frozen=True, slots=True)
class Label(Node):
    text: str
    body: Statement


Statement = Expr | RequireOrForbid | NeedsStatement | Let | For | Prefer | Label


@dataclass(frozen=True, slots=True)
class Broken(Node):
    """A statement that did not parse. Its span is that of the error."""

    message: str
    suggestion: str
    defines: str | None
    """The name of a `let`, so that its uses are not reported as unknown too."""


def children(node: Statement) -> tuple[Statement, ...]:
    """The parts of a node, without the name that a `let` or `for` introduces."""
    match node:
        case Braces() | Brackets() | CallExpr() | Chain() | RequireOrForbid():
            return node.items
        case Unary(_, part) | Let(_, part) | Label(_, part):
            return (part,)
        case NeedsStatement(first, second) | For(_, first, second) | Prefer(first, second):
            return (first, second)
    return ()


def levels(node: Statement) -> Iterator[list[Statement]]:
    """The nodes at each depth in turn, found without recursion."""
    level = [node]
    while level:
        yield level
        level = [child for parent in level for child in children(parent)]


def walk(node: Statement) -> list[Statement]:
    """Return the node and all that lie below it, breadth first."""
    return [each for level in levels(node) for each in level]


def is_writable(value: Fraction) -> bool:
    """Whether a number is a decimal within the limit on digits."""
    scale: int = 10**limits.DIGITS
    return value < scale and scale % value.denominator == 0


def is_too_deep(node: Statement) -> bool:
    return any(depth > limits.NESTING for depth, _ in enumerate(levels(node)))


def heads(node: Statement) -> list[Label | For]:
    """Return a statement's labels and `for` heads, outermost first."""
    return [node, *heads(node.body)] if isinstance(node, Label | For) else []


def core(node: Statement) -> Statement:
    """Return a statement without its labels and `for` heads."""
    return core(node.body) if isinstance(node, Label | For) else node


def forbids(node: Statement) -> bool:
    return isinstance(inner := core(node), RequireOrForbid) and inner.verb == "forbid"


def loops(node: Statement) -> list[For]:
    return [head for head in heads(node) if isinstance(head, For)]


def label_of(node: Statement) -> str | None:
    return next((head.text for head in heads(node) if isinstance(head, Label)), None)


def limit_on(node: Expr, *functions: str, lower: bool = False) -> tuple[CallExpr, str, Expr] | None:
    """Return the call, sign and bound of an upper limit on one of these functions, or a lower one.

    The call may stand on either side of the sign.
    """
    if isinstance(node, Chain) and len(node.items) == 2:
        sign, (left, right) = node.operator, node.items
        if sign in ("<", "<=", ">", ">="):
            call, bound = (left, right) if sign.startswith(">") == lower else (right, left)
            if isinstance(call, CallExpr) and call.function in functions:
                return call, sign, bound
    return None
