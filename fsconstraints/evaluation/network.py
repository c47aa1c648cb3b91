"""Small ReLU networks in NumPy, which train side by side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.evaluation.predictors import softmax

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class AdamW:
    """The optimiser's settings. The last two are the decay rates of the gradient's moments."""

    rate: float = 0.003
    weight_decay: float = 0.0
    beta1: float = 0.9
    beta2: float = 0.999


# Scikit-learn's MLP has no dropout and is too slow: 20 epochs on 600 rows took it 73 ms, against
# 18 ms here for one network and 7 ms for each of 16.
class NetworkStack:
    """`count` networks with these layer sizes. Arrays have the network as their first axis.

    A target of one column is a quantity, and one of several holds a flag for each class.
    """

    def __init__(
        self,
        count: int,
        sizes: Sequence[int],
        rng: np.random.Generator,
        adam: AdamW = AdamW(),
        dropout: float = 0.0,
    ) -> None:
        self._shapes, self._rng = list(pairwise(sizes)), rng
        self._adam, self._dropout, self.steps = adam, dropout, 0
        glorot = [
            rng.uniform(-1, 1, (count, (n_in + 1) * n_out)) * np.sqrt(6 / (n_in + n_out))
            for n_in, n_out in self._shapes
        ]
        self._state = np.zeros((4, count, sum(layer.shape[1] for layer in glorot)), np.float32)
        """The parameters, their gradient, and its first and second moments."""
        self._state[0] = np.hstack(glorot)
        self.select(np.arange(count))

    def select(self, networks: Ints | Flags) -> None:
        """Keep only these networks. One that is listed twice is copied."""
        self._state = np.ascontiguousarray(self._state[:, networks])
        self.parameters: Singles = self._state[0]
        self.layers, self._gradients = self._split(self._state[0]), self._split(self._state[1])

    def forget(self, inputs: Ints) -> None:
        """Clear what was learnt about these inputs, so that other columns can take their place."""
        for part in self._state:
            self._split(part)[0][0][:, inputs] = 0

    def first_layer(self, X: Singles) -> Singles:
        """Return the first layer's output before its ReLU, which is linear in each input."""
        weights, bias = self.layers[0]
        return X @ weights + bias

    def errors(self, first_layer: Singles, Y: Singles) -> Singles:
        """Return each row's squared error, which for classes is the Brier score."""
        return np.asarray(np.square(self._forward(first_layer)[-1] - Y).sum(axis=-1))

    def epoch(self, X: Singles, Y: Singles, rows: Ints) -> None:
        """Pass each network once over its own `rows` of its own table, in random order."""
        rows, each = rows[:, self._rng.permutation(rows.shape[1])], np.arange(len(rows))[:, None]
        X, Y, size = X[each, rows], Y[rows], max(32, rows.shape[1] // 20)
        for start in range(0, rows.shape[1], size):
            self.step(X[:, start : start + size], Y[:, start : start + size])

    def step(self, X: Singles, Y: Singles) -> None:
        """Take one step on a batch, against the squared error or the log loss."""
        *inputs, predicted = X, *self._forward(self.first_layer(X), self._dropout)
        error = (predicted - Y) / X.shape[1]
        for depth in reversed(range(len(inputs))):
            np.matmul(inputs[depth].mT, error, out=self._gradients[depth][0])
            error.sum(axis=1, keepdims=True, out=self._gradients[depth][1])
            if depth:
                error = (error @ self.layers[depth][0].mT) * (inputs[depth] > 0)
            if depth and self._dropout:
                error /= 1 - self._dropout
        self._update()

    def _forward(self, first_layer: Singles, dropout: float = 0.0) -> list[Singles]:
        outputs = [first_layer]
        for weights, bias in self.layers[1:]:
            hidden = np.maximum(outputs[-1], 0, out=outputs[-1])
            if dropout:
                kept = self._rng.random(hidden.shape, np.float32) >= dropout
                hidden *= kept / np.float32(1 - dropout)
            outputs.append(hidden @ weights + bias)
        if outputs[-1].shape[-1] > 1:
            outputs[-1] = softmax(outputs[-1])
        return outputs

    def _update(self) -> None:
        """Apply AdamW in place. The gradient's array is reused for the step."""
        (parameters, gradient, mean, square), adam = self._state, self._adam
        self.steps += 1
        gradient += 1e-12  # The moments of a dead unit would sink to the slow subnormal numbers.
        mean *= adam.beta1
        mean += gradient
        square *= adam.beta2
        square += np.square(gradient, out=gradient)
        unbiased = (1 - adam.beta2**self.steps) / (1 - adam.beta2)
        step = np.sqrt(square, out=gradient)
        step += 1e-7
        np.divide(mean, step, out=step)
        step *= adam.rate * unbiased**0.5 * (1 - adam.beta1) / (1 - adam.beta1**self.steps)
        if adam.weight_decay:
            parameters *= 1 - adam.rate * adam.weight_decay
        parameters -= step

    def _split(self, flat: Singles) -> list[tuple[Singles, Singles]]:
        """Return each layer's weights and bias, as views."""
        ends = np.cumsum([(n_in + 1) * n_out for n_in, n_out in self._shapes])
        parts = zip(np.split(flat, ends[:-1], axis=1), self._shapes, strict=True)
        blocks = (part.reshape(len(flat), n_in + 1, n_out) for part, (n_in, n_out) in parts)
        return [(block[:, :-1], block[:, -1:]) for block in blocks]
