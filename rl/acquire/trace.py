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
    """A value that the model asks for.

    Attributes
    ----------
    field : str
        The feature, as rules name it: `atoms.charge`.
    path : tuple of str and int
        The way to the value in its record: `("atoms", 3, "charge")`.
    cost : float
        Its price, with any fee that falls due.
    is_list : bool
        Whether it is a list, of which the number of items is wanted.
    """

    field: str
    path: Path
    cost: float
    is_list: bool

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps)[1:]


@dataclass(frozen=True, slots=True)
class Purchase(Request):
    """A `Request` together with its answer.

    Attributes
    ----------
    value : object
        The value that was read, or None if it was missing.
    """

    value: Any


@dataclass(frozen=True)
class Acquisition(Answer):
    """What the model bought for one case, and what it predicted.

    Attributes
    ----------
    prediction : object
        The likeliest label.
    probabilities : mapping
        The probability of each label.
    cost : float
        The total cost.
    features : FeatureSet
        Every field that was read for at least one item, free ones too.
    purchases : tuple of Purchase
        The values, in the order of buying.
    """

    prediction: Any
    probabilities: Mapping[Any, float]
    cost: float
    features: FeatureSet
    purchases: tuple[Purchase, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "prediction": json_value(self.prediction),
            "probabilities": {str(label): p for label, p in self.probabilities.items()},
            "cost": self.cost,
            "features": list(self.features),
            "purchases": [
                {
                    "field": p.field,
                    "path": list(p.path),
                    "cost": p.cost,
                    "value": json_value(p.value),
                }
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
    """Convert a NumPy scalar to Python's own type, and any mark of a gap to None."""
    if is_missing(value):
        return None
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def json_value(value: Any) -> Any:
    """Return the value itself if JSON can hold it, and otherwise its text."""
    is_finite = isinstance(value, float) and np.isfinite(value)
    return value if is_finite or isinstance(value, str | int | None) else str(value)


def _shown(purchase: Purchase) -> str:
    if purchase.is_list:
        return counted(purchase.value or 0, "item")
    if (value := purchase.value) is None:
        return "missing"
    return amount(value) if type(value) is float else str(value)[:40]
