"""Mutual information in nats, less what shuffled rows would show on average.

Sums of n log n are kept in integers. They then do not depend on the order of their terms, so a
pair gets exactly one value, whichever way round and in whichever block it is asked for.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table
from fsconstraints.quality.bins import BinnedColumns, make_bins
from fsconstraints.runtime.jit import kernel
from fsconstraints.runtime.parallel import by_tiles

CHANCE_SCORE = 1e-6
"""Features that do no better than chance score up to this, in their order, instead of tying."""

_MEMO = 1024

_Logs = tuple[Ints, Floats, float]
"""Tables of n log n and of log n!, and the number of units in which the first counts one nat."""


class Information:
    """What the `used` features share with the target and with each other. Others share nothing."""

    def __init__(self, dataset: Dataset, used: Ints) -> None:
        target, n = dataset.target.column, dataset.n_rows
        self._n_rows, self._n_jobs = n, dataset.n_jobs
        self._bins = self._binned(dataset.table, used)
        alone = Table([target.values], np.array([target.levels]), n)
        self._target = make_bins(alone, np.zeros(1, np.int64), 1)
        self._unit = 2.0 ** (56 - n.bit_length())
        logs = np.log(np.maximum(np.arange(n + 1), 1))
        self._n_log_n = np.rint(np.arange(n + 1) * logs * self._unit).astype(np.int64)
        self._logs: _Logs = self._n_log_n, np.cumsum(logs), self._unit

    @property
    def most_shared(self) -> float:
        """An upper bound on the information that two features share."""
        return math.log(max(1, int(np.diff(self._bins.starts).max())))

    @property
    def target_entropy(self) -> float:
        """An upper bound on the information that any features have about the target."""
        shares = self._target.sizes[self._target.sizes > 0] / self._n_rows
        return float(-shares @ np.log(shares))

    def relevance(self) -> Floats:
        """Each feature's information about the target."""
        bins, n = self._bins, self._n_rows
        observed, chance = self._sums_with_target()
        independent = (
            np.add.reduceat(self._n_log_n[bins.sizes], bins.starts[:-1])
            + self._n_log_n[self._target.sizes].sum()
            - self._n_log_n[n]
        )
        raw, bias = (observed[0] - independent), (chance[0] - independent)
        floor = CHANCE_SCORE * np.clip(raw / np.maximum(bias, 1), 0, 1)
        scores = np.maximum((raw - bias) / (self._unit * n), floor)
        return np.where(raw / (self._unit * n) > 1e-13, scores, 0.0)

    def redundancy(self, rows: Ints, columns: Ints) -> Floats:
        """The information that each pair of features shares."""
        return by_tiles(self._fill_redundancy, rows, columns, self._n_rows, self._n_jobs)

    def _binned(self, table: Table, used: Ints) -> BinnedColumns:
        return make_bins(table, used, self._n_jobs)

    def _sums_with_target(self) -> tuple[Ints, Ints]:
        first, every = np.zeros(1, np.int64), np.arange(len(self._bins.codes))
        return pair_sums(self._target, self._bins, self._logs, first, every, False)

    def _sums_of_pairs(self, rows: Ints, columns: Ints, upper: bool) -> tuple[Ints, Ints]:
        return pair_sums(self._bins, self._bins, self._logs, rows, columns, upper)

    def _fill_redundancy(self, rows: Ints, columns: Ints, upper: bool, out: Floats) -> None:
        observed, chance = self._sums_of_pairs(rows, columns, upper)
        out[:] = np.maximum(observed - chance, 0) / (self._unit * self._n_rows)


class JointInformation(Information):
    """Holds the rows in the order of the target's levels, which makes each level one slice."""

    def __init__(self, dataset: Dataset, used: Ints) -> None:
        super().__init__(dataset, used)
        order = np.argsort(self._target.codes[0], kind="stable")
        for codes in (self._target.codes[0], *(self._bins.codes[j] for j in used)):
            codes[:] = codes[order]
        self._used = np.isin(np.arange(len(dataset.names)), used)

    def joint(self, rows: Ints, columns: Ints) -> Floats:
        """The information that each pair of features has about the target."""
        fill = functools.partial(_triple_sums, self._bins, self._target.sizes, self._logs)
        block = by_tiles(fill, rows, columns, self._n_rows, self._n_jobs)
        return block * (self._used[rows, None] & self._used[columns])


@kernel
def _most_levels(bins: BinnedColumns, columns: Ints) -> int:
    most = 0
    for j in columns:  # NumPy's indexing would take far longer to compile.
        most = max(most, bins.starts[j + 1] - bins.starts[j])
    return most


@kernel
def by_chance(size: int, others: Ints, logs: _Logs) -> int:
    """The mean sum of n log n over the cells where a level of this size meets the other levels.

    Under shuffling a cell's count is hypergeometric. Small means are summed exactly, because
    the usual (r - 1)(c - 1) / 2n is far too small for them and would favour rare levels.
    """
    n_log_n, log_factorial, unit = logs
    n, total = len(n_log_n) - 1, 0
    for other in others:
        a, b = (size, other) if size < other else (other, size)
        mean = a * b / n
        if b == n:
            total += n_log_n[a]
        elif mean > 8:
            # A series in 1 / mean. The cumulants are given as multiples of the mean.
            second = (n - a) * (n - b) / (n * (n - 1))
            third = second * (n - 2 * a) * (n - 2 * b) / (n * (n - 2))
            bias = (
                second / 2 + (second * second / 4 - third / 6 + third * third / (12 * mean)) / mean
            )
            total += int((mean * math.log(mean) + bias) * unit)
        else:
            k = a + b - n if a + b > n else 0
            p = math.exp(
                log_factorial[a] + log_factorial[b] + log_factorial[n - a] + log_factorial[n - b]
                - log_factorial[n] - log_factorial[k] - log_factorial[a - k]
                - log_factorial[b - k] - log_factorial[n - a - b + k]
            )  # fmt: skip
            expected = 0.0
            while k <= a and (k < mean or p > 1e-10):
                expected += p * n_log_n[k]
                p *= (a - k) * (b - k) / ((k + 1) * (n - a - b + k + 1))
                k += 1
            total += int(expected)
    return total


@kernel
def pair_sums(
    left: BinnedColumns, right: BinnedColumns, logs: _Logs, rows: Ints, columns: Ints, upper: bool
) -> tuple[Ints, Ints]:
    """The sum of n log n over each pair's cross table, and its mean under shuffling."""
    n_log_n, shape, memo = logs[0], (len(rows), len(columns)), np.zeros((_MEMO, 2), np.int64)
    observed, chance = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    cells = np.zeros(_most_levels(left, rows) * _most_levels(right, columns), np.int64)
    for r in range(len(rows)):
        a = rows[r]
        x, x_sizes = left.codes[a], left.sizes[left.starts[a] : left.starts[a + 1]]
        if len(x_sizes) == 1 and upper:
            continue
        memo[:, 0] = 0
        for c in range(r + 1 if upper else 0, len(columns)):
            j = columns[c]
            y, width = right.codes[j], np.uint32(right.starts[j + 1] - right.starts[j])
            for i in range(len(x)):
                cells[np.uint32(x[i] * width + y[i])] += 1
            total, n_cells = 0, len(x_sizes) * np.int64(width)
            sparse = n_cells > len(x)
            for i in range(len(x) if sparse else n_cells):
                k = np.int64(x[i] * width + y[i]) if sparse else i
                total += n_log_n[cells[k]]
                cells[k] = 0
            observed[r, c] = total
            for size in right.sizes[right.starts[j] : right.starts[j + 1]]:
                slot = size % _MEMO
                if memo[slot, 0] != size:
                    memo[slot, 0], memo[slot, 1] = size, by_chance(size, x_sizes, logs)
                chance[r, c] += memo[slot, 1]
    return observed, chance


@kernel
def _triple_sums(
    bins: BinnedColumns,
    classes: Ints,
    logs: _Logs,
    rows: Ints,
    columns: Ints,
    upper: bool,
    out: Floats,
) -> None:
    """The information between the target and each pair's cross table, beyond chance."""
    (codes, starts, _), n_log_n, n = bins, logs[0], bins.codes.shape[1]
    cells = np.zeros(_most_levels(bins, rows) * _most_levels(bins, columns), np.int64)
    margins, memo = np.zeros(len(cells), np.int64), np.zeros((_MEMO, 2), np.int64)
    for r in range(len(rows)):
        for c in range(r + 1 if upper else 0, len(columns)):
            a, b = rows[r], columns[c]
            width = np.uint32(starts[b + 1] - starts[b])
            n_cells, total, stop = (starts[a + 1] - starts[a]) * np.int64(width), 0, 0
            for size in classes:
                x, y = codes[a][stop : stop + size], codes[b][stop : stop + size]
                stop += size
                for i in range(size):
                    cells[np.uint32(x[i] * width + y[i])] += 1
                for i in range(size if n_cells > size else n_cells):
                    k = np.int64(x[i] * width + y[i]) if n_cells > size else i
                    total += n_log_n[cells[k]]
                    margins[k] += cells[k]
                    cells[k] = 0
            for i in range(n if n_cells > n else n_cells):
                k = np.int64(codes[a, i] * width + codes[b, i]) if n_cells > n else i
                count = margins[k]
                if count:
                    margins[k] = 0
                    slot = count % _MEMO
                    if memo[slot, 0] != count:
                        memo[slot, 0], memo[slot, 1] = count, by_chance(count, classes, logs)
                    total -= memo[slot, 1]
            out[r, c] = total / (logs[2] * n) if total > 0 else 0.0
