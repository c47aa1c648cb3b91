"""LightGBM and forests, taken apart into `Trees`."""

from __future__ import annotations

import importlib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.boosting import lightgbm_parameters
from fsconstraints.evaluation.trees import Array, Trees, of_sklearn
from fsconstraints.rl.automl.training_set import TrainingSet
from fsconstraints.runtime.clock import Clock

_MOST_ROUNDS = 1200
_TIMED_ROUNDS, _RATE_TIMES_ROUNDS, _TOP_RATE = 4, 12, 0.25
"""Where time allows too few rounds for a fit to settle, its rate is raised."""
_USUAL_ROWS = 2000
"""Trees grow with longer tables, so that settings carry over to them from short ones."""
_TREES = 100
_ROWS_FOR_LEAVES_OF_ONE = 20_000
_DEFAULT_LEFT, _GAPS_SEEN = 2, 8
"""Bits of LightGBM's decision type."""


def load_libraries() -> None:
    """Import the learners and load the kernel, so that this is not in any pipeline's time."""
    for library in ("lightgbm", "sklearn.linear_model", "sklearn.tree"):
        importlib.import_module(library)
    of_lightgbm("\nnum_leaves=1\nleaf_value=0", 1)(np.zeros((2, 2)))


def boosted(training: TrainingSet) -> Trees:
    """Fit LightGBM round by round until the stopping rule ends it."""
    import lightgbm

    parameters, stopping = _parameters(training), training.stopping
    data = lightgbm.Dataset(training.X.astype(np.float32), training.y, params=parameters)
    booster = lightgbm.Booster(parameters, data)
    if training.check is not None:
        X, y = training.check
        booster.add_valid(data.create_valid(X.astype(np.float32), y, params=parameters), "check")
    rate, watch = parameters["learning_rate"], Clock()
    for done in range(1, _MOST_ROUNDS + 1):
        booster.update()
        if stopping.rate_factor is None and done == _TIMED_ROUNDS:
            affordable = 1 + training.clock.remaining / watch.elapsed * done
            stopping.rate_factor = min(
                max(_RATE_TIMES_ROUNDS / affordable / rate, 1), _TOP_RATE / rate
            )
            booster.reset_parameter({"learning_rate": (rate := rate * stopping.rate_factor)})
        loss = 0.0 if training.check is None else booster.eval_valid()[0][2]
        if stopping.is_over(loss, round(8 + 1.5 / rate), training.clock):
            break
    return of_lightgbm(booster.model_to_string(stopping.best), parameters["num_class"])


def _parameters(training: TrainingSet) -> dict[str, Any]:
    pipeline, (n_rows, width) = training.pipeline, training.X.shape
    growth = min(max(n_rows / _USUAL_ROWS, 1) ** 0.5, 6)
    return lightgbm_parameters(
        training.n_classes,
        training.seed,
        learning_rate=pipeline["rate"] * (training.stopping.rate_factor or 1),
        num_leaves=1 + round((pipeline["leaves"] - 1) * growth),
        min_data_in_leaf=min(int(pipeline["leaf_rows"]), max(1, n_rows // 10)),
        feature_fraction=max(pipeline["columns"], min(1, 3 / width)),
        bagging_fraction=pipeline["rows"] if n_rows > 20 else 1,
        bagging_freq=1,
        lambda_l2=pipeline["penalty"],
        extra_trees=pipeline.model == "random_lightgbm",
        max_bin=min(max(n_rows // 12, 31), 255),
        min_data_in_bin=1,
    )


def of_lightgbm(text: str, n_outputs: int) -> Trees:
    """Read LightGBM's text format, which parses many times faster than its JSON."""

    def joined(name: str, dtype: Any) -> Array:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    n_leaves = joined("num_leaves", np.int32)
    n_splits = n_leaves - 1
    first_leaf, first_split = np.cumsum(n_leaves) - n_leaves, np.cumsum(n_splits) - n_splits
    children = np.column_stack([joined(f"{side}_child", np.int32) for side in ("left", "right")])
    starts = np.repeat(np.column_stack([first_split, -first_leaf]), n_splits, axis=0)
    thresholds, kinds = joined("threshold", np.float64), joined("decision_type", np.int32)
    return Trees(
        np.where(n_splits > 0, first_split, ~first_leaf).astype(np.int32),
        np.arange(len(n_leaves), dtype=np.int32) % n_outputs,
        n_outputs,
        joined("split_feature", np.int32),
        thresholds,
        np.where(kinds & _GAPS_SEEN, kinds & _DEFAULT_LEFT > 0, thresholds >= 0),
        (children + np.where(children >= 0, starts[:, :1], starts[:, 1:])).astype(np.int32),
        joined("leaf_value", np.float32)[:, None],
    )


def forest(training: TrainingSet) -> Trees:
    """Fit a random forest or extra trees, with fewer trees if time runs out."""
    X, settings = _filled(training.X), training.pipeline
    extra, rng = settings.model == "extra_trees", np.random.RandomState(training.seed)
    leaf = max(int(settings["leaf_rows"]), len(X) // _ROWS_FOR_LEAVES_OF_ONE)
    tried = max(round(settings["columns"] * min(X.shape[1], 16 * X.shape[1] ** 0.5)), 1)
    grown: list[Any] = []
    while len(grown) < _TREES and not (grown and training.clock.expired):
        weights = None if extra else np.bincount(rng.randint(len(X), size=len(X)), None, len(X))
        grown.append(_tree(X, training.y, weights, training.n_classes, extra, tried, leaf, rng))
    trees = of_sklearn(grown)
    goes_left = np.ones_like(trees.gap_goes_left)  # Gaps were filled with the lowest value.
    return replace(trees, gap_goes_left=goes_left, leaves=trees.leaves.astype(np.float32))


def importances(X: Floats, y: Floats, n_classes: int) -> Floats:
    """Each column's share of the work in a small forest of extra trees."""
    rng = np.random.RandomState(0)
    rows, width = rng.permutation(len(X))[:2000], X.shape[1]
    X, y, tried = _filled(X[rows]), y[rows], round(min(max(width / 2, 1), 3 * width**0.5))
    leaf = 1 + len(rows) // 200
    grown = [_tree(X, y, None, n_classes, True, tried, leaf, rng) for _ in range(30)]
    return np.asarray(np.mean([tree.compute_feature_importances() for tree in grown], axis=0))


def _filled(X: Floats) -> Array:
    """A gap becomes lower than any value, which keeps to scikit-learn's faster splitters."""
    X = X.astype(np.float32, order="F")
    known = np.nan_to_num(X)
    return np.where(np.isnan(X), known.min(axis=0) - np.maximum(np.ptp(known, axis=0) / 4, 1), X)


def _tree(
    X: Array, y: Floats, weights: Any, n_classes: int, extra: bool, tried: int, leaf: int, rng: Any
) -> Any:
    from sklearn import config_context, tree

    # Two classes split alike as a quantity, which takes fewer checks.
    name = f"{'Extra' if extra else 'Decision'}Tree{'Classifier' if n_classes > 2 else 'Regressor'}"
    model = getattr(tree, name)(max_features=tried, min_samples_leaf=leaf, random_state=rng)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return model.fit(X, y, weights, check_input=False).tree_
