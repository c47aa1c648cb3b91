"""The rows and columns that one search works on, clipped and standardised.

A block holds one column of the table, or one formula's values, in each of its rows.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.encoding import one_hot
from fsconstraints.data.splits import Design
from fsconstraints.data.table import Table, level_codes
from fsconstraints.data.target import Target
from fsconstraints.engineer.aggregates import Category
from fsconstraints.engineer.relevance import doubtful_columns
from fsconstraints.engineer.safety import Guard, plausible_range
from fsconstraints.engineer.scaling import (
    TAIL,
    clipped,
    imputed,
    leading_directions,
    rounded,
    standard,
    z_scores,
)
from fsconstraints.engineer.trees import LOOKUP, MEAN, Operation, Tree, TreeEvaluator, call

_SOURCES, _CATEGORIES, _CONTEXT, _PAIRED = 32, 8, 64, 1000
_LEVELS, _FEW_LEVELS = 64, 12
"""The most flags for one category. Larger categories may add as many to the context."""
_ALIKE = 4.0
_SOARS, _LAW, _PEAKS = 3.0, 0.95, 3
"""A target has a formula's pole if its extremes lie this many central ranges out, the formula alone
explains this share of it, and the two agree on so many of their most extreme rows."""


@dataclass(frozen=True, eq=False)
class SearchRows:
    """Arrays have the `n_train` rows to learn from first, and then any rows to validate on."""

    values: dict[str, Floats]
    """The columns that formulas may use, with their gaps filled."""
    gaps: dict[str, Flags]
    context: Floats
    """The table's most telling columns as numbers, one in each row."""
    Y: Floats
    """One standardised quantity, held within its fences, or a flag for each class."""
    n_train: int
    n_choices: int
    """How many columns those in `values` were picked from."""
    owners: Ints
    """The table's column that each row of the context comes from."""
    ranked: Ints
    """The usable columns, from the most telling on its own to the least."""
    categories: dict[str, Category]
    """The categories that formulas may use."""
    doubtful: frozenset[str]
    """The columns and categories that show no relation to the target on their own."""
    guard: Guard
    peaks: Ints
    """The training rows on which the target soars, as it would near a pole. Most have none."""
    table: Table
    """The columns behind the context and the categories as they are, for tree models."""
    names: dict[int, str]
    """The columns of `table`: the position of each in the dataset, and its name."""
    target: Target
    design_of_rows: Design

    def training(self) -> SearchRows:
        n, rows = self.n_train, np.arange(self.n_train)
        return replace(
            self,
            values={name: column[:n] for name, column in self.values.items()},
            gaps={name: column[:n] for name, column in self.gaps.items()},
            categories={name: replace(c, codes=c.codes[:n]) for name, c in self.categories.items()},
            context=self.context[:, :n],
            Y=self.Y[:n],
            table=self.table.take(rows),
            target=self.target.take(rows),
            design_of_rows=self.design_of_rows.take(rows),
        )

    def is_safe(self, tree: Tree) -> bool:
        """Whether the formula has no pole or jump, other than a pole that the target has too."""
        if self.guard.is_smooth(tree):
            return True
        if not len(self.peaks):
            return False
        values = self.block([tree])[0, : self.n_train]
        shared = np.isfinite(values).all() and np.isin(_extremes(values, _PEAKS), self.peaks).all()
        return bool(shared) and self.is_law(tree)

    def is_law(self, tree: Tree) -> bool:
        """Whether the formula alone explains nearly all of a quantity."""
        values, Y = standard(self.block([tree])[0, : self.n_train]), self.Y[: self.n_train]
        return Y.shape[1] == 1 and bool(np.mean(values * Y[:, 0]) ** 2 >= _LAW)

    def divisor(self, name: str) -> Tree:
        """Return the column or, if it comes close to zero from above, the column plus a step."""
        values = self.values[name][: self.n_train]
        if values.min() < 0 or self.guard.is_smooth(call("/", 1.0, name)) or not values.any():
            return name
        return call("+", name, rounded(float(np.quantile(values[values > 0], 0.25)), 1))

    def are_alike(self, a: str, b: str) -> bool:
        """Whether two columns have so similar a spread that their difference may mean something."""
        return self._spreads[a] / _ALIKE < self._spreads[b] < self._spreads[a] * _ALIKE

    @cached_property
    def _spreads(self) -> dict[str, float]:
        return {name: np.ptp(np.quantile(v, [0.05, 0.95])) for name, v in self.values.items()}

    def shuffled(self, name: str) -> SearchRows:
        """Return the sample with one column or category in reverse, as rows have a random order."""
        if name in self.values:
            values = self.values | {name: self.values[name][::-1]}
            return replace(self, values=values, gaps=self.gaps | {name: self.gaps[name][::-1]})
        category = replace(self.categories[name], codes=self.categories[name].codes[::-1])
        return replace(self, categories=self.categories | {name: category})

    def bare(self) -> SearchRows:
        """Return the sample without the context."""
        return replace(self, context=self.context[:0])

    def block(self, trees: Sequence[Tree]) -> Floats:
        evaluate = TreeEvaluator(self.values, self.gaps, self._aggregate)
        block = np.empty((len(trees), len(self.Y)))
        for row, tree in zip(block, trees, strict=True):
            row[:] = evaluate(tree)
        return block

    def _aggregate(self, tree: Operation) -> Floats:
        name, category = str(tree.args[0]), self.categories[str(tree.args[-1])]
        if tree.op == LOOKUP:
            return category.looked_up(tree)
        values = np.where(self.gaps[name], np.nan, self.values[name]) if tree.op == MEAN else None
        return category.by_row(values, self.n_train)

    def design(self, trees: Sequence[Tree], outliers: bool = False) -> Floats:
        """Return the context and these formulas, clipped and scaled by the training rows.

        With `outliers` the table's own columns are not clipped, as a user's model meets them.
        """
        context = self.context if outliers else clipped(self.context, self.n_train)
        formulas = clipped(self.block(trees), self.n_train)
        return z_scores(np.vstack([context, formulas]), self.n_train)


def _extremes(values: Floats, count: int) -> Ints:
    return np.argsort(-np.abs(values - np.median(values)), kind="stable")[:count]


def _peaks(target: Target) -> Ints:
    """Return the most extreme rows of a quantity that soars, and else none."""
    values = target.values / (np.abs(target.values).max() or 1)
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    soars = target.classes is None and np.abs(values - middle).max() > _SOARS * (high - low)
    return _extremes(values, int(soars) * max(2 * _PEAKS, int(TAIL * len(values))))


def draw(
    dataset: Dataset, usable: Ints, allowed: Callable[[str], bool], train: Ints, test: Ints
) -> SearchRows:
    """Make a sample whose columns are picked by `train` alone. Formulas may use those allowed."""
    rows, n = np.r_[train, test], len(train)
    table, Y = dataset.table.take(rows), _target(dataset, rows, n)
    numeric = usable[table.levels[usable] == 0]
    numbers = imputed(table.block(numeric), n)
    categories = usable[table.levels[usable] > 0]
    flags = [_flags(table.column(j).values) for j in categories]
    owners = np.r_[numeric, categories.repeat([len(each) for each in flags])]
    context = np.vstack([numbers, *flags])
    scaled = z_scores(clipped(context[:, :n], n), n)
    strength = np.abs(scaled @ (Y[:n] - Y[:n].mean(axis=0))).max(axis=1)
    varied = np.flatnonzero(scaled[: len(numeric)].any(axis=1))
    ranked = varied[_promising(scaled[varied], strength[varied], Y[:n])]
    wanted = (at for at in ranked.tolist() if allowed(dataset.names[numeric[at]]))
    sources = sorted(itertools.islice(wanted, _SOURCES))
    by_strength = pd.unique(owners[np.argsort(-strength, kind="stable")])
    strength[sources] = np.inf
    best, rest = np.split(np.argsort(-strength, kind="stable"), [_CONTEXT])
    # Without a flag for each town, say, formulas would be chosen only to tell the towns apart.
    kept = np.sort(np.r_[best, rest[table.levels[owners[rest]] > _FEW_LEVELS][:_LEVELS]])
    values = {dataset.names[numeric[at]]: numbers[at] for at in sources}
    gaps = {dataset.names[j]: ~np.isfinite(table.column(j).values) for j in numeric[sources]}
    usable_keys = (j for j in by_strength if table.levels[j] and allowed(dataset.names[j]))
    keys = sorted(itertools.islice(usable_keys, _CATEGORIES))
    key_names = [dataset.names[j] for j in keys]
    texts = pd.DataFrame(dataset.original(key_names, rows))
    by_name = {name: Category.of(texts.iloc[:, k]) for k, name in enumerate(key_names)}
    everywhere = dataset.table.take(dataset.train)
    ranges = {
        dataset.names[j]: plausible_range(everywhere.column(j).values) for j in numeric[sources]
    }
    picked, target = sorted({*owners[kept].tolist(), *keys}), dataset.target.take(rows)
    return SearchRows(
        values, gaps, context[kept], Y, n, len(varied), owners[kept], by_strength,
        categories=by_name,
        doubtful=doubtful_columns(values, by_name, Y[:n]),
        guard=Guard(ranges, {name: column[:n] for name, column in values.items()}),
        peaks=_peaks(dataset.target.take(train)),
        table=table.pick(picked),
        names={j: dataset.names[j] for j in picked},
        target=target if target.classes is not None else replace(target, values=Y[:, 0]),
        design_of_rows=dataset.design.take(rows),
    )  # fmt: skip


def _target(dataset: Dataset, rows: Ints, n_train: int) -> Floats:
    values, classes = dataset.target.values[rows], dataset.target.classes
    if classes is not None:
        return one_hot(values, np.arange(len(classes)))
    values = values / (np.abs(values).max() or 1)
    return z_scores(clipped(values[None], n_train), n_train).T


def _flags(codes: Floats) -> Floats:
    pooled = level_codes(codes, _LEVELS)
    return one_hot(np.arange(pooled.max() == 1, pooled.max() + 1), pooled)


def _promising(scaled: Floats, strength: Floats, Y: Floats) -> Ints:
    """Rank the columns, in turns by what they tell alone and in a product or a ratio."""
    alone = np.argsort(-strength, kind="stable")
    if len(alone) <= _SOURCES:
        return alone
    signal = leading_directions(Y - Y.mean(axis=0))[:, 0]
    some = scaled[alone[:_PAIRED]].astype(np.float32)
    with np.errstate(divide="ignore"):
        partners = np.vstack([some, standard(1 / some)])
    pairs = np.abs((some * signal.astype(np.float32)) @ partners.T)
    pairs /= np.sqrt((some**2) @ (partners**2).T + 1e-9)
    pairs = np.maximum(*np.hsplit(pairs, 2))
    paired = alone[np.argsort(-np.maximum(pairs, pairs.T).max(axis=1), kind="stable")]
    return np.asarray(pd.unique(np.r_[np.c_[alone[: len(paired)], paired].ravel(), alone]))
