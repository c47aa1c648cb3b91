"""A result read back from its JSON file. Loading builds plain values and runs nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from types import NoneType
from typing import Any, get_args

from fsconstraints.core.errors import Error, Source
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.result import BudgetUse, Holdout, Priced, Selection, Status, Stop
from fsconstraints.io.files import File
from fsconstraints.report.result import FORMAT, Result

Record = Mapping[str, Any]

_NUMBER = int, float, NoneType
_ORIGIN: dict[str, tuple[type, ...]] = {
    "library_version": (str,),
    "rules": (str,),
    "options": (dict,),
    "seed": (int, NoneType),
    "data": (dict, NoneType),
    "attributes_digest": (str, NoneType),
}


def load_result(file: File) -> Result:
    """Open a result that `Result.save` or `fsconstraints select` wrote as JSON.

    Parameters
    ----------
    file : str or Path

    Returns
    -------
    Result
    """
    return FORMAT.load(file, _result)


def _result(record: Record) -> Result:
    catalog = _catalog(record)
    scores, holdout = _get(record, "scores", dict), _get(record, "holdout", dict, NoneType)
    sets = [_selection(each, catalog, bool(holdout)) for each in _list(record, "sets", dict)]
    if not sets or not all(each.features for each in sets):
        raise _unsound("sets")
    effort = {}
    if "evaluations" in record:
        effort = {key: _get(record, key, int) for key in ("evaluations", "failures")}
        curve = _list(record, "curve", *_NUMBER)
        effort["curve"] = tuple(-math.inf if best is None else float(best) for best in curve)
    return Result(
        tuple(sets),
        _choice(record, "stop", Stop),
        _list(record, "notices", str),
        _get(record, "quality_name", str),
        {name: _number(scores, name) for name in scores},
        _get(record, "task", str, NoneType),
        _holdout(holdout) if holdout else None,
        _number(record, "seconds", 0.0),
        origin=_origin(record),
        classes=tuple(_list(record, "classes", str)) if "classes" in record else (),
        metric=_get(record, "metric", str) if "metric" in record else None,
        **effort,
    )


def _catalog(record: Record) -> Catalog:
    columns = _list(record, "columns", str)
    derived = _get(record, "derived", dict) if "derived" in record else {}
    sources = {name: tuple(_list(derived, name, str)) for name in derived}
    if not set(sources).union(*sources.values()) <= set(columns):
        raise _unsound("derived")
    return Catalog(columns, sources=sources)


def _origin(record: Record) -> dict[str, Any]:
    if "library_version" not in record:  # The result was put together by hand.
        return {}
    origin = {key: _get(record, key, *kinds) for key, kinds in _ORIGIN.items()}
    if origin["data"] is not None:
        _get(origin["data"], "digest", str, NoneType)
    return origin | {key: _list(record, key, str) for key in ("rule_files", "predicates")}


def _holdout(record: Record) -> Holdout:
    metric, rows = _get(record, "metric", str), _get(record, "rows", int)
    return Holdout(metric, rows, _number(record, "all_features"))


def _selection(record: Record, catalog: Catalog, held_out: bool) -> Selection:
    selection = Selection(
        catalog.set(_list(record, "features", str)),
        _number(record, "quality"),
        _number(record, "objective"),
        _choice(record, "status", Status),
        _number(record, "bound", math.inf),
        tuple(map(_budget, _list(record, "budgets", dict))),
        _number(record, "holdout") if held_out else None,
        _interval(record) if "interval" in record else None,
    )
    return Priced.of(selection, _amount(record, "cost")) if "cost" in record else selection


def _interval(record: Record) -> tuple[float, float]:
    low, high = map(float, _list(record, "interval", int, float))
    return low, high


def _budget(record: Record) -> BudgetUse:
    name = _get(record, "name", str)
    rule = Source(name, _get(record, "line", int, NoneType))
    return BudgetUse(rule, name, _amount(record, "used"), _amount(record, "limit"))


def _get(record: Record, key: str, *kinds: type) -> Any:
    if key not in record or type(record[key]) not in kinds:
        raise _unsound(key)
    return record[key]


def _list(record: Record, key: str, *kinds: type) -> list[Any]:
    return [_get({key: item}, key, *kinds) for item in _get(record, key, list)]


def _choice(record: Record, key: str, literal: object) -> Any:
    if record.get(key) not in get_args(literal):
        raise _unsound(key)
    return record[key]


def _number(record: Record, key: str, unknown: float = math.nan) -> float:
    number = _get(record, key, *_NUMBER)
    return unknown if number is None else float(number)


def _amount(record: Record, key: str) -> Fraction:
    return Fraction(str(_number(record, key)))


def _unsound(key: str) -> Error:
    return Error(f"Its {key!r} is missing or of the wrong kind.")
