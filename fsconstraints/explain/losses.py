"""What it costs to have one feature, or to do without it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime, Repair
from fsconstraints.core.records import picked, plain
from fsconstraints.core.result import Selection
from fsconstraints.dsl.logic import Members
from fsconstraints.explain import wording
from fsconstraints.explain.diagnosis import SECONDS_FOR_REPAIRS
from fsconstraints.explain.exchange import MEASURED, Exchange, legend, loss_shown
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.forced import Reason, Reasons
from fsconstraints.explain.joint import deciding, one_set
from fsconstraints.explain.repairs import repairs
from fsconstraints.runtime.clock import Clock


@dataclass(frozen=True)
class WhyNot(Answer):
    """Why a feature is not in the best set: the rules exclude it, or having it loses quality.

    Attributes
    ----------
    feature : str
        The feature that was asked about.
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

    @property
    def verdict(self) -> Literal["excluded", "chosen", "outscored", "tied", "better"]:
        """Whether the feature is excluded by rules, chosen, outscored, or tied with the best."""
        if self.exchange is None:
            return "excluded"
        if self.feature in self.exchange.before.features:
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

    @property
    def low(self) -> float | None:
        """The lower end of the loss's 95% interval."""
        return None if self.exchange is None else self.exchange.low

    @property
    def high(self) -> float | None:
        """The upper end of the loss's 95% interval."""
        return None if self.exchange is None else self.exchange.high

    @property
    def level(self) -> bool | None:
        """Whether the data cannot tell the best set from the best that has the feature."""
        return None if self.exchange is None else self.exchange.level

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
        score, found = wording.score(exchange.before, self.metric), " found" * bool(self.metric)
        if self.verdict == "chosen":
            yield f"{name} is in the best set{found}{size}, which scores {score}."
        else:
            against = {
                "outscored": f"loses {wording.amount(exchange.loss)} of",
                "better": f"gains {wording.amount(-exchange.loss)} on",
                "tied": "ties at"
                if exchange.low is None
                else "is level with the best, which scores",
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
        Whether every option is proven, and none is missing for lack of time. Measured options
        are never proven.
    metric : str or None
        What measured losses are in, such as "ROC AUC". It is None for a formula.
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
        return found | (plain(self.reason) or {})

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


def why_not(finder: Finder, feature: int, unfitted: Members, clock: Clock) -> WhyNot:
    question = finder.question
    answer = WhyNot(question.catalog.names[feature], wording.size_of(question))
    best = finder.best(clock, 0.5)
    having = best if answer.feature in best.features else finder.having(feature, clock.share(0.9))
    if having:
        if finder.metric is None and Exchange(best, having).loss < 0:  # The best was unproven.
            best = having = replace(having, status="feasible", bound=best.bound)
        notices = finder.notices([best, having])
        return replace(answer, exchange=finder.exchange(best, having), notices=notices)
    reasons = Reasons(question, unfitted)
    clash = reasons.clash(-feature - 1, clock)
    wanted = one_set(deciding(question, [feature + 1]))
    found = repairs(wanted, clash[0], clock.share(at_most=SECONDS_FOR_REPAIRS))
    return replace(answer, reason=reasons.reason(-feature - 1, clash), repairs=tuple(found))


def substitutes(
    finder: Finder, feature: int, most: int, unfitted: Members, clock: Clock
) -> Substitutes:
    def forced(literal: int) -> Reason:
        reasons = Reasons(question, unfitted)
        return reasons.reason(literal, reasons.clash(literal, clock))

    question = finder.question
    name, size = question.catalog.names[feature], wording.size_of(question)
    best = finder.best(clock, 0.3)
    having = best if name in best.features else finder.having(feature, clock.share(0.4))
    if having is None:
        return Substitutes(name, size, None, reason=forced(-feature - 1))
    others = finder.replacements(feature, having, best, most, clock)
    if (other := next(others, None)) is None:
        notices, reason = finder.notices([having]), forced(feature + 1)
        return Substitutes(name, size, having, (), reason, True, notices, finder.metric)
    options, finished = [finder.exchange(having, other)], False
    with suppress(OutOfTime):
        for other in others:
            options.append(finder.exchange(having, other))
        finished = True
    proven = finished and all(option.proven for option in options)
    notices = finder.notices([having, *(option.after for option in options)])
    return Substitutes(name, size, having, tuple(options), None, proven, notices, finder.metric)


def _excluded(name: str, reason: Reason) -> Iterator[str]:
    how = f"was {wording.UNFITTED}" if reason.unfitted else "is in no valid set"
    yield f"{name} {how}, because of:"
    yield from reason.lines()
