"""The best way to join neighbouring bins so that their values rise, by dynamic programming."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.runtime.jit import kernel


def rising_partition(values: Floats, gains: Floats) -> tuple[float, Ints]:
    """The largest total gain of consecutive runs whose values rise, and where each run starts.

    Entry (a, b) of both matrices is about the run from bin a up to, but not including, bin b.
    A run that is not allowed has a gain of minus infinity. Without any partition, so has the total.
    """
    best, before = np.full(gains.shape, -np.inf), np.zeros(gains.shape, np.int64)
    _fill(values, gains, best, before)
    end = len(gains) - 1
    starts = [int(best[:, end].argmax())]
    total = float(best[starts[0], end])
    while starts[-1]:
        end, start = starts[-1], int(before[starts[-1], end])
        starts.append(start)
    return total, np.array(starts[::-1], np.int64)


@kernel
def _fill(values: Floats, gains: Floats, best: Floats, before: Ints) -> None:
    """`best[a, b]` becomes the best total that ends with that run, which follows `before[a, b]`."""
    for b in range(1, len(gains)):
        best[0, b] = gains[0, b]
        for a in range(1, b):
            for earlier in range(a):
                total = best[earlier, a] + gains[a, b]
                if total > best[a, b] and values[earlier, a] < values[a, b]:
                    best[a, b], before[a, b] = total, earlier
