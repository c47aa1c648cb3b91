"""A table file with an AutoML model's predictions beside its rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fsconstraints.fitted.predictions import class_columns, with_predictions
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.table import ReadOptions
from fsconstraints.rl.automl.model import AutoModel


def predicted_file(
    model: AutoModel,
    file: File,
    given: ReadOptions,
    output: Path,
    tell: Callable[[list[str]], None],
) -> bytes:
    """The content for `output`. Columns that are not read may hold anything."""
    inputs, earlier = [each for each in model.inputs if each], Spelling.of(model.spelling)
    return with_predictions(inputs, earlier, partial(_columns, model), file, given, output, tell)


def _columns(model: AutoModel, frame: pd.DataFrame) -> pd.DataFrame:
    scores = model.scores(frame)
    if model.classes is None:
        return pd.DataFrame({f"predicted {model.target}": scores[:, 0]})
    labels = np.array(model.spelling.get("labels") or model.classes)
    return class_columns(model.target, labels, scores, scores.argmax(axis=1))
