"""Small ReLU networks that train side by side.

At this size a framework spends ten times longer on dispatch than on arithmetic, so they are NumPy.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.runtime.clock import Clock

Singles = NDArray[np.float32]

HIDDEN = (64, 32)
_RATE, _MOMENTUM, _MEMORY = 0.003, 0.9, 0.999
_PATIENCE, _EPOCHS = 10, 200


class Networks:
    """`count` networks of one shape under Adam. Arrays have the network as their first axis.

    A target of one column is a quantity, and one of several holds a flag for each class.
    """

    def __init__(self, count: int, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self._shapes = list(pairwise((inputs, *HIDDEN, outputs)))
        layers = [
            rng.uniform(-1, 1, (count, (wide + 1) * narrow)) * np.sqrt(6 / (wide + narrow))
            for wide, narrow in self._shapes
        ]
        self._state = np.zeros((4, count, sum(layer.shape[1] for layer in layers)), np.float32)
        """The parameters, their gradient, and its first and second moments."""
        self._state[0] = np.hstack(layers)
        self._steps = 0
        self.keep(np.ones(count, bool))

    def keep(self, wanted: Flags) -> None:
        self._state = np.ascontiguousarray(self._state[:, wanted])
        self.layers, self._slopes = self._split(self._state[0]), self._split(self._state[1])

    def take_after(self, others: Ints) -> None:
        """Make each network a copy of the one at that position."""
        self._state[:] = self._state[:, others]

    def forget(self, inputs: Ints) -> None:
        """Clear what was learnt about these inputs, so that other columns can take their place."""
        for part in self._state:
            self._split(part)[0][0][:, inputs] = 0

    def entry(self, X: Singles) -> Singles:
        """The first layer before its ReLU, which is linear in each input."""
        weights, bias = self.layers[0]
        return X @ weights + bias

    def finish(self, entry: Singles) -> Singles:
        """The quantity, or the probabilities."""
        return self._forward(entry)[-1]

    def epoch(self, X: Singles, Y: Singles, rows: Ints, rng: np.random.Generator) -> None:
        """One pass of each network over its own `rows` of its own table."""
        rows, each = rows[:, rng.permutation(rows.shape[1])], np.arange(len(rows))[:, None]
        X, Y, size = X[each, rows], Y[rows], max(32, rows.shape[1] // 20)
        for start in range(0, rows.shape[1], size):
            self._step(X[:, start : start + size], Y[:, start : start + size])

    def _forward(self, entry: Singles) -> list[Singles]:
        outputs = [entry]
        for weights, bias in self.layers[1:]:
            outputs.append(np.maximum(outputs[-1], 0, out=outputs[-1]) @ weights + bias)
        if outputs[-1].shape[-1] > 1:
            odds = np.exp(outputs[-1] - outputs[-1].max(axis=-1, keepdims=True))
            outputs[-1] = odds / odds.sum(axis=-1, keepdims=True)
        return outputs

    def _step(self, X: Singles, Y: Singles) -> None:
        *inputs, predicted = X, *self._forward(self.entry(X))
        error = (predicted - Y) / X.shape[1]
        for depth in reversed(range(len(inputs))):
            np.matmul(inputs[depth].mT, error, out=self._slopes[depth][0])
            error.sum(axis=1, keepdims=True, out=self._slopes[depth][1])
            if depth:
                error = (error @ self.layers[depth][0].mT) * (inputs[depth] > 0)
        parameters, slope, mean, square = self._state
        self._steps += 1
        slope += 1e-12  # The moments of a dead unit would sink to the slow subnormal numbers.
        mean *= _MOMENTUM
        mean += slope
        square *= _MEMORY
        square += np.square(slope, out=slope)
        unbiased = (1 - _MEMORY**self._steps) / (1 - _MEMORY)
        rate = _RATE * unbiased**0.5 * (1 - _MOMENTUM) / (1 - _MOMENTUM**self._steps)
        np.sqrt(square, out=slope)
        slope += 1e-7
        np.divide(mean, slope, out=slope)
        slope *= rate
        parameters -= slope

    def _split(self, flat: Singles) -> list[tuple[Singles, Singles]]:
        """Each layer's weights and bias, as views."""
        layers, start = [], 0
        for wide, narrow in self._shapes:
            end = start + (wide + 1) * narrow
            block = flat[:, start:end].reshape(len(flat), wide + 1, narrow)
            layers.append((block[:, :wide], block[:, wide:]))
            start = end
        return layers


def squared_errors(predicted: Singles, Y: Singles) -> Singles:
    """By row. For classes this is the Brier score."""
    errors: Singles = np.square(predicted - Y).sum(axis=-1)
    return errors


@dataclass(frozen=True)
class Contest:
    """Tables of one shape with one target. The first `n_train` rows are to learn from."""

    tables: Singles
    Y: Singles
    n_train: int

    def errors(self, repeats: int, rng: np.random.Generator, clock: Clock) -> Singles:
        """For each table and later row, the mean error of `repeats` early-stopped networks.

        Every table gets the same starting weights, batches and stopping rows.
        """
        n_tables, _, width = self.tables.shape
        twin = np.tile(np.arange(repeats), n_tables)
        orders = rng.permuted(np.tile(np.arange(self.n_train), (repeats, 1)), axis=1)[twin]
        watched, taught = np.split(orders, [max(1, self.n_train // 5)], axis=1)
        networks = Networks(len(twin), width, self.Y.shape[1], rng)
        networks.take_after(twin)
        X, active = self.tables.repeat(repeats, axis=0), np.arange(len(twin))
        lowest, since = np.full(len(twin), np.inf), np.zeros(len(twin), np.int64)
        errors = np.zeros((len(twin), len(self.Y) - self.n_train), np.float32)
        for _ in range(_EPOCHS):
            clock.check()
            networks.epoch(X, self.Y, taught[active], rng)
            seen = X[np.arange(len(X))[:, None], watched[active]]
            predicted = networks.finish(networks.entry(seen))
            loss = squared_errors(predicted, self.Y[watched[active]]).mean(axis=1)
            better = loss < lowest[active]
            since[active] = np.where(loss < 0.999 * lowest[active], 0, since[active] + 1)
            if better.any():
                predicted = networks.finish(networks.entry(X[:, self.n_train :]))[better]
                errors[active[better]] = squared_errors(predicted, self.Y[self.n_train :])
                lowest[active[better]] = loss[better]
            if not (going := since[active] < _PATIENCE).any():
                break
            if not going.all():
                networks.keep(going)
                X, active = X[going], active[going]
        means: Singles = errors.reshape(n_tables, repeats, -1).mean(axis=1)
        return means
