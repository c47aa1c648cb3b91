"""Recognises derived columns by their names, such as `weight / height^2`.

Such a name could also be an accident, so in case of doubt the column's values must confirm it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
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

SOURCE_SEPARATOR = " & "
_MOST_ROWS, _PROBES = 1000, 100
_NUMBERED = re.compile(r"formula_\d+(?:\((.+)\))?", re.DOTALL)
_PREFIX = re.compile(r"\w+__(?=.)")
"""A `ColumnTransformer` puts its steps' names in front."""
_FUNCTION = re.compile(r"\b(?:sqrt|log|abs|tanh|missing)\(|\^2(?=$|\)| [-+*/] )")
_AGGREGATE = re.compile(r"\b(?:mean\(([\w .]+?)|count\(rows) by ([\w .]+)\)")
_OPERATOR = re.compile(r" [-+*/] ")
_SIGN = re.compile(r"formula_|\^2|\w\(| [-+*/] ")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


def sources_in_names(
    frame: pd.DataFrame, program: dsl.Program, attributes: Any, known: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """Return the sources of each column whose name is a formula. `known` columns are skipped."""
    names = list(map(str, frame.columns.tolist()))
    if not _SIGN.search("\n".join(names)):
        return {}
    found, columns, in_rules = {}, _Columns(frame, names), _named_in_rules(program)
    described = row_names(attributes, names)
    for position, name in enumerate(names):
        bare = _PREFIX.sub("", name, count=1) if _PREFIX.match(name) else name
        if name in known:
            continue
        if numbered := _NUMBERED.fullmatch(bare):
            if numbered[1]:
                found[name] = columns.sources(
                    name, columns.rejoined(numbered[1].split(SOURCE_SEPARATOR))
                )
            elif name not in in_rules | described and _follows_others(frame, position):
                raise Error(
                    f"The column {name!r} looks like a derived feature, but the rules cannot tell "
                    "its sources. Give its formulas as derived= or --formulas, or else rename it."
                )
        elif name not in in_rules and (aggregate := _AGGREGATE.search(bare)):
            parts = [part for part in aggregate.groups() if part]
            if any(columns.called(part) or columns.flags(part) for part in parts):
                found[name] = columns.sources(name, [*_operands(_AGGREGATE.sub("1", bare)), *parts])
        elif name not in in_rules and (parts := _operands(bare)) and not columns.is_power(bare):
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


def _operands(name: str) -> list[str]:
    """Return the column names in a formula as `FeatureEngineer` prints it, or else nothing."""
    if not (_FUNCTION.search(name) or _OPERATOR.search(name)):
        return []
    parts = [part.strip("()") for part in _OPERATOR.split(_FUNCTION.sub("", name))]
    names = [part for part in parts if not _NUMBER.fullmatch(part)]
    only_shifted = len(parts) == 2 and len(names) == 1 and name.startswith(f"{names[0]} ")
    odd = any(not re.fullmatch(r"[^\W\d][\w .]*", part) for part in names)
    return [] if only_shifted or odd else list(dict.fromkeys(names))


def _named_in_rules(program: dsl.Program) -> set[str]:
    """The columns that a rule other than `forbid` names. They are not taken for formulas."""
    nodes = (entry.node for entry in program.entries if isinstance(entry, Entry))
    rules = (syntax.core(node) for node in nodes if not isinstance(node, syntax.Broken))
    others = (rule for rule in rules if getattr(rule, "verb", "") != "forbid")
    parts = (part for rule in others for level in syntax.levels(rule) for part in level)
    return {part.text for part in parts if isinstance(part, syntax.Name)}


class _Columns:
    """Finds the table's columns by the names that a formula uses for them."""

    def __init__(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        self._frame, self._names = frame, {name: j for j, name in enumerate(names)}
        self._prefixed: dict[str, list[str]] = {}
        for name in filter(_PREFIX.match, names):
            self._prefixed.setdefault(_PREFIX.sub("", name, count=1), []).append(name)
        pairs = (name.split(" ") for name in names if name.count(" ") == 1)
        self._polynomial = any(a in self._names and self.called(b) for a, b in pairs)

    def called(self, name: str) -> list[str]:
        """Return the columns with this name, with or without a `ColumnTransformer`'s prefix."""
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
        """Join the pieces of any column name that was split because it holds the separator."""
        for end in range(1, len(pieces) + 1):
            if self.called(first := SOURCE_SEPARATOR.join(pieces[:end])):
                return [first, *self.rejoined(pieces[end:])]
        return list(pieces)

    def sources(self, name: str, parts: Sequence[str]) -> tuple[str, ...]:
        """Return the columns that these operands of a formula stand for. All must exist."""
        for part in parts:
            if not (self.called(part) or self.flags(part)):
                raise Error(
                    f"By its name, the column {name!r} is computed from {part!r}, which the table "
                    "lacks, so the rules cannot see it. Keep that column, or rename this one."
                )
        return tuple(each for part in parts for each in self.called(part) or self.flags(part))
