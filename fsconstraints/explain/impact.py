"""What each rule costs in quality, and the share of sets that it prunes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fsconstraints.core.answer import Part, SequenceAnswer
from fsconstraints.core.errors import OutOfTime, Source
from fsconstraints.core.records import picked
from fsconstraints.core.result import Selection
from fsconstraints.dsl.logic import Members, Rule
from fsconstraints.explain import wording
from fsconstraints.explain.counting.count import pruned_shares
from fsconstraints.explain.exchange import INTERVAL, Exchange, WithInterval, legend, loss_shown
from fsconstraints.explain.finder import Finder
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.solvers.model import shape_of

_COLUMNS = ["rule", "line", "cost", "proven", "pruned", "exact", "unfitted"]


@dataclass(frozen=True)
class RuleImpact(WithInterval):
    """The effect of one rule, with all others in place.

    Attributes
    ----------
    rule : Source
        The rule.
    cost : float or None
        How much higher the best set scores without it. It is None if `unfitted`, or if time ran
        out.
    proven : bool
        Whether `cost` is proven. A measured cost never is.
    low, high : float or None
        The paired 95% interval of a measured cost, if a better set was found without the rule.
    level : bool or None
        Whether the data cannot tell the cost from 0.
    exchange : Exchange or None
        The step from the best set without the rule to the best set with it.
    pruned : float or None
        Of the sets that obey all other rules, the share that breaks this one.
    exact : bool
        Whether `pruned` is counted rather than estimated.
    unfitted : bool
        Whether the rule alone keeps out features that were excluded before fitting.
    without : Selection or None
        The best set without the rule.
    """

    rule: Source
    cost: float | None
    proven: bool
    pruned: float | None
    exact: bool
    unfitted: bool
    without: Selection | None
    exchange: Exchange | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        without = None if self.without is None else list(self.without.features)
        measured = INTERVAL if self.exchange and self.exchange.metric else ()
        return picked(self, "rule", *_COLUMNS[2:], *measured) | {"without": without}

    def _cells(self) -> list[str]:
        cost, pruned = "not fitted" if self.unfitted else "?", "?"
        if self.exchange and self.exchange.metric:
            cost = loss_shown(self.exchange)
        elif self.cost is not None:
            cost = "~" * (not self.proven) + wording.amount(self.cost)
        if self.pruned is not None:
            pruned = "~" * (not self.exact) + _percent(self.pruned)
        return [str(self.rule), cost, pruned]


@dataclass(frozen=True)
class Impact(SequenceAnswer[RuleImpact]):
    """What each rule costs in quality, and the share of sets that it prunes.

    Attributes
    ----------
    best : Selection
        The best set under all rules.
    rules : tuple of RuleImpact
        The effect of each rule. Iterating or indexing the answer gives these too.
    size : str or None
        The limit on the size that was in force, in words.
    notices : tuple of str
        Warnings about the sets' scores, such as that a model's fit does not exist.
    metric : str or None
        What measured costs are in, such as "ROC AUC". It is None for a white-box quality.
    """

    best: Selection
    rules: tuple[RuleImpact, ...]
    size: str | None
    notices: tuple[str, ...] = ()
    metric: str | None = None
    _listed = "rules"

    def to_dict(self) -> dict[str, Any]:
        return picked(self, "best", "rules", "size", "notices", *["metric"] * bool(self.metric))

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each rule, with its text, its line and the fields of `RuleImpact`.
        """
        rows = [r.to_dict() | {"rule": r.rule.text, "line": r.rule.line} for r in self.rules]
        return pd.DataFrame(rows, columns=[*_COLUMNS, *(INTERVAL if self.metric else ())])

    def parts(self) -> Iterator[Part]:
        score, rows = wording.score(self.best, self.metric), [row._cells() for row in self.rules]
        yield f"Impact of each rule{wording.with_size(self.size)}. The best set scores {score}."
        yield [["Rule", "Cost", "Pruned"], *rows]
        yield from self.notices
        if not rows:
            yield "There are no rules."
            return
        yield f"Cost: what the best set{' found' * bool(self.metric)} gains without the rule."
        yield from legend(*(row.exchange for row in self.rules))
        yield "Pruned: of the sets that obey all other rules, the share that breaks it."
        marks = {cell[0] for row in rows for cell in row[1:]}
        if "~" in marks:
            cut_short = ", or a search that the time limit cut short" * (not self.metric)
            yield f"~ marks an estimate{cut_short}."
        if "?" in marks:
            yield "? marks a figure that was not found in time, or whose estimate is too wide."
        if any(row.unfitted for row in self.rules):
            yield f"Not fitted: its features were {wording.UNFITTED}, and have no quality."


def impact(finder: Finder, rules: Sequence[Rule], unfitted: Members, clock: Clock) -> Impact:
    question, best = finder.question, finder.best(clock, 0.25)
    searching = clock.share(0.6)
    fitted = [
        rule
        for rule in rules
        if not unfitted or unfitted.isdisjoint(shape_of(question.model.copy([rule])).possible)
    ]
    gains: dict[Rule, Exchange] = {}
    for done, rule in enumerate(fitted):
        if searching.expired:
            break
        progress.info("Searching without rule %d of %d", done + 1, len(fitted))
        share = searching.share(min(1, 3 / (len(fitted) - done + 2)))
        with suppress(OutOfTime):
            gains[rule] = finder.exchange(finder.without(rule, best, share), best)
    progress.info("Counting the sets that each rule prunes")
    rows = []
    for rule, pruned in zip(rules, pruned_shares(question, rules, clock), strict=True):
        gain = gains.get(rule)
        cost, proven = (None, False) if gain is None else (max(0.0, gain.loss), gain.proven)
        value, exact = pruned or (None, False)
        without = None if gain is None else gain.before
        frees = rule not in fitted
        rows.append(RuleImpact(rule.source, cost, proven, value, exact, frees, without, gain))
    notices = finder.notices([best, *(row.without for row in rows)])
    return Impact(best, tuple(rows), wording.size_of(question), notices, finder.metric)


def _percent(share: float) -> str:
    """A valid set exists, so no rule prunes them all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if share > 0.999 else f"{share:.1%}"
