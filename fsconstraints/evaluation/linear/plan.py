"""A user's choice of coding and bins, checked against a table and stated by feature number."""

from __future__ import annotations

import fnmatch
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fsconstraints.core.checks import non_negative, one_of
from fsconstraints.core.errors import Error, suggest
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.schema import ColumnSchema, fit_schema, numbers_in, places_among
from fsconstraints.evaluation.linear.binning import BinPlan
from fsconstraints.evaluation.spec import Linear

_KEYS = "cuts", "groups", "special", "trend", "least_share"
_TRENDS = {"auto": 0, "rising": 1, "falling": -1}


@dataclass(frozen=True, eq=False)
class CodingPlan:
    """How to code each feature of a table. Nothing in it was learnt from any rows."""

    name: str = "plain"
    given: Mapping[int, BinPlan] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: object, dataset: Dataset) -> CodingPlan:
        """The plan of a `Linear`. Under any other quality the coding is plain."""
        if not isinstance(spec, Linear):
            return cls()
        if spec.coding == "woe" and (kind := _without_one_outcome(dataset)):
            raise Error(
                f"The coding woe makes one column that rises with the outcome, and {kind} have no "
                "single outcome. Use the coding spline or plain."
            )
        plans = {}
        for j, entries in _entries(spec.given_bins, dataset).items():
            try:
                plans[j] = _bin_plan(entries, fit_schema(dataset, [j])[0])
            except Error as error:
                raise Error(f"The bins of {dataset.names[j]!r} cannot be used. {error}") from None
        return cls(spec.coding, plans)

    def bins_of(self, feature: int) -> BinPlan:
        return self.given.get(feature, BinPlan())

    def pick(self, features: Iterable[int]) -> CodingPlan:
        """The plan for a table that has only these features, in this order."""
        given = {at: self.given[j] for at, j in enumerate(features) if j in self.given}
        return CodingPlan(self.name, given)


def _without_one_outcome(dataset: Dataset) -> str:
    target = dataset.target
    if target.classes is not None and len(target.classes) > 2:
        return f"{len(target.classes)} classes"
    return "" if target.several is None else "several targets"


def _entries(bins: Mapping[Any, Any], dataset: Dataset) -> dict[int, dict[str, Any]]:
    """Each feature's entries. Those under its own name go before those of a pattern."""
    index = {name: j for j, name in enumerate(dataset.names)}
    found: dict[int, dict[str, Any]] = {}
    for key, given in sorted(bins.items(), key=lambda item: str(item[0]) in index):
        if (name := str(key)) in dataset.other_columns:
            continue
        matched = [name] if name in index else [n for n in index if fnmatch.fnmatchcase(n, name)]
        if not matched:
            raise Error(f"The bins name {name!r}, which matches no feature.{suggest(name, index)}")
        entries = _spelled_out(name, given)
        for j in map(index.__getitem__, matched):
            # What a pattern says of numbers passes over the categories that it matches.
            passed = name not in index and dataset.table.levels[j]
            own = {k: v for k, v in entries.items() if not passed or k in ("groups", "least_share")}
            found[j] = found.get(j, {}) | own
    return found


def _spelled_out(name: str, given: Any) -> dict[str, Any]:
    """A bare word is a trend, a list of lists is groups, and any other list is cuts."""
    if isinstance(given, str):
        return {"trend": given}
    if isinstance(given, Mapping):
        return {one_of(f"key for the bins of {name}", k, _KEYS): v for k, v in given.items()}
    items = _items(given)
    return {"groups" if any(map(pd.api.types.is_list_like, items)) else "cuts": items}


def _bin_plan(entries: Mapping[str, Any], column: ColumnSchema) -> BinPlan:
    is_category = column.kind == "categories"
    if is_category and entries.keys() & {"cuts", "trend"}:
        raise Error('A category has no cuts or trend. Give groups, as in [["a", "b"], ["c"]].')
    if not is_category and "groups" in entries:
        raise Error(
            "It holds numbers, which take cuts, as in [25, 40], and no groups. A file's yes and "
            "no are 1 and 0. To group codes, make the column a category (--categorical)."
        )
    read = _codes if is_category else _numbers
    special, cuts, groups = read(_items(entries.get("special", ())), column), None, None
    if "cuts" in entries:
        # pandas.cut and other packages write the open ends out.
        given = _items(entries["cuts"])
        cuts = _numbers([x for x in given if not (isinstance(x, float) and math.isinf(x))], column)
        if any(low >= high for low, high in itertools.pairwise(cuts)):
            raise Error("Give the cuts in rising order, each of them once.")
    if "groups" in entries:
        groups = tuple(_codes(_items(group), column) for group in _items(entries["groups"]))
        if not all(groups):
            raise Error("A group has no level. Remove it.")
    named = [*special, *itertools.chain(*groups or ())]
    if len(set(named)) < len(named):
        raise Error("A value is given twice. Each belongs in one bin.")
    trend = _TRENDS[one_of("trend", entries.get("trend", "auto"), tuple(_TRENDS))]
    if trend and cuts is not None:
        raise Error("Cuts are used as they are given, so they cannot go with a trend.")
    share = non_negative("The least share", entries.get("least_share", BinPlan.least_share), 0.5)
    return BinPlan(cuts, groups, special, trend, share)


def _items(given: Any) -> list[Any]:
    return list(given) if pd.api.types.is_list_like(given) else [given]


def _numbers(items: Sequence[Any], column: ColumnSchema) -> tuple[float, ...]:
    if column.kind != "numbers" and items:
        cells = pd.Series(list(map(str, items)), name=column.name)
        items = numbers_in(cells, column.kind.removesuffix("s")).tolist()
    if odd := [x for x in items if not (isinstance(x, numbers.Real) and math.isfinite(x))]:
        raise Error(f"It holds {column.kind}, and {odd[0]!r:.40} is not a finite one.")
    return tuple(map(float, items))


def _codes(items: Sequence[Any], column: ColumnSchema) -> tuple[float, ...]:
    labels = list(map(str, items))
    codes = places_among(column.levels, labels).tolist()
    if -1 in codes:
        label = labels[codes.index(-1)]
        raise Error(f"It has no level {label!r}.{suggest(label, column.levels)}")
    return tuple(map(float, codes))
