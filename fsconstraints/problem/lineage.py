"""Keeps track of which columns of a table are derived, and from which other columns.

Only a column's name survives scalers, polars and files, so the name holds the sources, as in
`weight / height^2` or `formula_1(weight & height)`. An array has no names, so it carries the
sources in an attribute.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints import dsl
from fsconstraints.core.errors import Error
from fsconstraints.problem.formula_names import SOURCE_SEPARATOR, sources_in_names

Sources = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Carried:
    """The sources of derived columns that an array brought along in its attribute."""

    sources: Sources

    @classmethod
    def by(cls, X: Any) -> Carried:
        """Read the sources from an estimator's input. Most inputs have none."""
        return cls(vars(X).get("_derived_from", {}) if hasattr(X, "__dict__") else {})


class WiderArray(np.ndarray[Any, Any]):
    """An array that remembers the sources of its derived columns, also in a slice of its rows."""

    _derived_from: Sources

    def __array_finalize__(self, parent: Any) -> None:
        if self.shape[1:] == getattr(parent, "shape", ())[1:]:
            self._derived_from = Carried.by(parent).sources

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return array[()] if scalar else array

    def __reduce__(self) -> tuple[Any, ...]:
        return carrying, (np.asarray(self), Carried.by(self).sources)


def carrying(matrix: Any, sources: Sources) -> Any:
    """Attach the sources of its columns x0, x1... to an array or a sparse matrix."""
    if sources:
        matrix = matrix.view(WiderArray) if isinstance(matrix, np.ndarray) else matrix
        matrix._derived_from = sources
    return matrix


def among(sources: Sources, kept: Sequence[int]) -> Sources:
    """Renumber the sources for an array that keeps only the columns at these positions.

    A source that is dropped gets a name which says so.
    """
    names = {f"x{old}": f"x{new}" for new, old in enumerate(kept)}
    return {
        names[name]: tuple(names.get(source, f"{source} of an earlier step") for source in its)
        for name, its in sources.items()
        if name in names
    }


def numbered_name(number: int, sources: Iterable[str]) -> str:
    """Make a name for a formula whose own text is too long or has unusual characters."""
    return f"formula_{number}({SOURCE_SEPARATOR.join(sources)})"


def all_sources(
    frame: pd.DataFrame,
    program: dsl.Program,
    attributes: Any,
    given: Sources,
    skipped: Collection[str] = (),
) -> Sources:
    """Return the sources of each derived column, whether they are given or shown by its name.

    Sources matter only to rules and costs, so without those no name is read.
    """
    if not given and not program.entries and attributes is None:
        return {}
    columns = set(map(str, frame.columns.tolist()))
    if not program.entries and attributes is None:
        return _flattened({name: its for name, its in given.items() if columns.issuperset(its)})
    for name, its in given.items():
        if gone := [source for source in its if source not in columns]:
            raise Error(
                f"The column {name} is computed from {gone[0]}, which the table lacks, so the "
                "rules cannot see it. Keep that column."
            )
    named = sources_in_names(frame, program, attributes, {*given, *skipped})
    return _flattened({**given, **named})


def _flattened(sources: Sources) -> Sources:
    """Replace each source that is itself derived with its own sources."""

    def own(name: str) -> Iterable[str]:
        parts = sources.get(name)
        return [name] if parts is None else itertools.chain.from_iterable(map(own, parts))

    return {name: tuple(dict.fromkeys(own(name))) for name in sources}
