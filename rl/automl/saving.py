"""Saves and loads AutoML models as JSON and raw arrays, so that loading runs no code."""

from __future__ import annotations

import io

import numpy as np

from fsconstraints.data.schema import ColumnSchema
from fsconstraints.evaluation.trees import Trees
from fsconstraints.io.codec import Codec, stored_labels
from fsconstraints.io.files import File
from fsconstraints.io.versioned import ModelFormat
from fsconstraints.rl.automl.ensemble import Blend, Ensemble
from fsconstraints.rl.automl.fitting import ClassScores, Fitted, TargetScale
from fsconstraints.rl.automl.leaderboard import Leaderboard
from fsconstraints.rl.automl.model import AutoModel
from fsconstraints.rl.automl.predictors import Kernel, Neighbours, Network
from fsconstraints.rl.automl.preprocessing import Preprocessor
from fsconstraints.rl.automl.store import Run
from fsconstraints.rl.automl.trials import Member

FORMAT = ModelFormat("fsconstraints-automl", 1)

_CODEC = Codec(
    {
        "input": (ColumnSchema, "name kind levels"),
        "ensemble": (Ensemble, "members blend"),
        "blend": (Blend, "weights stack"),
        "member": (Member, "models shares calibration log_prior"),
        "fitted": (Fitted, "encoder predictor link"),
        "encoder": (
            Preprocessor,
            "numbers centres spreads categories lookups keeps_gaps gappy curved knots heights "
            "rotation",
        ),
        "scale": (TargetScale, "shift centre spread highest"),
        "classes": (ClassScores, "outputs seen n_classes"),
        "trees": (
            Trees,
            "roots outputs n_outputs features thresholds gap_goes_left children leaves",
        ),
        "network": (Network, "weights biases"),
        "kernel": (Kernel, "stretch centres smooth coefficients level"),
        "neighbours": (Neighbours, "stretch rows targets count"),
    }
)
"""The stored names never change. After renaming a field, write `stored_name=new_name` here."""
_ARRAYS = "arrays.bin"


def save(model: AutoModel, file: File) -> None:
    arrays = io.BytesIO()
    manifest = {
        "columns": model.columns,
        "named": model.named,
        "target": model.target,
        "classes": None if model.classes is None else stored_labels(model.classes),
        "unit": model.unit,
        "spelling": model.spelling,
        "leaderboard": model.leaderboard.to_dict(),
        "run": model.run and model.run.to_dict(),
        "inputs": _CODEC.encode(model.inputs, arrays),
        "ensemble": _CODEC.encode(model.ensemble, arrays),
    }
    FORMAT.write(file, manifest, {_ARRAYS: arrays.getvalue()})


def load(file: File) -> AutoModel:
    with FORMAT.read(file) as (manifest, members):
        labels, run = manifest["classes"], manifest["run"]
        model = AutoModel(
            tuple(manifest["columns"]),
            bool(manifest["named"]),
            _CODEC.decode(manifest["inputs"]),
            str(manifest["target"]),
            labels and np.array(labels["values"], labels["type"]),
            float(manifest["unit"]),
            _CODEC.decode(manifest["ensemble"], members[_ARRAYS]),
            Leaderboard.from_dict(manifest["leaderboard"]),
            run and Run.from_dict(run),
            dict(manifest["spelling"]),
        )
        _check(model)
        return model


def _check(model: AutoModel) -> None:
    """Refuse a damaged model by predicting a row of gaps. Trees come first, as they can crash."""
    row = np.full((1, len(model.inputs)), np.nan)
    for fitted in (fitted for member in model.ensemble.members for fitted in member.models):
        trees = fitted.predictor
        if isinstance(trees, Trees) and not trees.is_sound(fitted.encoder(row).shape[1]):
            raise ValueError("a tree leads nowhere")
    if model.ensemble(row).shape != (1, 1 if model.classes is None else len(model.classes)):
        raise ValueError("the outputs do not match the classes")
