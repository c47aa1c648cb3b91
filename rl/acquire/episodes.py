"""The environment: a batch of cases whose fields are being bought, held level by level."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.tokens import Tokens
from fsconstraints.runtime.clock import Clock

_BATCH = 2048


class Cells(NamedTuple):
    """Positions of single values: each is one field of one record or list item."""

    level: Ints
    row: Ints
    column: Ints

    def take(self, which: Flags | Ints) -> Cells:
        return Cells(*(part[which] for part in self))


Decide = Callable[["Episodes", Ints], tuple[Ints, Cells]]
"""Returns the episodes that go on, and the cell that each buys next."""
Recorder = Callable[[Cells, Ints], None]
"""Takes cells as they become known, and their prices."""


@dataclass(frozen=True, eq=False)
class LevelView:
    """The objects of one level that some episodes can see: all that the networks are given."""

    rows: Ints
    owner: Ints
    """Each object's episode, by its position among those in view."""
    opened: Ints
    """The parents whose list is open, by their position in their own level."""
    starts: Ints
    """Where the items of each of those start, and where the last end."""
    known: Flags
    tokens: NDArray[np.int32]
    weights: NDArray[np.float32]
    token_starts: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class LegalActions:
    """The purchases that each episode may make, and whether it may stop."""

    cells: list[Flags]
    """For each object seen, the fields to buy, and the open lists that hold one."""
    may_stop: Flags
    bonus: Floats
    """The weight of the preferences that hold."""


@dataclass(eq=False)
class EpisodeState:
    """Each episode's state, apart from which cells it knows."""

    bought: Flags
    refused: Flags
    """Fields that the solver has turned down. Buying more never makes one legal again."""
    spent: Ints
    repeats: Ints
    survival: Floats
    """The policy's chance of having come this far without stopping."""
    stage: Ints
    """On a table, the stage whose fields are being bought."""


def batches(n: int) -> Iterator[Ints]:
    return (np.arange(start, min(n, start + _BATCH)) for start in range(0, n, _BATCH))


def ranges(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Concatenate integer ranges. Also return where each starts, and where the last ends."""
    ends = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=ends[1:])
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], counts), ends


class Episodes:
    """An episode for each of `cases`, which may repeat. Call `reveal` before each decision."""

    def __init__(self, costs: CostModel, tokens: Sequence[Tokens], cases: Ints) -> None:
        self.costs, self.tokens, self.levels = costs, tokens, costs.schema.levels
        n, n_fields = len(cases), len(costs.prices)
        self.source, self.owner, self.starts = [cases], [np.arange(n)], [np.arange(n + 1)]
        """For each level: its objects in `tokens`, their episodes, and where each list starts."""
        for level, own in zip(self.levels[1:], tokens[1:], strict=True):
            parents = self.source[level.parent]
            counts = own.starts[parents + 1] - own.starts[parents]
            source, starts = ranges(own.starts[parents], counts)
            self.source.append(source)
            self.starts.append(starts)
            self.owner.append(np.repeat(self.owner[level.parent], counts))
        self.blank = [own.blank[rows] for own, rows in zip(tokens, self.source, strict=True)]
        pairs = zip(self.source, self.levels, strict=True)
        self.known = [np.zeros((len(rows), len(level.fields)), bool) for rows, level in pairs]
        spent = np.full(n, costs.units(costs.cost.constant))
        bought, refused = np.zeros((2, n, n_fields), bool)
        repeats, stage = np.zeros((2, n), np.int64)
        self.account = EpisodeState(bought, refused, spent, repeats, np.ones(n), stage)

    def __len__(self) -> int:
        return len(self.source[0])

    def play(self, decide: Decide, clock: Clock, record: Recorder | None = None) -> None:
        """Play every episode to its end. `record` is told of each cell that becomes known."""
        record = record or (lambda cells, prices: None)
        for episodes in batches(len(self)):
            while len(episodes):
                clock.check()
                for shown in self.reveal(episodes):
                    record(shown, np.zeros_like(shown.row))
                episodes, cells = decide(self, episodes)
                legal, prices = self.buy(episodes, cells)
                record(cells.take(legal), prices[legal])

    def see(self, episodes: Ints) -> list[LevelView]:
        """Return the known values of these episodes, level by level, as the networks' input."""
        view: list[LevelView] = []
        for position, (level, own) in enumerate(zip(self.levels, self.tokens, strict=True)):
            rows, owner = episodes, np.arange(len(episodes))
            opened, starts = owner, np.arange(len(episodes) + 1)
            if position:
                above = view[level.parent]
                opened = np.flatnonzero(above.known[:, level.column])
                rows, starts = self._items(position, above.rows[opened])
                owner = np.repeat(above.owner[opened], np.diff(starts))
            known = self.known[position][rows]
            objects, columns = np.nonzero(known)
            cells = self.source[position][rows[objects]] * known.shape[1] + columns
            entries, ends = ranges(own.cells[cells], own.cells[cells + 1] - own.cells[cells])
            firsts = ends[np.searchsorted(objects, np.arange(len(rows)))].astype(np.int32)
            inputs = own.tokens[entries], own.weights[entries], firsts
            view.append(LevelView(rows, owner, opened, starts, known, *inputs))
        return view

    def options(self, episodes: Ints, view: Sequence[LevelView]) -> LegalActions:
        """Return the actions that the rules and the budget leave to these episodes."""
        costs, account = self.costs, self.account
        bought = account.bought[episodes]
        fields = ~(account.refused[episodes] | costs.banned)
        may_stop, bonus = np.ones(len(episodes), bool), np.zeros(len(episodes))
        if costs.limit is not None:
            left = costs.limit - account.spent[episodes]
            fields &= costs.prices + costs.fees_due(bought) <= left[:, None]
        if not costs.is_plain:
            outlook = costs.mask.outlook(costs.joined(bought, account.repeats[episodes]))
            fields &= ~(outlook.excluded | costs.waiting(bought))
            may_stop, bonus = outlook.valid, outlook.bonus
        cells = [self._open(k, seen, fields, bought, may_stop) for k, seen in enumerate(view)]
        for level, seen, own in zip(self.levels[:0:-1], view[:0:-1], cells[:0:-1], strict=True):
            inside = np.logical_or.reduceat(own.any(axis=1), seen.starts[:-1])
            cells[level.parent][seen.opened, level.column] = inside
        return LegalActions(cells, may_stop, bonus)

    def buy(self, episodes: Ints, cells: Cells) -> tuple[Flags, Ints]:
        """Buy a cell for each episode. Return which purchases were legal, and their prices.

        A purchase that the solver refuses is masked from now on.
        """
        costs, account, each = self.costs, self.account, np.arange(len(episodes))
        fields, blank = np.zeros_like(episodes), np.zeros(len(episodes), bool)
        here = [cells.level == position for position in range(len(self.levels))]
        for level, blanks, at in zip(self.levels, self.blank, here, strict=True):
            fields[at], blank[at] = level.numbers[cells.column[at]], blanks[cells.row[at]]
        bought = account.bought[episodes]
        prices = costs.prices[fields] * ~blank
        repeats = account.repeats[episodes] + prices * bought[each, fields]
        prices += costs.fees_due(bought)[each, fields]
        bought[each, fields] = True
        legal = np.ones(len(episodes), bool)
        if not costs.is_plain:
            legal = costs.mask.extendable(costs.joined(bought, repeats))
            account.refused[episodes[~legal], fields[~legal]] = True
        done, prices = episodes[legal], prices * legal
        account.bought[done], account.repeats[done] = bought[legal], repeats[legal]
        account.spent[episodes] += prices
        for known, at in zip(self.known, here, strict=True):
            known[cells.row[at & legal], cells.column[at & legal]] = True
        return legal, prices

    def reveal(self, episodes: Ints) -> list[Cells]:
        """Show the free fields that need no decision, and say which cells those were."""
        costs, bought = self.costs, self.account.bought
        shown, visible = [], [episodes]
        for position, level in enumerate(self.levels if (costs.prices == 0).any() else ()):
            if position:
                above = visible[level.parent]
                opened = above[self.known[level.parent][above, level.column]]
                visible.append(self._items(position, opened)[0])
            if not (
                free := (costs.prices == 0)[level.numbers] & ~costs.banned[level.numbers]
            ).any():
                continue
            rows = visible[position][~self.blank[position][visible[position]]]
            known, owner = self.known[position][rows], self.owner[position][rows]
            new = free & ~known & (costs.automatic[level.numbers] | bought[owner][:, level.numbers])
            if costs.linked[position].any():
                new &= ~costs.waiting(known, level.numbers)
            objects, columns = np.nonzero(new)
            self.known[position][rows[objects], columns] = True
            bought[owner[objects], level.numbers[columns]] = True
            shown.append(Cells(np.full(len(objects), position), rows[objects], columns))
        return shown

    def _items(self, position: int, parents: Ints) -> tuple[Ints, Ints]:
        starts = self.starts[position]
        return ranges(starts[parents], starts[parents + 1] - starts[parents])

    def _open(
        self, position: int, seen: LevelView, fields: Flags, bought: Flags, stop: Flags
    ) -> Flags:
        """The cells of one level that can be bought."""
        numbers, linked = self.levels[position].numbers, self.costs.linked[position]
        cells = fields[:, numbers][seen.owner] & ~seen.known
        blank = self.blank[position][seen.rows]
        if linked.any():
            cells &= ~self.costs.waiting(seen.known, numbers)
        if linked.any() and self.costs.limit is not None:
            # The budget sets aside one price a field, so one item must gather all linked ones.
            had = bought[:, numbers][seen.owner]
            behind = (had & linked & ~seen.known).any(axis=1, keepdims=True)
            cells &= ~(behind & linked & ~had)
        if blank.any():  # Only a demand that no real item can meet is met on a blank one.
            spared = bought[:, numbers] | (stop[:, None] & ~self.costs.awaited[numbers])
            if not spared.all():
                np.logical_or.at(spared, seen.owner[~blank], cells[~blank])
            cells[blank] &= ~spared[seen.owner[blank]]
        return cells
