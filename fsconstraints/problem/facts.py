"""What rules may ask about a problem: a table's facts, or only given scores."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl.context import Coefficients
from fsconstraints.dsl.logic import Members, ProxyMeasure
from fsconstraints.evaluation.scorer import FunctionScorer, Scorer
from fsconstraints.evaluation.spec import Linear, ModelScore
from fsconstraints.quality import Quality, fit_quality, shares_credit
from fsconstraints.quality.shortlist import shortlist, shortlist_length
from fsconstraints.runtime.clock import progress
from fsconstraints.search.backbone import unreachable
from fsconstraints.solvers.model import Model

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.screening import Screening
    from fsconstraints.evaluation.model import ModelEvaluator, SplitScore

_KEPT_TESTS = 32


class _Tests(dict[tuple[int, ...], "SplitScore"]):
    """Held-out tests by their features. They hold functions, so a pickle starts without any."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Tests, ()


def is_auto(quality: object) -> bool:
    """Whether this is the default quality."""
    return isinstance(quality, str) and quality == "auto"


class ProblemFacts:
    """Answers what rules ask about the data, such as correlations, and fits each quality once.

    `quality` is what to fit to the dataset or, without one, a fitted quality or a function.
    `weights` has a weight for each row of the dataset. `psi_against` is a second table for `psi`.
    """

    def __init__(
        self,
        catalog: Catalog,
        dataset: Dataset | None,
        quality: Any,
        weights: Floats | None = None,
        psi_against: pd.DataFrame | None = None,
    ) -> None:
        self.catalog = catalog
        self.dataset, self.given_weights, self.psi_against = dataset, weights, psi_against
        self.weights = weights
        """The user's weights, times any that undo the bias of a partitioned table's sample."""
        if dataset is not None and dataset.sampling_weights is not None:
            self.weights = dataset.sampling_weights * (1 if weights is None else weights)
        self.left_out: Members = frozenset(dataset.left_out if dataset else ())
        self.other_columns: Mapping[str, str] = dataset.other_columns if dataset else {}
        self.asked_quality = quality
        self._fitted: dict[tuple[str | None, Members], Quality] = {}
        self._coefficients: dict[Members, Coefficients] = {}
        self._proxies: dict[str, ProxyMeasure] = {}
        self._tests = _Tests()
        self._shortlists: dict[Members, Members] = {}
        self.model: Model | None = None
        """The lowered rules that do not read the quality, once they are bound."""
        self.scorer: Scorer | None = quality if isinstance(quality, FunctionScorer) else None
        """The quality, if it is a black box."""
        if isinstance(quality, ModelScore):
            from fsconstraints.evaluation.validation import CrossValidation

            self.scorer = CrossValidation(self.judge)

    @functools.cached_property
    def judge(self) -> ModelEvaluator:
        """The model that scores sets on other rows: the quality's own, if it has one."""
        from fsconstraints.evaluation.model import ModelEvaluator

        spec = self.asked_quality if isinstance(self.asked_quality, ModelScore | Linear) else None
        is_knn = isinstance(spec, ModelScore) and spec.named == "knn"  # It takes no weights.
        return ModelEvaluator(
            self.table("A model"), spec, self.given_weights if is_knn else self.weights
        )

    def on_holdout(self, features: Sequence[int]) -> SplitScore:
        """The judge's test of these features on the held-out rows. The first ones are kept."""
        dataset, key = self.table("A held-out score"), tuple(sorted(features))
        if (found := self._tests.get(key)) is None:
            found = self.judge.evaluate(key, dataset.train, dataset.test)
            if len(self._tests) < _KEPT_TESTS:
                self._tests[key] = found
        return found

    @functools.cached_property
    def unreachable(self) -> Members:
        """The features that no valid set of any size can hold."""
        assert self.model is not None
        return unreachable(self.model)

    @property
    def is_auto(self) -> bool:
        return is_auto(self.asked_quality)

    @property
    def is_formula(self) -> bool:
        """Whether a solver can read the quality. Otherwise sets can only be measured."""
        return self.scorer is None and not self.is_auto

    def fitted(self, without: Members) -> Quality:
        """What the solvers maximise. A black box has only a name to give them."""
        if not self.is_formula:
            return Quality(self.scorer.name if self.scorer else "auto", np.zeros(len(self.catalog)))
        if self.dataset is None:
            given: Quality = self.asked_quality
            return given
        return self.white_box(None, without)

    def white_box(self, name: str | None, without: Members) -> Quality:
        """A quality by name or, with None, the one that was asked for.

        Where features compete for credit, those that no valid set can hold take no part.
        """
        if self.model is not None and shares_credit(name or self.asked_quality):
            without |= self.unreachable
        return self._fit(name, without)

    def widened(self, quality: Quality, forbidden: Members, without: Members) -> Quality:
        """Add scores for the features that a quality was fitted `without`, unless `forbidden`."""
        name = None if self.is_formula else "gain"
        freed = without - forbidden - self.left_out
        if self.dataset is None or not freed or not shares_credit(name or self.asked_quality):
            return quality
        return quality.extended(self._fit(name, forbidden), freed)

    def _fit(self, name: str | None, without: Members) -> Quality:
        without -= self.left_out
        asked = name or self.asked_quality
        is_guide, name = name is not None, asked if isinstance(asked, str) else None
        if (name, without) not in self._fitted:
            dataset = self.table("A feature's own quality")
            progress.info("Measuring the features")
            unread = self.not_shortlisted(without) if shares_credit(asked) else without
            self._fitted[name, without] = fit_quality(
                asked, dataset, unread, self.weights, is_guide
            )
        return self._fitted[name, without]

    def not_shortlisted(self, without: Members, rows: Dataset | None = None) -> Members:
        """These features and, in a vast sparse table, all others that models do not read.

        The shortlist is chosen on the training rows, unless other `rows` are given.
        """
        if self.dataset is None or (length := shortlist_length(self.dataset)) is None:
            return without
        if rows is None and without in self._shortlists:
            return self._shortlists[without]
        every = frozenset(range(len(self.catalog)))
        features = np.array(sorted(every - without - self.left_out), np.int64)
        training = rows or self.dataset.training()
        kept = shortlist(training, features, length, self._demanded(), self._budgets())
        found = every.difference(kept.tolist())
        return found if rows else self._shortlists.setdefault(without, found)

    def _budgets(self) -> Iterator[dict[int, float]]:
        """For each upper limit in the rules, the share of it that each feature uses alone."""
        n, members = len(self.catalog), defaultdict(list)
        for literals, rule in self.model.clauses if self.model else ():
            if rule is None and len(literals) == 2 and -n <= literals[0] < 0 < literals[1]:
                members[literals[1]].append(-literals[0])  # A fee that a group pays once.
        for row in self.model.rows if self.model else ():
            shares: dict[int, float] = defaultdict(float)
            for literal, weight in zip(row.literals, row.weights, strict=True):
                for feature in [literal] if 0 < literal <= n else members.get(literal, ()):
                    shares[feature - 1] += weight / max(row.bound, 0.5)
            yield shares

    def _demanded(self) -> Iterator[list[int]]:
        """Groups of features of which the rules may demand a member."""
        n = len(self.catalog)
        for clause in self.model.clauses if self.model else ():
            yield [literal - 1 for literal in clause.literals if 0 < literal <= n]
        for row in self.model.rows if self.model else ():
            yield [-literal - 1 for literal in row.literals if -n <= literal < 0]

    def quality(self, without: Members) -> Floats:
        """Each feature's score on its own. A black box has none, so `gain` stands in."""
        quality = self.fitted(without) if self.is_formula else self.white_box("gain", without)
        if self.model is not None and (not self.is_formula or shares_credit(self.asked_quality)):
            quality = self.widened(quality, without, self.unreachable)
        return quality.scores

    def missing(self) -> Floats:
        return self.table("missing").missing()

    def corr(self, column: str) -> Floats:
        return self.table("corr").corr(column)

    def association(self, method: str) -> Pairwise:
        return self._as_modelled("correlation").association(method)

    def vif(self, features: Sequence[int]) -> float:
        return self._as_modelled("vif").vif(features)

    def information_values(self) -> Floats:
        self.table("iv")
        return self._screening.information_values()

    def stability_indexes(self) -> Floats:
        self.table("psi")
        if self.psi_against is None:
            return self._screening.stability_over_time()
        return self._screening.stability_against(self.psi_against)

    @functools.cached_property
    def _screening(self) -> Screening:
        from fsconstraints.evaluation.linear.plan import CodingPlan
        from fsconstraints.evaluation.linear.screening import Screening

        dataset = self.table("Binning")
        return Screening(dataset, CodingPlan.of(self.asked_quality, dataset), self.weights)

    @property
    def _is_binned(self) -> bool:
        return isinstance(self.asked_quality, Linear) and self.asked_quality.coding == "woe"

    def _as_modelled(self, purpose: str) -> Dataset:
        """The table or, if the model reads weights of evidence, those of the training rows."""
        return self._screening.coded if self._is_binned else self.table(purpose)

    def coefficients(self, without: Members) -> Coefficients:
        dataset = self.table("A rule on coefficients")
        if without not in self._coefficients:
            from fsconstraints.evaluation.linear.case_control import likelihood_weights
            from fsconstraints.evaluation.linear.coefficients import (
                SetCoefficients,
                unclear_positive_class,
            )
            from fsconstraints.evaluation.linear.model import LinearModels
            from fsconstraints.evaluation.linear.plan import CodingPlan
            from fsconstraints.evaluation.linear.summed import summed_least_squares

            used = np.setdiff1d(np.arange(len(self.catalog)), list(without))
            ridge = self.asked_quality.ridge if isinstance(self.asked_quality, Linear) else 0
            plan = CodingPlan.of(self.asked_quality, dataset)
            dataset.table.check_dense(len(self.catalog))
            if summed := summed_least_squares(dataset, plan.name, self.weights):
                models = summed.models(np.arange(len(self.catalog)), used, ridge)
            else:
                part = dataset.training()
                weights = likelihood_weights(dataset, plan.name, self.weights)
                models = LinearModels.of(part.table, part.target, used, weights, ridge, plan)
            models.fit(used[:1]).pvalue(used[0])  # No time limit should pay for loading the code.
            unordered = [] if self._is_binned else np.flatnonzero(dataset.table.levels).tolist()
            # Weights of evidence turn with the class, so their signs are the same for both.
            positive = None if self._is_binned else unclear_positive_class(dataset.class_names)
            self._coefficients[without] = SetCoefficients(models, frozenset(unordered), positive)
        return self._coefficients[without]

    def proxies(self, column: str) -> ProxyMeasure:
        if column not in self._proxies:
            from fsconstraints.evaluation.quick.proxies import ProxyScores

            self._proxies[column] = ProxyScores(self.table("reveals"), column)
        return self._proxies[column]

    def table(self, purpose: str) -> Dataset:
        if self.dataset is None:
            has = "a function" if self.scorer else "scores"
            raise Error(f"{purpose} needs the table, and this problem has only {has}.")
        return self.dataset


class LearnerFacts(ProblemFacts):
    """The facts for a learner whose rules say which columns it may read, in a model of its own."""

    def coefficients(self, without: Members) -> Coefficients:
        raise Error(
            "It is about the linear model of one chosen set, which this learner does not fit. "
            "Leave the rule out here, and give it to Problem, ConstrainedSelector or select."
        )
