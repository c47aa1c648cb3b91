"""Fits one set's model to the training rows, exactly as its held-out score does."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import Priced
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.schema import fit_schema
from fsconstraints.evaluation.named import NamedModel
from fsconstraints.evaluation.predictors import EachTarget, SameForAll
from fsconstraints.explain.wording import amount
from fsconstraints.fitted.comparison import CoefficientGrid
from fsconstraints.fitted.inputs import ModelInputs
from fsconstraints.fitted.model import FittedModel
from fsconstraints.fitted.own import OwnModel
from fsconstraints.fitted.points import PointScale
from fsconstraints.fitted.terms import Ranges, usual_range
from fsconstraints.problem.prepared import Prepared


def fitted_model(prepared: Prepared, features: FeatureSet) -> FittedModel:
    """Fit the model that scores this problem's sets on held-out rows, for one set."""
    dataset, judge = prepared.facts.table("A model"), prepared.facts.judge
    if not features:
        raise Error("A model needs at least one feature.")
    one = judge.for_set(features.numbers, judge.metric(dataset.train))
    weights = None if one.weights is None else one.weights[dataset.train]
    used = [j for j in sorted(features.numbers) if judge.own or j not in dataset.left_out]
    names = tuple(dataset.names[j] for j in used)
    scale = prepared.point_scale or PointScale()
    predictor: Any
    if isinstance(one.model, NamedModel):
        predictor = replace(one.model, tested=True).fit(dataset.train, weights)
    else:
        assert judge.own is not None
        predictor = OwnModel.fit(one.model, dataset, names, judge.own.whole, one.target, weights)
    return FittedModel(
        _name(predictor, judge.name),
        dataset.task,
        tuple(name for name in dataset.columns if name in set(names)),
        dataset.target_names,
        one.target.classes,
        _inputs(prepared, dataset, used),
        predictor,
        _ranges(dataset, used, weights) if _linear_part(predictor) else {},
        replace(scale, good=scale.good or _commonest(one.target.classes, dataset, weights)),
    )


def coefficient_grid(prepared: Prepared, points: Iterable[Priced]) -> CoefficientGrid:
    """The summary of each point's linear model, by its cost. Of equal costs the last is kept."""
    models = {amount(point.cost): fitted_model(prepared, point.features) for point in points}
    curved = any(model.has_curves for model in models.values())
    tables = {cost: model._effects(curved) for cost, model in models.items() if model.is_linear}
    return CoefficientGrid(tables, curved)


def _inputs(prepared: Prepared, dataset: Dataset, used: list[int]) -> ModelInputs:
    """Describe the columns that the model reads from a new table.

    A derived feature is computed from its sources, if the problem was given its formula.
    """
    names, formulas = {dataset.names[j] for j in used}, None
    if hasattr(prepared.formulas, "only") and names & prepared.formulas.sources.keys():
        formulas = prepared.formulas.only(names)
        names = names.difference(formulas.sources).union(*formulas.sources.values())
    read = [prepared.catalog.index[name] for name in dataset.columns if name in names]
    width = dataset._frame.shape[1] if dataset._from_array else None
    return ModelInputs(
        tuple(fit_schema(dataset, read)), tuple(fit_schema(dataset, used)), width, formulas
    )


def _commonest(classes: Any, dataset: Dataset, weights: Any) -> Any:
    """The commonest class of the training rows or, in a tie, the first as text."""
    if classes is None:
        return None
    totals = np.bincount(
        dataset.target.values[dataset.train].astype(np.int64), weights, len(classes)
    )
    return min(zip(-totals, map(str, classes.tolist()), strict=True))[1]


def _ranges(dataset: Dataset, used: list[int], weights: Any) -> Ranges:
    """Return a low and a high value of each numeric feature, for `FittedModel.contrasts`."""
    table = dataset.table.take(dataset.train if weights is None else dataset.train[weights > 0])
    found = {
        column.name: usual_range(table.block([j])[0], rounded=column.kind == "numbers")
        for j, column in zip(used, fit_schema(dataset, used), strict=True)
        if not column.levels
    }
    return {name: ends for name, ends in found.items() if ends is not None}


def _name(predictor: Any, of_judge: str) -> str:
    """Return what the model is called, such as "LightGBM" or "a constant"."""
    if linear := _linear_part(predictor):
        return str(linear.name)
    if isinstance(predictor, SameForAll):
        return "a constant"
    return of_judge.replace("the ", "a ", of_judge.startswith("the "))


def _linear_part(predictor: Any) -> Any:
    """The `LinearPredictor` of the first target, or None if the model is of another kind."""
    first = predictor.parts[0] if isinstance(predictor, EachTarget) else predictor
    return first if hasattr(first, "coding") else None
