"""Logistic regression on a sample that has more than its share of the rare classes.

Such a case-control sample needs no weights. Without them the slopes are right, their tests count
the rows that were really drawn, and only the intercepts must be moved afterwards. Weights would
either hide most of the rare class from the tests, or count rows that were never seen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.linear.predictor import LinearPredictor


@dataclass(frozen=True, eq=False)
class CaseControl:
    """The sampling weight of each class, to take out of the rows' weights and put into a model."""

    class_weights: Floats

    @classmethod
    def of(cls, dataset: Dataset, coding: str) -> CaseControl | None:
        """None unless classes were sampled unequally. Bins keep the weights, for their shares."""
        classes, weights = dataset.target.classes, dataset.sampling_weights
        if classes is None or weights is None or coding == "woe":
            return None
        by_class = np.ones(len(classes))
        by_class[dataset.target.values[dataset.train].astype(np.int64)] = weights[dataset.train]
        return cls(by_class)

    def unweighted(self, weights: Floats, classes: Floats | Ints) -> Floats:
        """The user's own weights of rows of these classes. Whole numbers come out whole."""
        own = weights / self.class_weights[classes.astype(np.int64)]
        return np.where(np.isclose(own, np.rint(own), rtol=1e-12, atol=0), np.rint(own), own)

    def corrected(self, model: LinearPredictor) -> LinearPredictor:
        """The model with the intercepts of the whole table. They are its first coefficients."""
        logs, coefficients = np.log(self.class_weights[model.classes]), model.coefficients.copy()
        coefficients[0] += logs[1:] - logs[0]
        return replace(model, coefficients=coefficients)


def likelihood_weights(dataset: Dataset, coding: str, weights: Floats | None) -> Floats | None:
    """The weights with which a linear model fits the dataset's `train`, from those of all rows."""
    if weights is None:
        return None
    sampling, own = CaseControl.of(dataset, coding), weights[dataset.train]
    return sampling.unweighted(own, dataset.target.values[dataset.train]) if sampling else own
