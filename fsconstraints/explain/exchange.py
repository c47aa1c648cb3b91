"""The step from one feature set to another, and what it loses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.records import picked, plain
from fsconstraints.core.result import Selection
from fsconstraints.explain import wording
from fsconstraints.search.measured.measure import Loss

INTERVAL = ("low", "high", "level")
MEASURED = ("metric", *INTERVAL)
"""What a measured loss adds to an answer's plain values."""


@dataclass(frozen=True)
class Exchange:
    """The step from one feature set to another.

    Attributes
    ----------
    before, after : Selection
        The two sets.
    added, removed : FeatureSet
        The features that only `after` has, and those that only `before` has.
    loss : float
        How much lower the objective of `after` is. It is 0 for a tie.
    metric : str or None
        What a measured loss is in, such as "ROC AUC". It is None for a white-box quality.
    low, high : float or None
        The 95% interval of the loss, from both sets on the same rows. White-box qualities and
        functions have none.
    level : bool
        Whether the data cannot tell the sets apart or, without an interval, whether they tie.
    proven : bool
        Whether both sets are proven to be the best of their kind.
    """

    before: Selection
    after: Selection
    metric: str | None = None
    low: float | None = None
    high: float | None = None

    @property
    def added(self) -> FeatureSet:
        """The features that only the second set has."""
        return Exchange(self.after, self.before).removed

    @property
    def removed(self) -> FeatureSet:
        """The features that only the first set has."""
        before, after = self.before.features, self.after.features
        return FeatureSet(before.catalog, before.mask & ~after.mask)

    @property
    def loss(self) -> float:
        """In quality, with the weights of any preferences. Ties are 0 despite rounding."""
        loss = self.before.objective - self.after.objective
        return 0.0 if abs(loss) <= 1e-12 * abs(self.before.objective) else loss

    @property
    def level(self) -> bool:
        """Whether the interval of the loss holds 0 or, without an interval, the loss is 0."""
        if self.low is None or self.high is None:
            return not self.loss
        return self.low <= 0 <= self.high

    @property
    def proven(self) -> bool:
        """Whether both sets are proven optimal."""
        return self.before.status == self.after.status == "optimal"

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        names = ("added", "removed", "loss", "proven", *(MEASURED if self.metric else ()))
        return picked(self, *names) | {"set": plain(self.after)}

    def __str__(self) -> str:
        moves = (("in", self.added), ("out", self.removed))
        return "; ".join(f"{way}: {', '.join(names)}" for way, names in moves if names)


class WithInterval:
    """An answer that may hold an exchange, and shows the interval of its loss as its own."""

    exchange: Exchange | None

    @property
    def low(self) -> float | None:
        """The lower end of the loss's 95% interval."""
        return None if self.exchange is None else self.exchange.low

    @property
    def high(self) -> float | None:
        """The upper end of the loss's 95% interval."""
        return None if self.exchange is None else self.exchange.high

    @property
    def level(self) -> bool | None:
        """Whether the data cannot tell the two sets apart."""
        return None if self.exchange is None else self.exchange.level


def measured_exchange(before: Selection, after: Selection, loss: Loss, metric: str) -> Exchange:
    """The step with its interval, which preferences move along with the loss."""
    step = Exchange(before, after, metric)
    if before.features == after.features or loss.low == loss.high:
        return step
    shift = step.loss - loss.value
    return Exchange(before, after, metric, loss.low + shift, loss.high + shift)


def really_loses(step: Exchange) -> bool:
    """Whether the loss is more than about one standard error, a quarter of its interval."""
    return step.loss > (0 if step.low is None or step.high is None else (step.high - step.low) / 4)


def loses_nothing(step: Exchange) -> bool:
    return step.level or step.loss < 0


def loss_shown(step: Exchange) -> str:
    """Such as "0.0021 (-0.0013 to 0.0055), tied"."""
    if step.low is None or step.high is None:
        return wording.amount(step.loss)
    return f"{step.loss:z.4f} ({step.low:z.4f} to {step.high:z.4f}){', tied' * step.level}"


def legend(*steps: Exchange | None) -> list[str]:
    """The line that says how to read these losses, if any has an interval."""
    metric = next((step.metric for step in steps if step and step.low is not None), None)
    text = f"Differences are in {metric}, with a paired 95% interval."
    return [f"{text} Tied: the data cannot tell the sets apart."] if metric else []


def loss_fields(step: Exchange) -> dict[str, Any]:
    """The plain values that a set gets in a list which compares each set with the best."""
    return picked(step, "loss", *INTERVAL)
