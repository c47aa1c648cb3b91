"""Sample weights, which a model's fits and scores use."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.arrays import Floats
from fsconstraints.data.dataset import Dataset
from fsconstraints.errors import Error


def row_weights(dataset: Dataset, given: Any) -> Floats:
    """One weight for each of the dataset's rows, from values or a column's name."""
    series = dataset._in_view(dataset._series(given, "the weights column"))
    weights: Floats = pd.to_numeric(series, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise Error("Sample weights must be numbers from 0, with none missing and not all 0.")
    return weights
