"""From trees to finished features: their names, their limits and their stand-ins for gaps."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.aggregates import Aggregate
from fsconstraints.engineer.formulas import Feature, Formulas
from fsconstraints.engineer.notation import show
from fsconstraints.engineer.scaling import LARGEST, fences, finite_median, round_quantiles, z_scores
from fsconstraints.engineer.trees import (
    COUNT,
    LOOKUP,
    MEAN,
    Operation,
    Tree,
    TreeEvaluator,
    call,
    columns,
    numeric_columns,
    operations,
)
from fsconstraints.problem.lineage import numbered_name

_NAME = re.compile(r"[\w(][\w .()+*/^-]{,59}")
"""Such a formula is its own name. LightGBM refuses some other signs, and spreadsheets run some."""
_WORDS = re.compile(r"[^\W\d][\w .]*")
"""Without backticks, any other source could be misread as a number or a formula."""
_HUGE = 1e5
_BEYOND = 0.25
"""No value lies further outside the training values than this share of their range."""
_FOLLOWED = 0.2
"""With a lower R2, the few rows beyond the fences cannot show that the target follows them."""


def finished(trees: Sequence[Tree], dataset: Dataset, rows: Ints) -> Formulas:
    """Turn trees into named features. Every stored number comes from these rows."""
    sources = sorted({name for tree in trees for name in numeric_columns(tree)})
    block = dataset.table.take(rows).block([dataset.names.index(name) for name in sources])
    fills = dict(zip(sources, map(finite_median, block), strict=True))
    numbers, tables = dict(zip(sources, block, strict=True)), dict[str, Aggregate]()

    def aggregate(tree: Operation) -> Floats:
        category = pd.DataFrame(dataset.original([str(tree.args[-1])], rows)).iloc[:, 0]
        if tree.op == LOOKUP:
            return Aggregate.of_lookup(tree)(category)
        values = numbers[str(tree.args[0])] if tree.op == MEAN else None
        tables[show(tree)] = Aggregate.fit(category, values)
        return tables[show(tree)](category)

    evaluate = TreeEvaluator.filling(numbers, fills, aggregate)
    quantity = dataset.target.values[rows] if dataset.target.classes is None else None
    taken, features = {*dataset.columns, *dataset.other_columns}, []
    for tree in trees:
        tree = _moderate(tree, evaluate)
        taken.add(name := _name(tree, taken))
        low, high = _limits(values := evaluate(tree), quantity)
        features.append(Feature(name, tree, low, high, min(max(finite_median(values), low), high)))
    return Formulas(tuple(features), fills, aggregates=tables)


def _moderate(tree: Tree, evaluate: TreeEvaluator) -> Tree:
    """Scale down a formula far larger than its sources, which would swamp them in some models.

    One that lies so far from 0 that single precision would merge its values is centred first.
    """
    low, high = np.ravel(fences(evaluate(tree), False))
    if abs(low) > _HUGE * (high - low):
        (middle,) = round_quantiles(np.array([low, high]), (0.5,))
        tree = call("-" if middle > 0 else "+", tree, abs(middle))
    parts = tree, *numeric_columns(tree)
    own, *sources = (np.ptp(fences(evaluate(part), False)) for part in parts)
    if own > _HUGE and own > 10 * max(np.nan_to_num(sources), default=math.inf):
        return call("/", tree, 10.0 ** math.floor(math.log10(own)))
    return tree


def _name(tree: Tree, taken: Collection[str]) -> str:
    text = show(tree).replace("`", "")
    plain = all(_WORDS.fullmatch(name) for name in columns(tree))
    plain &= not (
        operations(tree, MEAN, COUNT) and any(" by " in f" {name} " for name in columns(tree))
    )
    own = [text] if plain and _NAME.fullmatch(text) else []
    used = {int(found[1]) for name in taken if (found := re.match(r"formula_(\d{1,9})\b", name))}
    numbered = (
        numbered_name(n, sorted(columns(tree))) for n in itertools.count(1) if n not in used
    )
    return next(name for name in itertools.chain(own, numbered) if name not in taken)


def _limits(values: Floats, quantity: Floats | None) -> tuple[float, float]:
    """Return the formula's range with a margin, within its fences unless the target follows it."""
    finite = np.abs(values) < LARGEST
    least, most = (values[finite].min(), values[finite].max()) if finite.any() else (0.0, 0.0)
    low, high = (fence.item() for fence in fences(values, in_random_order=False))
    if math.isnan(low) or (
        quantity is not None and _follows(quantity[finite], values[finite], low, high)
    ):
        low, high = -math.inf, math.inf
    margin = _BEYOND * (most - least)
    low, high = max(low, least - margin), min(high, most + margin)
    places = 2 - math.floor(math.log10(high - low or 1))
    return round(float(low), places), round(float(high), places)


def _follows(quantity: Floats, values: Floats, low: float, high: float) -> bool:
    target, free, held = z_scores(np.array([quantity, values, values.clip(low, high)]), len(values))
    return bool(np.mean(target * free) ** 2 >= max(np.mean(target * held) ** 2, _FOLLOWED))
