"""From a typed table and rules to validated formulas, for Python and the command line alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fsconstraints import dsl
from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.records import picked
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.formulas import Formulas
from fsconstraints.engineer.seen import SeenRows
from fsconstraints.engineer.source_rules import SourceRules
from fsconstraints.engineer.validation import NestedSearch, Validation
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.problem.lineage import Carried
from fsconstraints.runtime.clock import Clock


@dataclass(frozen=True)
class Engineered(Answer):
    """The outcome of feature engineering, as the command line prints it."""

    formulas: Formulas
    sources: FeatureSet
    """The formulas' sources, with whatever else the rules then demand."""
    validation: Validation | None
    holdout: Validation | None
    notices: list[str]
    warnings: list[str]
    """Those of the notices that cast doubt on the result."""

    def to_dict(self) -> dict[str, Any]:
        return self.formulas.to_dict() | picked(self, "sources", "validation", "holdout")

    def parts(self) -> Iterator[Part]:
        yield from self.formulas.parts()
        if self.formulas:
            yield f"Columns needed: {', '.join(self.sources)}."
        for scores in filter(None, (self.validation, self.holdout)):
            yield from str(scores).splitlines()


def model_score(estimator: Any, scoring: Any) -> ModelScore | None:
    """Return the model that the features must help, or None for the default models."""
    if estimator is None and scoring is not None:
        raise Error("A scoring needs a model to score. Give estimator (--model) too.")
    return None if estimator is None else ModelScore(estimator, scoring)


def engineered(
    dataset: Dataset,
    program: dsl.Program,
    attributes: Any,
    spec: ModelScore | None,
    n_features: int,
    clock: Clock,
    carried: Carried | None = None,
) -> Engineered:
    """Search for formulas that obey the rules, validate them, and fix their names and limits."""
    dataset.require_one_target("Feature engineering")
    most = whole("The number of new features", n_features)
    rules = SourceRules(dataset, program, attributes, clock, carried)
    search = NestedSearch(dataset, rules, spec, most)
    trees, validation, why_none = search.run(clock.share(0.8) if len(dataset.test) else clock)
    notices = [*dataset.notices, *rules.notices]
    warnings = [notice for notice in notices if not notice.startswith("Left out as constant")]
    if why_none:
        notices.append(f"No feature was kept: {why_none}.")
    if search.cut_short:
        notices.append("The time limit cut the search short. More time may find better features.")
        warnings.append(notices[-1])
    formulas = finished(trees, dataset, dataset.train)
    if formulas:
        numeric = (dataset.names[j] for j in rules.usable if not dataset.table.levels[j])
        formulas = replace(formulas, seen=SeenRows.of(dataset, list(formulas.fills or numeric)))
    sources = rules.needed(trees)
    holdout = search.held_out(trees) if formulas and len(dataset.test) else None
    return Engineered(formulas, sources, validation, holdout, notices, warnings)
