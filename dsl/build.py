"""Rules built in Python, so that no column's name is ever pasted into rule text.

A plain string is a name, never a pattern. Pass what these functions return as `rules`.
"""

from __future__ import annotations

import dataclasses
import itertools
import numbers
import re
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
    "distance",
    "family",
    "feature",
    "features",
    "for_each",
    "forbid",
    "glob",
    "group",
    "label",
    "needs",
    "negative",
    "none",
    "positive",
    "predicate",
    "prefer",
    "pvalue",
    "regex",
    "require",
    "reveals",
    "sum",
    "together",
    "vif",
    "where",
]

Operand: TypeAlias = "Expression | str | float | Decimal | Fraction"
Group: TypeAlias = "Expression | str | int | Iterable[Group]"
Operator: TypeAlias = "Callable[[Expression, Operand], Expression]"

_OPEN_ESCAPE = r"(?<!\\)(\\\\)*\\\Z"
"""An odd number of backslashes at the end."""


def _operator(sign: str, reflected: bool = False) -> Operator:
    def apply(self: Expression, other: Operand) -> Expression:
        return _joined(other, sign, self) if reflected else _joined(self, sign, other)

    return apply


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Expression(Built):
    """A condition, number, group, family or attribute, as the functions of this module build it.

    `&`, `|`, `~`, `^` and `>>` are and, or, not, xor and implies, and `a.iff(b)` is "if and only
    if". With a group on either side, `&`, `|` and `-` combine groups. `+`, `-`, `*` and the
    comparisons work on numbers and attributes. `str` gives the text in the rule language.

    Attributes
    ----------
    node : syntax tree
        The expression as the parser would give it.
    is_group : bool
        Whether it is a group, on which `&`, `|` and `-` are set operations.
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

    def iff(self, other: Operand) -> Expression:
        """Build the condition that this holds if and only if the other does.

        Parameters
        ----------
        other : Expression or str

        Returns
        -------
        Expression
        """
        return _joined(self, "<->", other)

    def __invert__(self) -> Expression:
        return Expression(s.Unary("not", self.node))

    def __neg__(self) -> Expression:
        return Expression(s.Unary("-", self.node))


features = Expression(s.Features(), is_group=True)
"""The group of all features."""


def feature(name: str | int) -> Expression:
    """Refer to a column. As a condition it means "is selected", and in a sum it is 1 or 0.

    Parameters
    ----------
    name : str or int
        The column's name or integer label. It is never read as a pattern.

    Returns
    -------
    Expression
        A condition that is true or false for each set.
    """
    return Expression(_name(name))


def attribute(name: str) -> Expression:
    """Refer to a fact that each feature has, such as its cost.

    Parameters
    ----------
    name : str
        A column of the attributes table, "quality", "missing", "iv" or "psi".

    Returns
    -------
    Expression
        An attribute, for `where`, `sum` and `by`.
    """
    return Expression(_name(name))


def corr(column: str | int) -> Expression:
    """Refer to each feature's absolute correlation with one column.

    Parameters
    ----------
    column : str or int
        Any column of the table, such as the target or an ignored one.

    Returns
    -------
    Expression
        An attribute, for `where`, `sum` and `by`.
    """
    return _call("corr", _name(column))


def group(*members: Group) -> Expression:
    """Gather features into one group.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Expression
        A group of features.
    """
    return Expression(_union(members), is_group=True)


def glob(pattern: str) -> Expression:
    """Gather the features whose whole name matches a glob.

    Parameters
    ----------
    pattern : str
        A pattern with `*`, `?` and `[...]`, such as "Soil_*". Case matters.

    Returns
    -------
    Expression
        A group of features.
    """
    return Expression(s.Text(pattern), is_group=True)


def regex(pattern: str) -> Expression:
    """Gather the features in whose name a regular expression is found.

    Parameters
    ----------
    pattern : str
        The regular expression. For `by`, it needs exactly one capture.

    Returns
    -------
    Expression
        A group of features.
    """
    if not isinstance(pattern, str) or not pattern or re.search(_OPEN_ESCAPE, pattern):
        raise Error(f"{pattern!r} is not a regex. Pass a whole pattern as a str.")
    return Expression(s.Regex(unquote_regex(quote_regex(pattern))), is_group=True)


def where(test: Expression) -> Expression:
    """Gather the features whose attributes pass a test.

    Parameters
    ----------
    test : Expression
        Comparisons such as `attribute("cost") < 5`, joined by `&`, `|` and `~`.

    Returns
    -------
    Expression
        A group of features.
    """
    return Expression(s.CallExpr("where", (_operand(test),)), is_group=True)


def blank(attribute: Expression | str) -> Expression:
    """Test whether a feature's cell of an attribute is empty.

    Parameters
    ----------
    attribute : str or Expression
        An attribute, or arithmetic on attributes.

    Returns
    -------
    Expression
        A test, for `where`.
    """
    return _call("blank", _operand(attribute))


def by(key: Expression | str) -> Expression:
    """Split the features into a group for each value of an attribute, or of a capture.

    Parameters
    ----------
    key : str or Expression
        An attribute, or a `regex` with one capture.

    Returns
    -------
    Expression
        A family of groups, for `count`, `sum` and `for_each`.
    """
    return _call("by", _operand(key))


def family(*groups: Group) -> Expression:
    """List several groups as a family.

    Parameters
    ----------
    *groups : str, list or Expression
        Each argument is one group.

    Returns
    -------
    Expression
        A family of groups, for `count`, `sum` and `for_each`.
    """
    return Expression(s.Brackets(tuple(map(_group, groups))))


def count(*members: Group) -> Expression:
    """Count the selected features of a group, or the groups of a family that are in use.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups, or else one family.

    Returns
    -------
    Expression
        A number, to compare with a limit.
    """
    return _call("count", _union(members))


def sum(attribute: Expression | str, over: Group | None = None) -> Expression:
    """Add up an attribute over the selected features.

    Parameters
    ----------
    attribute : str or Expression
        An attribute, or arithmetic on attributes.
    over : str, list or Expression, default=None
        A group to sum over in place of all features. Over a family, each group in use pays its
        value once.

    Returns
    -------
    Expression
        A number, to compare with a limit.
    """
    return _call("sum", _operand(attribute), *([] if over is None else [_group(over)]))


def any(*members: Group) -> Expression:
    """State that at least one of these features is selected.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Expression
        A condition that is true or false for each set.
    """
    return _call("any", _union(members))


def all(*members: Group) -> Expression:
    """State that all of these features are selected.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Expression
        A condition that is true or false for each set.
    """
    return _call("all", _union(members))


def none(*members: Group) -> Expression:
    """State that none of these features is selected.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Expression
        A condition that is true or false for each set.
    """
    return _call("none", _union(members))


def together(*members: Group) -> Expression:
    """State that these features are selected all together or not at all.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Expression
        A condition that is true or false for each set.
    """
    return _call("together", _union(members))


def correlation(
    members: Group = features, method: Literal["pearson", "spearman"] = "pearson"
) -> Expression:
    """Measure the largest absolute correlation between two selected features.

    Parameters
    ----------
    members : str, list or Expression, default=features
        The features whose pairs count.
    method : {"pearson", "spearman"}, default="pearson"
        The kind of correlation.

    Returns
    -------
    Expression
        A measure that takes only an upper limit, in a rule of its own.
    """
    return _call("correlation", _group(members), *([] if method == "pearson" else [_name(method)]))


def vif(members: Group = features) -> Expression:
    """Measure the largest variance inflation factor among the selected features.

    Parameters
    ----------
    members : str, list or Expression, default=features
        The features that count.

    Returns
    -------
    Expression
        A measure that takes only an upper limit, in a rule of its own.
    """
    return _call("vif", _group(members))


def distance(position: Expression | str, members: Group | None = None) -> Expression:
    """Measure the least distance between two selected features, such as in wavelength.

    Parameters
    ----------
    position : str or Expression
        An attribute, or a `regex` that captures a number in each name.
    members : str, list or Expression, default=None
        The features that count, in place of all.

    Returns
    -------
    Expression
        A measure that takes only a lower limit, in a rule of its own.
    """
    return _call("distance", _operand(position), *([] if members is None else [_group(members)]))


def reveals(column: str | int) -> Expression:
    """Measure how well the selected features together predict another column.

    Parameters
    ----------
    column : str or int
        Any column of the table, such as an ignored or forbidden one.

    Returns
    -------
    Expression
        A cross-validated AUC, or R² for a number. It takes only an upper limit, in a rule of its
        own.
    """
    return _call("reveals", _name(column))


def pvalue(members: Group = features) -> Expression:
    """Measure the largest p-value of the selected features in the set's own linear model.

    Parameters
    ----------
    members : str, list or Expression, default=features
        The features that count. The model has all the selected features.

    Returns
    -------
    Expression
        A measure that takes only an upper limit, in a rule of its own.
    """
    return _call("pvalue", _group(members))


def positive(*members: Group) -> Built:
    """Allow these features only with a positive coefficient in the set's own linear model.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups of numeric features. Their union is meant.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.CallExpr("positive", (_union(members),)))


def negative(*members: Group) -> Built:
    """Allow these features only with a negative coefficient in the set's own linear model.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups of numeric features. Their union is meant.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.CallExpr("negative", (_union(members),)))


def require(*members: Group) -> Built:
    """Put these features into every set.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.RequireOrForbid("require", tuple(map(_group, members or [()]))))


def forbid(*members: Group) -> Built:
    """Keep these features out of every set.

    Parameters
    ----------
    *members : str, list or Expression
        Names, lists of names and groups. Their union is meant.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.RequireOrForbid("forbid", tuple(map(_group, members or [()]))))


def needs(wanting: Group, needed: Group) -> Built:
    """Allow some features only together with others.

    Parameters
    ----------
    wanting : str, list or Expression
        The features that depend on others.
    needed : str, list or Expression
        The features that must all be selected once any of `wanting` is.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.NeedsStatement(_group(wanting), _group(needed)))


def prefer(weight: float | Decimal | Fraction, truth: Expression | str) -> Built:
    """Reward the sets for which a condition holds, without ruling out the others.

    Parameters
    ----------
    weight : float, Decimal or Fraction
        What is added to such a set's objective. A negative weight is a penalty.
    truth : Expression or str
        The condition, or the name of a feature.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.Prefer(_operand(weight), _operand(truth)))


def label(text: str, statement: Built) -> Built:
    """Name a rule for messages and reports. A labelled budget can also serve as a `cost`.

    Parameters
    ----------
    text : str
        The name.
    statement : Built or Expression
        The rule.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    return Built(s.Label(str(text), _statement(statement)))


def for_each(groups: Expression, statement: Callable[[Expression], Built]) -> Built:
    """Repeat a rule for each group of a family.

    Parameters
    ----------
    groups : Expression
        The family, from `by` or `family`.
    statement : callable
        Takes a group and returns its rule, as `lambda g: count(g) <= 1` does.

    Returns
    -------
    Built
        The rule, to pass as `rules`.
    """
    variable = s.Name("g")
    body = _statement(statement(Expression(variable, is_group=True)))
    nodes = [node for node in s.walk(body) if node is not variable]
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
