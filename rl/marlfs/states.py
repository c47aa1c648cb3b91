"""The three ways to describe the selected columns by a vector of fixed length."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fsconstraints.core.arrays import Floats
from fsconstraints.data.association import centred
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.config import State
from fsconstraints.rl.marlfs.replay import generator_from

StateEncoder = Callable[[Features], Floats]

_ROWS = 256
_CODE = 8
_ROW_CODE = 4
_SLOTS = 16
_EPOCHS = 100
_EXAMPLES = 512
_NODE = 16


def encoder(states: Sequence[State], dataset: Dataset, rng: np.random.Generator) -> StateEncoder:
    """These states end to end."""
    columns = _columns(dataset, rng)
    makers = {"statistics": _statistics, "autoencoder": _autoencoders, "graph": _graph}
    parts = [make(columns, rng) for name, make in makers.items() if name in states]
    return functools.lru_cache(1024)(lambda chosen: np.concatenate([p(chosen) for p in parts]))


def _columns(dataset: Dataset, rng: np.random.Generator) -> Floats:
    """A row for each feature, within -1 and 1 so that no unit swamps the others."""
    rows = np.sort(rng.permutation(dataset.n_rows)[:_ROWS])
    columns = np.nan_to_num(centred(dataset.table.take(rows).block(np.arange(len(dataset.names)))))
    return np.asarray(columns / np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-12))


def _statistics(columns: Floats, rng: np.random.Generator) -> StateEncoder:
    """Seven statistics of each column, and the same seven of each of those over the set."""
    each = _seven(columns - columns.min(axis=1, keepdims=True)) / 2
    return lambda features: _seven(each[list(features)].T).ravel()


def _seven(rows: Floats) -> Floats:
    quartiles = np.quantile(rows, [0, 0.25, 0.5, 0.75, 1], axis=1)
    return np.column_stack([rows.mean(axis=1), rows.std(axis=1), *quartiles])


def _autoencoders(columns: Floats, rng: np.random.Generator) -> StateEncoder:
    """One compresses each column to a code, and another each entry of the codes over the set.

    The second one needs inputs of one width, so the set's values are resampled in sorted order.
    """
    examples = columns[rng.permutation(len(columns))[:_EXAMPLES]]
    codes = _trained_encoder(examples, _CODE, rng)(columns)

    def slots(features: Sequence[int]) -> Floats:
        return np.asarray(np.quantile(codes[list(features)], np.linspace(0, 1, _SLOTS), axis=0).T)

    sizes = rng.integers(1, 2 * _SLOTS, _EXAMPLES // _CODE)
    sets = [slots(rng.integers(len(columns), size=size).tolist()) for size in sizes]
    compress = _trained_encoder(np.concatenate(sets), _ROW_CODE, rng)
    return lambda features: compress(slots(features)).ravel()


def _trained_encoder(
    examples: Floats, width: int, rng: np.random.Generator
) -> Callable[[Floats], Floats]:
    generator, inputs = generator_from(rng), torch.from_numpy(examples).float()

    def weights(rows: int, columns: int) -> Tensor:
        return torch.randn((rows, columns), generator=generator).div_(rows**0.5).requires_grad_()

    down, up = weights(inputs.shape[1], width), weights(width, inputs.shape[1])
    optimiser = torch.optim.Adam([down, up], lr=0.01)
    for _ in range(_EPOCHS):
        optimiser.zero_grad()
        torch.autograd.backward(((inputs @ down).tanh() @ up - inputs).square().mean())
        optimiser.step()
    learnt = down.detach().numpy()
    return lambda values: np.tanh(values @ learnt)


def _graph(columns: Floats, rng: np.random.Generator) -> StateEncoder:
    """One graph convolution over the set's correlations, with fixed weights, and then the mean."""
    units = columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-12)
    nodes = units @ rng.normal(size=(units.shape[1], _NODE))

    def encode(features: Features) -> Floats:
        chosen = list(features)
        edges = np.abs(units[chosen] @ units[chosen].T)
        np.fill_diagonal(edges, 1)
        scale = edges.sum(axis=1, keepdims=True) ** -0.5
        return np.asarray(np.maximum(scale * (edges @ (scale * nodes[chosen])), 0).mean(axis=0))

    return encode
