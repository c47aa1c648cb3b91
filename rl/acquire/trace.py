"""What was bought for a case, and what was concluded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.explain.wording import amount, counted
from fsconstraints.rl.acquire.records import Path
from fsconstraints.rl.acquire.schema import is_missing


@dataclass(frozen=True, slots=True)
class Request:
    """One value to find out. For a list, that is how many items it has."""

    field: str
    """The feature, as rules name it: `atoms.charge`."""
    path: Path
    """The way to the value in its record: `("atoms", 3, "charge")`."""
    cost: float
    is_list: bool

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps)[1:]


@dataclass(frozen=True, slots=True)
class Purchase(Request):
    value: Any
    """None if it was missing."""


@dataclass(frozen=True)
class Acquisition(Answer):
    prediction: Any
    probabilities: Mapping[Any, float]
    cost: float
    features: FeatureSet
    """Every field that was read for at least one item, free ones too."""
    purchases: tuple[Purchase, ...]
    """In the order of buying."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "prediction": as_json(self.prediction),
            "probabilities": {str(label): p for label, p in self.probabilities.items()},
            "cost": self.cost,
            "features": list(self.features),
            "purchases": [
                {"field": p.field, "path": list(p.path), "cost": p.cost, "value": as_json(p.value)}
                for p in self.purchases
            ],
        }

    def parts(self) -> Iterator[Part]:
        chance = self.probabilities[self.prediction]
        yield (
            f"Predicted {self.prediction} ({chance:.0%}) after "
            f"{counted(len(self.purchases), 'purchase')}, at a cost of {self.cost:.12g}."
        )
        if self.purchases:
            rows = [[str(p), _shown(p), f"{p.cost:.12g}"] for p in self.purchases]
            yield [["Bought", "Value", "Cost"], *rows]


def plain_value(value: Any) -> Any:
    if is_missing(value):
        return None
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def as_json(value: Any) -> Any:
    is_finite = isinstance(value, float) and np.isfinite(value)
    return value if is_finite or isinstance(value, str | int | None) else str(value)


def _shown(purchase: Purchase) -> str:
    if purchase.is_list:
        return counted(purchase.value or 0, "item")
    if (value := purchase.value) is None:
        return "missing"
    return amount(value) if type(value) is float else str(value)[:40]
