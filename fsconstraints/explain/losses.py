"""What it costs to have one feature, or to do without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import NO_SET_IN_TIME, OutOfTime, Repair
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.records import picked, plain
from fsconstraints.core.result import Selection
from fsconstraints.dsl.logic import Members
from fsconstraints.explain import wording
from fsconstraints.explain.diagnosis import SECONDS_FOR_REPAIRS, no_valid_set
from fsconstraints.explain.forced import Reason, Reasons
from fsconstraints.explain.joint import deciding, one_set
from fsconstraints.explain.repairs import repairs
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.question import Question


@dataclass(frozen=True)
class Exchange:
    """The step from one feature set to another.

    Attributes
    ----------
    before, after : Selection
        The two sets.
    added, removed : FeatureSet
        The features that only `after` has, and those that only `before` has.
    loss : float
        How much lower the objective of `after` is. It is 0 for a tie.
    proven : bool
        Whether both sets are proven to be the best of their kind.
    """

    before: Selection
    after: Selection

    @property
    def added(self) -> FeatureSet:
        """The features that only the second set has."""
        return Exchange(self.after, self.before).removed

    @property
    def removed(self) -> FeatureSet:
        """The features that only the first set has."""
        before, after = self.before.features, self.after.features
        return FeatureSet(before.catalog, before.mask & ~after.mask)

    @property
    def loss(self) -> float:
        """In quality, with the weights of any preferences. Ties are 0 despite rounding."""
        loss = self.before.objective - self.after.objective
        return 0.0 if abs(loss) <= 1e-12 * abs(self.before.objective) else loss

    @property
    def proven(self) -> bool:
        """Whether both sets are proven optimal."""
        return self.before.status == self.after.status == "optimal"

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        return picked(self, "added", "removed", "loss", "proven") | {"set": plain(self.after)}

    def __str__(self) -> str:
        moves = (("in", self.added), ("out", self.removed))
        return "; ".join(f"{way}: {', '.join(names)}" for way, names in moves if names)


@dataclass(frozen=True)
class WhyNot(Answer):
    """Why a feature is not in the best set: the rules exclude it, or having it loses quality.

    Attributes
    ----------
    feature : str
        The feature that was asked about.
    verdict : {"excluded", "chosen", "outscored", "tied"}
        The answer in one word.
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

    @property
    def verdict(self) -> Literal["excluded", "chosen", "outscored", "tied"]:
        """Whether the feature is excluded by rules, chosen, outscored, or tied with the best."""
        if self.exchange is None:
            return "excluded"
        if self.feature in self.exchange.before.features:
            return "chosen"
        return "outscored" if self.exchange.loss else "tied"

    @property
    def selection(self) -> Selection | None:
        """The best set that has the feature."""
        return None if self.exchange is None else self.exchange.after

    @property
    def loss(self) -> float | None:
        """What taking the feature costs in objective, or None if no valid set has it."""
        return None if self.exchange is None else self.exchange.loss

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"feature": self.feature, "verdict": self.verdict}
        if self.reason:
            found |= self.reason.to_dict() | {"repairs": [r.to_dict() for r in self.repairs]}
        if self.exchange:
            found |= self.exchange.to_dict() | {"best": self.exchange.before.to_dict()}
        return found | picked(self, "size", "notices")

    def parts(self) -> Iterator[Part]:
        name, size, exchange = self.feature, wording.with_size(self.size), self.exchange
        if self.reason:
            yield from _excluded(name, self.reason)
        if self.repairs:
            yield "Any one of these admits it:"
            yield from wording.indented(self.repairs)
        if exchange is None:
            return
        score = wording.amount(exchange.before.objective)
        if self.verdict == "chosen":
            yield f"{name} is in the best set{size}, which scores {score}."
        else:
            loses = f"loses {wording.amount(exchange.loss)} of" if exchange.loss else "ties at"
            yield f"{name} is allowed. The best set that has it {loses} {score}{size}."
            yield f"Against the best set, {exchange}"
        yield f"The set: {', '.join(exchange.after.features)}"
        if not exchange.proven:
            yield wording.NOT_PROVEN
        yield from self.notices


@dataclass(frozen=True)
class Substitutes(Answer):
    """What takes the place of a feature when a set must do without it.

    Attributes
    ----------
    feature : str
        The feature that was asked about.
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
        Whether every option is proven, and none is missing for lack of time.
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

    @property
    def verdict(self) -> Literal["excluded", "required", "replaceable"]:
        """Whether the rules exclude the feature, require it, or let it be replaced."""
        if self.selection is None:
            return "excluded"
        return "required" if self.reason else "replaceable"

    def to_dict(self) -> dict[str, Any]:
        found = picked(self, "feature", "verdict") | {"set": plain(self.selection)}
        found |= picked(self, "options", "proven", "size", "notices")
        return found | (plain(self.reason) or {})

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each option: what it adds and removes, its loss, and whether that is proven.
        """
        rows = [option.to_dict() for option in self.options]
        return pd.DataFrame(rows, columns=["added", "removed", "loss", "proven"])

    def parts(self) -> Iterator[Part]:
        name = self.feature
        if self.reason and self.selection:
            yield f"{name} has no substitute. It is in every valid set, because of:"
            yield from self.reason.lines()
        elif self.reason:
            yield from _excluded(name, self.reason)
        elif self.selection:
            score = wording.amount(self.selection.objective)
            yield f"Substitutes for {name}{wording.with_size(self.size)}."
            yield f"The best set that has it scores {score}: {', '.join(self.selection.features)}"
            yield [["Exchange", "Loss"], *([str(o), wording.amount(o.loss)] for o in self.options)]
            if self.options[0].loss < 0:
                yield f"A negative loss is a gain: the best set does not have {name}."
            if not self.proven:
                yield wording.NOT_PROVEN
        yield from self.notices


def best_with(question: Question, literals: Sequence[int], clock: Clock) -> Selection | None:
    """The best set found in time in which the literals hold, or None if there is none."""
    best = Best(deciding(question, literals).model, question.objective)
    if features := best.run("auto", clock).features:
        return question.selection(features, best.bound - best.value)
    if not best.proven:
        raise OutOfTime(NO_SET_IN_TIME)
    return None


def best_valid(question: Question, clock: Clock, share: float) -> Selection:
    """The best set found in a share of the time. Raises `Infeasible` if there is none."""
    try:
        best = best_with(question, (), clock.share(share))
    except OutOfTime:  # Without a set, the rest of the time is of no use.
        best = best_with(question, (), clock)
    if best is None:
        raise no_valid_set(question, clock)
    return best


def why_not(question: Question, feature: int, unfitted: Members, clock: Clock) -> WhyNot:
    answer = WhyNot(question.catalog.names[feature], wording.size_of(question))
    best = best_valid(question, clock, 0.5)
    if answer.feature in best.features:
        return replace(answer, exchange=Exchange(best, best), notices=question.warnings([best]))
    if having := best_with(question, [feature + 1], clock.share(0.9)):
        if Exchange(best, having).loss < 0:  # Only an unproven best can be beaten.
            best = having = replace(having, status="feasible", bound=best.bound)
        notices = question.warnings([best, having])
        return replace(answer, exchange=Exchange(best, having), notices=notices)
    reasons = Reasons(question, unfitted)
    clash = reasons.clash(-feature - 1, clock)
    wanted = one_set(deciding(question, [feature + 1]))
    found = repairs(wanted, clash[0], clock.share(at_most=SECONDS_FOR_REPAIRS))
    return replace(answer, reason=reasons.reason(-feature - 1, clash), repairs=tuple(found))


def substitutes(
    question: Question, feature: int, most: int, unfitted: Members, clock: Clock
) -> Substitutes:
    def forced(literal: int) -> Reason:
        reasons = Reasons(question, unfitted)
        return reasons.reason(literal, reasons.clash(literal, clock))

    name, size = question.catalog.names[feature], wording.size_of(question)
    best = best_valid(question, clock, 0.3)
    having = best if name in best.features else best_with(question, [feature + 1], clock.share(0.4))
    if having is None:
        return Substitutes(name, size, None, reason=forced(-feature - 1))
    other = best if having is not best else best_with(question, [-feature - 1], clock.share(0.5))
    if other is None:
        notices = question.warnings([having])
        return Substitutes(name, size, having, reason=forced(feature + 1), notices=notices)
    options, banned, finished = [Exchange(having, other)], [-feature - 1], False
    with suppress(OutOfTime):
        while len(options) < most and options[-1].added:
            banned += [-j - 1 for j in options[-1].added.numbers]
            other = best_with(question, banned, clock.share(1 / (most - len(options))))
            if other is None:
                break
            options.append(Exchange(having, other))
        finished = True
    proven = finished and all(option.proven for option in options)
    notices = question.warnings([having, *(option.after for option in options)])
    return Substitutes(name, size, having, tuple(options), proven=proven, notices=notices)


def _excluded(name: str, reason: Reason) -> Iterator[str]:
    how = f"was {wording.UNFITTED}" if reason.unfitted else "is in no valid set"
    yield f"{name} {how}, because of:"
    yield from reason.lines()
