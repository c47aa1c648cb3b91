"""Passes over the partitions of a Dask DataFrame.

A pass reads some columns of each partition, calls a function on them, and merges the results in
the order of the partitions. Nothing is kept on the workers between passes, so Dask can repeat any
task that a lost worker held.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.table import Values, positions_of
from fsconstraints.runtime.parallel import one_blas_thread

R = TypeVar("R")

_BYTES_IN_FLIGHT = 1 << 30
"""The local scheduler reads only as many partitions at once as fit in about this much memory."""
_BYTES_A_CELL = 16
_ROWS_SIGNED = 64
_CHANGED = (
    "The table's rows changed, or came in another order, between two reads. If it is the result "
    "of a shuffle, a join or a random sample, write it to Parquet or persist() it first."
)


class Partitions:
    """A Dask DataFrame whose rows are numbered from 0, through all partitions in order.

    The `anchors` are columns that every pass reads, to check that the rows have not moved.
    """

    def __init__(self, frame: Any, anchors: Sequence[str], n_jobs: int) -> None:
        self._frame, self._anchors, self._n_jobs = frame, list(anchors), n_jobs
        self._position = positions_of(frame._meta)
        self._starts: Ints = np.zeros(1, np.int64)
        self._signatures: list[int] = []

    @property
    def n_rows(self) -> int:
        """The number of rows. It is known once `survey` has run."""
        return int(self._starts[-1])

    def survey(
        self, work: Callable[[pd.DataFrame], R], merge: Callable[[R, R], R], names: Sequence[str]
    ) -> R:
        """Make the first pass, which also counts the rows of each partition."""
        from dask import delayed

        parts, read = self._read(names)
        visit = functools.partial(_first_visit, work, read, self._anchors)
        visits = [delayed(visit)(part) for part in parts]
        shapes, found = self._computed(visits, functools.partial(_merged_visits, merge), len(read))
        lengths, self._signatures = map(list, zip(*shapes, strict=True))
        self._starts = np.cumsum([0, *lengths])
        result: R = found
        return result

    def reduce(
        self,
        work: Callable[..., R],
        merge: Callable[[R, R], R],
        names: Sequence[str],
        rows: Ints | None,
        by_row: Sequence[Values] = (),
    ) -> R:
        """Call `work(frame, places, *by_row)` on each partition that has some of the `rows`.

        `rows` must be sorted and not empty, or None for all. `places` are the positions of those
        rows in the partition, or None for all, and each array of `by_row` is cut to match.
        """
        from dask import delayed

        parts, read = self._read(names)
        if len(parts) != len(self._signatures):
            raise Error(_CHANGED)
        ends, visits = self._starts if rows is None else rows.searchsorted(self._starts), []
        for i in np.flatnonzero(np.diff(ends)).tolist():
            own, length = slice(ends[i], ends[i + 1]), self._starts[i + 1] - self._starts[i]
            places = None if rows is None else (rows[own] - self._starts[i]).astype(np.uint32)
            arguments = places, *(values[own] for values in by_row)
            expected = int(length), self._signatures[i]
            visit = functools.partial(_visit, work, read, self._anchors, expected, arguments)
            visits.append(delayed(visit)(parts[i]))
        result: R = self._computed(visits, merge, len(read))
        return result

    def gather(self, names: Sequence[str], rows: Ints | None) -> pd.DataFrame:
        """These columns and rows with the user's types, as one frame in memory."""
        if rows is not None and not len(rows):
            return pd.DataFrame(columns=list(names))
        rows, undo = in_order(rows)
        work = functools.partial(_selected, list(names))
        parts = self.reduce(work, joined, names, rows)
        frame = pd.DataFrame({name: _stacked([part[name] for part in parts]) for name in names})
        return frame.iloc[undo].reset_index(drop=True)

    def _read(self, names: Sequence[str]) -> tuple[list[Any], list[str]]:
        """A task for each partition that reads only these columns and the anchors."""
        read = sorted({*names, *self._anchors}, key=self._position.__getitem__)
        labels = self._frame.columns[[self._position[name] for name in read]]
        # Dask's full optimisation would join partitions if few columns are read.
        return self._frame[list(labels)].simplify().to_delayed(optimize_graph=False), read

    def _computed(self, results: list[Any], merge: Callable[[Any, Any], Any], width: int) -> Any:
        """Merge neighbours until one result is left, on the cluster or the local scheduler."""
        from dask import config, delayed
        from joblib import effective_n_jobs

        while len(results) > 1:
            pairs = zip(results[::2], results[1::2], strict=False)
            merged = [delayed(merge)(*pair) for pair in pairs]
            results = merged + results[2 * len(merged) :]
        size = _BYTES_A_CELL * width * int(np.diff(self._starts).max(initial=1))
        threads = min(effective_n_jobs(self._n_jobs), max(_BYTES_IN_FLIGHT // max(size, 1), 1))
        release_memory()
        # Unless a read and its visit are one task, a worker reads ahead and holds more partitions.
        fused = config.set({"optimization.fuse.delayed": True})
        with fused, _explaining_losses(), warnings.catch_warnings():
            # Row numbers and targets travel with the tasks.
            warnings.filterwarnings("ignore", "Sending large graph")
            result = results[0].compute(num_workers=threads)
        release_memory()
        return result


def release_memory() -> None:
    """Hand freed memory back to the system. Arrow and malloc would keep whole partitions of it."""
    import_module("pyarrow").default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def in_order(rows: Ints | None) -> tuple[Ints | None, Ints | slice]:
    """The rows sorted, and the index that puts their results back in the given order."""
    if rows is None or (rows[1:] >= rows[:-1]).all():
        return rows, slice(None)
    order = np.argsort(rows, kind="stable")
    return rows[order], np.argsort(order)


def joined(first: list[R], second: list[R]) -> list[R]:
    """The merge of a pass whose results are lists."""
    return first + second


@contextmanager
def _explaining_losses() -> Iterator[None]:
    """Dask repeats the tasks of a lost worker, but gives up if it is always lost, or all are."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == "KilledWorker":
            raise Error(
                "Workers died again and again on one partition, most likely for want of memory. "
                "Use smaller partitions, or give the workers more memory."
            ) from error
        if type(error).__name__ in ("FutureCancelledError", "CommClosedError"):
            raise Error(f"The connection to the Dask cluster was lost: {error}") from error
        raise


def _named(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return frame.set_axis(names, axis=1).reset_index(drop=True)


def _shape(frame: pd.DataFrame, anchors: list[str]) -> tuple[int, int]:
    """A partition's number of rows, and a checksum of some of them."""
    some = frame[anchors].iloc[:: 1 + len(frame) // _ROWS_SIGNED]
    return len(frame), zlib.crc32(repr(some.to_numpy(object).tolist()).encode())


def _first_visit(
    work: Callable[[pd.DataFrame], R], names: list[str], anchors: list[str], frame: pd.DataFrame
) -> tuple[list[tuple[int, int]], R]:
    frame = _named(frame, names)
    return [_shape(frame, anchors)], work(frame)


def _merged_visits(
    merge: Callable[[R, R], R], first: tuple[list[Any], R], second: tuple[list[Any], R]
) -> tuple[list[Any], R]:
    return first[0] + second[0], merge(first[1], second[1])


def _visit(
    work: Callable[..., R],
    names: list[str],
    anchors: list[str],
    expected: tuple[int, int],
    arguments: tuple[Any, ...],
    frame: pd.DataFrame,
) -> R:
    if _shape(frame := _named(frame, names), anchors) != expected:
        raise Error(_CHANGED)
    release_memory()
    with one_blas_thread():
        return work(frame, *arguments)


def _stacked(parts: list[pd.Series]) -> pd.Series:
    """One column of all partitions. A category stays one, although its levels may differ."""
    if len({part.dtype for part in parts}) == 1:
        return pd.concat(parts, ignore_index=True)
    if any(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return pd.concat([p.astype(object) for p in parts], ignore_index=True).astype("category")
    typed = next((part for part in parts if part.notna().any()), parts[0]).iloc[:0]
    alike = [part if part.notna().any() else typed.reindex(range(len(part))) for part in parts]
    return pd.concat(alike, ignore_index=True)


def _selected(names: list[str], frame: pd.DataFrame, places: Ints | None) -> list[pd.DataFrame]:
    return [frame[names].copy() if places is None else frame[names].take(places)]
