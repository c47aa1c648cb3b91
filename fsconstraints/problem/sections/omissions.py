"""Why the strong candidates are not in the recommended set, and what each shared fee buys."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error, OutOfTime, Source
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.text import listed
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import AnyOf, Members, Rule, Term
from fsconstraints.explain.exchange import Exchange
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.forced import Reasons
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.performance import Score
from fsconstraints.explain.wording import amount
from fsconstraints.problem.holdout import held_out
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.problem.sections.rules import written
from fsconstraints.problem.sections.scores import metric_name, with_span
from fsconstraints.report.html import Block, Paragraph, Tabulated
from fsconstraints.runtime.clock import Clock

_CANDIDATES, _MOST_RULES, _MOST_GROUPS = 6, 3, 12
_NO_TIME = "Cut short: there was no time to find out."


def left_out(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    question, first, catalog = evidence.question, evidence.first, evidence.prepared.catalog
    finder, reasons = evidence.finder(), Reasons(question, evidence.prepared.unscored)
    candidates, whys, steps = _strongest(evidence), [], list[Exchange | None]()
    for done, j in enumerate(candidates):
        why, step = _NO_TIME, None
        with suppress(OutOfTime):
            if other := finder.having(j, _turn(evidence, clock, done, len(candidates))):
                why = _why_not(evidence, j, step := finder.exchange(first, other))
            else:
                rules, _ = reasons.clash(-j - 1, _turn(evidence, clock, done, len(candidates)))
                why = f"No set can have it, because of {_rules(rules)}."
        whys.append(why)
        steps.append(step)
    if candidates:
        yield (
            "These are the features outside set 1 that are strongest on their own. For each, the "
            "search looked for the best set that has it."
        )
        columns = {"Feature": [catalog.names[j] for j in candidates], "Why it is left out": whys}
        columns["Best set with it"] = [_change(step) if step else "" for step in steps]
        yield from _compared(evidence, finder, columns, steps)
    barred: dict[Source, list[int]] = {}
    for j in sorted(evidence.prepared.unscored):
        barred.setdefault(reasons.clash(-j - 1, Clock())[0][0].source, []).append(j)
    if barred:
        yield Paragraph("heading", "Barred before any model was fitted")
        rows = ([listed(catalog.in_table_order(js)), written(rule)] for rule, js in barred.items())
        yield Tabulated([["Features", "Rule"], *rows], words=(0, 1))
    if not (candidates or barred):
        yield "No other feature shows any strength on its own."


def _turn(evidence: ReportEvidence, clock: Clock, done: int, count: int) -> Clock:
    """The time for one of several searches. Each gets some, even if earlier ones overran."""
    if evidence.seconds is None:
        return clock
    return Clock(max(clock.remaining / (count - done), evidence.seconds / (2 * count)))


def _strongest(evidence: ReportEvidence) -> list[int]:
    prepared = evidence.prepared
    usable = prepared.usable if prepared.dataset else list(range(len(prepared.catalog)))
    strength: Floats = np.zeros(len(prepared.catalog))
    if prepared.auto is not None:
        strength[usable] = prepared.auto.scores.additive.gains((), np.array(usable, np.int64))[1]
    elif not prepared.is_black_box:
        strength = evidence.question.quality.scores
    elif prepared.dataset is not None:
        strength = prepared.facts.quality(prepared.bound.unfitted)
    else:
        raise Error("A function gives no feature a strength of its own. Call why_not.")
    outside = [j for j in usable if j not in evidence.first.features.numbers and strength[j] > 0]
    return sorted(outside, key=lambda j: -strength[j])[:_CANDIDATES]


def _why_not(evidence: ReportEvidence, feature: int, step: Exchange) -> str:
    """The reason in words, given the step from set 1 to the best set that has the feature."""
    if len(step.added) == 1 and not step.removed and (step.level or step.loss > 0):
        return "It adds too little to set 1 to earn a place."
    if len(step.added) == len(step.removed) == 1 and step.level:
        return f"It could stand in for {', '.join(step.removed)}, with a statistically tied score."
    joined = evidence.prepared.catalog.numbered([*evidence.first.features.numbers, feature])
    outcome = f"The best set found with it {_outcome(step)}."
    if broken := evaluate.broken(evidence.question.rules, joined):
        return f"Adding it to set 1 would break {_rules(broken)}. {outcome}"
    return outcome


def fees_paid(evidence: ReportEvidence, features: FeatureSet) -> list[tuple[Term, Members]]:
    """The shared fees that a set pays, dearest first, each with its group."""
    paid = [
        (term, term.truth.members)
        for term in evidence.cost.number.terms
        if term.label and isinstance(term.truth, AnyOf) and evaluate.holds(term.truth, features)
    ]
    return sorted(paid, key=lambda pair: -pair[0].weight)


def fees(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    first, finder = evidence.first, evidence.finder()
    paid = fees_paid(evidence, first.features)
    shown, outcomes, steps = paid[:_MOST_GROUPS], [], list[Exchange | None]()
    for done, (_, members) in enumerate(shown):
        outcome, step = _NO_TIME, None
        with suppress(OutOfTime):
            other = finder.lacking(members, first, _turn(evidence, clock, done, len(shown)))
            outcome = "No set obeys the rules without it."
            if other is not None:
                step = finder.exchange(first, other)
                new = [f[0].label for f in fees_paid(evidence, other.features) if f not in paid]
                instead = f"pays for {', '.join(new)} instead" if new else "pays no new fee"
                outcome = f"The best set found without it {instead}, and {_outcome(step)}."
        outcomes.append(outcome)
        steps.append(step)
    which = "these groups" if shown == paid else f"{len(paid)} groups, of which these cost most"
    yield (
        f"Set 1 pays a shared fee for each of {which}. For each, the search looked for the best "
        "set that does without the whole group."
    )
    columns = {
        "Group": [f"{term.label} (fee {amount(term.weight)})" for term, _ in shown],
        "If it goes": outcomes,
        "Best set without it": [_change(step) if step else "" for step in steps],
    }
    yield from _compared(evidence, finder, columns, steps)
    if answer := _on_cheaper(evidence):
        yield Paragraph("heading", "Is there a cheaper set that is as good?")
        yield answer


def _on_cheaper(evidence: ReportEvidence) -> str:
    cost, first = evidence.cost, evidence.first
    if evidence.options.cheapest is not None:
        return "Set 1 was chosen as the cheapest good set. The frontier shows what more would buy."
    if (cheaper := evidence.cheaper) is not None:
        return (
            "The cheapest set found that is statistically tied with set 1 is "
            f"{', '.join(cheaper)}. It costs "
            f"{amount(cost.of(cheaper))} in place of {amount(cost.of(first.features))}."
        )
    searched = evidence.is_best and evidence.prepared.auto is not None
    return "None was found. The frontier shows what each cheaper set loses." * searched


def _compared(
    evidence: ReportEvidence,
    finder: Finder,
    columns: dict[str, list[str]],
    steps: Sequence[Exchange | None],
) -> Iterator[Block]:
    """Add to a table what each of these steps from set 1 costs and loses."""
    evidence.compared += [step.after.features for step in steps if step]
    if evidence.is_priced:
        columns["Cost"] = [amount(evidence.cost.of(s.after.features)) if s else "" for s in steps]
    metric = metric_name(finder.metric) if finder.metric else "search score"
    columns[f"Change in {metric}"] = [_difference(step) if step else "" for step in steps]
    told = ["Sets are compared with set 1 within the training rows."]
    told += ["The changes include the preferences."] * bool(evidence.question.preferences)
    if isinstance(finder, MeasuredFinder):
        told.append("Sets are statistically tied if the 95% interval of the change includes 0.")
        told += ["Only sets near set 1 were tried, as the table is large."] * evidence.is_large
        told += ["The time limit cut a search short."] * finder.cut_short
    else:
        told.append("The search score ranks the sets, and is no model's performance.")
        if evidence.result.holdout is not None and any(steps):
            with suppress(OutOfTime):
                columns |= _held_out(evidence, steps, Clock(evidence.seconds))
                told.append("The last column tests them afterwards, with a 95% interval.")
    if any(step and step.loss < 0 and not step.level for step in steps):
        missed = "The first search missed the sets that score higher."
        told.append(missed if evidence.is_best else "Set 1 was not chosen for its score alone.")
    yield Tabulated.of_columns(columns, words=(0, 1, 2), style="cards")
    yield Paragraph("aside", " ".join(told))


def _held_out(
    evidence: ReportEvidence, steps: Sequence[Exchange | None], clock: Clock
) -> dict[str, list[str]]:
    sets, first = [step.after.features for step in steps if step], evidence.first.features.numbers
    found = held_out(evidence.prepared, sets, clock, first)
    cells = (with_span(difference, "+") for difference in found.differences)
    heading = f"Change in held-out {metric_name(found.metric)}"
    return {heading: [next(cells) if step else "" for step in steps]}


def _rules(rules: Sequence[Rule]) -> str:
    names = [f"“{rule.source.label or written(rule.source)}”" for rule in rules[:_MOST_RULES]]
    names += [f"{len(rules) - _MOST_RULES:,} more"] * (len(rules) > _MOST_RULES)
    return f"the rule{'s' * (len(rules) > 1)} {' and '.join(names)}"


def _change(step: Exchange) -> str:
    moves = (("Adds", step.added), ("Drops", step.removed))
    return " ".join(f"{verb} {listed(list(names))}." for verb, names in moves if names)


def _difference(step: Exchange) -> str:
    if step.low is None or step.high is None:
        return f"{-step.loss:+z.4g}"
    return with_span(Score(-step.loss, None, -step.high, -step.low), "+")


def _outcome(step: Exchange) -> str:
    if step.level:
        return "ties with set 1" if step.low is None else "is statistically tied with set 1"
    unproven = step.metric is None and step.after.status != "optimal"
    return (
        f"scores {'lower' if step.loss > 0 else 'higher'}" + ", as far as time allowed" * unproven
    )
