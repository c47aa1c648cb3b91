"""Adds derived features to a problem's table, and checks that they cannot leak anything."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from fsconstraints import dsl
from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import Split
from fsconstraints.data.table import as_frame, type_column
from fsconstraints.problem.lineage import Carried, Sources, all_sources


@runtime_checkable
class Derived(Protocol):
    """What a problem needs of `engineer.formulas.Formulas`, which it may not import."""

    @property
    def sources(self) -> Sources: ...

    def compute(self, X: Any) -> pd.DataFrame: ...

    def saw_test_rows(self, dataset: Dataset, split: Split) -> bool | None: ...


def widened(X: Any, derived: Any) -> tuple[Any, Sources]:
    """Add the derived columns that the table lacks. Return it with each one's sources."""
    if derived is None:
        return X, {}
    if isinstance(derived, Carried):
        return X, derived.sources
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


def checked_sources(
    given: Sources, dataset: Dataset, derived: Any, program: dsl.Program, attributes: Any
) -> Sources:
    """Return the sources of the derived features that are not ignored.

    It is an error if one of them uses a column that is no feature, or was learnt from held-out
    rows.
    """
    sources = all_sources(dataset._frame, program, attributes, given, dataset.other_columns)
    if (named := [name for name in sources if name not in given]) and not isinstance(
        derived, Carried
    ):
        dataset.notices.append(
            "These columns are named as formulas of others, so the rules see their sources: "
            f"{listed(named)}."
        )
    sources = taking_part(sources, dataset)
    if sources and len(dataset.test):
        dataset.notices += check_unseen(derived, dataset, (dataset.train, dataset.test))
    return sources


def taking_part(sources: Sources, dataset: Dataset) -> Sources:
    """Those of the derived features that are not ignored. Their sources must be features too."""
    others = dataset.other_columns
    kept = {name: its for name, its in sources.items() if name not in others}
    for name, its in kept.items():
        if barred := [source for source in its if source in others]:
            raise Error(
                f"The derived feature {name!r} uses {barred[0]!r}, which is {others[barred[0]]}. "
                "Ignore that feature too, or make the features again without that column."
            )
    return kept


def check_unseen(derived: Any, dataset: Dataset, split: Split) -> list[str]:
    """Raise if the formulas were made from the split's test rows. Return a notice if unknown."""
    formulas = getattr(derived, "formulas_", derived)
    saw = formulas.saw_test_rows(dataset, split) if isinstance(formulas, Derived) else None
    if saw:
        raise Error(
            "The search for the derived features saw the rows to test on, so scores would be too "
            "high. Give both searches the same holdout, seed, groups and time, or cross-validate "
            "a pipeline that starts with FeatureEngineer."
        )
    unknown = (
        "The derived features have no record of the rows that they were made from. If their "
        "search saw the test rows, scores on those are too high."
    )
    return [unknown] if saw is None else []
