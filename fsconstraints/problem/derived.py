"""Derived features join the table, and the catalog learns their sources."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import as_frame, type_column
from fsconstraints.errors import Error

Sources = Mapping[str, tuple[str, ...]]


@runtime_checkable
class Derived(Protocol):
    @property
    def sources(self) -> Sources: ...

    def compute(self, X: Any) -> pd.DataFrame: ...


def widened(X: Any, derived: Any) -> tuple[Any, Sources]:
    """The table may hold the derived columns already, as one that `engineer` wrote does."""
    if derived is None:
        return X, {}
    if not isinstance(formulas := getattr(derived, "formulas_", derived), Derived):
        raise Error(
            "derived must be a FeatureEngineer after its fit, its formulas_, or what load_formulas "
            f"returns, not this {'unfitted ' * hasattr(derived, 'fit')}{type(derived).__name__}."
        )
    frame = as_frame(X)
    made = formulas.compute(frame)
    for name in made.columns.intersection(frame.columns):
        if not np.allclose(type_column(frame[name]).values, made[name], rtol=1e-5, atol=0):
            raise Error(f"The table's column {name!r} differs from its formula. Drop or rename it.")
    missing = made.columns.difference(frame.columns, sort=False)
    return pd.concat([frame, made[missing]], axis=1), formulas.sources


def checked_sources(sources: Sources, dataset: Dataset) -> Sources:
    """Those of the derived features that take part. None may smuggle in what is no feature."""
    others = dataset.other_columns
    taking_part = {name: its for name, its in sources.items() if name not in others}
    for name, its in taking_part.items():
        if barred := [source for source in its if source in others]:
            raise Error(
                f"The derived feature {name!r} uses {barred[0]!r}, which is {others[barred[0]]}. "
                "Ignore that feature too, or make the features again without that column."
            )
    if taking_part and len(dataset.test):
        dataset.notices.append(
            "The derived features were made beforehand. If their search saw the held-out rows, "
            "held-out scores are too high."
        )
    return taking_part
