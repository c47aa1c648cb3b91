"""The named features of a table, and sets of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.errors import Error, suggest

Value = Fraction | str | None
"""One cell of the attributes table: an exact number, text, or empty."""


class Catalog:
    """Named features and their attributes.

    Features are numbered in the order of their names, not of the table's columns. Every array,
    rule and solver variable uses these numbers, so no result can depend on the column order.

    Parameters
    ----------
    columns : iterable of str
        The features' names, in the table's order.
    attributes : mapping, default=None
        For each attribute, the value of each feature by name.
    sources : mapping, default=None
        For each derived feature, the columns that it is computed from.
    """

    def __init__(
        self,
        columns: Iterable[str],
        attributes: Mapping[str, Mapping[str, Value]] | None = None,
        sources: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self.sources: Mapping[str, tuple[str, ...]] = dict(sources or {})
        self.columns = tuple(columns)
        """The names in the table's order, which is how sets are shown."""
        self._position = _positions(self.columns)
        self.names = tuple(sorted(self.columns))
        """The names by feature number."""
        self.index = {name: j for j, name in enumerate(self.names)}
        self.attributes = {
            attribute: tuple(values.get(name) for name in self.names)
            for attribute, values in (attributes or {}).items()
        }
        """Each attribute's values by feature number."""
        self.other_values = {
            attribute: frozenset(cell for row, cell in values.items() if row not in self.index)
            for attribute, values in (attributes or {}).items()
        }
        """Each attribute's values in the rows that describe none of these features."""

    def number(self, name: object) -> int:
        """Look up a feature's number.

        Parameters
        ----------
        name : str
            An integer is read as a label, never as a position.

        Returns
        -------
        int
        """
        try:
            return self.index[str(name)]
        except KeyError:
            raise Error(f"No feature is named {name!r}.{suggest(str(name), self.names)}") from None

    def set(self, names: Iterable[object] | str) -> FeatureSet:
        """Make the set of the named features.

        Parameters
        ----------
        names : iterable of str, or one name

        Returns
        -------
        FeatureSet
        """
        return self.numbered(map(self.number, [names] if isinstance(names, str) else names))

    def numbered(self, numbers: Iterable[int]) -> FeatureSet:
        """Make the set of the features with these numbers.

        Parameters
        ----------
        numbers : iterable of int

        Returns
        -------
        FeatureSet
        """
        return FeatureSet(self, sum(1 << j for j in set(map(int, numbers))))

    def users(self, numbers: Iterable[int]) -> frozenset[int]:
        """Add to some features the derived features that use any of them.

        Parameters
        ----------
        numbers : iterable of int

        Returns
        -------
        frozenset of int
        """
        own, index = frozenset(numbers), self.index
        using = (name for name, its in self.sources.items() if any(index[s] in own for s in its))
        return own.union(index[name] for name in using)

    def in_table_order(self, numbers: Iterable[int]) -> list[str]:
        """Name some features in the order of the table's columns.

        Parameters
        ----------
        numbers : iterable of int

        Returns
        -------
        list of str
        """
        return sorted((self.names[j] for j in numbers), key=self._position.__getitem__)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Catalog({len(self)} features, attributes={list(self.attributes)})"


def _positions(columns: Iterable[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(columns):
        if positions.setdefault(name, position) != position:
            raise Error(
                f"Columns {positions[name] + 1} and {position + 1} are both named {name!r}. "
                "Rename one of them."
            )
    return positions


class FeatureSet(Set[str]):
    """An immutable set of features: a bit mask over a catalog.

    It iterates names in the table's column order, and compares and hashes like the `frozenset`
    of those names.

    Parameters
    ----------
    catalog : Catalog
    mask : int, default=0
        Bit j is set if the feature with number j is a member. `Catalog.set` takes names instead.
    """

    __slots__ = ("catalog", "mask", "numbers")
    catalog: Catalog
    mask: int
    numbers: tuple[int, ...]
    """The members' feature numbers, ascending."""

    def __init__(self, catalog: Catalog, mask: int = 0) -> None:
        if mask < 0 or mask >> len(catalog):
            raise Error(f"The mask has bits beyond the catalog's {len(catalog)} features.")
        numbers, rest = [], mask
        while rest:
            numbers.append((rest & -rest).bit_length() - 1)
            rest &= rest - 1
        object.__setattr__(self, "catalog", catalog)
        object.__setattr__(self, "mask", mask)
        object.__setattr__(self, "numbers", tuple(numbers))

    @property
    def sources(self) -> FeatureSet:
        """The columns that the rules see: each derived feature stands for its sources."""
        derived = self.catalog.sources
        return self.catalog.set(source for name in self for source in derived.get(name, (name,)))

    def support(self) -> NDArray[np.bool_]:
        """Flag the members among the table's columns, as scikit-learn's selectors do.

        Returns
        -------
        ndarray of bool
        """
        return np.array([name in self for name in self.catalog.columns], dtype=bool)

    def __contains__(self, name: object) -> bool:
        j = self.catalog.index.get(str(name))
        return j is not None and bool(self.mask >> j & 1)

    def __iter__(self) -> Iterator[str]:
        return iter(self.catalog.in_table_order(self.numbers))

    def __len__(self) -> int:
        return len(self.numbers)

    def __hash__(self) -> int:
        return hash(frozenset(self.catalog.names[j] for j in self.numbers))

    def _from_iterable(self, names: Iterable[Any]) -> FeatureSet:  # type: ignore[override]
        return self.catalog.set(names)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A FeatureSet cannot be changed.")

    def __reduce__(self) -> tuple[type[FeatureSet], tuple[Catalog, int]]:
        return FeatureSet, (self.catalog, self.mask)

    def __repr__(self) -> str:
        return f"FeatureSet({list(self)})"
