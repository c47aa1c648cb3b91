"""A model as a file: JSON and raw arrays, so that loading runs no code and needs no library's
version. The names of the parts and of their fields are the format."""

from __future__ import annotations

import dataclasses
import io
import math
from typing import Any

import numpy as np

from fsconstraints.io.archive import Format, stored_labels
from fsconstraints.io.files import File
from fsconstraints.rl.automl.encoding import Encoder
from fsconstraints.rl.automl.ensemble import Blend, Ensemble
from fsconstraints.rl.automl.fitting import Classes, Fitted, Scale
from fsconstraints.rl.automl.leaderboard import Leaderboard
from fsconstraints.rl.automl.model import Model
from fsconstraints.rl.automl.predictors import Kernel, Neighbours, Network, Trees
from fsconstraints.rl.automl.schema import Input
from fsconstraints.rl.automl.store import Run
from fsconstraints.rl.automl.trials import Member

FORMAT = Format("fsconstraints-automl", 1)

_PARTS: dict[str, type] = {
    "input": Input,
    "ensemble": Ensemble,
    "blend": Blend,
    "member": Member,
    "fitted": Fitted,
    "encoder": Encoder,
    "scale": Scale,
    "classes": Classes,
    "trees": Trees,
    "network": Network,
    "kernel": Kernel,
    "neighbours": Neighbours,
}
_NAMES = {kind: name for name, kind in _PARTS.items()}
_ARRAYS = "arrays.bin"


def save(model: Model, file: File) -> None:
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
        "inputs": _packed(model.inputs, arrays),
        "ensemble": _packed(model.ensemble, arrays),
    }
    FORMAT.write(file, manifest, {_ARRAYS: arrays.getvalue()})


def load(file: File) -> Model:
    with FORMAT.read(file) as (manifest, members):
        labels, run = manifest["classes"], manifest["run"]
        model = Model(
            tuple(manifest["columns"]),
            bool(manifest["named"]),
            _unpacked(manifest["inputs"], b""),
            str(manifest["target"]),
            labels and np.array(labels["values"], labels["type"]),
            float(manifest["unit"]),
            _unpacked(manifest["ensemble"], members[_ARRAYS]),
            Leaderboard.from_dict(manifest["leaderboard"]),
            run and Run.from_dict(run),
            dict(manifest["spelling"]),
        )
        _check(model)
        return model


def _packed(part: Any, arrays: io.BytesIO) -> Any:
    if isinstance(part, np.ndarray):
        start = arrays.tell()
        arrays.write(part.tobytes())
        return {"array": [part.dtype.str, part.shape, start]}
    if isinstance(part, tuple):
        return [_packed(each, arrays) for each in part]
    if dataclasses.is_dataclass(part):
        fields = {name: _packed(value, arrays) for name, value in vars(part).items()}
        return {_NAMES[type(part)]: fields}
    return part


def _unpacked(content: Any, arrays: bytes) -> Any:
    match content:
        case {"array": [dtype, shape, start]}:
            flat = np.frombuffer(arrays, dtype, math.prod(shape), start)
            return flat.astype(flat.dtype.newbyteorder("=")).reshape(shape)
        case list():
            return tuple(_unpacked(each, arrays) for each in content)
        case dict():
            ((kind, fields),) = content.items()
            return _PARTS[kind](**{name: _unpacked(v, arrays) for name, v in fields.items()})
    return content


def _check(model: Model) -> None:
    """A row of gaps must get through. Trees are looked at first, as a bad one would crash."""
    row = np.full((1, len(model.inputs)), np.nan)
    for fitted in (fitted for member in model.ensemble.members for fitted in member.models):
        trees = fitted.predictor
        if isinstance(trees, Trees) and not trees.is_sound(fitted.encoder(row).shape[1]):
            raise ValueError("a tree leads nowhere")
    if model.ensemble(row).shape != (1, 1 if model.classes is None else len(model.classes)):
        raise ValueError("the outputs do not match the classes")
