"""The report's opening: which set to use, what it costs, and how sure that is, in plain words."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.core.text import listed
from fsconstraints.evaluation.metrics import R2
from fsconstraints.explain.wording import amount, counted, size_of, with_size
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.problem.sections.scores import (
    Scored,
    Scores,
    capitalised,
    metric_name,
    number,
    scores_of,
    span,
    with_span,
)
from fsconstraints.report.html import Block, Figures, Names, Paragraph, Tabulated
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.measure import NOTHING_FOUND

_GUESSING = "0.5 is guessing and 1 is perfect."
_MEANINGS = {
    "ROC AUC": "is how often the model ranks a pair of cases, one of each class, the right way "
    f"round: {_GUESSING}",
    "macro ROC AUC": f"is how often the model ranks a case of a class above the rest: {_GUESSING}",
    "concordance": f"is how often, of two cases, the one with the higher risk has the event first: "
    f"{_GUESSING}",
    "R2": "is the share of the variation that the model explains: 0 is none and 1 is all.",
    "mean R2": "is the share of the variation that the model explains, averaged over the targets: "
    "0 is none and 1 is all.",
    "accuracy": "is the share of cases that the model gets right.",
}


def recommendation(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    first, result = evidence.first, evidence.result
    try:
        scores, missing = scores_of(evidence, clock), ""
    except OutOfTime:
        scores, missing = None, "Cut short: there was no time to test how well the set predicts."
    except Error as error:
        scores, missing = None, f"How well the set predicts has not been tested. {error}"
    yield from _verdict(evidence, scores)
    yield Names(list(first.features))
    if (sources := first.features.sources) != first.features:
        yield f"They are computed from {', '.join(sources)}."
    yield Figures(list(_figures(evidence, scores)))
    yield " ".join([*_on_cost(evidence), _on_proof(evidence)])
    if scores is None:
        yield Paragraph("missing", missing)
    else:
        yield " ".join(_on_score(evidence, scores))
        if comparisons := " ".join(_comparisons(evidence, scores)):
            yield comparisons
        yield _table(evidence, scores)
        yield Paragraph("aside", " ".join(_legend(scores)))
        yield from _by_target(evidence, scores)
    if told := [notice for notice in result.notices if notice != NOTHING_FOUND]:
        yield Paragraph("notice", f"Notes from the search: {' '.join(dict.fromkeys(told))}")


def _verdict(evidence: ReportEvidence, scores: Scores | None) -> Iterator[Block]:
    n, nothing = len(evidence.first.features), NOTHING_FOUND in evidence.result.notices
    predicts = scores.beats_chance if scores else None
    if predicts is False or (nothing and not predicts):
        tested = evidence.result.holdout is not None
        where = "the held-out rows" if tested else "rows that the search did not see"
        yield Paragraph("lead", "No set can be recommended on this evidence.")
        yield (
            f"Nothing was found that clearly beats guessing on {where}. The set that the search "
            "put first obeys the rules, and the rest of this report describes it:"
        )
        return
    yield Paragraph("lead", "Use this feature." if n == 1 else f"Use these {n:,} features.")
    if nothing:
        yield Paragraph(
            "notice",
            "The evidence is weak. The set beats guessing on the held-out rows, but did not "
            "clearly do so within the training rows.",
        )


def _figures(evidence: ReportEvidence, scores: Scores | None) -> Iterator[tuple[str, str, str]]:
    features, cost = evidence.first.features, evidence.cost
    if evidence.is_priced:
        limits = [b.limit for b in evidence.first.budgets if b.name == evidence.cost_name]
        remark = f"of {amount(limits[0])} allowed" if limits else cost.name
        yield "Cost", amount(cost.of(features)), remark
    else:
        yield "Features", f"{len(features):,}", f"of {len(features.catalog):,}"
    if scores is None:
        return
    kind = "Held-out" if scores.test == "holdout" else "Cross-validated"
    own = scores.rows[0].score
    yield f"{kind} {metric_name(scores.metric)}", number(own.value), span(own)
    for row in filter(None, [scores.rival("all"), scores.rival("set"), scores.rival("required")]):
        remark = counted(len(row.features), "feature")
        remark += f", cost {amount(cost.of(row.features))}" * evidence.is_priced
        yield "Runner-up" if row.role == "set" else row.label, number(row.score.value), remark


def _on_cost(evidence: ReportEvidence) -> Iterator[str]:
    has_rules = bool(evidence.prepared.bound.rules)
    if evidence.is_priced:
        price = amount(evidence.cost.of(evidence.first.features))
        yield f"The set costs {price}{' and obeys every rule' * has_rules}."
    elif has_rules:
        yield "The set obeys every rule."


def _on_proof(evidence: ReportEvidence) -> str:
    options, first = evidence.options, evidence.first
    if options.cheapest is not None:
        return "It was chosen as the cheapest set found that scores nearly as well as the best."
    if options.search != "sequential":
        return (
            "It is the best of several sets that were chosen together, to differ from each other."
        )
    among = f"that the rules allow{with_size(size_of(evidence.question))}"
    among += ", away from the given sets" * bool(options.away_from)
    if first.status == "optimal":
        return f"It is proven to be the best of all sets {among}, by {_criterion(evidence)}."
    in_time = evidence.result.stop != "time_limit" or not evidence.prepared.facts.is_formula
    why = "not every set was tried" if in_time else "the time limit ended the search"
    return f"It is the best that the search found. That is no proof, as {why}."


def _criterion(evidence: ReportEvidence) -> str:
    result = evidence.result
    sampled = evidence.question.quality.of_sample
    rows = "a sample of " * sampled + "the training rows"
    what = f"the search score ({result.quality})" + f" on {rows}" * sampled
    if result.quality == "linear":
        charged = (result.metric or "").endswith("IC")
        what = f"its fit to {rows}" + " less a charge for each term" * charged
    return what + ", with the preferences" * bool(evidence.prepared.bound.preferences)


def _on_score(evidence: ReportEvidence, scores: Scores) -> Iterator[str]:
    metric, own, held = metric_name(scores.metric), scores.rows[0].score, evidence.result.holdout
    if held is not None:
        likely = f", and likely from {span(own)} on more such rows" if span(own) else ""
        yield (
            f"It was tested on {held.rows:,} held-out rows, whose outcomes had no part in choosing "
            "it. "
            f"There its {metric} is {number(own.value)}{likely}."
        )
        if (dataset := evidence.dataset) and not dataset.target.take(dataset.test).varies:
            yield "Those rows all have the same outcome, so this is no test of telling cases apart."
    else:
        what = "its" if scores.test == "corrected" else "the whole selection's"
        yield (
            "No rows were held out, so there is no independent test. By cross-validation, which "
            f"tests on each part of the table in turn, {what} {metric} is about "
            f"{number(own.value)}."
        )
    meaning = _MEANINGS.get(scores.metric, "is better the higher it is.")
    yield f"{capitalised(metric)} {meaning}"
    if evidence.is_scorecard and scores.metric == "ROC AUC":
        yield f"The Gini coefficient is {number(2 * own.value - 1)}."


def _comparisons(evidence: ReportEvidence, scores: Scores) -> Iterator[str]:
    first = evidence.first.features
    if everything := scores.rival("all"):
        if everything.features != first:
            n = len(everything.features)
            which = f"all {n:,}{' allowed' * bool(evidence.prepared.unscored)} features"
            yield f"A model of {which} {_against(everything, scores)}."
    elif scores.test == "corrected":
        yield "To compare it with a model of all features, hold out rows."
    if alone := scores.rival("required"):
        yield (
            f"A model of only what is required ({listed(list(alone.features))}) "
            f"{_against(alone, scores)}."
        )
    if second := scores.rival("set"):
        shared = len(second.features & first)
        how = _against(second, scores)
        yield f"The runner-up, which shares {shared or 'none'} of the features, {how}."
        if scores.test == "holdout" and second.difference and (second.difference.low or 0) > 0:
            yield (
                "The recommendation stands, because it was made before this test. To change to "
                "the runner-up, confirm it on new rows."
            )
    elif len(evidence.result) == 1:
        yield f"No runner-up was {'asked for' if evidence.options.n_sets == 1 else 'found'}."
    if best := scores.rival("best"):
        price = amount(evidence.cost.of(best.features))
        yield f"The search's highest-scoring set costs {price}, and {_against(best, scores)}."
    if cheaper := scores.rival("cheaper"):
        price = amount(evidence.cost.of(cheaper.features))
        yield (
            f"A cheaper set, at {price}, could not be told apart from the recommended one within "
            "the training rows."
        )
        if scores.test == "holdout":
            yield f"On the held-out rows it {_against(cheaper, scores)}."
    if scores.rows[1:] and not any(row.difference and span(row.difference) for row in scores.rows):
        yield "This test cannot tell whether such differences are beyond chance."


def _against(row: Scored, scores: Scores) -> str:
    """How a rival compares with the recommended set, as the rest of a sentence."""
    gap = row.score.value - scores.rows[0].score.value
    if not math.isfinite(gap):
        return f"scores {number(row.score.value)}"
    if not round(gap, 3):
        return "scores about the same"
    size, step = f"{number(abs(gap))} {'higher' if gap > 0 else 'lower'}", row.difference
    if step is None or step.low is None or step.high is None:
        return f"scores {size}"
    if step.low <= 0 <= step.high:
        return f"scores {size}, which could be chance"
    return f"scores {size}, which is beyond chance"


def _table(evidence: ReportEvidence, scores: Scores) -> Tabulated:
    def features(row: Scored) -> str:
        return (
            counted(len(row.features), "feature") if row.role == "all" else ", ".join(row.features)
        )

    rows = scores.rows
    columns = {"Set": [row.label for row in rows], "Features": list(map(features, rows))}
    if evidence.is_priced:
        columns["Cost"] = [amount(evidence.cost.of(row.features)) for row in rows]
    columns[capitalised(metric_name(scores.metric))] = [with_span(row.score) for row in rows]
    if any(row.difference for row in rows):
        steps = [with_span(row.difference, "+") if row.difference else "" for row in rows]
        columns["Against set 1"] = steps
    return Tabulated.of_columns(columns, words=(0, 1), marked=(0,), style="cards")


def _legend(scores: Scores) -> Iterator[str]:
    yield scores.method
    if scores.test == "folds":
        yield "The brackets hold the lowest and the highest fold."
    else:
        yield (
            "The brackets hold 95% intervals. A difference is beyond chance if its interval "
            "leaves out 0. One that could be chance does not show that two sets are equal."
        )
    if scores.test == "corrected":
        yield "The same rows chose between the sets, which favours set 1."
    yield from scores.notices


def _by_target(evidence: ReportEvidence, scores: Scores) -> Iterator[Block]:
    """The error of each of several targets, which their mean score would hide."""
    dataset, facts = evidence.dataset, evidence.prepared.facts
    if dataset is None or dataset.target.several is None:
        return
    if scores.test != "holdout":
        yield Paragraph("missing", "Hold out rows to see the error of each target.")
        return
    truth = dataset.target.several[:, dataset.test]
    weights = None if facts.weights is None else facts.weights[dataset.test]
    grid = [["Set", *dataset.target_names]]
    for row in scores.rows:
        if (predicted := facts.on_holdout(row.features.numbers).predictions) is not None:
            errors = np.sqrt(np.average((predicted.T - truth) ** 2, axis=1, weights=weights))
            shares = (R2.score(*pair, weights) for pair in zip(truth, predicted.T, strict=True))
            cells = (f"{e:.4g} (R² {number(r)})" for e, r in zip(errors, shares, strict=True))
            grid.append([row.label, *cells])
    yield Paragraph("heading", "Each target's error")
    yield "The typical error (root mean square) on the held-out rows, in the target's own unit."
    yield Tabulated(grid, marked=(0,))
