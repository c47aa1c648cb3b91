"""What it costs to have a feature or a group of them, or to do without it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime, Repair
from fsconstraints.core.records import picked, plain
from fsconstraints.core.result import Selection
from fsconstraints.core.text import listed
from fsconstraints.dsl.logic import Members
from fsconstraints.explain import wording
from fsconstraints.explain.diagnosis import SECONDS_FOR_REPAIRS
from fsconstraints.explain.exchange import MEASURED, Exchange, WithInterval, legend, loss_shown
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.forced import Clash, Reason, Reasons
from fsconstraints.explain.joint import deciding, one_set
from fsconstraints.explain.repairs import repairs
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Question


class Subject(NamedTuple):
    """The feature or the group that a query is about. A set has a group if it has any member."""

    name: str
    members: Members
    is_group: bool = False


@dataclass(frozen=True)
class WhyNot(Answer, WithInterval):
    """Why a feature is not in the best set: the rules exclude it, or having it loses quality.

    Attributes
    ----------
    feature : str
        The feature or the group that was asked about.
    members : tuple of str
        The features of a group, any one of which counts as having it. Empty for one feature.
    verdict : {"excluded", "chosen", "outscored", "tied", "better"}
        The answer in one word. Measured sets are "tied" if they are level, and "better" means
        that the search for the best set missed a better one, which has the feature.
    reason : Reason or None
        The rules that exclude the feature, if any do.
    repairs : tuple of Repair
        The smallest changes to the rules that admit an excluded feature.
    exchange : Exchange or None
        The step from the best set to the best set that has the feature.
    selection : Selection or None
        The best set that has the feature.
    loss : float or None
        How much lower that set's objective is than the best.
    metric, low, high, level
        As in `exchange`, or None without one.
    size : str or None
        The limit on the size that was in force, in words.
    notices : tuple of str
        Warnings about the sets' scores, such as that a model's fit does not exist.
    """

    feature: str
    size: str | None
    reason: Reason | None = None
    repairs: tuple[Repair, ...] = ()
    exchange: Exchange | None = None
    notices: tuple[str, ...] = ()
    members: tuple[str, ...] = ()

    @property
    def verdict(self) -> Literal["excluded", "chosen", "outscored", "tied", "better"]:
        """Whether the feature is excluded by rules, chosen, outscored, or tied with the best."""
        if self.exchange is None:
            return "excluded"
        if any(name in self.exchange.before.features for name in self.members or [self.feature]):
            return "chosen"
        if self.exchange.level:
            return "tied"
        return "outscored" if self.exchange.loss > 0 else "better"

    @property
    def selection(self) -> Selection | None:
        """The best set that has the feature."""
        return None if self.exchange is None else self.exchange.after

    @property
    def loss(self) -> float | None:
        """What taking the feature costs in objective, or None if no valid set has it."""
        return None if self.exchange is None else self.exchange.loss

    @property
    def metric(self) -> str | None:
        """What a measured loss is in."""
        return None if self.exchange is None else self.exchange.metric

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"feature": self.feature, "verdict": self.verdict}
        if self.reason:
            found |= self.reason.to_dict() | {"repairs": [r.to_dict() for r in self.repairs]}
        if self.exchange:
            found |= self.exchange.to_dict() | {"best": self.exchange.before.to_dict()}
        return found | picked(self, "size", "notices", *["members"] * bool(self.members))

    def parts(self) -> Iterator[Part]:
        name, size, exchange = self.feature, wording.with_size(self.size), self.exchange
        yield from _meaning(name, self.members)
        if self.reason:
            yield from _excluded(name, self.reason)
        if self.repairs:
            yield "Any one of these admits it:"
            yield from wording.indented(self.repairs)
        if exchange is None:
            return
        score, found = wording.score(exchange.before, self.metric), " found" * bool(self.metric)
        if self.verdict == "chosen":
            yield f"{name} is in the best set{found}{size}, which scores {score}."
        else:
            against = {
                "outscored": f"loses {wording.amount(exchange.loss)} of",
                "better": f"gains {wording.amount(-exchange.loss)} on",
                "tied": "ties at"
                if exchange.low is None
                else "is statistically tied with the best, which scores",
            }[self.verdict]
            yield f"{name} is allowed. The best set{found} that has it {against} {score}{size}."
            yield f"Against the best set, {exchange}"
        yield f"The set: {', '.join(exchange.after.features)}"
        if exchange.low is not None:
            yield f"Its loss: {loss_shown(exchange)}"
        yield from legend(exchange)
        if not (exchange.proven or self.metric):
            yield wording.NOT_PROVEN
        yield from self.notices


@dataclass(frozen=True)
class Substitutes(Answer):
    """What takes the place of a feature when a set must do without it.

    Attributes
    ----------
    feature : str
        The feature or the group that was asked about.
    members : tuple of str
        The features of a group, all of which the options do without. Empty for one feature.
    verdict : {"excluded", "required", "replaceable"}
        The answer in one word.
    selection : Selection or None
        The best set that has the feature, if any does.
    options : tuple of Exchange
        The steps from `selection` to the best sets without the feature. Each option also does
        without what earlier options add.
    reason : Reason or None
        The rules that require the feature or, without a `selection`, exclude it.
    proven : bool
        Whether every option is proven, and none is missing for lack of time. Measured options
        are never proven.
    metric : str or None
        What measured losses are in, such as "ROC AUC". It is None for a white-box quality.
    size : str or None
        The limit on the size that was in force, in words.
    notices : tuple of str
        Warnings about the sets' scores, such as that a model's fit does not exist.
    """

    feature: str
    size: str | None
    selection: Selection | None
    options: tuple[Exchange, ...] = ()
    reason: Reason | None = None
    proven: bool = True
    notices: tuple[str, ...] = ()
    metric: str | None = None
    members: tuple[str, ...] = ()

    @property
    def verdict(self) -> Literal["excluded", "required", "replaceable"]:
        """Whether the rules exclude the feature, require it, or let it be replaced."""
        if self.selection is None:
            return "excluded"
        return "required" if self.reason else "replaceable"

    def to_dict(self) -> dict[str, Any]:
        found = picked(self, "feature", "verdict") | {"set": plain(self.selection)}
        found |= picked(
            self, "options", "proven", "size", "notices", *["metric"] * bool(self.metric)
        )
        return found | (plain(self.reason) or {}) | picked(self, *["members"] * bool(self.members))

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each option: what it adds and removes, its loss, and whether that is proven.
            A measured loss also has its `metric`, `low`, `high` and `level`.
        """
        rows = [option.to_dict() for option in self.options]
        columns = ["added", "removed", "loss", "proven", *(MEASURED if self.metric else ())]
        return pd.DataFrame(rows, columns=columns)

    def parts(self) -> Iterator[Part]:
        name = self.feature
        yield from _meaning(name, self.members)
        if self.reason and self.selection:
            yield f"{name} has no substitute. It is in every valid set, because of:"
            yield from self.reason.lines()
        elif self.reason:
            yield from _excluded(name, self.reason)
        elif self.selection:
            score, names = wording.score(self.selection, self.metric), self.selection.features
            found = " found" * bool(self.metric)
            yield f"Substitutes for {name}{wording.with_size(self.size)}."
            yield f"The best set{found} that has it scores {score}: {', '.join(names)}"
            yield [["Exchange", "Loss"], *([str(o), loss_shown(o)] for o in self.options)]
            if any(option.loss < 0 and not option.level for option in self.options):
                yield f"A negative loss is a gain: the best set{found} does not have {name}."
            yield from legend(*self.options)
            if not (self.proven or self.metric):
                yield wording.NOT_PROVEN
        yield from self.notices


def why_not(finder: Finder, subject: Subject, unfitted: Members, clock: Clock) -> WhyNot:
    question, group = finder.question, subject.members
    answer = WhyNot(subject.name, wording.size_of(question), members=_names(question, subject))
    best = finder.best(clock, 0.5)
    has = not group.isdisjoint(best.features.numbers)
    if having := best if has else finder.having_any(group, clock.share(0.9)):
        if finder.metric is None and Exchange(best, having).loss < 0:  # The best was unproven.
            best = having = replace(having, status="feasible", bound=best.bound)
        notices = finder.notices([best, having])
        return replace(answer, exchange=finder.exchange(best, having), notices=notices)
    reason, (rules, _) = _forced(question, group, False, unfitted, clock)
    wanted, literal = _with_literal(question, group)
    found = repairs(
        one_set(deciding(wanted, [literal])), rules, clock.share(at_most=SECONDS_FOR_REPAIRS)
    )
    return replace(answer, reason=reason, repairs=tuple(found))


def substitutes(
    finder: Finder, subject: Subject, most: int, unfitted: Members, clock: Clock
) -> Substitutes:
    question, group = finder.question, subject.members
    size, members = wording.size_of(question), _names(question, subject)
    answer = Substitutes(subject.name, size, None, members=members)
    best = finder.best(clock, 0.3)
    has = not group.isdisjoint(best.features.numbers)
    if (having := best if has else finder.having_any(group, clock.share(0.4))) is None:
        return replace(answer, reason=_forced(question, group, False, unfitted, clock)[0])
    answer = replace(answer, selection=having, metric=finder.metric)
    others = finder.replacements(group, having, best, most, clock)
    if (other := next(others, None)) is None:
        reason, _ = _forced(question, group, True, unfitted, clock)
        return replace(answer, reason=reason, notices=finder.notices([having]))
    options, finished = [finder.exchange(having, other)], False
    with suppress(OutOfTime):
        for other in others:
            options.append(finder.exchange(having, other))
        finished = True
    proven = finished and all(option.proven for option in options)
    notices = finder.notices([having, *(option.after for option in options)])
    return replace(answer, options=tuple(options), proven=proven, notices=notices)


def _with_literal(question: Question, group: Members) -> tuple[Question, int]:
    """The same question, with a literal that is true when a set has any member of the group."""
    model = question.model.copy()
    return replace(question, model=model), model.either(j + 1 for j in group)


def _forced(
    question: Question, group: Members, inside: bool, unfitted: Members, clock: Clock
) -> tuple[Reason, Clash]:
    """The rules that force some member of the group into every set, or all of them out."""
    question, literal = _with_literal(question, group)
    reasons, literal = Reasons(question, unfitted), literal if inside else -literal
    clash = reasons.clash(literal, clock)
    return replace(reasons.reason(literal, clash), unfitted=group <= unfitted), clash


def _names(question: Question, subject: Subject) -> tuple[str, ...]:
    return tuple(question.catalog.in_table_order(subject.members)) if subject.is_group else ()


def _meaning(name: str, members: tuple[str, ...]) -> Iterator[str]:
    if members:
        yield f"A set has {name} if it has any of: {listed(members)}."


def _excluded(name: str, reason: Reason) -> Iterator[str]:
    how = f"was {wording.UNFITTED}" if reason.unfitted else "is in no valid set"
    yield f"{name} {how}, because of:"
    yield from reason.lines()
