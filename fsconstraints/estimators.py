"""What the scikit-learn estimators share: their seeds, and the tables that they accept."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from fsconstraints.data.table import as_frame, is_frame
from fsconstraints.errors import Error
from fsconstraints.featureset import Catalog


def seed_of(random_state: Any) -> Any:
    """A number for None or a `RandomState`. Anything else is checked where it is used."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return check_random_state(random_state).randint(2**31 - 1)
    return random_state


def labels_of(X: Any) -> list[str] | None:
    return list(map(str, X.columns)) if is_frame(X) else None


def validated(estimator: Any, X: Any, **options: Any) -> Any:
    """A frame as it is, and anything else as an array or a matrix of its own type."""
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
