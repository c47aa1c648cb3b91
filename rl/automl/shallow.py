"""The models that take one step to fit: linear ones, kernel ridge and nearest neighbours."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.ridge import least_squares, solve_ridge
from fsconstraints.rl.automl.predictors import Kernel, Neighbours, Network, kernel_matrix
from fsconstraints.rl.automl.training_set import TrainingSet
from fsconstraints.rl.automl.trees import importances

_EXACT_ROWS, _FEWEST_CENTRES, _MOST_CENTRES = 3500, 1000, 2500
_NYSTROM_WORK = 5e10
"""In rows times the square of the centres."""
_MOST_NEIGHBOURS = 15_000
_CHUNK = 4000


def ridge(training: TrainingSet) -> Network:
    """Fit a ridge regression. Classes are fitted as columns of 0 and 1."""
    weights, bias = least_squares(training.X, training.targets, None, training.pipeline["penalty"])
    return Network((weights,), (bias,))


def logistic(training: TrainingSet) -> Network:
    from sklearn.linear_model import LogisticRegression

    # Weights set the penalty, as its parameter's name differs between versions of scikit-learn.
    weights = np.full(len(training.y), 1 / training.pipeline["penalty"])
    model = LogisticRegression(max_iter=150, tol=3e-4).fit(training.X, training.y, weights)
    return Network((model.coef_.T,), (model.intercept_,))


def kernel_ridge(training: TrainingSet) -> Kernel:
    """Fit on all rows if they are few, and else by the Nyström method on a sample of them."""
    settings, level = training.pipeline, training.targets.mean(axis=0)
    stretch, smooth = _stretch(training) / settings["reach"], bool(settings["smooth"])
    X, targets = (training.X * stretch).astype(np.float32), training.targets - level
    if len(X) <= _EXACT_ROWS:
        rows = X.astype(np.float64)
        weights = solve_ridge(kernel_matrix(rows, rows, smooth), targets, settings["penalty"])
        return Kernel(stretch, X, smooth, weights, level)
    count = int(np.clip((_NYSTROM_WORK / len(X)) ** 0.5, _FEWEST_CENTRES, _MOST_CENTRES))
    centres = X[np.random.default_rng(training.seed).permutation(len(X))[:count]]
    exact = centres.astype(np.float64)
    gram, moments = settings["penalty"] * kernel_matrix(exact, exact, smooth), 0 * targets[:count]
    for start in range(0, len(X), _CHUNK):
        block = kernel_matrix(X[start : start + _CHUNK].astype(np.float64), exact, smooth)
        gram += block.T @ block
        moments += block.T @ targets[start : start + _CHUNK]
    return Kernel(stretch, centres, smooth, solve_ridge(gram, moments, 1e-6), level)


def neighbours(training: TrainingSet) -> Neighbours:
    rows = np.random.default_rng(training.seed).permutation(len(training.X))[:_MOST_NEIGHBOURS]
    stretch, count = _stretch(training), min(int(training.pipeline["count"]), len(rows))
    X, targets = (training.X[rows] * stretch).astype(np.float32), training.targets[rows]
    return Neighbours(stretch, X, targets.astype(np.float32), count)


def _stretch(training: TrainingSet) -> Floats:
    """Scales that favour the columns that matter, and put two rows about 1 apart."""
    stretch = np.ones(training.X.shape[1])
    if focus := training.pipeline["focus"]:
        shares = importances(training.X, training.y, training.n_classes)
        stretch = (shares + 0.02 / len(shares)) ** focus
    return stretch / (np.sqrt(2 * training.X.var(axis=0) @ stretch**2) or 1)
