"""The pipeline search as scikit-learn estimators."""

from __future__ import annotations

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.data.table import as_frame, as_series, encode, is_frame
from fsconstraints.estimators import (
    FitMixin,
    NotSaved,
    explaining_names,
    labels_of,
    seed_of,
    validated,
)
from fsconstraints.io.files import File
from fsconstraints.problem.options import TimeLimit
from fsconstraints.rl.automl import saving
from fsconstraints.rl.automl.model import AutoModel
from fsconstraints.rl.automl.store import read_store
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import SearchBudget, Trainer
from fsconstraints.runtime.progress import show_progress

_METADATA = ("groups", "time")


@documented
@dataclass(eq=False, repr=False)
class _Auto(FitMixin, BaseEstimator):  # type: ignore[misc]
    """Search for pipelines, and join the best in an ensemble whose columns obey the rules.

    Ctrl-C ends the search and keeps the best model so far.

    Parameters
    ----------
    {rules}
    {attributes}
    time_limit : float, None or "auto", default="auto"
        Seconds for the whole of `fit`. "auto" is 60, or no limit if `evaluations` is given.
    evaluations : int, default=None
        How many pipelines to try. Without a time limit, this makes the model reproducible.
    store : str, Path or None, default="packaged"
        A folder of saved runs to start from besides the packaged ones, or None for a cold start.
    {random_state}
    n_jobs : int, default=-1
        How many worker processes to use, or -1 for all cores up to 8.

    Attributes
    ----------
    features_ : FeatureSet
        The only columns that the model reads.
    leaderboard_ : Leaderboard
        The pipelines that were tried, with their scores and weights.
    notices_ : list of str
        Columns left out, failed pipelines and the like.
    classes_ : ndarray
        The labels in order, for a classifier.
    """

    _task: ClassVar[str]
    _fitted = "features_", "leaderboard_", "model_"
    __metadata_request__fit: ClassVar[dict[str, None]] = dict.fromkeys(_METADATA)

    rules: dsl.Rules = None
    _: KW_ONLY
    attributes: Any = None
    time_limit: TimeLimit = "auto"
    evaluations: int | None = None
    store: File | None = "packaged"
    random_state: Any = 0
    n_jobs: int | None = -1

    @documented
    def fit(self, X: Any, y: Any = None, **metadata: Any) -> Self:
        """Search for pipelines, and keep their ensemble.

        Parameters
        ----------
        {X}
        {y}
        **metadata
            `groups` and `time`, which shape the folds as they do in `Problem`.

        Returns
        -------
        self
        """
        budget = SearchBudget.starting_now(self.time_limit, self.evaluations)
        self._forget_fit()
        self._check_rules_known()
        if unknown := sorted(set(metadata) - set(_METADATA)):
            raise Error(f"fit takes groups and time, not {unknown[0]}.")
        if not is_frame(y) and getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if isinstance(X, pd.DataFrame) and any(isinstance(label, str) for label in X.columns):
            X = X.rename(columns=str)  # Scikit-learn refuses labels of mixed types.
        X, carried = self._training_table(X, y)
        runs = read_store(self.store)
        if self._task == "classification" and (labels := as_series(y)) is not None:
            _check_classes(labels)
        with explaining_names(self, X):
            task = Task(
                X, y, self.rules, self.attributes, task=self._task, derived=carried,
                random_state=seed_of(self.random_state), n_jobs=self.n_jobs, **metadata,
            )  # fmt: skip
        with show_progress():
            self._hold(Trainer(task, budget, runs).run())
        for notice in self.notices_:
            warnings.warn(notice, stacklevel=2)
        return self

    @documented
    def predict(self, X: Any) -> Any:
        """Predict the class or the quantity of each row.

        A frame needs only the columns in `features_`, in any order. An array needs them all.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self._scores(X)
        return self.model_.decided(scores)

    def save(self, file: File) -> None:
        """Write the fitted model to a file, which `load` opens.

        Parameters
        ----------
        file : str or Path
            Where to write. An existing file is replaced only if it is a saved model.
        """
        check_is_fitted(self)
        saving.save(self.model_, file)

    @classmethod
    def load(cls, file: File) -> Self:
        """Open a saved model. Loading runs no code from the file.

        Parameters
        ----------
        file : str or Path
            A file that `save` wrote.

        Returns
        -------
        estimator
            Ready to predict. To fit it again, first set its rules.
        """
        model = saving.load(file)
        if (model.classes is None) != (cls._task == "regression"):
            other = "AutoRegressor" if model.classes is None else "AutoClassifier"
            raise Error(f"{file} holds an {other}. Load it with {other}.load.")
        estimator = cls().set_params(rules=NotSaved() if model.leaderboard.rules else None)
        estimator.n_features_in_ = len(model.columns)
        if model.named:
            estimator.feature_names_in_ = np.array(model.columns, object)
        estimator._hold(model)
        return estimator  # type: ignore[no-any-return]

    def save_run(self, file: File) -> None:
        """Add what the search learnt to a store, for later searches to start from.

        Parameters
        ----------
        file : str or Path
            A .json file in the store's folder.
        """
        check_is_fitted(self)
        self.model_.finished_run().save(file)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = self.evaluations is None or self.time_limit not in (None, "auto")
        return tags

    def _hold(self, model: AutoModel) -> None:
        self.leaderboard_, self.notices_ = model.leaderboard, model.leaderboard.notices
        self.features_: FeatureSet = Catalog(model.columns).set(model.leaderboard.features)
        if model.classes is not None:
            self.classes_ = model.classes
        self.model_ = model

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        model = self.model_
        if is_frame(X) and (model.named or self.features_ <= set(labels_of(as_frame(X)) or ())):
            return model.scores(as_frame(X))
        X = as_frame(validated(self, X, reset=False))
        return model.scores(X.set_axis(pd.Index(model.columns), axis=1))


def _check_classes(labels: pd.Series[Any]) -> None:
    distinct = encode(labels)[1]
    if len(distinct) == 1:
        raise Error("The target has only one class, so there is nothing to predict.")
    fractions = distinct.dtype.kind == "f" and (distinct != np.floor(distinct)).any()
    if fractions and len(distinct) > max(10, len(labels) / 20):
        raise Error("The target is continuous. Use AutoRegressor, or turn it into classes.")


class AutoClassifier(ClassifierMixin, _Auto):  # type: ignore[misc]
    __doc__ = _Auto.__doc__
    _task = "classification"

    @documented
    def predict_proba(self, X: Any) -> Floats:
        """Predict the calibrated probability of each class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self._scores(X)


class AutoRegressor(RegressorMixin, _Auto):  # type: ignore[misc]
    __doc__ = _Auto.__doc__
    _task = "regression"
