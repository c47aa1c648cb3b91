"""Simple candidate formulas: functions of a column, and products and ratios of two terms."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import leading_directions, round_quantiles, rounded, standard
from fsconstraints.engineer.trees import Operation, Tree, call, tidy
from fsconstraints.evaluation.network import Singles

_SIMPLE, _COMPOUND = 30, 6
_ROWS, _LEVELS = 1000, 7


def unary_candidates(sample: SearchRows) -> Iterator[Tree]:
    """Yield functions of each single column, some of them around its quantiles."""
    for name, values in sample.values.items():
        if len(levels := np.unique(values)) < 3:
            continue
        for operand in dict.fromkeys([name, sample.divisor(name)]):
            yield from (call("log", operand), call("/", 1.0, operand))
        yield from (call("sqrt", name), call("square", name))
        if values.min() == 0:
            yield call("log", call("+", name, 1.0))
        width = float(f"{np.clip(values, -1e100, 1e100).std() / 2:.1g}")
        marks = [rounded(level, 6) for level in levels[: _LEVELS + 1]]
        for mark in marks if len(levels) <= _LEVELS else round_quantiles(values, (0.2, 0.5, 0.8)):
            shifted = tidy(call("-", name, mark))
            yield from (call("abs", shifted), call("square", shifted))
            yield call("tanh", call("/", shifted, width))


class PairScreen:
    """Finds the products and ratios of two terms that best match the residuals."""

    def __init__(self, sample: SearchRows) -> None:
        names, values = list(sample.values), sample.values
        self._step = -(-sample.n_train // _ROWS)
        self._middle = {name: round_quantiles(values[name], (0.5,))[0] for name in names}
        self._divisors: dict[Tree, Tree] = {name: sample.divisor(name) for name in names}
        pairs = list(itertools.combinations(names, 2))
        alike = [pair for pair in pairs if sample.are_alike(*pair)]
        plain, gaps, products = (
            _Terms(trees, sample.block(trees)[:, :: self._step])
            for trees in (names, [call("-", *p) for p in alike], [call("*", *p) for p in pairs])
        )
        sides = (plain, plain), (plain, gaps), (gaps, plain), (gaps, gaps), (products, plain)
        self._grids = [
            (left, right, 1 / (left.scaled**2 @ (right.with_inverses**2).T + 1))
            for left, right in sides
            if left.trees and right.trees
        ]

    def best(self, residuals: Floats) -> list[Tree]:
        """One matrix product tests each left term times, and over, each right term."""
        directions, found = leading_directions(residuals)[:: self._step].T, list[Operation]()
        for left, right, scale in self._grids:
            fit = scale * sum(
                np.square((left.scaled * each) @ right.with_inverses.T)
                for each in directions.astype(np.float32)
            )
            count = _COMPOUND if found else _SIMPLE  # The first grid pairs plain columns.
            top = np.argpartition(-fit, min(count, fit.size - 1), axis=None)[:count]
            for at in sorted(top.tolist()):
                rest, column = divmod(at, len(right.trees))
                found += self._forms(left.trees[rest // 2], bool(rest % 2), right.trees[column])
        return list(dict.fromkeys(map(tidy, found)))

    def _forms(self, left: Tree, divides: bool, right: Tree) -> Iterator[Operation]:
        """Yield each way to join two terms, as the screen centres them and so confuses these."""
        yield call("*", left, right)
        for top, bottom in (left, right), (right, left):
            yield from (call("/", top, bottom), call("/", top, self._divisors.get(bottom, bottom)))
        if isinstance(left, str) and isinstance(right, str) and left != right:
            first, second = (call("-", name, self._middle[name]) for name in (left, right))
            yield call("/", first, right) if divides else call("*", first, second)


class _Terms:
    def __init__(self, trees: Sequence[Tree], block: Floats) -> None:
        self.trees, self._block, self.scaled = trees, block, standard(block).astype(np.float32)

    @cached_property
    def with_inverses(self) -> Singles:
        with np.errstate(all="ignore"):
            return np.vstack([self.scaled, standard(1 / self._block)], dtype=np.float32)
