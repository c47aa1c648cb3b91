"""Rules built in Python, so that no column's name is ever pasted into rule text.

A plain string is a name, never a pattern. Pass what these functions return as `rules`.
"""

from __future__ import annotations

import dataclasses
import itertools
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from fsconstraints.core.errors import Error
from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.program import Built, predicate
from fsconstraints.dsl.quoting import quote_regex, unquote_regex

__all__ = [
    "Expression",
    "all",
    "any",
    "attribute",
    "blank",
    "by",
    "corr",
    "correlation",
    "count",
    "family",
    "feature",
    "features",
    "for_each",
    "forbid",
    "glob",
    "group",
    "label",
    "needs",
    "none",
    "predicate",
    "prefer",
    "regex",
    "require",
    "sum",
    "together",
    "vif",
    "where",
]

Operand: TypeAlias = "Expression | str | float | Decimal | Fraction"
Group: TypeAlias = "Expression | str | int | Iterable[Group]"
Operator: TypeAlias = "Callable[[Expression, Operand], Expression]"


def _operator(sign: str, reflected: bool = False) -> Operator:
    def apply(self: Expression, other: Operand) -> Expression:
        return _joined(other, sign, self) if reflected else _joined(self, sign, other)

    return apply


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Expression(Built):
    """A truth, number, group, family or attribute.

    `&`, `|`, `~`, `^` and `>>` are and, or, not, xor and implies. With a group on either side,
    `&`, `|` and `-` combine groups.
    """

    node: s.Expr
    is_group: bool = False

    __array_ufunc__ = None  # A NumPy number on the left then leaves the operator to this class.

    __and__, __rand__ = _operator("&"), _operator("&", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", reflected=True)
    __rshift__, __rrshift__ = _operator("->"), _operator("->", reflected=True)
    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __eq__ = _operator("==")  # type: ignore[assignment]
    __ne__ = _operator("!=")  # type: ignore[assignment]
    iff = _operator("<->")

    def __invert__(self) -> Expression:
        return Expression(s.Unary("not", self.node))

    def __neg__(self) -> Expression:
        return Expression(s.Unary("-", self.node))


features = Expression(s.Features(), is_group=True)


def feature(name: str | int) -> Expression:
    """A column by its name or integer label. As a truth, it means "is selected"."""
    return Expression(_name(name))


def attribute(name: str) -> Expression:
    return Expression(_name(name))


def corr(column: str | int) -> Expression:
    return _call("corr", _name(column))


def group(*members: Group) -> Expression:
    """The union of names, lists of names and other groups."""
    return Expression(_union(members), is_group=True)


def glob(pattern: str) -> Expression:
    return Expression(s.Text(pattern), is_group=True)


def regex(pattern: str) -> Expression:
    if not isinstance(pattern, str) or not pattern or _ends_in_escape(pattern):
        raise Error(f"{pattern!r} is not a regex. Pass a whole pattern as a str.")
    return Expression(s.Regex(unquote_regex(quote_regex(pattern))), is_group=True)


def where(test: Expression) -> Expression:
    return Expression(s.CallExpr("where", (_operand(test),)), is_group=True)


def blank(attribute: Expression | str) -> Expression:
    """A test for `where`: the attribute's cell is empty."""
    return _call("blank", _operand(attribute))


def by(key: Expression | str) -> Expression:
    """The family of an attribute's values, or of a regex's one capture."""
    return _call("by", _operand(key))


def family(*groups: Group) -> Expression:
    return Expression(s.Brackets(tuple(map(_group, groups))))


def count(*members: Group) -> Expression:
    return _call("count", _union(members))


def sum(attribute: Expression | str, over: Group | None = None) -> Expression:
    return _call("sum", _operand(attribute), *([] if over is None else [_group(over)]))


def any(*members: Group) -> Expression:
    return _call("any", _union(members))


def all(*members: Group) -> Expression:
    return _call("all", _union(members))


def none(*members: Group) -> Expression:
    return _call("none", _union(members))


def together(*members: Group) -> Expression:
    return _call("together", _union(members))


def correlation(
    members: Group = features, method: Literal["pearson", "spearman"] = "pearson"
) -> Expression:
    return _call("correlation", _group(members), *([] if method == "pearson" else [_name(method)]))


def vif(members: Group = features) -> Expression:
    return _call("vif", _group(members))


def require(*members: Group) -> Built:
    return Built(s.RequireOrForbid("require", tuple(map(_group, members or [()]))))


def forbid(*members: Group) -> Built:
    return Built(s.RequireOrForbid("forbid", tuple(map(_group, members or [()]))))


def needs(wanting: Group, needed: Group) -> Built:
    return Built(s.NeedsStatement(_group(wanting), _group(needed)))


def prefer(weight: float | Decimal | Fraction, truth: Expression | str) -> Built:
    return Built(s.Prefer(_operand(weight), _operand(truth)))


def label(text: str, statement: Built) -> Built:
    return Built(s.Label(str(text), _statement(statement)))


def for_each(groups: Expression, statement: Callable[[Expression], Built]) -> Built:
    """`for g in groups: statement(g)`."""
    variable = s.Name("g")
    body = _statement(statement(Expression(variable, is_group=True)))
    nodes = [node for level in s.levels(body) for node in level if node is not variable]
    taken = {node.text for node in nodes if isinstance(node, s.Name)}
    taken |= {node.name.text for node in nodes if isinstance(node, s.For)}
    name = s.Name(next(g for n in itertools.count() if (g := f"g{n or ''}") not in taken))
    return Built(s.For(name, _operand(groups), _replaced(body, variable, name)))


def _replaced(part: Any, old: s.Name, new: s.Name) -> Any:
    """By identity, so that a column with the variable's name is left alone."""
    if isinstance(part, tuple):
        return tuple(_replaced(item, old, new) for item in part)
    if isinstance(part, s.Node) and s.children(part):  # type: ignore[arg-type]
        fields = {f.name: getattr(part, f.name) for f in dataclasses.fields(part)}
        return type(part)(**{key: _replaced(value, old, new) for key, value in fields.items()})
    return new if part is old else part


def _joined(left: Any, sign: str, right: Any) -> Expression:
    of_groups = sign in ("&", "|", "-") and (_is_group(left) or _is_group(right))
    if of_groups:
        first, second = _group(left), _group(right)
    elif sign in s.RELATIONS:
        first, second = left.node, s.Text(right) if isinstance(right, str) else _operand(right)
    else:
        sign = {"&": "and", "|": "or"}.get(sign, sign)
        first, second = _operand(left), _operand(right)
    chain = s.Chain((sign,), (first, second))
    if isinstance(first, s.Chain) and _continues(first.operator, sign):
        chain = s.Chain((*first.operators, sign), (*first.items, second))
    return Expression(chain, of_groups)


def _continues(before: str, sign: str) -> bool:
    """Whether a chain goes on without brackets. A long reduction then stays flat."""
    if sign in ("+", "-"):
        return before in ("+", "-")
    return sign == before and sign in ("and", "or", "*", "|", "&")


def _is_group(value: object) -> bool:
    return isinstance(value, Expression) and value.is_group


def _ends_in_escape(pattern: str) -> bool:
    return (len(pattern) - len(pattern.rstrip("\\"))) % 2 == 1


def _call(function: str, *arguments: s.Expr) -> Expression:
    return Expression(s.CallExpr(function, arguments))


def _name(name: object) -> s.Name:
    if not isinstance(name, str | numbers.Real):
        raise Error(f"A name is a str or a column's label, not {type(name).__name__}.")
    return s.Name(str(name))


def _statement(statement: object) -> s.Statement:
    if not isinstance(statement, Built):
        raise Error(f"Expected a built rule, not {type(statement).__name__}.")
    return statement.node


def _union(members: tuple[Group, ...]) -> s.Expr:
    return _group(members[0] if len(members) == 1 else members)


def _group(members: Group) -> s.Expr:
    if isinstance(members, Expression):
        return members.node
    if isinstance(members, Iterable) and not isinstance(members, str):
        ordered = sorted(members, key=str) if isinstance(members, set | frozenset) else members
        return s.Braces(tuple(map(_group, ordered)))
    return _name(members)


def _operand(value: object) -> s.Expr:
    if isinstance(value, Expression):
        return value.node
    if isinstance(value, str):
        return s.Name(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise Error(f"Expected an expression, a name or a number, not {type(value).__name__}.")
    number = _as_typed(value)
    return s.Number(number) if number >= 0 else s.Unary("-", s.Number(-number))


def _as_typed(value: object) -> Fraction:
    """A float means its shortest decimal: 0.1 is a tenth."""
    try:
        number = Fraction(str(value))
    except ValueError:
        raise Error("A number in a rule must be finite.") from None
    if not s.is_writable(abs(number)):
        raise Error(
            f"A number in a rule is a decimal of at most {limits.DIGITS} digits on either side "
            f"of the point, and {value} is not. Round it, or multiply both sides."
        )
    return number
