"""Finished features: applied to any table, saved as text, and loaded without running code."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.answer import Part, SequenceAnswer
from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.records import picked
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import Split
from fsconstraints.data.table import as_frame, type_column
from fsconstraints.engineer.aggregates import Aggregate
from fsconstraints.engineer.notation import parse, show
from fsconstraints.engineer.seen import SeenRows
from fsconstraints.engineer.trees import (
    COUNT,
    LOOKUP,
    MEAN,
    Operation,
    Tree,
    TreeEvaluator,
    leaves,
    numeric_columns,
    operations,
)
from fsconstraints.io.files import File, write_whole
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.versioned import JsonFormat

FORMAT = JsonFormat(
    "fsconstraints formulas",
    version=2,
    what="a formulas file",
    advice="Write one with formulas_.save() or with engineer --save FILE.json.",
    max_bytes=2**22,
)


@dataclass(frozen=True)
class Feature:
    """The formula's value held between `low` and `high`, or `undefined` where it has none."""

    name: str
    tree: Tree = field(repr=False)
    low: float
    high: float
    undefined: float

    @property
    def formula(self) -> str:
        """The formula as text, with odd column names in backticks."""
        return show(self.tree)

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns that the formula uses, in the order in which it names them."""
        return tuple(dict.fromkeys(leaf for leaf in leaves(self.tree) if isinstance(leaf, str)))

    def to_sympy(self) -> Any:
        """Convert the formula for SymPy, say to typeset it with `sympy.latex`.

        Returns
        -------
        sympy.Expr
            The expression, with a real symbol for each column.
        """
        from fsconstraints.engineer.algebra import to_sympy

        return to_sympy(self.tree)

    def to_dict(self) -> dict[str, Any]:
        """Give the feature as a formulas file holds it.

        Returns
        -------
        dict
            The name, the formula and the three numbers.
        """
        return picked(self, "name", "formula", "low", "high", "undefined")


@dataclass(frozen=True)
class Formulas(SequenceAnswer[Feature]):
    """A sequence of new features, which can be computed for any table that has their sources.

    Attributes
    ----------
    features : tuple of Feature
        The features. Iterating over the object, or indexing it, gives them too.
    fills : mapping of str to float
        For each source column of numbers, the value that stands in for a missing or infinite cell.
    aggregates : mapping of str to Aggregate
        For each mean or count by category, its value in the common `levels` and in any `other`.
    sources : dict of str to tuple of str
        For each new column, the columns that it is computed from.
    """

    _listed = "features"

    features: tuple[Feature, ...] = ()
    fills: Mapping[str, float] = field(default_factory=dict)
    spelling: Spelling = field(default_factory=Spelling)
    """How the file that the command line searched wrote its numbers and dates."""
    seen: SeenRows | None = None
    """A record of the rows that their search learnt from."""
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Formulas({[feature.formula for feature in self]})"

    @property
    def sources(self) -> dict[str, tuple[str, ...]]:
        """For each new column, those that it is computed from."""
        return {feature.name: feature.sources for feature in self}

    @property
    def columns(self) -> tuple[str, ...]:
        """All the source columns."""
        return tuple(dict.fromkeys(name for feature in self for name in feature.sources))

    def compute(self, X: Any) -> pd.DataFrame:
        """Compute the new columns.

        Parameters
        ----------
        X : DataFrame or array
            A table that has the source columns, in any order. Other columns are ignored.

        Returns
        -------
        DataFrame
            The new columns alone, with the index of `X`.
        """
        frame = as_frame(X)
        labels = Catalog(map(str, frame.columns.tolist())).columns
        numbers = {name: _numbers(_source(frame, labels, name)) for name in self.fills}

        def aggregate(tree: Operation) -> Floats:
            table = Aggregate.of_lookup(tree) if tree.op == LOOKUP else self.aggregates[show(tree)]
            return table(_source(frame, labels, str(tree.args[-1])))

        evaluate = TreeEvaluator.filling(numbers, self.fills, aggregate)
        clipped = ((each, evaluate(each.tree).clip(each.low, each.high)) for each in self)
        columns = {each.name: np.nan_to_num(values, nan=each.undefined) for each, values in clipped}
        return pd.DataFrame(columns, frame.index, list(columns), dtype=float)

    def only(self, names: Collection[str]) -> Formulas:
        """Keep some of the features.

        Parameters
        ----------
        names : collection of str
            The features to keep. Other names are ignored.

        Returns
        -------
        Formulas
            They need only their own sources, and have no record of the search's rows.
        """
        kept = tuple(each for each in self if each.name in names)
        fills = {name: self.fills[name] for each in kept for name in numeric_columns(each.tree)}
        tables = {text: self.aggregates[text] for text in _aggregate_texts(kept)}
        return Formulas(kept, fills, self.spelling, None, tables)

    def saw_test_rows(self, dataset: Dataset, split: Split) -> bool | None:
        """Tell whether the search for the formulas saw any test row of a split.

        Parameters
        ----------
        dataset : Dataset
            The prepared table.
        split : pair of arrays
            The positions of the training rows and of the test rows.

        Returns
        -------
        bool or None
            None if that is not known.
        """
        return self.seen.any_tested(dataset, split) if self.seen else None

    def to_dict(self) -> dict[str, Any]:
        """Give the content of the file that `save` writes, as plain values.

        Returns
        -------
        dict
        """
        seen = ["seen"] if self.seen else []
        return FORMAT.head | picked(self, "features", "fills", "aggregates", *seen, "spelling")

    def parts(self) -> Iterator[Part]:
        yield f"{len(self) or 'No'} new feature{'s' * (len(self) != 1)}{':' if self else '.'}"
        for each in self:
            name = "" if each.name == each.formula.replace("`", "") else f"{each.name} = "
            yield f"  {name}{each.formula}   in [{each.low:.15g}, {each.high:.15g}]"

    def save(self, path: File) -> None:
        """Write the formulas to a file that `fsconstraints.load_formulas` opens.

        Parameters
        ----------
        path : str or Path
            The file, whose name must end in .json.
        """
        FORMAT.check_target(path)
        write_whole(path, f"{json.dumps(self.to_dict(), indent=2, ensure_ascii=False)}\n".encode())


def _source(frame: pd.DataFrame, labels: tuple[str, ...], name: str) -> pd.Series[Any]:
    if name not in labels:
        hint = suggest(name, labels)
        raise Error(f"The formulas need a column {name!r}, which the table lacks.{hint}")
    return frame.iloc[:, labels.index(name)].rename(name)


def _numbers(series: pd.Series[Any]) -> Floats:
    if (column := type_column(series)).levels:
        raise Error(
            f"The formulas need numbers in column {series.name!r}, but it holds text or "
            "categories. Convert it to numbers or, if it held dates, with pandas.to_datetime."
        )
    return column.values.astype(np.float64)


def _aggregate_texts(features: Iterable[Feature]) -> list[str]:
    return [show(part) for feature in features for part in operations(feature.tree, MEAN, COUNT)]


def load_formulas(file: File) -> Formulas:
    """Read saved formulas. Their text is parsed, and never run as code.

    Parameters
    ----------
    file : str or Path
        A file that `Formulas.save` or `fsconstraints engineer --save` wrote.

    Returns
    -------
    Formulas
        The features, to `compute` or to pass to `Problem` as `derived`.
    """
    return FORMAT.load(file, formulas_of)


def formulas_of(record: Mapping[str, Any]) -> Formulas:
    """Rebuild formulas from what their `to_dict` returned."""
    features = tuple(map(_feature, record["features"]))
    Catalog(feature.name for feature in features)  # Refuses a repeated name.
    sources = [name for feature in features for name in feature.sources]
    if clash := {feature.name for feature in features}.intersection(sources):
        raise Error(f"A new feature has the name of a source: {min(clash)!r}.")
    numeric = (name for feature in features for name in numeric_columns(feature.tree))
    fills = {name: _number(record["fills"], name) for name in numeric}
    tables = {text: _aggregate(record["aggregates"][text]) for text in _aggregate_texts(features)}
    seen = SeenRows.from_dict(record["seen"]) if "seen" in record else None
    return Formulas(features, fills, Spelling.of(dict(record.get("spelling", {}))), seen, tables)


def _aggregate(record: Mapping[str, Any]) -> Aggregate:
    levels = record["levels"]
    return Aggregate({level: _number(levels, level) for level in levels}, _number(record, "other"))


def _feature(record: Mapping[str, Any]) -> Feature:
    name, formula = record["name"], record["formula"]
    if not (isinstance(name, str) and isinstance(formula, str) and name):
        raise Error("Each feature needs a name and a formula, as text.")
    limits = (_number(record, key) for key in ("low", "high", "undefined"))
    feature = Feature(name, parse(formula), *limits)
    if not feature.sources or feature.low > feature.high:
        raise Error(f"The feature {name!r} needs a column in its formula, and low below high.")
    return feature


def _number(record: Mapping[str, Any], key: str) -> float:
    if type(number := record[key]) not in (int, float) or not math.isfinite(number):
        raise Error(f"{key!r} must be a finite number, not {number!r:.40}.")
    return float(number)
