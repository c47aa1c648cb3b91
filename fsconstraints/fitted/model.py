"""A set's model, fitted on the training rows, as the user gets it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error, suggest
from fsconstraints.evaluation.predictors import EachTarget, Predictor
from fsconstraints.fitted import storage
from fsconstraints.fitted.inputs import ModelInputs
from fsconstraints.fitted.own import OwnModel
from fsconstraints.fitted.points import PointScale, Scorecard
from fsconstraints.fitted.terms import LinearTerms, Ranges
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.runtime.clock import progress

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.predictor import LinearPredictor

_SEPARATED = (
    "The model separates the outcomes, so some coefficients are infinite, and their figures mean "
    "nothing. A ridge gives a finite fit."
)


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """The model of one set of features, from `Problem.model` or `load_model`.

    Attributes
    ----------
    name : str
        The kind of model, such as "LightGBM" or "logistic regression".
    task : {"classification", "regression", "survival"}
        The kind of target.
    features : tuple of str
        The features that it uses, in the order of the training table.
    targets : tuple of str
        The name of each target.
    """

    name: str
    task: str
    features: tuple[str, ...]
    targets: tuple[str, ...]
    _classes: Any
    """The labels in the predictor's order, or None."""
    _inputs: ModelInputs
    _predictor: Predictor | OwnModel
    _ranges: Ranges
    _scale: PointScale = field(default_factory=PointScale)
    _labels: tuple[str, ...] = ()
    """How the training file wrote each of `classes_`."""

    def __repr__(self) -> str:
        return f"FittedModel({self.name!r}, features={list(self.features)})"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a new table needs. A derived feature needs its sources."""
        return tuple(column.name for column in self._inputs.read)

    @property
    def classes_(self) -> Any:
        """The classes in sorted order, as in scikit-learn. None for other targets."""
        return None if self._classes is None else self._classes[class_order(self._classes)]

    @property
    def estimator(self) -> Any:
        """The fitted copy of your own estimator, if the quality was given one. Otherwise None."""
        return self._predictor.estimator if isinstance(self._predictor, OwnModel) else None

    @property
    def is_linear(self) -> bool:
        """Whether the model has `transform`, `summary` and `contrasts`."""
        return bool(self._linear_parts)

    @property
    def has_curves(self) -> bool:
        """Whether some feature is a spline or a logarithm, which `contrasts` makes readable."""
        return any(part.coding.splines or part.coding.logs for part in self._linear_parts)

    @property
    def has_points(self) -> bool:
        """Whether the model has `points` and `total_points`."""
        try:
            self._scorecard()
        except Error:
            return False
        return True

    @documented
    def predict(self, X: Any) -> Any:
        """Predict each row.

        Parameters
        ----------
        {new_X}

        Returns
        -------
        ndarray
            The likeliest class, the quantity, or a column for each of several targets. For
            survival it is a risk score, which is higher where the event is expected sooner.
        """
        frame = self._inputs.frame(X)
        if isinstance(self._predictor, OwnModel):
            return self._predictor.predict(frame)
        scores = self._scores(frame)
        if self._classes is None:
            return scores
        return self.classes_[scores[:, class_order(self._classes)].argmax(axis=1)]

    @documented
    def predict_proba(self, X: Any) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        {new_X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        if self._classes is None:
            raise Error(f"Only classes have probabilities, and this is {self.task}. Use predict.")
        return self._scores(self._inputs.frame(X))[:, class_order(self._classes)]

    @documented
    def transform(self, X: Any) -> pd.DataFrame:
        """Give the columns that a linear model's coefficients multiply.

        Parameters
        ----------
        {new_X}

        Returns
        -------
        DataFrame
            The coded columns in the table's own units, without the intercept or any gaps.
        """
        terms, frame = self._terms("transform")[0], self._inputs.frame(X)
        return terms.transform(self._inputs.table(frame)).set_axis(frame.index)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Give a linear model's coefficients with their tests.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            A row for the intercept and each column of `transform`, with its `feature`,
            `coefficient`, `std_error`, interval (`low`, `high`), `p_value`, and the
            `feature_p_value` of the feature as a whole. Classes also have the `odds_ratio` and
            survival the `hazard_ratio`, each with `ratio_low` and `ratio_high`. With two
            classes, `positive_class` names the one whose odds these are. With more
            classes or several targets, the index starts with the class or the target.
        """
        return self._with_warning(self._tested("summary", level, None))

    def contrasts(
        self, level: float = 0.95, *, values: Mapping[str, tuple[Any, Any]] | None = None
    ) -> pd.DataFrame:
        """Give a linear model's effects, with each number's as a high value against a low one.

        This is how to read a spline, whose coefficients mean nothing one by one.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.
        values : mapping of str to (low, high), default=None
            The values to compare, by feature. The default is the quartiles of the training rows.

        Returns
        -------
        DataFrame
            As `summary`, without the intercept. Levels and gaps keep their rows.
        """
        ranges, schema = dict(self._ranges), {each.name: each for each in self._inputs.features}
        for name, ends in (values or {}).items():
            if name not in ranges:
                raise Error(f"{name!r} is no numeric feature of the model.{suggest(name, ranges)}")
            given = pd.Series(list(ends) if pd.api.types.is_list_like(ends) else [], name=name)
            if (
                len(given) != 2
                or not np.isfinite(read := schema[name].read(given, Spelling())).all()
            ):
                raise Error(f"Give two values of {name!r} to compare, not {ends!r}.")
            ranges[name] = float(read[0]), float(read[1])
        return self._with_warning(self._tested("contrasts", level, ranges))

    def _effects(self, of_quartiles: bool) -> pd.DataFrame:
        """`contrasts` or `summary`, for a page whose notices already name a separated set."""
        return self._tested("summary", 0.95, self._ranges if of_quartiles else None)

    def _with_warning(self, table: pd.DataFrame) -> pd.DataFrame:
        if any(each.is_separated for each in self._terms("summary")):
            progress.warning(_SEPARATED)
        return table

    def _tested(self, method: str, level: float, ranges: Ranges | None) -> pd.DataFrame:
        if not (isinstance(level, float) and 0 < level < 1):
            raise Error(f"The level must be a share between 0 and 1, such as 0.95, not {level!r}.")
        ratio = {"classification": "odds_ratio", "survival": "hazard_ratio"}.get(self.task)
        terms = self._terms(method)
        tables = [table for each in terms for table in each.tables(level, ratio, ranges)]
        if self._classes is None:
            several = len(tables) > 1
            return pd.concat(tables, keys=self.targets, names=["target"]) if several else tables[0]
        if len(tables) == 1:
            return tables[0].assign(positive_class=self._class_labels(terms[0])[-1])
        modelled = self._classes[terms[0].predictor.classes[1:]].tolist()
        return pd.concat(tables, keys=modelled, names=["class"])

    @documented
    def points(
        self,
        base_score: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        *,
        good: Any = None,
        rounded: bool | None = None,
    ) -> pd.DataFrame:
        """Give a logistic regression of two classes as a scorecard.

        Parameters
        ----------
        {point_scale}

        Returns
        -------
        DataFrame
            The `points` of each `feature` and `bin`, after a first row of base points that every
            case gets. A case's score is their sum. Bins of weights of evidence also have their
            `woe`, their training `rows` and `events`, and the `positive_class` that `woe` and
            `events` refer to.
        """
        return self._scorecard(base_score, base_odds, pdo, good, rounded).table()

    @documented
    def total_points(
        self,
        X: Any,
        base_score: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        *,
        good: Any = None,
        rounded: bool | None = None,
    ) -> Floats:
        """Score each row by adding up its points in the table that `points` gives.

        Parameters
        ----------
        {new_X}
        {point_scale}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scorecard = self._scorecard(base_score, base_odds, pdo, good, rounded)
        return scorecard.totals(self._inputs.table(self._inputs.frame(X)))

    def save(self, path: File) -> None:
        """Write the model to a file that `fsconstraints.load_model` opens.

        The file holds no code and no rows of the table.

        Parameters
        ----------
        path : str or Path
            The file. If it exists, it must be a saved model.
        """
        storage.write(path, vars(self))

    def _scores(self, frame: pd.DataFrame) -> Floats:
        if isinstance(self._predictor, OwnModel):
            return self._predictor.probabilities(frame)
        table = self._inputs.table(frame)
        if not table.n_rows:
            raise Error("The table has no rows to predict.")
        return self._predictor(table)

    @property
    def _linear_parts(self) -> list[LinearPredictor]:
        from fsconstraints.evaluation.linear.predictor import LinearPredictor

        whole = self._predictor
        parts = whole.parts if isinstance(whole, EachTarget) else [whole]
        linear = [part for part in parts if isinstance(part, LinearPredictor)]
        return linear if len(linear) == len(parts) else []

    def _terms(self, method: str) -> list[LinearTerms]:
        if not (parts := self._linear_parts):
            raise Error(
                f"{method} needs a model with tested coefficients, and this one is {self.name}. "
                'Give quality="linear", and a set with fewer features than 300 and than the rows.'
            )
        return [LinearTerms(part, self._inputs.features, self.features) for part in parts]

    def _scorecard(self, *options: Any) -> Scorecard:
        terms = self._terms("A points table")[0]
        if len(terms.predictor.classes) != 2:
            raise Error(f"Points need a target of two classes, and this model is {self.name}.")
        return Scorecard(terms, self._scale.changed(*options), self._class_labels(terms))

    def _class_labels(self, terms: LinearTerms) -> list[Any]:
        """The reference class and then the modelled ones, as the training file spelled them."""
        written = self._labels or self.classes_.tolist()
        return [written[class_order(self._classes).index(k)] for k in terms.predictor.classes]


def class_order(classes: Any) -> list[int]:
    """The positions that sort the labels. A mix of text and numbers is sorted as text."""
    labels = classes.tolist()
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return sorted(range(len(labels)), key=lambda k: str(labels[k]) if mixed else labels[k])
