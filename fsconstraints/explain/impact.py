"""What each rule costs in quality, and the share of sets that it prunes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fsconstraints.core.answer import Part, SequenceAnswer
from fsconstraints.core.errors import Source
from fsconstraints.core.records import picked
from fsconstraints.core.result import Selection
from fsconstraints.dsl.logic import Members, Rule
from fsconstraints.explain import wording
from fsconstraints.explain.counting.count import pruned_shares
from fsconstraints.explain.losses import Exchange, best_valid
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.best import Best
from fsconstraints.search.question import Question
from fsconstraints.solvers.lowering import breach
from fsconstraints.solvers.model import shape_of

_COLUMNS = ["rule", "line", "cost", "proven", "pruned", "exact", "unfitted"]


@dataclass(frozen=True)
class RuleImpact:
    """The effect of one rule, with all others in place.

    Attributes
    ----------
    rule : Source
        The rule.
    cost : float or None
        How much higher the best set scores without it. It is None if `unfitted`, or if time ran
        out.
    proven : bool
        Whether `cost` is proven.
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

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        without = None if self.without is None else list(self.without.features)
        return picked(self, "rule", *_COLUMNS[2:]) | {"without": without}

    def _cells(self) -> list[str]:
        cost, pruned = "not fitted" if self.unfitted else "?", "?"
        if self.cost is not None:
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
    """

    best: Selection
    rules: tuple[RuleImpact, ...]
    size: str | None
    notices: tuple[str, ...] = ()
    _listed = "rules"

    def to_dict(self) -> dict[str, Any]:
        return picked(self, "best", "rules", "size", "notices")

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each rule, with its text, its line and the fields of `RuleImpact`.
        """
        rows = [r.to_dict() | {"rule": r.rule.text, "line": r.rule.line} for r in self.rules]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def parts(self) -> Iterator[Part]:
        score, rows = wording.amount(self.best.objective), [row._cells() for row in self.rules]
        yield f"Impact of each rule{wording.with_size(self.size)}. The best set scores {score}."
        yield [["Rule", "Cost", "Pruned"], *rows]
        yield from self.notices
        if not rows:
            yield "There are no rules."
            return
        yield "Cost: what the best set gains without the rule."
        yield "Pruned: of the sets that obey all other rules, the share that breaks it."
        marks = {cell[0] for row in rows for cell in row[1:]}
        if "~" in marks:
            yield "~ marks an estimate, or a search that the time limit cut short."
        if "?" in marks:
            yield "? marks a figure that was not found in time, or whose estimate is too wide."
        if any(row.unfitted for row in self.rules):
            yield f"Not fitted: its features were {wording.UNFITTED}, and have no quality."


def impact(question: Question, rules: Sequence[Rule], unfitted: Members, clock: Clock) -> Impact:
    best, searching = best_valid(question, clock, 0.25), clock.share(0.6)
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
        gains[rule] = Exchange(_best_without(question, rule, best, share), best)
    progress.info("Counting the sets that each rule prunes")
    rows = []
    for rule, pruned in zip(rules, pruned_shares(question, rules, clock), strict=True):
        gain = gains.get(rule)
        cost, proven = (None, False) if gain is None else (max(0.0, gain.loss), gain.proven)
        value, exact = pruned or (None, False)
        without = None if gain is None else gain.before
        frees = rule not in fitted
        rows.append(RuleImpact(rule.source, cost, proven, value, exact, frees, without))
    notices = question.warnings([best, *(row.without for row in rows)])
    return Impact(best, tuple(rows), wording.size_of(question), notices)


def _best_without(question: Question, rule: Rule, best: Selection, clock: Clock) -> Selection:
    """Only a set that breaks the rule can beat a proven best, and there are far fewer of those."""
    looser = question.without([rule])
    search = Best(looser.model.copy(), looser.objective)
    search.start_from(best.features.numbers)
    if best.status == "optimal" and (broken := breach(search.model, rule)) is not None:
        search.model.add_clause((broken,))
    features = search.run("auto", clock).features or best.features.numbers
    if search.proven and features == best.features.numbers and best.status == "optimal":
        return best
    return looser.selection(features, search.bound - search.value)


def _percent(share: float) -> str:
    """A valid set exists, so no rule prunes them all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if share > 0.999 else f"{share:.1%}"
