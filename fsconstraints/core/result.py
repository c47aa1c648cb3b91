"""What a search returns."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any, Literal

from fsconstraints.core.answer import FieldSequence
from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.records import picked

Status = Literal["optimal", "feasible"]
Stop = Literal["complete", "exhausted", "time_limit", "interrupted", "evaluations"]


@dataclass(frozen=True)
class BudgetUse:
    """How much of an upper limit on a sum one set uses.

    Attributes
    ----------
    rule : Source
    name : str
        The rule's label, or else the sum as written; under a `for`, with its group.
    used, limit : Fraction
    """

    rule: Source
    name: str
    used: Fraction
    limit: Fraction

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return picked(self, "name", "used", "limit") | {"line": self.rule.line}


@dataclass(frozen=True)
class Selection:
    """One feature set that obeys every rule.

    Attributes
    ----------
    features : FeatureSet
    quality : float
        The set's search score or, under the default quality, its cross-validated metric. The
        result's `metric` names it. Under "linear" it depends on whether the size is fixed.
    objective : float
        The quality plus the weights of the preferences that hold.
    status : {"optimal", "feasible"}
        Only a proof makes it "optimal".
    bound : float
        No valid set in this one's place has a higher objective. After a simultaneous search, each
        set carries the whole gap of the sum or the minimum. A black box's is proven or infinite.
    budgets : tuple of BudgetUse
        How much the set uses of each upper limit on a sum.
    holdout : float or None
        The score of a model on rows that the selection never saw.
    interval : (float, float) or None
        Under the default quality, the 95% interval of `quality`.
    """

    features: FeatureSet
    quality: float
    objective: float
    status: Status
    bound: float
    budgets: tuple[BudgetUse, ...] = ()
    holdout: float | None = None
    interval: tuple[float, float] | None = None

    @property
    def gap(self) -> float:
        """How much better the best set in this one's place can be at most."""
        return self.bound - self.objective

    @property
    def budget_names(self) -> list[str]:
        """A distinct name for each budget, as two rules may limit the same sum."""
        seen: Counter[str] = Counter()
        names = []
        for budget in self.budgets:
            seen[budget.name] += 1
            count = seen[budget.name]
            names.append(budget.name if count == 1 else f"{budget.name} ({count})")
        return names

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return {
            "features": list(self.features),
            **({"sources": list(self.features.sources)} if self.features.catalog.sources else {}),
            "size": len(self.features),
            **picked(self, "quality", "objective", "status", "bound", "gap", "budgets", "holdout"),
            **({"interval": list(self.interval)} if self.interval else {}),
        }


@dataclass(frozen=True, kw_only=True)
class Priced(Selection):
    """A selection from a search that weighs costs.

    Attributes
    ----------
    cost : Fraction
        The exact cost of the set. The other attributes are those of `Selection`.
    """

    cost: Fraction

    @classmethod
    def of(cls, selection: Selection, cost: Fraction) -> Priced:
        """The same selection, with its cost."""
        return cls(**{f.name: getattr(selection, f.name) for f in fields(Selection)}, cost=cost)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "cost": float(self.cost)}


@dataclass(frozen=True)
class Holdout:
    """How the sets were scored on held-out rows.

    Attributes
    ----------
    metric : str
    rows : int
        How many rows were held out.
    all_features : float
        The same model's score with every usable column.
    """

    metric: str
    rows: int
    all_features: float

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values, ready for JSON.

        Returns
        -------
        dict
        """
        return picked(self, "metric", "rows", "all_features")


class Deferred(Mapping[str, Any]):
    """A mapping whose values are computed on first use, or when it is pickled.

    After that it drops the function, and so frees whatever the function refers to.
    """

    def __init__(self, make: Callable[[], dict[str, Any]]) -> None:
        self._content: dict[str, Any] | Callable[[], dict[str, Any]] = make

    def _values(self) -> dict[str, Any]:
        if not isinstance(self._content, dict):
            self._content = self._content()
        return self._content

    def __getitem__(self, key: str) -> Any:
        return self._values()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._values(),)

    def __repr__(self) -> str:
        return repr(self._values())


@dataclass(frozen=True)
class PlainResult(FieldSequence[Selection]):
    """The values of a `Result`, without the methods that print, draw and save them."""

    _listed = "sets"

    sets: tuple[Selection, ...]
    stop: Stop
    notices: list[str]
    quality: str
    scores: Mapping[str, float] = field(default_factory=dict)
    task: str | None = None
    holdout: Holdout | None = None
    seconds: float = field(default=0.0, compare=False)
    evaluations: int | None = None
    failures: int = 0
    curve: tuple[float, ...] = ()
    origin: Mapping[str, Any] = field(default_factory=dict, compare=False)
    classes: tuple[str, ...] = ()
    metric: str | None = None

    @property
    def common(self) -> FeatureSet:
        """The features that every set has."""
        masks = (selection.features.mask for selection in self.sets)
        return FeatureSet(self.sets[0].features.catalog, functools.reduce(operator.and_, masks))

    def __repr__(self) -> str:
        sets = ", ".join(str(list(selection.features)) for selection in self.sets)
        return f"Result([{sets}], stop={self.stop!r})"
