"""The default quality: what each feature earns in a small LightGBM model.

A split's gain on the rows that chose it is positive even for noise, and most of all for noise
with many values. So each split is also credited with what it gains on rows that the model has not
seen. That alone is unbiased but unsteady, and a feature scores the geometric mean of the two.
"""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.core.pairwise import Block, Pairwise
from fsconstraints.data.association import Association
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import Split
from fsconstraints.evaluation.boosting import Boosted, boost, scaled_labels
from fsconstraints.quality.base import Quality
from fsconstraints.quality.filters import mi
from fsconstraints.quality.shortlist import shortlist_length
from fsconstraints.runtime.parallel import spread

_FEWEST_ROWS = 50
_ONE_FOLD_ROWS = 100_000
_ENOUGH_ROWS = 150_000
_ENOUGH_OF_A_CLASS = 5_000
_NEAR_COPY = 0.9
_RHO_ROWS = 5_000


def gain(dataset: Dataset, used: Ints) -> Quality:
    """Each feature's share of the gain, with a penalty on pairs of near copies."""
    quality = importance(dataset, used)
    if quality.name == "mi":
        return quality
    pairs = Pairwise(len(dataset.names), _penalties(dataset, quality.scores))
    return Quality("gain", quality.scores, "penalty", pairs)


def importance(dataset: Dataset, used: Ints) -> Quality:
    """Each feature's share of the gain, with no penalty for pairs."""
    scores = np.zeros(len(dataset.names))
    if not len(used):
        return Quality("importance", scores)
    if dataset.n_rows < _FEWEST_ROWS:
        return _mi_instead(dataset, used, f"{dataset.n_rows} rows are too few to fit a model")
    try:
        folds = dataset.folds(3, quiet=True)
    except Error:
        return _mi_instead(dataset, used, "The rows cannot be split to check a model")
    if dataset.n_rows >= _ONE_FOLD_ROWS:
        folds = [_thinned(dataset, folds[-1])]
    work = 500 * dataset.n_rows * len(used)
    fits = list(itertools.product(dataset.by_target(), folds))
    gains = spread(lambda fit: _gains(fit[0], used, fit[1]), fits, dataset.n_jobs, work)
    seen, unseen = np.maximum(np.sum(gains, axis=0), 0)
    scores[used] = np.sqrt(seen * unseen)
    if not scores.any():
        return _mi_instead(dataset, used, "No feature helped a model on rows it had not seen")
    return Quality("importance", scores / math.fsum(scores))


def _thinned(dataset: Dataset, fold: Split) -> Split:
    """A sample of the fold. So small a model needs no more rows, if each class keeps enough."""
    share = _ENOUGH_ROWS / len(fold[0])
    if (strata := dataset.target.strata) is not None:
        counts = np.bincount(strata[fold[0]])
        share = max(share, _ENOUGH_OF_A_CLASS / counts[counts > 0].min())
    kept = np.random.default_rng(dataset.random_state).random(dataset.n_rows) < share
    train, test = (rows[kept[rows]] for rows in fold)
    return train, test if len(test) else fold[1]


def _mi_instead(dataset: Dataset, used: Ints, reason: str) -> Quality:
    notice = f"{reason}, so features are scored by mutual information (mi)."
    return replace(mi(dataset, used), notices=(notice,))


def _gains(dataset: Dataset, used: Ints, fold: Split) -> Floats:
    """Each feature's gain per row, on the fold's training rows and on its test rows."""
    train, test = fold
    survival = dataset.task == "survival"
    if survival and not dataset.target.take(train).varies:
        return np.zeros((2, len(used)))
    trees_a_round = 1 if dataset.target.classes is None else len(dataset.target.classes)
    # Drawing features for a whole tree saves time on a wide table; drawing at a node does not.
    by_tree = min(max(1000 / len(used), 0.15), 1.0)
    table = dataset.table.pick(used.tolist())
    model = boost(
        table,
        dataset.target,
        train,
        rounds=min(max(350 // trees_a_round, 10), 50),
        seed=dataset.random_state + int(test[0]),  # Each fold draws other features.
        num_leaves=15,
        lambda_l2=3,
        max_bin=min(max(len(train) // 8, 15), 63),
        feature_fraction=by_tree,
        feature_fraction_bynode=min(0.3 / by_tree, 1.0),
    )
    seen = model.booster.feature_importance("gain") / len(train)
    exposures = dataset.target.exposures(test)[:, None] if survival else 1.0
    leaves = model.leaves(table.take(test))
    labels = scaled_labels(dataset.target, train, of=test)[0]
    by_column = seen, _unseen_gains(model, leaves, labels, exposures) / len(test)
    return np.array([np.bincount(model.encoder.owners, gains, len(used)) for gains in by_column])


def _unseen_gains(
    model: Boosted, leaves: Ints, labels: Floats, exposures: Floats | float
) -> Floats:
    """Replays the boosting on other rows, crediting each split with the loss that it removes."""
    raw = np.tile(model.start, (len(leaves), 1))
    gains = np.zeros(len(model.encoder.owners))
    for t, tree in enumerate(model.booster.dump_model()["tree_info"]):
        output = t % len(model.start)
        if output == 0:
            residuals = labels - exposures * model.link(raw)
        sums = np.bincount(leaves[:, t], residuals[:, output], tree["num_leaves"])
        values = np.zeros(tree["num_leaves"])
        _credit(tree["tree_structure"], sums.astype(np.float64), values, gains)
        raw[:, output] += values[leaves[:, t]]
    return gains


def _credit(
    node: dict[str, Any], sums: Floats, values: Floats, gains: Floats
) -> tuple[float, float, float]:
    """A node's sum of residuals, value and weight. Fills in the leaves' `values` and `gains`."""
    if "split_feature" not in node:
        leaf = node.get("leaf_index", 0)
        values[leaf] = node["leaf_value"]
        return sums[leaf], node["leaf_value"], node.get("leaf_weight", 0.0)
    sides = [_credit(node[side], sums, values, gains) for side in ("left_child", "right_child")]
    total = sum(weight for _, _, weight in sides)
    middle = sum(value * weight for _, value, weight in sides) / (total or 1.0)
    gains[node["split_feature"]] += sum(part * (value - middle) for part, value, _ in sides)
    return sum(part for part, _, _ in sides), middle, total


def _look_up(matrix: Floats, places: Ints, rows: Ints, columns: Ints) -> Floats:
    return matrix[np.ix_(places[rows], places[columns])]


def _penalties(dataset: Dataset, scores: Floats) -> Block:
    """The penalty on each pair of near copies. Other features share the matrix's last, empty row.

    Dividing by the number of near copies keeps a cluster's penalties below its scores.
    """
    earners, table = np.flatnonzero(scores), dataset.table
    # A few thousand rows of a vast sparse table would hold next to none of a column's values.
    if table.n_rows > _RHO_ROWS and shortlist_length(dataset) is None:
        rng = np.random.default_rng(dataset.random_state)
        table = table.take(np.sort(rng.choice(table.n_rows, _RHO_ROWS, replace=False)))
    blocks = Association(table.pick(earners.tolist()), "spearman", dataset.n_jobs)
    rho = Pairwise(len(earners), blocks).among(np.arange(len(earners)))
    rho[rho <= _NEAR_COPY] = 0
    close = rho.any(axis=1)
    features, rho = earners[close], rho[np.ix_(close, close)]
    own, copies = scores[features], np.count_nonzero(rho, axis=1)
    matrix = np.minimum.outer(own, own) * rho**2 / np.maximum.outer(copies, copies)
    places = np.full(len(scores), len(features))
    places[features] = np.arange(len(features))
    return functools.partial(_look_up, np.pad(matrix, (0, 1)), places)
