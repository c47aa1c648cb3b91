"""From a typed table and rules to validated formulas, for Python and the command line alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from fsconstraints import dsl
from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import Error, OutOfTime, whole
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.campaign import Campaign, Outcome, Validation
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.formulas import Formulas
from fsconstraints.engineer.gate import ModelGate, NetworkGate
from fsconstraints.engineer.seen import SeenRows
from fsconstraints.engineer.sourcing import Sourcing
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.problem.lineage import Carried
from fsconstraints.runtime.clock import Clock


@dataclass(frozen=True)
class Engineered(Answer):
    formulas: Formulas
    sources: FeatureSet
    """The formulas' sources, with whatever else the rules then demand."""
    validation: Validation | None
    holdout: Validation | None
    notices: list[str]
    warnings: list[str]
    """Those of the notices that cast doubt on the result."""

    def to_dict(self) -> dict[str, Any]:
        scores = {"validation": self.validation, "holdout": self.holdout}
        plain = {name: each and asdict(each) for name, each in scores.items()}
        return self.formulas.to_dict() | {"sources": list(self.sources), **plain}

    def parts(self) -> Iterator[Part]:
        yield from self.formulas.parts()
        if self.formulas:
            yield f"Columns needed: {', '.join(self.sources)}."
        yield from map(str, filter(None, (self.validation, self.holdout)))


def model_score(estimator: Any, scoring: Any) -> ModelScore | None:
    """What the gate asks, or None for its own network."""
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
    most = whole("The number of new features", n_features)
    sourcing = Sourcing(dataset, program, attributes, clock, carried)
    gate = NetworkGate() if spec is None else ModelGate(spec, dataset)
    campaign = Campaign(dataset, sourcing, gate, most)
    try:
        outcome = campaign.run(clock.share(0.8) if len(dataset.test) else clock)
    except OutOfTime:
        campaign.hurried = True
        outcome = Outcome(why_none="none could be validated in time")
    notices = [*dataset.notices, *sourcing.notices]
    warnings = [notice for notice in notices if not notice.startswith("Left out as constant")]
    if outcome.why_none:
        notices.append(f"No feature was kept: {outcome.why_none}.")
    if campaign.hurried:
        notices.append("The time limit cut the search short. More time may find better features.")
        warnings.append(notices[-1])
    formulas = finished(outcome.trees, dataset, dataset.train)
    if formulas:
        formulas = replace(formulas, seen=SeenRows.of(dataset, list(formulas.fills)))
    sources = sourcing.needed(outcome.trees)
    holdout = campaign.held_out(outcome.trees) if formulas and len(dataset.test) else None
    return Engineered(formulas, sources, outcome.validation, holdout, notices, warnings)
