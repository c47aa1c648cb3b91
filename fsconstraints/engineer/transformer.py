"""Feature engineering as a scikit-learn transformer."""

from __future__ import annotations

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fsconstraints import dsl
from fsconstraints.core.docstrings import documented
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import as_frame, is_frame
from fsconstraints.engineer.fitting import engineered, model_score
from fsconstraints.estimators import TableMixin, explaining_names, labels_of, seed_of, validated
from fsconstraints.problem.lineage import Carried, carrying
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.progress import show_progress


@documented
@dataclass(eq=False, repr=False)
class FeatureEngineer(TableMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Append short formulas of a table's columns, if they help a model on validation rows.

    The rules hold on the union of the formulas' source columns. Keeping no formula is a valid
    outcome, and `notices_` then says why.

    Parameters
    ----------
    {rules}
    {attributes}
    n_features : int, default=10
        The most formulas to keep.
    estimator : estimator, pipeline or str, default=None
        The model that the formulas must help: a scikit-learn estimator, or one of "lightgbm",
        "linear", "knn", "tree" and "forest". By default they must help a linear model or boosted
        trees, and must not harm the trees.
    scoring : str or callable, default=None
        How `estimator` is scored, as in `ModelScore`.
    {problem_task}
    holdout : float or None, default=None
        A share of the rows to keep from the search. `validation_` is then scored on them.
    time_limit : float or None, default=60
        Seconds for the whole of `fit`. When they are up, only what has been validated is kept.
    {random_state}

    Attributes
    ----------
    formulas_ : Formulas
        The new features.
    sources_ : FeatureSet
        The columns that they need, with any others that the rules then demand.
    validation_ : Validation or None
        The scores without and with the new features, or None if none is kept.
    notices_ : list of str
        Which columns were left out, and why nothing was kept.
    """

    _fitted = "sources_", "validation_", "notices_", "formulas_"

    rules: dsl.Rules = None
    _: KW_ONLY
    attributes: Any = None
    n_features: int = 10
    estimator: Any = None
    scoring: Any = None
    task: str | None = None
    holdout: float | None = None
    time_limit: float | None = 60
    random_state: Any = 0

    @documented
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Search for formulas, and keep those that help on validation rows.

        Parameters
        ----------
        {X}
        y : array-like of shape (n_samples,)
            The target. Values are matched to the rows by position.
        {groups}

        Returns
        -------
        self : FeatureEngineer
            The fitted transformer.
        """
        self._forget_fit()
        clock, spec = Clock(self.time_limit), model_score(self.estimator, self.scoring)
        X, carried = self._training_table(X, y)
        self._labels = labels_of(X)
        task, seed = self.task or (spec.task if spec else None), seed_of(self.random_state)
        dataset = Dataset(
            X, y, task=task, groups=groups, holdout=self.holdout, random_state=seed, n_jobs=1
        )
        with explaining_names(self, X), show_progress():
            program = dsl.load(self.rules)
            found = engineered(
                dataset, program, self.attributes, spec, self.n_features, clock, carried
            )
        for notice in found.warnings:
            warnings.warn(notice, stacklevel=2)
        self.sources_, self.validation_ = found.sources, found.holdout or found.validation
        self.notices_, self.formulas_ = found.notices, found.formulas
        return self

    def transform(self, X: Any) -> Any:
        """Append the new columns to a table.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            A table with the columns that `fit` had.

        Returns
        -------
        DataFrame or array
            The same kind of table, with its own columns unchanged and the new ones after them.
        """
        check_is_fitted(self)
        carried, X = Carried.by(X).sources, validated(self, X, reset=False)
        self._check_labels(X)
        names = self._names()
        read = [at for at, name in enumerate(names) if name in self.formulas_.columns]
        sources = as_frame(X).iloc[:, read] if is_frame(X) else as_frame(X[:, read])
        made = self.formulas_.compute(sources.set_axis([names[at] for at in read], axis=1))
        # After a fit on an array, a frame's labels are not the names of the output.
        wider = _appended(np.asarray(X) if self._labels is None and is_frame(X) else X, made)
        if is_frame(wider):
            return wider
        new = {
            f"x{at}": tuple(f"x{names.index(source)}" for source in feature.sources)
            for at, feature in enumerate(self.formulas_, len(names))
        }
        return carrying(wider, {**carried, **new})

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the table's columns. The default is those that `fit` saw.

        Returns
        -------
        ndarray of str
            The table's names, then those of the new columns.
        """
        check_is_fitted(self)
        given = self._names() if input_features is None else input_features
        own = OneToOneFeatureMixin.get_feature_names_out(self, given)
        return np.array([*own, *self.formulas_.sources], dtype=object)


def _appended(X: Any, made: pd.DataFrame) -> Any:
    """Append the new columns, and keep the kind of table that came in."""
    columns = {str(name): column.to_numpy() for name, column in made.items()}
    if isinstance(X, pd.DataFrame):
        # Scikit-learn refuses a mix of text and other labels.
        return pd.concat([X.rename(columns=str), pd.DataFrame(columns, X.index)], axis=1)
    if is_frame(X):
        return X.with_columns(**columns)
    values = made.to_numpy(X.dtype if X.dtype == np.float32 else np.float64)
    if sparse.issparse(X):
        return sparse.hstack([X, type(X)(values)], X.format)
    return np.hstack([X.astype(object) if X.dtype.kind in "USMm" else X, values])
