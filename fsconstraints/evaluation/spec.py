"""How a user asks for a model's score, or for its likelihood, as the quality."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fsconstraints.core.checks import non_negative, one_of
from fsconstraints.core.errors import Error
from fsconstraints.core.text import decode
from fsconstraints.io.files import as_path

MODELS = ("lightgbm", "linear", "knn", "tree", "forest")
CODINGS = ("plain", "woe", "spline", "log")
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
    coding : {"plain", "woe", "spline", "log"}, default="plain"
        How a feature becomes columns. "plain" takes a number as it is, and flags each level of a
        category. "spline" adds curves to a number. "woe" cuts any feature into bins, and makes one
        column of their weights of evidence. "log" is "plain" with the logarithms of skewed numbers.
    criterion : {"bic", "aic", "none"}, default="bic"
        What decides between sets when the size is not fixed. With "none" only the fit counts.
    ridge : float, default=0
        This times the sum of the squared coefficients of the standardised columns is added to
        the residual sum of squares, or to the deviance.
    bins : mapping or path of a TOML file, default=None
        For "woe", what you decide about the bins, by a feature's name or a pattern such as "*".
        Each entry is a mapping with any of "cuts", "groups", "special", "trend" and "least_share".
    """

    coding: str = "plain"
    criterion: str = "bic"
    ridge: float = 0
    bins: Any = field(default=None, hash=False)

    def __post_init__(self) -> None:
        one_of("coding", self.coding, CODINGS)
        one_of("criterion", self.criterion, CRITERIA)
        non_negative("The ridge", self.ridge)
        if self.bins is not None and self.coding != "woe":
            raise Error(f"Bins need the coding woe, and the coding is {self.coding}.")
        if isinstance(self.bins, str | os.PathLike):
            object.__setattr__(self, "bins", _read_bins(as_path(self.bins)))
        if not isinstance(self.given_bins, Mapping):
            raise Error('Give the bins by feature, as in {"age": [25, 40]}, or as a TOML file.')

    @property
    def given_bins(self) -> Mapping[Any, Any]:
        """The entries of `bins`, of which there may be none."""
        return {} if self.bins is None else self.bins


def _read_bins(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(path.read_bytes()))
    except OSError as error:
        raise Error(f"Cannot read the bins file {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, Error) as error:
        raise Error(
            f"Cannot read the bins file {path} as TOML: {str(error).rstrip('.')}. "
            "Write a line for each feature, as in: age = { cuts = [25, 40] }"
        ) from None


def _is_estimator(given: object) -> bool:
    return hasattr(given, "fit") and hasattr(given, "get_params") and not isinstance(given, type)
