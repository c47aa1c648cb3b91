"""What the scikit-learn estimators share: their seeds, their input checks and their state."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.data.table import as_frame, is_frame, refuse_partitions
from fsconstraints.problem.lineage import Carried


def seed_of(random_state: Any) -> Any:
    """Draw a seed from None or a `RandomState`. Anything else is checked where it is used."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return check_random_state(random_state).randint(2**31 - 1)
    return random_state


def labels_of(X: Any) -> list[str] | None:
    return list(map(str, X.columns)) if is_frame(X) else None


def validated(estimator: Any, X: Any, **options: Any) -> Any:
    """Check `X` as scikit-learn does, but keep a frame as it is and convert no types."""
    refuse_partitions(X)
    if hasattr(X, "column_names"):  # An Arrow table, whose `columns` are not its labels.
        X = as_frame(X)
    if is_frame(X):
        Catalog(labels_of(X) or ())  # Refuses a repeated name, with both its positions.
        return validate_data(estimator, X, skip_check_array=True, reset=options["reset"])
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # Or its numbers would become text too.
    options = {"accept_sparse": ("csr", "csc"), **options}
    return validate_data(estimator, X, dtype=None, ensure_all_finite=False, **options)


@contextmanager
def explaining_names(estimator: Any, X: Any) -> Iterator[None]:
    """Say what the columns of an array are called, if rules or attributes fail on one."""
    try:
        yield
    except Error as error:
        if not is_frame(X) and (estimator.rules is not None or estimator.attributes is not None):
            error.add_note(
                "X is an array, so its columns are named x0, x1... To use the names from an "
                'earlier step, call set_output(transform="pandas") on the pipeline.'
            )
        raise


class NotSaved:
    """Stands for a loaded model's rules, so that a new fit cannot go ahead without them."""

    def __repr__(self) -> str:
        return "<not saved>"


class FitMixin:
    """The start of a fit, which is the same for every estimator."""

    rules: Any
    _fitted: ClassVar[tuple[str, ...]]
    """The attributes that hold the outcome of a fit. The last is set last."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._fitted[-1])

    def _forget_fit(self) -> None:
        """Drop the last outcome, so that a fit that fails does not leave it in use."""
        for name in self._fitted:
            vars(self).pop(name, None)

    def _check_rules_known(self) -> None:
        if isinstance(self.rules, NotSaved):
            raise Error("A saved model does not hold its rules. Set rules and attributes again.")

    def _training_table(self, X: Any, y: Any) -> tuple[Any, Carried]:
        """Return the checked table, and what an earlier step says of its columns' sources."""
        if y is None:
            raise Error(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        carried = Carried.by(X)
        return validated(self, X, reset=True, ensure_min_samples=2), carried


class TableMixin(FitMixin):
    """For an estimator that needs a target, accepts gaps, and checks labels of any type."""

    _labels: list[str] | None
    n_features_in_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_labels(self, X: Any) -> None:
        """Compare the labels with those at fit. Scikit-learn does so only if both are text."""
        labels = labels_of(X)
        if labels is not None and self._labels is not None and labels != self._labels:
            raise Error("The columns differ from those at fit. Give the same, in the same order.")
        positions = list(map(str, range(self.n_features_in_)))
        unchecked = labels is None and not hasattr(self, "feature_names_in_")
        if unchecked and self._labels not in (None, positions):
            message = "X has no column labels, so its columns are taken in the order of the fit."
            warnings.warn(message, stacklevel=2)

    def _names(self) -> list[str]:
        return self._labels or [f"x{j}" for j in range(self.n_features_in_)]
