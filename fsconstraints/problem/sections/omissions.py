"""Why the strong candidates are not in the recommended set, and what each shared fee buys."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error, OutOfTime, Source
from fsconstraints.core.result import Selection
from fsconstraints.core.text import listed
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import AnyOf, Members, Rule, Term
from fsconstraints.explain.exchange import Exchange
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.forced import Reasons
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.performance import Score
from fsconstraints.explain.wording import amount
from fsconstraints.problem import resampling
from fsconstraints.problem.sections.evidence import Evidence
from fsconstraints.problem.sections.rules import written
from fsconstraints.problem.sections.scores import metric_name, with_span
from fsconstraints.report.html import Block, Tabulated, Text
from fsconstraints.runtime.clock import Clock

_CANDIDATES, _MOST_RULES, _MOST_GROUPS = 6, 3, 12
_NO_TIME = "Cut short: there was no time to find out."


def left_out(evidence: Evidence, clock: Clock) -> Iterator[Block]:
    question, first, catalog = evidence.question, evidence.first, evidence.prepared.catalog
    finder, reasons = evidence.finder(), Reasons(question, evidence.prepared.unscored)
    candidates, whys, others = _strongest(evidence), [], list[Selection | None]()
    for done, j in enumerate(candidates):
        why, other, share = _NO_TIME, None, clock.share(2 / (len(candidates) - done + 2))
        with suppress(OutOfTime):
            clock.check()
            if (other := finder.having(j, share)) is None:
                rules = reasons.clash(-j - 1, clock)[0]
                why = f"No allowed set can have it, because of: {_rules(rules)}"
            elif broken := evaluate.broken(
                question.rules, catalog.numbered([*first.features.numbers, j])
            ):
                why = f"Adding it to set 1 would break: {_rules(broken)}"
            else:
                why = "The rules allow it."
        whys.append(why)
        others.append(other)
    if candidates:
        yield (
            "These are the features outside set 1 that are strongest on their own. For each, the "
            "search looked for the best set that has it."
        )
        columns = {"Feature": [catalog.names[j] for j in candidates], "The rules": whys}
        yield from _compared(evidence, finder, columns, "Best set with it", others, clock)
    barred: dict[Source, list[int]] = {}
    for j in sorted(evidence.prepared.unscored):
        barred.setdefault(reasons.stated[-j - 1].source, []).append(j)
    if barred:
        yield Text("heading", "Barred before any model was fitted")
        rows = ([listed(catalog.in_table_order(js)), written(rule)] for rule, js in barred.items())
        yield Tabulated([["Features", "Rule"], *rows], words=(0, 1))
    if not (candidates or barred):
        yield "No other feature shows any strength on its own."


def _strongest(evidence: Evidence) -> list[int]:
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


def fees_in_use(evidence: Evidence) -> list[tuple[Term, Members]]:
    """The shared fees that the recommended set pays, dearest first, each with its group."""
    number, features = evidence.cost.number, evidence.first.features
    paid = [
        (term, term.truth.members)
        for term in number.terms
        if term.label and isinstance(term.truth, AnyOf) and evaluate.holds(term.truth, features)
    ]
    return sorted(paid, key=lambda pair: -pair[0].weight)[:_MOST_GROUPS]


def fees(evidence: Evidence, clock: Clock) -> Iterator[Block]:
    paid, finder, first = fees_in_use(evidence), evidence.finder(), evidence.first
    catalog, used, others = first.features.catalog, [], list[Selection | None]()
    for done, (_, members) in enumerate(paid):
        other, note = None, f" {_NO_TIME}"
        with suppress(OutOfTime):
            clock.check()
            other = finder.lacking(members, first, clock.share(2 / (len(paid) - done + 2)))
            note = "" if other else " (no allowed set can do without the group)"
        used.append(", ".join(catalog.in_table_order(members & {*first.features.numbers})) + note)
        others.append(other)
    yield (
        "Set 1 pays a shared fee for each of these groups. For each, the search looked for the "
        "best set that does without the whole group."
    )
    groups = [f"{term.label} (fee {amount(term.weight)})" for term, _ in paid]
    columns = {"Group": groups, "Set 1 uses": used}
    yield from _compared(evidence, finder, columns, "Best set without it", others, clock)
    yield Text("heading", "Is there a cheaper set that is as good?")
    yield _on_cheaper(evidence)


def _on_cheaper(evidence: Evidence) -> str:
    cost, first = evidence.cost, evidence.first
    if evidence.options.cheapest is not None:
        return (
            "Set 1 is already the cheapest good set found. The frontier shows what more would buy."
        )
    if (cheaper := evidence.cheaper) is not None:
        return (
            f"The cheapest set found that the training rows cannot tell from set 1 is "
            f"{', '.join(cheaper.features)}. It costs {amount(cheaper.cost)} in place of "
            f"{amount(cost.of(first.features))}."
        )
    if evidence.is_best and evidence.prepared.auto and not isinstance(evidence.frontier, Error):
        return "No. Every cheaper set that was found scores lower by more than chance."
    return "The frontier shows what each cheaper set loses."


def _compared(
    evidence: Evidence,
    finder: Finder,
    columns: dict[str, list[str]],
    heading: str,
    others: Sequence[Selection | None],
    clock: Clock,
) -> Iterator[Block]:
    """Add to a table how each of these sets differs from set 1, and what it loses."""
    steps = [other and finder.exchange(evidence.first, other) for other in others]
    columns[heading] = [_change(step) if step else "" for step in steps]
    if evidence.is_priced:
        columns["Cost"] = [amount(evidence.cost.of(s.after.features)) if s else "" for s in steps]
    metric = metric_name(finder.metric) if finder.metric else "search score"
    columns[f"Change in {metric}"] = [_difference(step) if step else "" for step in steps]
    columns["Verdict"] = [_verdict(step) if step else "" for step in steps]
    told = ["The changes are against set 1, within the training rows."]
    if isinstance(finder, MeasuredFinder):
        told.append("Level means that the 95% interval holds 0, so the change could be chance.")
        told += ["Only sets near set 1 were tried, as the table is large."] * evidence.is_large
        told += ["The time limit cut a search short."] * finder.cut_short
    else:
        told.append("The search score ranks the sets, and is no model's performance.")
        with suppress(OutOfTime):
            columns |= _held_out(evidence, others, clock)
    if any(step and step.loss < 0 and not step.level for step in steps):
        why = (
            "was missed by the first search" if evidence.is_best else "is dearer, or less distinct"
        )
        told.append(f"A set that scores higher {why}.")
    yield Tabulated.of_columns(columns, words=(0, 1, 2))
    yield Text("aside", " ".join(told))


def _held_out(
    evidence: Evidence, others: Sequence[Selection | None], clock: Clock
) -> dict[str, list[str]]:
    if evidence.result.holdout is None:
        return {}
    sets, first = [other.features for other in others if other], evidence.first.features.numbers
    found = resampling.held_out(evidence.prepared, sets, clock, first)
    cells = (with_span(difference, "+") for difference in found.differences)
    heading = f"Change in held-out {metric_name(found.metric)}"
    return {heading: [next(cells) if other else "" for other in others]}


def _rules(rules: Sequence[Rule]) -> str:
    more = f"; and {len(rules) - _MOST_RULES:,} more" * (len(rules) > _MOST_RULES)
    return "; ".join(written(rule.source) for rule in rules[:_MOST_RULES]) + more


def _change(step: Exchange) -> str:
    moves = (("Adds", step.added), ("Drops", step.removed))
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in moves if names)


def _difference(step: Exchange) -> str:
    if step.low is None or step.high is None:
        return f"{-step.loss:+z.4g}"
    return with_span(Score(-step.loss, None, -step.high, -step.low), "+")


def _verdict(step: Exchange) -> str:
    if step.level:
        return "tied" if step.low is None else "level"
    unproven = step.metric is None and step.after.status != "optimal"
    return ("worse" if step.loss > 0 else "higher") + ", unproven" * unproven
