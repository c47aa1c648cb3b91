"""How a user asks for a model's score, or for its likelihood, as the quality."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fsconstraints.core.errors import Error, non_negative, one_of

MODELS = ("lightgbm", "linear", "knn", "tree", "forest")
CRITERIA = ("bic", "aic", "none")


@dataclass(frozen=True, eq=False)
class ModelScore:
    """The quality of a set is the mean cross-validated score of a model on its columns.

    Parameters
    ----------
    estimator : estimator, pipeline or str, default=None
        A scikit-learn estimator, or one of "lightgbm", "linear", "knn", "tree" and "forest".
        The default is LightGBM.
    scoring : str or callable, default=None
        A scoring as in scikit-learn. The default is an estimator's own `score`, and for a named
        model ROC AUC or R².
    cv : int, splitter or iterable of (train, test), default=5
        A number of folds, a scikit-learn splitter, or pairs of row positions.
    """

    estimator: Any = None
    scoring: Any = None
    cv: Any = 5

    def __post_init__(self) -> None:
        if isinstance(self.estimator, str):
            one_of("model", self.estimator, MODELS)
        elif self.estimator is not None and not _is_estimator(self.estimator):
            raise Error(
                f"The model must be a scikit-learn estimator, such as Ridge(), or one of "
                f"{', '.join(MODELS)}, not {self.estimator!r}."
            )
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise Error(f"The scoring must be one name or one scorer, not {self.scoring!r}.")
        if isinstance(self.cv, Iterator):  # It can be read only once.
            object.__setattr__(self, "cv", list(self.cv))

    @property
    def named(self) -> str | None:
        """The model's name, unless it is the user's estimator."""
        if self.estimator is None:
            return MODELS[0]
        return self.estimator if isinstance(self.estimator, str) else None

    @property
    def task(self) -> str | None:
        """The task that the estimator is made for."""
        if self.named or not hasattr(self.estimator, "__sklearn_tags__"):
            return None
        kind = self.estimator.__sklearn_tags__().estimator_type
        return {"classifier": "classification", "regressor": "regression"}.get(kind)


@dataclass(frozen=True)
class Linear:
    """The quality of a set is the likelihood of its own linear model, and is searched exactly.

    The model is least squares for numbers, logistic regression for classes, and Cox regression
    for survival. `quality="linear"` is `Linear()`.

    Parameters
    ----------
    coding : {"plain"}, default="plain"
        How a feature becomes columns: a number as it is, and a category as a flag for each level.
    criterion : {"bic", "aic", "none"}, default="bic"
        What decides between sets when the size is not fixed. With "none" only the fit counts.
    ridge : float, default=0
        This times the sum of the squared coefficients of the standardised columns is added to
        the residual sum of squares, or to the deviance.
    """

    coding: str = "plain"
    criterion: str = "bic"
    ridge: float = 0

    def __post_init__(self) -> None:
        one_of("coding", self.coding, ("plain",))
        one_of("criterion", self.criterion, CRITERIA)
        non_negative("The ridge", self.ridge)


def _is_estimator(given: object) -> bool:
    return hasattr(given, "fit") and hasattr(given, "get_params") and not isinstance(given, type)
