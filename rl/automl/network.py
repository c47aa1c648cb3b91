"""A small neural network, trained by AdamW with dropout and a running average of its weights."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fsconstraints.rl.automl.predictors import Array, Network
from fsconstraints.rl.automl.training_set import TrainingSet, targets_of

_MOST_ROUNDS, _PATIENCE = 150, 8
_STEPS_A_ROUND = 12, 100


def network(training: TrainingSet) -> Network:
    settings, rng = training.pipeline, np.random.default_rng(training.seed)
    X, targets = training.X.astype(np.float32), training.targets.astype(np.float32)
    sizes = [X.shape[1], *[int(settings["width"])] * int(settings["depth"]), targets.shape[1]]
    values = np.zeros(sum((a + 1) * b for a, b in itertools.pairwise(sizes)), np.float32)
    slopes, pace, size = np.zeros((3, len(values)), np.float32)
    model, gradient = _layers(values, sizes), _layers(slopes, sizes)
    for weights in model.weights:
        weights[:] = rng.standard_normal(weights.shape) / np.sqrt(2 * len(weights))
    average, best = values.copy(), values.copy()
    batch = min(max(len(X) // 16, 32), 256)
    steps, step = int(np.clip(len(X) // batch, *_STEPS_A_ROUND)), 0
    for round_ in range(1, _MOST_ROUNDS + 1):
        for rows in np.resize(rng.permutation(len(X)), (steps, batch)):
            _backpropagate(model, gradient, X[rows], targets[rows], training, rng)
            step += 1
            pace += (slopes - pace) * max(0.1, 1 / step)
            size += (slopes**2 + 1e-16 - size) * max(0.01, 1 / step)
            values -= settings["rate"] * (pace / np.sqrt(size) + settings["decay"] * values)
            average += (values - average) * max(0.5 / steps, 4 / (step + 3))
        for array in (values, pace, average):
            array[np.abs(array) < 1e-12] = 0  # Subnormal numbers are many times slower.
        loss = _check_loss(_layers(average, sizes), training)
        over = training.stopping.is_over(loss, _PATIENCE, training.clock)
        if training.stopping.best == round_:
            best[:] = average
        if over:
            break
    return _layers(best, sizes)


def _layers(values: Array, sizes: list[int]) -> Network:
    """Views of one flat array, so that a step of the optimiser is a few operations in all."""
    shapes = [(a + 1, b) for a, b in itertools.pairwise(sizes)]
    parts = np.split(values, np.cumsum([a * b for a, b in shapes])[:-1])
    blocks = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    return Network(tuple(block[:-1] for block in blocks), tuple(block[-1] for block in blocks))


def _backpropagate(
    model: Network, gradient: Network, X: Array, targets: Array, training: TrainingSet, rng: Any
) -> None:
    inputs, dropout = [X], training.pipeline["dropout"]
    for weights, bias in zip(model.weights[:-1], model.biases, strict=False):
        hidden = np.maximum(inputs[-1] @ weights + bias, 0)
        if dropout:
            hidden *= (rng.random(hidden.shape, np.float32) >= dropout) / np.float32(1 - dropout)
        inputs.append(hidden)
    outputs = _linked(inputs[-1] @ model.weights[-1] + model.biases[-1], training.n_classes)
    errors = (outputs - targets) / len(X)
    for layer in reversed(range(len(inputs))):
        np.matmul(inputs[layer].T, errors, out=gradient.weights[layer])
        errors.sum(axis=0, out=gradient.biases[layer])
        if layer:
            errors = errors @ model.weights[layer].T * (inputs[layer] > 0) / (1 - dropout)


def _linked(outputs: Array, n_classes: int) -> Any:
    return softmax(outputs, axis=1) if n_classes > 2 else expit(outputs) if n_classes else outputs


def _check_loss(model: Network, training: TrainingSet) -> float:
    """Squared error, also of probabilities: overconfidence is calibrated away later."""
    if training.check is None:
        return 0.0
    X, y = training.check
    predicted = _linked(model(X.astype(np.float32)), training.n_classes)
    return float(np.mean((predicted - targets_of(y, training.n_classes)) ** 2))
