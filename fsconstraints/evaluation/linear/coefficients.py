"""What the rules on coefficients measure: a feature's part in the linear model of a set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.linear.model import LinearModels


@dataclass(frozen=True, eq=False)
class SetCoefficients:
    """Each method takes a set and one of its features. Coefficients are in the table's units."""

    models: LinearModels
    categories: frozenset[int]
    positive_class: str | None = None
    """The class whose odds a positive coefficient raises, where a user might expect the other."""

    @property
    def n_classes(self) -> int:
        return self.models.n_classes

    def pvalue(self, features: Sequence[int], feature: int) -> float:
        return self.models.fit(features).pvalue(feature)

    def lowest(self, features: Sequence[int], feature: int) -> float:
        """The feature's coefficient or, with several targets, the lowest of them."""
        return float(self._slopes(features, feature).min())

    def highest(self, features: Sequence[int], feature: int) -> float:
        """The feature's coefficient or, with several targets, the highest of them."""
        return float(self._slopes(features, feature).max())

    def _slopes(self, features: Sequence[int], feature: int) -> Floats:
        coding, scale = self.models.coding, self.models.target_scale
        column = coding.start[feature]
        slopes: Floats = self.models.fit(features).slopes(feature) / coding.spreads[column]
        if scale is not None:
            slopes = slopes * (scale.spreads * scale.units).ravel()
        return slopes / float(coding.units[column])


def unclear_positive_class(classes: Sequence[str]) -> str | None:
    """The last of two sorted classes, unless its label already says that it is the positive one."""
    is_unclear = len(classes) == 2 and classes[1].lower() not in ("1", "true", "yes")
    return classes[1] if is_unclear else None
