"""Work cut into cache-sized blocks and spread over threads.

Blocks depend on the table alone, never on the number of threads, and neither do the results.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from fsconstraints.core.arrays import Floats, Ints

T = TypeVar("T")
R = TypeVar("R")

_BLOCK_CELLS = 1 << 16
_THREAD_CELLS = 1 << 24
"""Reading fewer cells than this takes too little time to be worth starting threads."""
_BLAS_LOCK = threading.Lock()
_blas_limits: list[Any] = []

Tile = Callable[[Ints, Ints, bool, Floats], None]
"""Fills an array for rows and columns. The flag says that the lower triangle can be skipped."""


def spread(work: Callable[[T], R], items: Sequence[T], n_jobs: int, cells: int) -> list[R]:
    """`work` on each item, on threads if it reads enough `cells` in all to gain from them."""
    if n_jobs == 1 or len(items) < 2 or cells < _THREAD_CELLS:
        return [work(item) for item in items]
    # joblib's pool looks for results only every 10 ms, which is longer than much of this work.
    with ThreadPoolExecutor(n_jobs if n_jobs > 0 else max(1, cores() + 1 + n_jobs)) as pool:
        return list(pool.map(work, items))


@functools.cache
def cores() -> int:
    """How many cores this process may use, within the limits of its container."""
    from joblib import cpu_count

    return int(cpu_count())


def by_blocks(work: Callable[[Ints], R], features: Ints, n_rows: int, n_jobs: int) -> list[R]:
    """`work` on consecutive blocks of the features. It may pass over a block several times."""
    step = max(1, _BLOCK_CELLS // max(1, n_rows))
    blocks = [features[start : start + step] for start in range(0, len(features), step)]
    return spread(work, blocks, n_jobs, 8 * n_rows * len(features))


def by_tiles(fill: Tile, rows: Ints, columns: Ints, n_rows: int, n_jobs: int) -> Floats:
    """A block of a symmetric measure. A square one is computed above its diagonal only."""
    square = len(rows) == len(columns) and bool((rows == columns).all())
    height = max(4, min(256, 2 * _BLOCK_CELLS // n_rows))
    width = height if square else max(height, 64 * _BLOCK_CELLS // (n_rows * len(rows)))
    out = np.empty((len(rows), len(columns)))

    def tile(corner: tuple[int, int]) -> None:
        down, across = slice(corner[0], corner[0] + height), slice(corner[1], corner[1] + width)
        diagonal = square and corner[0] == corner[1]
        part = np.zeros(out[down, across].shape)
        fill(rows[down], columns[across], diagonal, part)
        out[down, across] = np.maximum(part, part.T) if diagonal else part
        if square and not diagonal:
            out[across, down] = part.T

    corners = [
        (top, left)
        for top in range(0, len(rows), height)
        for left in range(top if square else 0, len(columns), width)
    ]
    spread(tile, corners, n_jobs, n_rows * out.size // (2 if square else 1))
    return out


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small products wait for BLAS's other threads, for very long if the cores are busy."""
    with _BLAS_LOCK:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _BLAS_LOCK:  # The last to leave restores what the first found, whatever the order.
            if (first := _blas_limits.pop()) is not None:
                first.restore_original_limits()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
