"""`Problem` as a scikit-learn selector."""

from __future__ import annotations

import copy
import numbers
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from fsconstraints import dsl
from fsconstraints.core.arrays import Flags
from fsconstraints.core.checks import whole
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error
from fsconstraints.data.table import as_frame, is_frame
from fsconstraints.estimators import TableMixin, explaining_names, labels_of, seed_of, validated
from fsconstraints.evaluation.spec import Linear, ModelScore
from fsconstraints.explain.wording import counted
from fsconstraints.problem import Problem
from fsconstraints.problem.lineage import Carried, among, carrying
from fsconstraints.problem.options import SearchOptions, Tau, TimeLimit
from fsconstraints.report.result import Result
from fsconstraints.search.measured.measure import NOTHING_FOUND
from fsconstraints.search.question import Size

_METADATA = ("groups", "sample_weight")
_SPLIT_ROWS = ("auto", "gain", "importance", "model")
_JOINT_SEARCHES = ("sum", "min", "balance")
_NESTED = "quality__"


@documented
@dataclass(eq=False, repr=False)
class ConstrainedSelector(TableMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the best feature set that obeys the rules, or one of its alternatives.

    Parameters
    ----------
    {rules}
    {attributes}
    {size}
    {quality}
    alternative : int, default=0
        The position of the set to keep, from 0.
    n_sets : int, default=None
        How many sets to search for. With None, just enough to reach `alternative`.
    {search_tau}
    {search}
    {distance}
    {over}
    {solver}
    {search_time_limit}
    {method}
    {search_evaluations}
    {cheapest}
    {within}
    {problem_task}
    {random_state}
    {n_jobs}

    Attributes
    ----------
    alternatives_ : Result
        Every set found.
    support_ : ndarray of bool
        A flag for each column that is kept.
    notices_ : list of str
        What there is to know about the input and the search.
    """

    # Not in the signature of `fit`, where they would promise that every quality takes them.
    __metadata_request__fit: ClassVar[dict[str, None]] = dict.fromkeys(_METADATA)
    _fitted = "alternatives_", "notices_", "support_"

    rules: dsl.Rules = None
    _: KW_ONLY
    attributes: Any = None
    size: Size = None
    quality: Any = "auto"
    alternative: int = 0
    n_sets: int | None = None
    tau: Tau = 0.5
    search: str = "sequential"
    distance: str = "dice"
    over: Any = None
    solver: str = "auto"
    time_limit: TimeLimit = "auto"
    method: Any = "auto"
    evaluations: int | None = None
    cheapest: object = None
    within: float | None = None
    task: str | None = None
    random_state: Any = 0
    n_jobs: int | None = -1

    @documented
    def fit(self, X: Any, y: Any = None, **metadata: Any) -> Self:
        """Search for the sets.

        Parameters
        ----------
        {X}
        {any_y}
        **metadata
            `groups` and `sample_weight`, which are used or refused, and never ignored.

        Returns
        -------
        self
        """
        self._forget_fit()
        n_sets, seed = self._sets_to_find(), seed_of(self.random_state)
        self._check_metadata(metadata)
        X, carried = self._training_table(X, y)
        self._labels = labels_of(X)
        with explaining_names(self, X):
            problem = Problem(
                X, y, self.rules, self.attributes, self.quality, derived=carried,
                task=self.task, random_state=seed, n_jobs=self.n_jobs, **metadata,
            )  # fmt: skip
        options = {name: vars(self)[name] for name in vars(SearchOptions()) if name in vars(self)}
        options |= {"n_sets": n_sets, "random_state": seed}
        result = problem.alternatives(**options)
        self._check_found(result)
        troubled = result.stop != "complete" or result.failures
        of_input = problem._prepared.for_search(self.search, self.solver).notices
        doubts = [*of_input, *(n for n in result.notices if n == NOTHING_FOUND)]
        for notice in result.notices if troubled else doubts:
            warnings.warn(notice, stacklevel=2)
        if not troubled:
            problem._warn_about(result[self.alternative])
        self.alternatives_ = copy.deepcopy(result)  # A copy has let go of the table.
        self.notices_ = self.alternatives_.notices
        kept = result[self.alternative].features
        self.support_: Flags = np.array([name in kept for name in self._names()])
        return self

    def transform(self, X: Any) -> Any:
        """Keep only the chosen columns.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            A table with the same columns as at `fit`.

        Returns
        -------
        DataFrame or array
            The kind of table that came in, with its types and index.
        """
        kept = self.get_support(indices=True)
        carried, X = Carried.by(X).sources, validated(self, X, reset=False)
        self._check_labels(X)
        reduced = X.iloc[:, kept] if hasattr(X, "iloc") else X[:, kept]
        if carried:
            reduced = carrying(reduced, among(carried, kept.tolist()))
        if is_frame(X) and self._output() == "pandas":
            return as_frame(reduced)  # Scikit-learn would make objects of mixed polars columns.
        # After a fit on an array, a frame's labels are not the names of the output.
        return np.asarray(reduced) if self._labels is None and is_frame(X) else reduced

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the columns kept. Labels that are not text are named as in the rules.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of all columns. With None, those at `fit`.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        names = self._names() if input_features is None else input_features
        return super().get_feature_names_out(names)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of a `ModelScore` or a `Linear`, such as `quality__ridge`.

        Returns
        -------
        dict
        """
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(quality := _spelled_out(self.quality), ModelScore | Linear):
            nested = _parameters_of(quality).get_params()
            params |= {_NESTED + name: value for name, value in nested.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A `ModelScore` or `Linear` is frozen, so a new one replaces it.

        Parameters
        ----------
        **params
            New values, by the names that `get_params` gives.

        Returns
        -------
        self
        """
        quality = _spelled_out(params.get("quality", self.quality))
        nested = [name for name in params if name.startswith(_NESTED)]
        if nested and isinstance(quality, ModelScore | Linear):
            changes = {name.removeprefix(_NESTED): params.pop(name) for name in nested}
            changed = _parameters_of(quality).set_params(**changes)
            params["quality"] = replace(quality, **changed.get_params(deep=False))
        super().set_params(**params)
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def _sets_to_find(self) -> int:
        place, n_sets = whole("alternative", self.alternative, 0), self.n_sets
        if n_sets is None and self.search in _JOINT_SEARCHES:
            raise Error(f"The search {self.search!r} chooses its sets together. Give n_sets.")
        if isinstance(n_sets, numbers.Integral) and 0 < n_sets <= place:
            raise Error(
                f"alternative counts from 0, so {place} needs n_sets of at least {place + 1}, "
                f"not {n_sets}. Raise n_sets, or leave it out."
            )
        return place + 1 if n_sets is None else n_sets

    def _check_metadata(self, metadata: dict[str, Any]) -> None:
        """`Problem` itself refuses the weights that it cannot use."""
        if unknown := sorted(set(metadata) - set(_METADATA)):
            raise Error(f"fit takes groups and sample_weight, not {unknown[0]}.")
        named = isinstance(self.quality, str) and self.quality in _SPLIT_ROWS
        if metadata.get("groups") is not None and not (
            named or isinstance(self.quality, ModelScore)
        ):
            raise Error(
                'Only the qualities "auto", "gain", "importance", "model" and ModelScore split '
                "the rows by groups. Use one of them, or give the selector no groups."
            )

    def _check_found(self, result: Result) -> None:
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        if self.alternative >= len(result):
            why = next((n for n in result.notices if n.startswith("Found ")), result.notices[-1])
            raise Error(
                f"There is no alternative {self.alternative}: it counts from 0, and the search "
                f"found {counted(len(result), 'set')}. {why}"
            )

    def _output(self) -> str:
        chosen = getattr(self, "_sklearn_output_config", {})
        return str(chosen.get("transform", get_config()["transform_output"]))


@dataclass
class _ModelParameters(BaseEstimator):  # type: ignore[misc]
    """Lends a `ModelScore` scikit-learn's handling of nested parameters."""

    estimator: Any
    scoring: Any
    cv: Any


@dataclass
class _LinearParameters(BaseEstimator):  # type: ignore[misc]
    """Lends a `Linear` scikit-learn's handling of nested parameters."""

    coding: str
    criterion: str
    ridge: float
    bins: Any


def _parameters_of(quality: ModelScore | Linear) -> Any:
    kind = _LinearParameters if isinstance(quality, Linear) else _ModelParameters
    return kind(**vars(quality))


def _spelled_out(quality: Any) -> Any:
    return Linear() if isinstance(quality, str) and quality == "linear" else quality
