"""The actor and the critic: whether to stop and, by a hierarchical softmax, what to buy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.rl.acquire import network
from fsconstraints.rl.acquire.episodes import Cells, Episodes, LegalActions, LevelView, ranges
from fsconstraints.rl.acquire.network import Classifier, Embedding, Module, SeededLinear
from fsconstraints.rl.acquire.schema import Schema

_WIDTH = 64
_STOP_SCALE = 3
_GAIN_SCALE = 0.2
_EMBEDDING_SCALE = 0.4
_TIE = {torch.float32: 1e-5, torch.float64: 1e-9}
"""Items that look alike score alike up to rounding, which must not choose between them."""


@dataclass(frozen=True, eq=False)
class State:
    """The policy's input for a batch of episodes. No gradient reaches the classifier through it."""

    episodes: Ints
    view: list[LevelView]
    options: LegalActions
    embedded: Embedding
    probabilities: Tensor
    summary: Tensor

    @property
    def may_buy(self) -> Flags:
        return np.asarray(self.options.cells[0].any(axis=1))


class Choice(NamedTuple):
    """The cells chosen, with each choice's log-probability and entropy."""

    cells: Cells
    log_probability: Tensor
    entropy: Tensor


@torch.no_grad()
def observe(classifier: Classifier, pool: Episodes, episodes: Ints) -> State:
    """Run the classifier on what these episodes know, and build the policy's input."""
    view, account = pool.see(episodes), pool.account
    options, embedded = pool.options(episodes, view), classifier(view)
    probabilities = embedded.logits.softmax(dim=1)
    best, second = probabilities.topk(2).values.unbind(dim=1)
    n_known = sum(np.bincount(s.owner, s.known.sum(axis=1), len(episodes)) for s in view)
    used = account.spent[episodes] / ((pool.costs.limit or np.inf) + 1)
    facts = [account.bought[episodes], options.may_stop, 2 * used, np.log1p(n_known) / 2]
    doubt = torch.stack([4 * (1 - best), 2 * (best - second), (1.001 - best).log() / 2], dim=1)
    parts = [
        _EMBEDDING_SCALE * _normal(embedded.objects[0]),
        _EMBEDDING_SCALE * _normal(embedded.case),
        probabilities,
        doubt,
        classifier.tensor(np.column_stack(facts)),
    ]
    return State(episodes, view, options, embedded, probabilities, torch.cat(parts, dim=1))


class Policy(Module):
    """The actor's and the critic's networks."""

    def __init__(self, schema: Schema, n_classes: int) -> None:
        super().__init__()
        self.levels = schema.levels
        inputs = 2 * network.ROOT_WIDTH + n_classes + len(schema.catalog) + 6
        self.centre = nn.Parameter(torch.zeros(inputs), requires_grad=False)
        """The running mean of the summaries. Left in, it would make every estimate swing."""
        self.context = SeededLinear(inputs, 2 * _WIDTH + _WIDTH // 2)
        self.stop = _head(_WIDTH // 2, 1)
        self.items = nn.ModuleList(
            SeededLinear(network.ITEM_WIDTH + len(level.fields) + _WIDTH, _WIDTH)
            for level in self.levels[1:]
        )
        self.fields = nn.ModuleList(_head(_WIDTH, len(level.fields)) for level in self.levels)
        self.outcome = SeededLinear(n_classes + 2, _WIDTH)
        self.value = _head(_WIDTH, 1)

    def forward(self, state: State) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's context, the critic's, and the logit of stopping."""
        actor, critic, stop = self.context(state.summary - self.centre).split(_WIDTH, dim=1)
        return functional.leaky_relu(actor), critic, _STOP_SCALE * self.stop(stop.tanh())[:, 0]

    def gain(self, critic: Tensor, labels: Tensor, reward: Tensor) -> Tensor:
        """Estimate how much more reward going on brings than stopping, given the true label."""
        known = torch.cat([labels, torch.stack([2 * reward - 1, 4 * (1 - reward)], dim=1)], dim=1)
        gain: Tensor = self.value(functional.leaky_relu(critic + self.outcome(known)))[:, 0]
        return _GAIN_SCALE * gain

    def choose(
        self, state: State, actor: Tensor, buyers: Ints, rng: np.random.Generator | None
    ) -> Choice:
        """From the record down, one softmax over each chosen list's (item, field) pairs.

        Without `rng`, the likeliest is taken each time, and of equals the first.
        """
        n = len(buyers)
        level, place, column = np.zeros(n, np.int64), buyers.copy(), np.zeros(n, np.int64)
        rows, totals = np.zeros(n, np.int64), actor.new_zeros((n, 2))
        for position, (where, seen) in enumerate(zip(self.levels, state.view, strict=True)):
            going, objects, ends = np.arange(n), buyers, np.arange(n + 1)
            if position:
                going = np.flatnonzero((level == where.parent) & (column == where.column))
                going = going[state.view[where.parent].known[place[going], where.column]]
                lists = np.searchsorted(seen.opened, place[going])
                objects, ends = ranges(seen.starts[lists], np.diff(seen.starts)[lists])
            if not len(going):
                continue
            legal = np.flatnonzero(state.options.cells[position][objects])
            logits = self._logits(state, actor, position, objects).flatten()[self.tensor(legal)]
            width = len(where.fields)
            picked, terms = self._pick(logits, np.searchsorted(legal, ends * width), rng)
            totals = totals.index_add(0, self.tensor(going), terms)
            level[going], column[going] = position, legal[picked] % width
            place[going] = objects[legal[picked] // width]
            rows[going] = seen.rows[place[going]]
        return Choice(Cells(level, rows, column), *totals.unbind(dim=1))

    def _logits(self, state: State, actor: Tensor, position: int, objects: Ints) -> Tensor:
        seen = state.view[position]
        hidden = actor.index_select(0, self.tensor(seen.owner[objects]))
        if position:
            own = _normal(state.embedded.objects[position].index_select(0, self.tensor(objects)))
            inputs = torch.cat([own, 2 * self.tensor(seen.known[objects]), hidden], dim=1)
            hidden = functional.leaky_relu(self.items[position - 1](inputs))
        logits: Tensor = self.fields[position](hidden)
        return logits

    def _pick(
        self, logits: Tensor, ends: Ints, rng: np.random.Generator | None
    ) -> tuple[Ints, Tensor]:
        """A pick from each range of logits, with its log-probability and the range's entropy."""
        starts, group = ends[:-1], np.repeat(np.arange(len(ends) - 1), np.diff(ends))
        values: Floats = logits.detach().cpu().numpy()
        keys = values if rng is None else values + rng.gumbel(size=len(values))
        near = keys >= np.maximum.reduceat(keys, starts)[group] - _TIE[logits.dtype]
        picked = np.minimum.reduceat(np.where(near, np.arange(len(keys)), len(keys)), starts)
        zeros = logits.new_zeros(len(starts))
        if not logits.requires_grad:
            return picked, torch.stack([zeros, zeros], dim=1)
        shifted = logits - self.tensor(np.maximum.reduceat(values, starts)[group])
        weights, owner = shifted.exp(), self.tensor(group)
        total = zeros.index_add(0, owner, weights)
        entropy = total.log() - zeros.index_add(0, owner, weights * shifted) / total
        return picked, torch.stack([shifted[self.tensor(picked)] - total.log(), entropy], dim=1)


def _head(inputs: int, outputs: int) -> SeededLinear:
    """Return an output layer that starts at zero, so that all actions are equally likely."""
    head = SeededLinear(inputs, outputs)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return head


def _normal(units: Tensor) -> Tensor:
    return functional.layer_norm(units, units.shape[1:])
