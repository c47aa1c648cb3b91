"""Saves and loads a set's model as JSON and raw arrays, so that loading runs no code."""

from __future__ import annotations

import functools
import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.data.encoding import Bins, Encoder, Ranks, Standard
from fsconstraints.data.schema import ColumnSchema
from fsconstraints.evaluation.boosting import Boosted, BoosterText
from fsconstraints.evaluation.predictors import (
    Affine,
    EachTarget,
    NearestRows,
    OnEncoded,
    SameForAll,
)
from fsconstraints.evaluation.trees import Trees
from fsconstraints.fitted.inputs import ModelInputs, SetFormulas
from fsconstraints.fitted.own import OwnModel
from fsconstraints.fitted.points import PointScale
from fsconstraints.io.codec import Codec, stored_labels
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.versioned import ModelFormat

FORMAT = ModelFormat(
    "fsconstraints-model",
    1,
    what="a set's saved model",
    advice="Name another file. The models of automl and acquire go with their own --model.",
)
NEIGHBOURS = (
    "A model of nearest neighbours is its training rows, so it is not saved. Use another model, "
    "such as lightgbm."
)
_ARRAYS = "arrays.bin"


@functools.cache
def _codec() -> Codec:
    """The stored names never change. After renaming a field, write `stored_name=new_name`."""
    from fsconstraints.evaluation.linear.bins import WoeBins
    from fsconstraints.evaluation.linear.coding import Coding
    from fsconstraints.evaluation.linear.logs import Logarithm
    from fsconstraints.evaluation.linear.predictor import LinearPredictor, Uncertainty
    from fsconstraints.evaluation.linear.splines import Spline

    classes: dict[str, tuple[type, str]] = {
        "column": (ColumnSchema, "name kind levels"),
        "point_scale": (PointScale, "base_score base_odds pdo good rounded"),
        "same_for_all": (SameForAll, "value"),
        "each_target": (EachTarget, "parts"),
        "boosted": (Boosted, "booster encoder start scale of_hazard"),
        "lightgbm": (BoosterText, "text"),
        "on_encoded": (OnEncoded, "encoder model places scale"),
        "affine": (Affine, "coefficients intercepts softmax"),
        "trees": (
            Trees,
            "roots outputs n_outputs features thresholds gap_goes_left children leaves",
        ),
        "encoder": (Encoder, "numbers lookups owners coded order"),
        "bins": (Bins, "edges"),
        "ranks": (Ranks, "knots"),
        "standard": (Standard, "units means spreads flagged"),
        "linear": (
            LinearPredictor,
            "name coding columns coefficients classes n_classes target_scale uncertainty",
        ),
        "uncertainty": (Uncertainty, "covariance spare pvalues separated"),
        "coding": (Coding, "start numbers flagged units centres spreads bins splines logs"),
        "logarithm": (Logarithm, "shift floor"),
        "woe_bins": (WoeBins, "is_category cuts values places woe rows events freedom is_flag"),
        "spline": (Spline, "knots mix"),
    }
    return Codec(classes, prepare=_storable)


def _storable(value: Any) -> Any:
    if isinstance(value, NearestRows):
        raise Error(NEIGHBOURS)
    if isinstance(value, OwnModel):
        raise Error(
            f"Your own {type(value.estimator).__name__} cannot be saved, as a saved model holds "
            "no code. Store the model with joblib.dump, or give ModelScore a model by its name."
        )
    return BoosterText(value.model_to_string()) if hasattr(value, "model_to_string") else value


def write(file: File, model: Mapping[str, Any]) -> None:
    """Write the fields of a `FittedModel`."""
    arrays, inputs, encode = io.BytesIO(), model["_inputs"], _codec().encode
    manifest = {
        **{key: model[key] for key in ("name", "task", "features", "targets")},
        "predictor": encode(model["_predictor"], arrays),
        "classes": None if model["_classes"] is None else stored_labels(model["_classes"]),
        "labels": model["_labels"],
        "ranges": model["_ranges"],
        "point_scale": encode(model["_scale"]),
        "read": encode(inputs.read),
        "inputs": encode(inputs.features),
        "width": inputs.width,
        "formulas": None if inputs.formulas is None else inputs.formulas.to_dict(),
        "spelling": inputs.spelling.to_dict(),
    }
    FORMAT.write(file, manifest, {_ARRAYS: arrays.getvalue()})


def fields_of(
    manifest: Mapping[str, Any],
    members: Mapping[str, bytes],
    formulas_of: Callable[[Mapping[str, Any]], SetFormulas],
) -> tuple[Any, ...]:
    """The fields of a `FittedModel` in their order, from what `FORMAT.read` yields."""
    decode, labels, formulas = _codec().decode, manifest["classes"], manifest["formulas"]
    inputs = ModelInputs(
        decode(manifest["read"]),
        decode(manifest["inputs"]),
        manifest["width"],
        formulas and formulas_of(formulas),
        Spelling.of(manifest["spelling"]),
    )
    predictor = decode(manifest["predictor"], members[_ARRAYS])
    _check_bounds(predictor)
    return (
        str(manifest["name"]),
        str(manifest["task"]),
        tuple(manifest["features"]),
        tuple(manifest["targets"]),
        labels and np.array(labels["values"], labels["type"]),
        inputs,
        predictor,
        {name: (float(low), float(high)) for name, (low, high) in manifest["ranges"].items()},
        decode(manifest["point_scale"]),
        tuple(manifest["labels"]),
    )


def _check_bounds(predictor: Any) -> None:
    """Refuse trees that lead outside their arrays, as the kernel that walks them checks nothing."""
    for part in predictor.parts if isinstance(predictor, EachTarget) else [predictor]:
        if isinstance(part, OnEncoded) and isinstance(part.model, Trees):
            width = len(part.encoder.order)
            if not part.model.is_sound(width):
                raise ValueError("a tree leads nowhere")
