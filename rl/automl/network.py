"""A small neural network, trained by AdamW with dropout and a running average of its weights."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.network import AdamW, NetworkStack, Singles
from fsconstraints.rl.automl.predictors import Network
from fsconstraints.rl.automl.training_set import TrainingSet

_MOST_ROUNDS, _PATIENCE = 150, 8
_STEPS_A_ROUND = 12, 100


def network(training: TrainingSet) -> Network:
    """Return the averaged weights of the round with the least validation loss."""
    settings, rng = training.pipeline, np.random.default_rng(training.seed)
    X, Y = _as_arrays(training.X, training.y, training.n_classes)
    check = training.check and _as_arrays(*training.check, training.n_classes)
    sizes = [X.shape[1], *[int(settings["width"])] * int(settings["depth"]), Y.shape[1]]
    adam = AdamW(settings["rate"], settings["decay"], beta2=0.99)
    model, average = (NetworkStack(1, sizes, rng, adam, settings["dropout"]) for _ in range(2))
    for weights, bias in model.layers:
        weights[:], bias[:] = rng.standard_normal(weights.shape) / np.sqrt(2 * weights.shape[1]), 0
    batch = min(max(len(X) // 16, 32), 256)
    steps, best = int(np.clip(len(X) // batch, *_STEPS_A_ROUND)), model.parameters.copy()
    for round_ in range(1, _MOST_ROUNDS + 1):
        for rows in np.resize(rng.permutation(len(X)), (steps, 1, batch)):
            model.step(X[rows], Y[rows])
            share = max(0.5 / steps, 4 / (model.steps + 3))
            average.parameters += (model.parameters - average.parameters) * share
        # Squared error serves for classes too, as overconfidence is calibrated away later.
        loss = float(average.errors(average.first_layer(check[0]), check[1]).mean()) if check else 0
        over = training.stopping.is_over(loss, _PATIENCE, training.clock)
        if training.stopping.best == round_:
            best[:] = average.parameters
        if over:
            break
    average.parameters[:] = best
    matrices, biases = [w[0] for w, _ in average.layers], [b[0, 0] for _, b in average.layers]
    if training.n_classes == 2:  # The single output is then the log odds of the second class.
        matrices[-1], biases[-1] = np.diff(matrices[-1]), np.diff(biases[-1])
    return Network(tuple(map(np.copy, matrices)), tuple(map(np.copy, biases)))


def _as_arrays(X: Floats, y: Floats, n_classes: int) -> tuple[Singles, Singles]:
    Y = y[:, None] == np.arange(n_classes) if n_classes else y[:, None]
    return X.astype(np.float32), Y.astype(np.float32)
