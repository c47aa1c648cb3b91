"""A set against each rule: whether it is kept or broken, and with what slack."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.records import picked
from fsconstraints.core.text import listed
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import CoefficientRule, Compare, PValueLimit, Relation, Rule, Sum
from fsconstraints.explain import wording
from fsconstraints.explain.limits import Limit, is_idle, name_of, parts_of, use_of, written_limit

_COLUMNS = ["rule", "line", "kept", "name", "group", "used", "relation", "limit", "slack"]
_OF_A_FEATURE = "coefficient of ", "p-value of "
"""The rule's own text does not say which feature such a limit is about."""


class Charge(NamedTuple):
    """One amount in a sum of attributes.

    Attributes
    ----------
    name : str
        The feature or group that it is paid for.
    amount : Fraction
        How much it is.
    shared : bool
        Whether it is paid once for a group, or for a condition, rather than by one feature.
    """

    name: str
    amount: Fraction
    shared: bool = False


@dataclass(frozen=True)
class LimitUse:
    """How a set stands against one numeric limit.

    Attributes
    ----------
    name : str
        What is limited, as the rule writes it.
    group : str
        Under `for`, the name of the group. Otherwise it is "".
    used : Fraction or float
        What the set measures.
    relation : str
        The comparison, such as "<=".
    limit : Fraction
        The other side of the comparison.
    slack : Fraction, float or None
        The room that is left. It is negative beyond the limit, and None for `!=`.
    items : tuple of Charge
        What a sum of attributes is made of.
    """

    name: str
    group: str
    used: Fraction | float
    relation: Relation
    limit: Fraction
    items: tuple[Charge, ...] = ()

    @property
    def slack(self) -> Fraction | float | None:
        """The room that is left. It is negative beyond the limit, and None for `!=`."""
        room = self.limit - self.used
        if self.relation in ("==", "!="):
            return min(room, -room) if self.relation == "==" else None
        return room if "<" in self.relation else -room

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        return picked(self, "name", "group", "relation", "used", "limit", "slack", "items")

    def cells(self) -> list[str]:
        """Give the use, the limit and the slack as text.

        Returns
        -------
        list of str
            Three cells of a table.
        """
        slack = "" if self.slack is None else wording.amount(self.slack)
        return [wording.amount(self.used), f"{self.relation} {wording.amount(self.limit)}", slack]


@dataclass(frozen=True)
class RuleAudit:
    """How a set stands against one rule.

    Attributes
    ----------
    rule : Source
        The rule.
    kept : bool
        Whether the set obeys it.
    limits : tuple of LimitUse
        The numeric limits in the rule.
    slack : Fraction, float or None
        The least slack of those limits, if there are any.
    broken_groups : tuple of str
        Under `for`, the groups for which the rule fails.
    """

    rule: Source
    kept: bool
    limits: tuple[LimitUse, ...]
    broken_groups: tuple[str, ...]

    @property
    def slack(self) -> Fraction | float | None:
        """The least slack of its limits, if it has any."""
        return min((use.slack for use in self.limits if use.slack is not None), default=None)

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        return picked(self, "rule", "kept", "slack", "limits", "broken_groups")

    def rows(self) -> Iterator[list[str]]:
        """Give the verdict as text.

        Returns
        -------
        iterator of list of str
            A row for the rule and, if it has several limits, one for each.
        """
        where = f" (fails for {listed(self.broken_groups)})" if self.broken_groups else ""
        head = [f"{self.rule}{where}", "kept" if self.kept else "BROKEN"]
        if len(self.limits) == 1 and not self.limits[0].name.startswith(_OF_A_FEATURE):
            yield head + self.limits[0].cells()
            return
        yield [*head, "", "", ""]
        yield from ([f"  {use.group or use.name}", "", *use.cells()] for use in self.limits)


@dataclass(frozen=True)
class Audit(Answer):
    """One set, tested against each rule.

    Attributes
    ----------
    features : FeatureSet
        The set.
    rules : tuple of RuleAudit
        The verdict of each rule, with its slack.
    valid : bool
        Whether the set obeys every rule.
    broken : list of Source
        The rules that it breaks.
    """

    features: FeatureSet
    rules: tuple[RuleAudit, ...]

    @property
    def broken(self) -> list[Source]:
        """The rules that the set breaks."""
        return [row.rule for row in self.rules if not row.kept]

    @property
    def valid(self) -> bool:
        """Whether the set keeps every rule."""
        return not self.broken

    def to_dict(self) -> dict[str, Any]:
        return picked(self, "features", "valid", "rules")

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each limit, and for each rule that has none.
        """
        rows = [
            {"rule": row.rule.text, "line": row.rule.line, "kept": row.kept, **use}
            for row in self.rules
            for use in [each.to_dict() for each in row.limits] or [{}]
        ]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def parts(self) -> Iterator[Part]:
        broken = f"breaks {len(self.broken)} of {wording.counted(len(self.rules), 'rule')}"
        verdict = "obeys every rule" if self.valid else broken
        yield f"The set ({', '.join(self.features)}) {verdict}."
        rows = (cells for row in self.rules for cells in row.rows())
        yield [["Rule", "Status", "Used", "Limit", "Slack"], *rows]
        for row in self.rules:
            sums = {(use.name, use.group): use for use in row.limits if use.items}
            for use in sums.values():
                title = (row.rule.label or use.name) + (f" ({use.group})" if use.group else "")
                items = ([_label(item), wording.amount(item.amount)] for item in use.items)
                yield [[title, "Amount"], *items, ["Total", wording.amount(use.used)]]


def audit(rules: Sequence[Rule], features: FeatureSet) -> Audit:
    return Audit(features, tuple(_audited(rule, features) for rule in rules))


def _audited(rule: Rule, features: FeatureSet) -> RuleAudit:
    limits, failed = list[LimitUse](), []
    for condition, group in zip(rule.conditions, rule.groups or itertools.repeat(""), strict=False):
        for part in parts_of(condition):
            if isinstance(part, CoefficientRule):
                limits += _coefficient_uses(part, features)
            elif isinstance(part, Limit) and not is_idle(part, features):
                limits.append(_use(part, group, features))
        if not evaluate.holds(condition, features):
            failed.append(group)
    return RuleAudit(rule.source, not failed, tuple(limits), tuple(filter(None, failed)))


def _use(limit: Limit, group: str, features: FeatureSet) -> LimitUse:
    name, used = name_of(limit), use_of(limit, features)
    if not isinstance(limit, Compare):
        return LimitUse(name, group, used, *written_limit(limit))
    items = tuple(_items(limit.left, features)) if limit.left.has_attribute else ()
    return LimitUse(name, group, used, limit.relation, evaluate.value(limit.right, features), items)


def _coefficient_uses(rule: CoefficientRule, features: FeatureSet) -> Iterator[LimitUse]:
    what, limit = "coefficient", (rule.relation, Fraction(0))
    if isinstance(rule, PValueLimit):
        what, limit = "p-value", written_limit(rule)
    for j, used in rule.measures(features.numbers):
        yield LimitUse(f"{what} of {features.catalog.names[j]}", "", used, *limit)


def _items(total: Sum, features: FeatureSet) -> Iterator[Charge]:
    for name in features:
        if weight := total.weights.get(features.catalog.index[name]):
            yield Charge(name, Fraction(weight))
    for term in total.terms:
        if evaluate.holds(term.truth, features):
            yield Charge(term.label, Fraction(term.weight), shared=True)
    if total.constant:
        yield Charge("constant", Fraction(total.constant))


def _label(item: Charge) -> str:
    if not item.shared:
        return item.name
    return f"shared fee of {item.name}" if item.name else "conditional amount"
