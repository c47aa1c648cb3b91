"""The quality that is the likelihood of a set's own linear model."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.text import listed
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.linear.design import GAUSSIAN, LEAST_LOSS
from fsconstraints.evaluation.spec import Linear
from fsconstraints.quality.base import Quality

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.model import LinearModels
    from fsconstraints.evaluation.linear.plan import CodingPlan
    from fsconstraints.evaluation.linear.summed import SummedLeastSquares


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearQuality(Quality):
    """R² for least squares, and otherwise the fall in deviance.

    Where sizes compete, it is by how much the set lowers the information criterion. Bins
    were fitted to the target too, so with them it is always a deviance, less a charge for that.
    """

    models: LinearModels
    spec: Linear
    n_jobs: int
    penalty: float = 0.0
    """The criterion's charge for each coefficient, or 0 at a fixed size."""

    def for_any_size(self) -> Quality:
        charges = {"bic": math.log(max(self.models.n_observations, 2)), "aic": 2.0, "none": 0.0}
        if not (penalty := charges[self.spec.criterion]):
            return self
        return replace(self, penalty=penalty, metric=f"Fall in {self.spec.criterion.upper()}")

    def warnings(self, features: Numbers, names: Sequence[str]) -> Iterator[str]:
        fit = self.models.fit(features)
        if fit.separated:
            yield (
                "separates the outcomes, so some coefficients are infinite. Its score is the limit "
                "that they approach. A ridge gives it a finite fit."
            )
        elif not fit.converged:
            yield "has a fit that did not converge, so its score is too low. A ridge mends that."
        if fit.aliased:
            aliased = listed([names[j] for j in fit.aliased])
            yield f"has no unique fit: its other features, or a constant, determine {aliased}."
        elif len(fit.columns) >= self.models.design.X.shape[1] and not self.spec.ridge:
            yield "has as many coefficients as there are rows, so it would fit any target."

    @property
    def log_rows(self) -> float:
        """For least squares with charges, the factor of the logarithm of its loss, else 0."""
        design = self.models.design
        is_charged = self.penalty > 0 or self.spec.coding == "woe"
        return design.total_rows * len(design.Y) * (design.family == GAUSSIAN and is_charged)

    @property
    def factor(self) -> int:
        """From a drop in the loss to R², or to the deviance."""
        return 1 if self.models.design.family == GAUSSIAN else 2

    @functools.cached_property
    def charges(self) -> Floats:
        """What each feature costs: the criterion's charge, and what its bins gain by chance.

        As in Akaike's criterion, that is 2 for each parameter that the one column hides.
        """
        design = self.models.design
        charges = self.penalty * len(design.Y) * np.diff(design.start).astype(np.float64)
        for j, bins in self.models.coding.bins.items():
            charges[j] += 2 * max(bins.freedom - 1, 0)
        return charges

    def explained(self, loss: float) -> float:
        design = self.models.design
        if self.log_rows:
            return -self.log_rows * math.log(max(loss, LEAST_LOSS))
        return (design.null - loss) * self.factor

    def of(self, features: Numbers, k: int) -> float:
        charge = math.fsum(self.charges[np.asarray(features, np.int64)])
        return self.explained(self.models.fit(features).loss) - charge


def linear(
    dataset: Dataset,
    used: Ints,
    spec: Linear,
    weights: Floats | None,
    summed: SummedLeastSquares | None = None,
) -> LinearQuality:
    """Code the `used` features of the training rows, and fit each of them alone."""
    from fsconstraints.evaluation.linear.model import LinearModels
    from fsconstraints.evaluation.linear.plan import CodingPlan

    plan = CodingPlan.of(spec, dataset)
    dataset.table.check_dense(len(dataset.names))
    if summed is None:
        models = LinearModels.of(dataset.table, dataset.target, used, weights, spec.ridge, plan)
    else:
        models = summed.models(np.arange(len(dataset.names)), used, spec.ridge)
    gaussian = models.design.family == GAUSSIAN
    scores = np.maximum(models.design.null - models.losses_alone(), 0) * (1 if gaussian else 2)
    metric = "R2" if gaussian else "Fall in deviance"
    metric = "Adjusted fall in deviance" if spec.coding == "woe" else metric
    told = tuple(_on_trends(dataset, models, plan))
    return LinearQuality(
        "linear", scores, metric=metric, notices=told, models=models, spec=spec,
        n_jobs=dataset.n_jobs,
    )  # fmt: skip


def _on_trends(dataset: Dataset, models: LinearModels, plan: CodingPlan) -> Iterator[str]:
    """Name the features that a given trend left without a cut, as it may be the wrong way round."""
    outcome = "the target" if dataset.target.events is None else "the hazard"
    if (classes := dataset.target.classes) is not None:
        outcome = f"the chance of the class {classes[models.classes[-1]]}"
    uncut = [j for j, bins in models.coding.bins.items() if not len(bins.cuts)]
    for trend, word, verb in (1, "rising", "rise"), (-1, "falling", "fall"):
        if names := [dataset.names[j] for j in uncut if plan.bins_of(j).trend == trend]:
            yield (
                f"The trend {word} leaves one bin for {listed(names)}, as the rows do not show "
                f"{outcome} to {verb} with the number."
            )
