"""The scores that the recommendation rests on, by the best test that the problem allows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.explain.performance import Score
from fsconstraints.problem import resampling
from fsconstraints.problem.holdout import held_out
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.runtime.clock import Clock

Role = Literal["set", "cheaper", "best", "required", "all"]
CHANCE = {"ROC AUC": 0.5, "macro ROC AUC": 0.5, "concordance": 0.5, "R2": 0.0, "mean R2": 0.0}
"""What guessing scores in each metric."""
_MOST_FEATURES_MEASURED = 60
_FOLDS, _T_FOR_FOLDS = 5, 2.78
"""The second is the 95% limit of Student's t for that many folds."""


@dataclass(frozen=True)
class Scored:
    """One set's score, and that score less the recommended set's on the same rows."""

    role: Role
    label: str
    features: FeatureSet
    score: Score
    difference: Score | None = None


@dataclass(frozen=True)
class Scores:
    """The recommended set's score, and then those that it is compared with."""

    test: Literal["holdout", "corrected", "folds"]
    metric: str
    rows: Sequence[Scored]
    method: str
    notices: Sequence[str] = ()

    def rival(self, role: Role) -> Scored | None:
        """The first of the other rows that has this role and a score."""
        scored = (row for row in self.rows[1:] if math.isfinite(row.score.value))
        return next((row for row in scored if row.role == role), None)

    @property
    def beats_chance(self) -> bool | None:
        """Whether the recommended set is shown to predict, or None if these scores cannot tell."""
        own, chance = self.rows[0].score, CHANCE.get(self.metric)
        if self.test == "corrected" or chance is None or math.isnan(own.value):
            return None  # The default quality's search has a test of its own.
        if own.low is None or own.sd is None:
            return None if own.value > chance else False
        if self.test == "folds":
            return own.value - _T_FOR_FOLDS * own.sd / math.sqrt(_FOLDS) > chance
        return own.low > chance


def scores_of(evidence: ReportEvidence, clock: Clock) -> Scores:
    """Held-out scores if there are any. Raises `Error` if there is no fair test."""
    prepared = evidence.prepared
    prepared.facts.table("A test of the sets")
    if evidence.result.holdout is not None:
        return _held_out(evidence, clock)
    if prepared.auto is not None:
        return _corrected(evidence)
    if prepared.is_black_box:
        raise Error(
            "A fair score would repeat all the model fits of the search many times. "
            "Give a holdout share, or call cross_validate (explain --cross-validate)."
        )
    return _by_folds(evidence, clock)


def _unscored(evidence: ReportEvidence) -> list[Scored]:
    prepared, unknown = evidence.prepared, Score(math.nan)
    rows = [
        Scored("set", evidence.name(i), each.features, unknown)
        for i, each in enumerate(evidence.result)
    ]
    if (cheaper := evidence.cheaper) is not None:
        rows.append(Scored("cheaper", "Cheapest tied set", cheaper, unknown))
    if evidence.options.cheapest is not None and evidence.best.features != evidence.first.features:
        rows.append(Scored("best", "Highest-scoring set", evidence.best.features, unknown))
    if evidence.required is not None:
        rows.append(Scored("required", "Required features alone", evidence.required, unknown))
    return [
        *rows,
        Scored("all", "All features", prepared.catalog.numbered(prepared.usable), unknown),
    ]


def _held_out(evidence: ReportEvidence, clock: Clock) -> Scores:
    with clock.stopped():  # A search for a cheaper or a better set has a limit of its own.
        first, *others = _unscored(evidence)
    sets = [row.features for row in others]
    found = held_out(evidence.prepared, sets, clock, first.features.numbers)
    rows = [replace(first, score=found.all_features)]
    for row, score, difference in zip(others, found.sets, found.differences, strict=True):
        rows.append(replace(row, score=score, difference=difference))
    return Scores("holdout", found.metric, rows, found.method, found.notices)


def _corrected(evidence: ReportEvidence) -> Scores:
    """The default quality's scores already allow for the search, so no search is repeated."""
    auto, first, rows = evidence.prepared.auto, evidence.first, list[Scored]()
    assert auto is not None
    flattery = auto.reported.value(first.features.numbers) - first.quality
    own = {each.features: each for each in evidence.result}
    for row in _unscored(evidence):
        if len(row.features) > _MOST_FEATURES_MEASURED and row.role == "all":
            continue
        loss = auto.loss(first.features.numbers, row.features.numbers)
        shift = flattery if row.role in ("required", "all") else 0.0  # No search chose these two.
        difference = Score(shift - loss.value, None, shift - loss.high, shift - loss.low)
        score = Score(first.quality + difference.value)
        if row.role == "set":
            score = Score(own[row.features].quality, None, *own[row.features].interval or ())
        known = rows and math.isfinite(loss.low)
        rows.append(replace(row, score=score, difference=difference if known else None))
    method = (
        "Quick models were fitted on parts of the table and tested on the other parts. What a set "
        "gains by having won the search was measured and taken off."
    )
    return Scores("corrected", auto.metric, rows, method)


def _by_folds(evidence: ReportEvidence, clock: Clock) -> Scores:
    prepared, options = evidence.prepared, replace(evidence.options, n_sets=len(evidence.result))
    found = resampling.cross_validate(prepared, options, _FOLDS, clock)
    unscored = _unscored(evidence)
    rows = [replace(row, score=score) for row, score in zip(unscored, found.sets, strict=False)]
    if (required := evidence.required) is not None:
        judge, folds = prepared.facts.judge, prepared.facts.table("Folds").folds(_FOLDS, quiet=True)
        tests = (judge.evaluate(required.numbers, *fold) for fold in folds)
        alone = [t.score for t in tests if t.metric == found.metric and math.isfinite(t.score)]
        rows += [replace(unscored[-2], score=Score.of_folds(alone))] if alone else []
    rows.append(replace(unscored[-1], score=found.all_features))
    return Scores("folds", found.metric, rows, found.method, found.notices)


def metric_name(metric: str) -> str:
    return metric.replace("R2", "R²")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float, sign: str = "") -> str:
    return f"{value:{sign}z,.3f}" if math.isfinite(value) else "unknown"


def span(score: Score, sign: str = "") -> str:
    """The range of a score, or "" if it has none."""
    if score.low is None or score.high is None or not math.isfinite(score.low):
        return ""
    return f"{number(score.low, sign)} to {number(score.high, sign)}"


def with_span(score: Score, sign: str = "") -> str:
    return number(score.value, sign) + (f" ({span(score, sign)})" if span(score) else "")
