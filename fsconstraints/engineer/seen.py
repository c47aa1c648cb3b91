"""A small record of the rows that a search learnt from, so that nothing is tested on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import Split

_COLUMNS, _ROWS = 8, 200
_SAME_TABLE = 0.9
"""The share of the recorded rows that a table must hold to pass for the one that was searched."""


@dataclass(frozen=True)
class SeenRows:
    """A sample of the rows, as hashes of some columns, and how often each was seen."""

    columns: tuple[str, ...]
    counts: Mapping[int, int]

    @classmethod
    def of(cls, dataset: Dataset, sources: Sequence[str]) -> SeenRows:
        hashes = _hashes(dataset, columns := tuple(sources[:_COLUMNS]), dataset.train)
        values, counts = (part[:_ROWS].tolist() for part in np.unique(hashes, return_counts=True))
        return cls(columns, dict(zip(values, counts, strict=True)))

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> SeenRows:
        pairs = (pair.split(":") for pair in str(record["rows"]).split())
        return cls(tuple(map(str, record["columns"])), {int(h, 16): int(n) for h, n in pairs})

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        rows = " ".join(f"{value:x}:{count}" for value, count in self.counts.items())
        return {"columns": list(self.columns), "rows": rows}

    def any_tested(self, dataset: Dataset, split: Split) -> bool | None:
        """Tell whether the search for the formulas saw any test row of a split.

        Parameters
        ----------
        dataset : Dataset
            The prepared table.
        split : pair of arrays
            The positions of the training rows and of the test rows.

        Returns
        -------
        bool or None
            None if that is not known.
        """
        if not self.counts or not set(self.columns) <= set(dataset.names):
            return None
        train, test = (self._among(dataset, rows) for rows in split)
        leaked = sum(train[row] < count and row in test for row, count in self.counts.items())
        present = [train[row] + test[row] >= count for row, count in self.counts.items()]
        if not leaked or np.mean(present) >= _SAME_TABLE:
            return leaked > 0
        # Where rows repeat by chance, another table has some of them too.
        return True if max(self.counts.values()) == 1 and leaked >= 3 else None

    def _among(self, dataset: Dataset, rows: Ints) -> Counter[int]:
        hashes = _hashes(dataset, self.columns, rows)
        return Counter(hashes[hashes <= max(self.counts)].tolist())


def _hashes(dataset: Dataset, columns: Sequence[str], rows: Ints) -> Ints:
    """Hash each row in single precision, so that saving the table as text changes no hash."""
    block = dataset.table.take(rows).block([dataset.names.index(name) for name in columns])
    with np.errstate(over="ignore"):
        frame = pd.DataFrame(np.nan_to_num(block.T.astype(np.float32)))
    return np.asarray(pd.util.hash_pandas_object(frame, index=False).to_numpy() >> 16, np.int64)
