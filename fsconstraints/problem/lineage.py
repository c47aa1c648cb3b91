"""How a table says which of its columns are derived, and from what.

A column's name is all that survives scalers, polars and files, so the name holds the sources:
`weight / height^2`, or `formula_1(weight & height)`. An array has no names, and carries them.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.data.attributes import row_names
from fsconstraints.data.table import type_column
from fsconstraints.dsl import syntax
from fsconstraints.dsl.program import Entry

Sources = Mapping[str, tuple[str, ...]]

_AND = " & "
_MOST_ROWS, _PROBES = 1000, 100
_NUMBERED = re.compile(r"formula_\d+(?:\((.+)\))?", re.DOTALL)
_PREFIX = re.compile(r"\w+__(?=.)")
"""A `ColumnTransformer` puts its steps' names in front."""
_FUNCTION = re.compile(r"\b(?:sqrt|log|abs|tanh|missing)\(|\^2(?=$|\)| [-+*/] )")
_AGGREGATE = re.compile(r"\b(?:mean\(([\w .]+?)|count\(rows) by ([\w .]+)\)")
_OPERATOR = re.compile(r" [-+*/] ")
_SIGN = re.compile(r"formula_|\^2|\w\(| [-+*/] ")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


@dataclass(frozen=True)
class Carried:
    """The sources that an estimator's input brought along, besides those in its names."""

    sources: Sources

    @classmethod
    def by(cls, X: Any) -> Carried:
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
    """An array or a sparse matrix that knows the sources of its columns x0, x1..."""
    if sources:
        matrix = matrix.view(WiderArray) if isinstance(matrix, np.ndarray) else matrix
        matrix._derived_from = sources
    return matrix


def among(sources: Sources, kept: Sequence[int]) -> Sources:
    """The sources once an array has only these columns. A lost source is named as such."""
    names = {f"x{old}": f"x{new}" for new, old in enumerate(kept)}
    return {
        names[name]: tuple(names.get(source, f"{source} of an earlier step") for source in its)
        for name, its in sources.items()
        if name in names
    }


def numbered_name(number: int, sources: Iterable[str]) -> str:
    """The name of a formula that is too long or too odd to be its own name."""
    return f"formula_{number}({_AND.join(sources)})"


def all_sources(
    frame: pd.DataFrame,
    program: dsl.Program,
    attributes: Any,
    given: Sources,
    skipped: Collection[str] = (),
) -> Sources:
    """Each derived column's sources among the plain columns, as given or as its name shows.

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
    return _flattened({**given, **_in_names(frame, program, attributes, {*given, *skipped})})


def _in_names(
    frame: pd.DataFrame, program: dsl.Program, attributes: Any, known: Collection[str]
) -> Sources:
    """The sources that the columns' names show and their values bear out, but for the `known`."""
    names = list(map(str, frame.columns.tolist()))
    if not _SIGN.search("\n".join(names)):
        return {}
    found, columns, spelled = {}, _Columns(frame, names), _spelled_out(program)
    described = row_names(attributes, names)
    for position, name in enumerate(names):
        bare = _PREFIX.sub("", name, count=1) if _PREFIX.match(name) else name
        if name in known:
            continue
        if numbered := _NUMBERED.fullmatch(bare):
            if numbered[1]:
                found[name] = columns.sources(name, columns.rejoined(numbered[1].split(_AND)))
            elif name not in spelled | described and _follows_others(frame, position):
                raise Error(
                    f"The column {name!r} looks like a derived feature, but the rules cannot tell "
                    "its sources. Give its formulas as derived= or --formulas, or else rename it."
                )
        elif name not in spelled and (aggregate := _AGGREGATE.search(bare)):
            parts = [part for part in aggregate.groups() if part]
            if any(columns.called(part) or columns.flags(part) for part in parts):
                found[name] = columns.sources(name, [*_operands(_AGGREGATE.sub("1", bare)), *parts])
        elif name not in spelled and (parts := _operands(bare)) and not columns.is_power(bare):
            absent = [part for part in parts if not columns.called(part)]
            surely = bool(_FUNCTION.search(bare)) and len(absent) < len(parts)
            if surely or described.issuperset(absent):
                sources = columns.sources(name, parts)
                ranks = _ranks(frame, [position, *map(names.index, sources)])
                if _roughness(ranks) < 1:
                    found[name] = sources
    return found


def _ranks(frame: pd.DataFrame, positions: Sequence[int]) -> Floats:
    """These columns' ranks from 0 to 1, in a sample of the rows. A gap ranks below all values."""
    rows = np.random.default_rng(0).permutation(len(frame))[:_MOST_ROWS]
    values = {i: type_column(frame.iloc[rows, j]).values for i, j in enumerate(positions)}
    return pd.DataFrame(values).rank(pct=True).fillna(-1).to_numpy(float)


def _roughness(ranks: Floats) -> float:
    """Below 1 if the first column may be a function of the others, or the rows are too few to say.

    A scaler changes a formula but keeps ranks. So each row's rank is predicted by a plane through
    its nearest rows, and the usual error is compared with what so many rows allow.
    """
    own, others = ranks[:, 0], ranks[:, 1:]
    n_rows, n_others = others.shape
    if n_rows < 3 * (k := 2 * n_others + 4):
        return 0
    apart = np.square(others[:_PROBES, None] - others).sum(axis=2)
    np.fill_diagonal(apart, np.inf)
    near = np.argpartition(apart, k, axis=1)[:, :k]
    offsets = others[near] - others[:_PROBES, None]
    planes = np.linalg.pinv(np.insert(offsets, 0, 1, axis=2)) @ own[near][..., None]
    error = np.median(np.abs(planes[:, 0, 0] - own[:_PROBES]))
    allowed = max(0.25, 0.1 * n_others) * (k / n_rows) ** (1 / n_others)
    return float(error / max(allowed, 0.02))


def _follows_others(frame: pd.DataFrame, position: int) -> bool:
    """Whether the column is clearly a function of the few that are most correlated with it."""
    others = [j for j, dtype in enumerate(frame.dtypes) if j != position and dtype.kind in "iufb"]
    own = frame.iloc[:, position]
    if own.dtype.kind != "f" or own.nunique() < max(30, len(own) // 4) or not others:
        return False
    ranks = _ranks(frame, [position, *others])
    centred = ranks - ranks.mean(axis=0)
    closest = 1 + np.argsort(-np.abs(centred[:, 0] @ centred[:, 1:]))
    return any(_roughness(ranks[:, [0, *closest[:n]]]) < 0.2 for n in (1, 2, 3))


def _flattened(sources: Sources) -> Sources:
    """A feature that is derived from derived features has their sources."""

    def own(name: str) -> Iterable[str]:
        parts = sources.get(name)
        return [name] if parts is None else itertools.chain.from_iterable(map(own, parts))

    return {name: tuple(dict.fromkeys(own(name))) for name in sources}


def _operands(name: str) -> list[str]:
    """The names in a formula as `FeatureEngineer` prints it. Nothing for any other name."""
    if not (_FUNCTION.search(name) or _OPERATOR.search(name)):
        return []
    parts = [part.strip("()") for part in _OPERATOR.split(_FUNCTION.sub("", name))]
    names = [part for part in parts if not _NUMBER.fullmatch(part)]
    only_shifted = len(parts) == 2 and len(names) == 1 and name.startswith(f"{names[0]} ")
    odd = any(not re.fullmatch(r"[^\W\d][\w .]*", part) for part in names)
    return [] if only_shifted or odd else list(dict.fromkeys(names))


def _spelled_out(program: dsl.Program) -> set[str]:
    """The columns that a rule other than `forbid` names. They are not taken for formulas."""
    nodes = (entry.node for entry in program.entries if isinstance(entry, Entry))
    rules = (syntax.core(node) for node in nodes if not isinstance(node, syntax.Broken))
    others = (rule for rule in rules if getattr(rule, "verb", "") != "forbid")
    parts = (part for rule in others for level in syntax.levels(rule) for part in level)
    return {part.text for part in parts if isinstance(part, syntax.Name)}


class _Columns:
    def __init__(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        self._frame, self._names = frame, {name: j for j, name in enumerate(names)}
        self._prefixed: dict[str, list[str]] = {}
        for name in filter(_PREFIX.match, names):
            self._prefixed.setdefault(_PREFIX.sub("", name, count=1), []).append(name)
        pairs = (name.split(" ") for name in names if name.count(" ") == 1)
        self._polynomial = any(a in self._names and self.called(b) for a, b in pairs)

    def called(self, name: str) -> list[str]:
        return [name] if name in self._names else self._prefixed.get(name, [])

    def flags(self, category: str) -> list[str]:
        """The columns such as `city_Oslo` that a one-hot encoder has put in a category's place."""
        pattern = re.compile(rf"(?:\w+__)?{re.escape(category)}_.+")
        named = filter(pattern.fullmatch, self._names)
        return [name for name in named if self._frame.iloc[:, self._names[name]].nunique() <= 2]

    def is_power(self, name: str) -> bool:
        """Whether it is one of the columns `a^2`, `a b`, `a b^2` of `PolynomialFeatures`."""
        return self._polynomial and name.endswith("^2") and not re.search(r"[-+*/(]", name)

    def rejoined(self, pieces: Sequence[str]) -> list[str]:
        """The names in a list, some of which may hold the sign that separates them."""
        for end in range(1, len(pieces) + 1):
            if self.called(first := _AND.join(pieces[:end])):
                return [first, *self.rejoined(pieces[end:])]
        return list(pieces)

    def sources(self, name: str, parts: Sequence[str]) -> tuple[str, ...]:
        for part in parts:
            if not (self.called(part) or self.flags(part)):
                raise Error(
                    f"By its name, the column {name!r} is computed from {part!r}, which the table "
                    "lacks, so the rules cannot see it. Keep that column, or rename this one."
                )
        return tuple(each for part in parts for each in self.called(part) or self.flags(part))
