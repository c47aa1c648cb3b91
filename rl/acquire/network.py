"""The hierarchical multiple-instance embedding, and the classifier on top of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fsconstraints.rl.acquire.episodes import LevelView
from fsconstraints.rl.acquire.schema import Schema
from fsconstraints.rl.acquire.tokens import FieldEncoder
from fsconstraints.runtime.pytorch import generator

ROOT_WIDTH = 128
ITEM_WIDTH = 48

_DROPOUT = 0.15


class Module(nn.Module):
    """A torch module that converts NumPy arrays to its own device and precision."""

    def tensor(self, array: Any) -> Tensor:
        """Convert an array. Indices stay integers."""
        like = next(iter(self._parameters.values()))
        assert like is not None
        values = torch.from_numpy(np.ascontiguousarray(array))
        return values.to(like.device, None if array.dtype.kind == "i" else like.dtype)


class SeededLinear(nn.Linear):
    """A linear layer that is initialised like torch's, but from this thread's random stream."""

    def reset_parameters(self) -> None:
        nn.init.kaiming_uniform_(self.weight, 5**0.5, generator=generator())
        if self.bias is not None:
            bound = self.in_features**-0.5
            nn.init.uniform_(self.bias, -bound, bound, generator())


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, generator=generator())


class Embedding(NamedTuple):
    """The classifier's hidden values and its class logits for a batch of cases."""

    objects: list[Tensor]
    """For each level, every object's sum of its values and lists, before the activation."""
    case: Tensor
    logits: Tensor


class Classifier(Module):
    """A layer for each level, shared by all its objects. Lists are pooled from the bottom up."""

    def __init__(
        self, schema: Schema, encoders: Sequence[Sequence[FieldEncoder]], n_classes: int
    ) -> None:
        super().__init__()
        self.levels = schema.levels
        widths = [ROOT_WIDTH] + [ITEM_WIDTH] * (len(self.levels) - 1)
        self.prior = nn.Parameter(torch.zeros(n_classes))
        self.values = nn.ParameterList(
            _normal(sum(encoder.width for encoder in own), width) * 0.5 / (len(own) + 2) ** 0.5
            for own, width in zip(encoders, widths, strict=True)
        )
        self.biases = nn.ParameterList(_normal(width) * 0.1 for width in widths)
        self.lists = nn.ModuleList(
            SeededLinear(2 * ITEM_WIDTH, widths[level.parent]) for level in self.levels[1:]
        )
        self.hidden = SeededLinear(ROOT_WIDTH, ROOT_WIDTH)
        self.classes = SeededLinear(ROOT_WIDTH, n_classes, bias=False)

    def forward(self, view: Sequence[LevelView]) -> Embedding:
        sums = [self._own_values(position, seen) for position, seen in enumerate(view)]
        for position in range(len(view) - 1, 0, -1):
            seen, parent = view[position], self.levels[position].parent
            if len(seen.rows):
                pooled = self.lists[position - 1](self._pooled(seen, sums[position]))
                sums[parent] = sums[parent].index_add(0, self.tensor(seen.opened), pooled)
        root = self._dropped(functional.leaky_relu(sums[0]))
        case = root + functional.leaky_relu(self.hidden(root))
        return Embedding(sums, case, self.classes(self._dropped(case)) + self.prior)

    def _own_values(self, position: int, seen: LevelView) -> Tensor:
        sums = functional.embedding_bag(
            self.tensor(seen.tokens), self.values[position], self.tensor(seen.token_starts),
            mode="sum", per_sample_weights=self.tensor(seen.weights),
        )  # fmt: skip
        total: Tensor = sums + self.biases[position]
        return total

    def _pooled(self, seen: LevelView, sums: Tensor) -> Tensor:
        """Each list's maximum and mean, in which an item counts by how much of it is known."""
        weights = seen.known.sum(axis=1) + 0.05
        weights /= np.repeat(np.add.reduceat(weights, seen.starts[:-1]), np.diff(seen.starts))
        items = self.tensor(np.arange(len(weights))), functional.leaky_relu(sums)
        starts, shares = self.tensor(seen.starts[:-1]), self.tensor(weights)
        mean = functional.embedding_bag(*items, starts, mode="sum", per_sample_weights=shares)
        return torch.cat([mean, functional.embedding_bag(*items, starts, mode="max")], dim=1)

    def _dropped(self, units: Tensor) -> Tensor:
        if not self.training:
            return units
        kept = torch.rand(units.shape, generator=generator()) > _DROPOUT
        return units * kept.to(units.device) / (1 - _DROPOUT)
