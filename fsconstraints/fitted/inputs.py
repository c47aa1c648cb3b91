"""Reads a set's features from a new table, and computes those that are derived."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.data.schema import ColumnSchema, conform, find_columns
from fsconstraints.data.table import Table, as_frame, is_frame, sparse_columns
from fsconstraints.io.tables.cells import Spelling


class SetFormulas(Protocol):
    """What a model needs of `engineer.formulas.Formulas`."""

    @property
    def sources(self) -> dict[str, tuple[str, ...]]: ...

    def compute(self, X: Any) -> pd.DataFrame: ...

    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """The columns that a model reads, and the features that they become."""

    read: tuple[ColumnSchema, ...]
    """The columns of a new table that are read, in the order of the training table."""
    features: tuple[ColumnSchema, ...]
    """The columns of the predictor, in its order."""
    width: int | None = None
    """The number of columns of the training table, if that was an array."""
    formulas: SetFormulas | None = None
    spelling: Spelling = field(default_factory=Spelling)
    """How the training file wrote its numbers, dates and gaps."""

    def frame(self, X: Any) -> pd.DataFrame:
        """The table as a frame, with the derived features computed from its columns."""
        if isinstance(X, dict | pd.Series):
            raise Error("Give the rows as a table. For one row, use pandas.DataFrame([row]).")
        is_sparse = hasattr(X, "tocsc") and X.ndim == 2
        frame = sparse_columns(X, {each.name for each in self.read}) if is_sparse else as_frame(X)
        width = (X if is_sparse else frame).shape[1]
        if not is_frame(X) and self.width not in (None, width):
            raise Error(
                f"The model was fitted on an array of {self.width} columns, and this one has "
                f"{width}. Give all of them, or a frame that names them x0, x1 and so on."
            )
        if self.formulas is None:
            return frame
        needed = {name for names in self.formulas.sources.values() for name in names}
        keys = [c.name for c in self.read if c.name in needed and c.kind == "categories"]
        sources = [column for column in self.read if column.name in needed.difference(keys)]
        values = conform(sources, frame, self.spelling).values
        numbers = pd.DataFrame({c.name: v for c, v in zip(sources, values, strict=True)})
        for name, at in zip(keys, find_columns(keys, frame), strict=True):
            numbers[name] = frame.iloc[:, at].array  # Formulas match a category by its labels.
        made = self.formulas.compute(numbers).set_axis(frame.index)
        return pd.concat([frame.drop(columns=made.columns, errors="ignore"), made], axis=1)

    def table(self, frame: pd.DataFrame) -> Table:
        """The predictor's columns, from what `frame` returned."""
        return conform(self.features, frame, self.spelling, new_apart=True)
