"""The gradients and the optimiser of the NumPy networks."""

import numpy as np
import pytest

from fsconstraints.evaluation.network import AdamW, NetworkStack


@pytest.mark.parametrize("dropout", [0, 0.3])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_gradient_is_that_of_the_loss(outputs, dropout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1, 16, 3))
    Y = np.eye(3)[rng.integers(3, size=(1, 16)), :outputs]
    network = NetworkStack(1, (3, 5, 4, outputs), rng, dropout=dropout)
    start, state = network.parameters.copy(), rng.bit_generator.state

    def loss(change):
        network.parameters[:], rng.bit_generator.state = start + change, state
        predicted = network._forward(network.first_layer(X), dropout)[-1]
        return ((predicted - Y) ** 2 / 2 if outputs == 1 else -Y * np.log(predicted)).sum() / 16

    measured = [(loss(step) - loss(-step)) / 2e-4 for step in 1e-4 * np.eye(start.size)]
    network.parameters[:], rng.bit_generator.state = start, state
    network.step(X, Y)
    assert network._state[2, 0] == pytest.approx(measured, abs=2e-3)


def test_weight_decay_shrinks_the_weights_of_an_unused_input():
    adam = AdamW(rate=0.1, weight_decay=0.5)
    network = NetworkStack(1, (2, 4, 1), np.random.default_rng(0), adam)
    before = network.layers[0][0][0, 1].copy()
    network.step(np.float32([[[1, 0]]]), np.float32([[[1]]]))
    assert network.layers[0][0][0, 1] == pytest.approx(0.95 * before, abs=1e-4)
