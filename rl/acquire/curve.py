"""Accuracy against cost, for one model or for a model at each cost weight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fsconstraints.core.answer import Answer, Part, SequenceAnswer
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error
from fsconstraints.core.records import picked
from fsconstraints.explain.wording import amount

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Evaluation(Answer):
    """The accuracy and the cost of a model on some labelled cases.

    Attributes
    ----------
    n_cases : int
        The number of cases.
    accuracy, balanced_accuracy, weighted_accuracy : float
        The share of right predictions, with every case alike, with every class alike, and with
        the class weights of training.
    mean_cost, highest_cost : float
        What the purchases for one case cost.
    majority : float
        The share of the commonest class, which buying nothing could reach.
    """

    n_cases: int
    accuracy: float
    balanced_accuracy: float
    weighted_accuracy: float
    mean_cost: float
    highest_cost: float
    majority: float

    def parts(self) -> Iterator[Part]:
        yield (
            f"On {self.n_cases:,} cases: accuracy {self.accuracy:.3f}, balanced "
            f"{self.balanced_accuracy:.3f}, at a mean cost of {amount(self.mean_cost)} and at "
            f"most {amount(self.highest_cost)}. The commonest class is {self.majority:.3f} of them."
        )


@dataclass(frozen=True)
class Point:
    """The model that was fitted for one cost weight.

    Attributes
    ----------
    cost_weight : float
        The weight that it was trained with.
    cost, accuracy : float
        Its mean cost and its class-weighted accuracy on the validation cases.
    model : CostlyClassifier
        The fitted model.
    test : Evaluation or None
        Its results on the cases given to `Curve.tested`.
    """

    cost_weight: float
    cost: float
    accuracy: float
    model: Any
    test: Evaluation | None = None


@dataclass(frozen=True)
class Curve(SequenceAnswer[Point]):
    """A sequence of the models that no other beats on the validation cases, cheapest first.

    Attributes
    ----------
    points : tuple of Point
        Those models.
    beaten : tuple of Point
        The others.
    full_cost : float
        The mean cost of buying everything that is not forbidden.
    """

    _listed = "points"

    points: tuple[Point, ...]
    beaten: tuple[Point, ...]
    full_cost: float

    @classmethod
    def of(cls, points: Sequence[Point], full_cost: float) -> Curve:
        """Sort the points, and set aside those that are no more accurate than a cheaper one."""
        front: list[Point] = []
        beaten: list[Point] = []
        for point in sorted(points, key=lambda point: (point.cost, -point.accuracy)):
            (beaten if front and point.accuracy <= front[-1].accuracy else front).append(point)
        return cls(tuple(front), tuple(beaten), full_cost)

    def within(self, mean_cost: float) -> Any:
        """Choose the most accurate model that is cheap enough.

        Parameters
        ----------
        mean_cost : float
            The highest mean cost allowed on the validation cases.

        Returns
        -------
        CostlyClassifier
            The fitted model.
        """
        if affordable := [point for point in self if point.cost <= mean_cost]:
            return affordable[-1].model
        raise Error(
            f"The cheapest model has a mean cost of {amount(self[0].cost)}. "
            "Add a higher cost weight, or set a budget."
        )

    @documented
    def tested(self, X: Any, y: Any = None) -> Curve:
        """Evaluate every model on test cases. This changes no choice.

        Parameters
        ----------
        {cases}
        {test_labels}

        Returns
        -------
        Curve
            The same points, each with its `test`.
        """
        points, beaten = (
            tuple(replace(point, test=point.model.evaluate(X, y)) for point in part)
            for part in (self.points, self.beaten)
        )
        return replace(self, points=points, beaten=beaten)

    def to_dict(self) -> dict[str, Any]:
        points, beaten = (
            [picked(point, "cost_weight", "cost", "accuracy", "test") for point in part]
            for part in (self.points, self.beaten)
        )
        return {"points": points, "beaten": beaten, "full_cost": self.full_cost}

    def plot(self) -> Figure:
        """Draw the accuracy against the mean cost.

        Returns
        -------
        matplotlib.figure.Figure
            The plot. Beaten models are hollow dots.
        """
        from fsconstraints.report.plots import ACCENT, SOFT, xy_axes

        figure, axes = xy_axes("Mean cost of a case", "Accuracy")
        costs, accuracies = [p.cost for p in self], [p.accuracy for p in self]
        axes.plot(costs, accuracies, "o-", color=ACCENT, linewidth=1.2, label="Validation")
        for point in self.beaten:
            axes.plot(point.cost, point.accuracy, "o", color=ACCENT, markerfacecolor="white")
        if tests := [(p.test.mean_cost, p.test.weighted_accuracy) for p in self if p.test]:
            axes.plot(*zip(*tests, strict=True), "s:", color=SOFT, label="Test")
        axes.legend(frameon=False, loc="lower right")
        return figure

    def parts(self) -> Iterator[Part]:
        yield (
            f"{len(self)} of {len(self) + len(self.beaten)} cost weights are unbeaten on the "
            f"validation cases. Buying everything costs {amount(self.full_cost)}."
        )
        rows = [["Cost weight", "Mean cost", "Accuracy"]]
        rows[0] += ["Test cost", "Test accuracy"] * (self[0].test is not None)
        for point in self:
            rows.append([f"{point.cost_weight:.3g}", amount(point.cost), f"{point.accuracy:.3f}"])
            if test := point.test:
                rows[-1] += [amount(test.mean_cost), f"{test.weighted_accuracy:.3f}"]
        yield rows
