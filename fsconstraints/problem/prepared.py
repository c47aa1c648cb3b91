"""A problem's inputs, made ready for questions: the table, the bound rules and the quality."""

from __future__ import annotations

import copy
import functools
import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints import dsl
from fsconstraints.core.arrays import Ints
from fsconstraints.core.errors import Error, Source
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.core.text import listed
from fsconstraints.data.attributes import attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.sparse import SparseDataset, stays_sparse
from fsconstraints.data.splits import make_folds, subsample
from fsconstraints.data.table import as_frame, is_frame, is_partitioned
from fsconstraints.dsl.logic import AnyOf, Members, Not, PairLimit, Rule, RuleSet, VifLimit
from fsconstraints.evaluation.scorer import Features, Trial
from fsconstraints.evaluation.spec import Linear, ModelScore
from fsconstraints.problem import notices
from fsconstraints.problem.derived import checked_sources, widened
from fsconstraints.problem.facts import ProblemFacts, is_auto
from fsconstraints.problem.options import SearchOptions
from fsconstraints.quality import shares_credit
from fsconstraints.quality.shortlist import shortlist_length
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.backbone import unreachable
from fsconstraints.search.best import load_solver, load_subset_search
from fsconstraints.search.question import Added, Question, Size
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.model import Model

if TYPE_CHECKING:
    from fsconstraints.evaluation.quick.scores import QuickScores
    from fsconstraints.fitted.points import PointScale
    from fsconstraints.search.measured.auto import AutoMeasure

Names = Iterable[Hashable] | str
_FEWEST_ROWS, _FEWEST_IN_A_REPEAT = 50, 20
"""The default quality needs so many rows. A repeat on part of a table keeps it for longer."""
_RULES_READ_GAIN = "In the rules, quality is each feature's gain."


def prepare(
    X: Any,
    y: Any,
    rules: dsl.Rules,
    attributes: Any,
    quality: Any,
    derived: Any = None,
    sample_weight: Any = None,
    facts_type: type[ProblemFacts] = ProblemFacts,
    psi_against: Any = None,
    open_dataset: Callable[..., Dataset] = Dataset,
    **options: Any,
) -> Prepared:
    """Prepare a table with the parameters of `Problem`. The `options` go to `open_dataset`."""
    program = dsl.load(rules)
    if isinstance(quality, str) and quality in ("model", "linear"):
        quality = ModelScore() if quality == "model" else Linear()
    if isinstance(quality, ModelScore):
        options["task"] = options.get("task") or quality.task
    elif sample_weight is not None and not (isinstance(quality, Linear) or is_auto(quality)):
        raise Error('Only a model uses sample_weight. Give quality="auto", "linear" or "model".')
    named = sample_weight if isinstance(sample_weight, str | numbers.Integral) else None
    if derived is not None and is_partitioned(X):
        raise Error(
            "Formulas cannot be added to a table in partitions. Write their columns into it "
            "first: the rules see the sources in the columns' names."
        )
    table, sources = widened(X, derived)
    dataset = open_dataset(table, y, weights_column=named, **options)
    if isinstance(quality, ModelScore) and not dataset.table.in_memory:
        _check_for_partitions(quality)
    if isinstance(quality, Linear):  # Otherwise a mistake in the bins is blamed on a rule.
        from fsconstraints.evaluation.linear.plan import CodingPlan

        CodingPlan.of(quality, dataset)
    sources = checked_sources(sources, dataset, derived, program, attributes)
    weights = None if sample_weight is None else dataset.weights(sample_weight)
    values, told = attribute_values(attributes, dataset.columns, sources)
    second = None if psi_against is None else _second_table(psi_against, derived)
    facts = facts_type(Catalog(dataset.columns, values, sources), dataset, quality, weights, second)
    return Prepared(facts, program, told, getattr(derived, "formulas_", derived))


def any_dataset(X: Any, y: Any, sample_rows: int | None = None, **options: Any) -> Dataset:
    """A dataset that leaves a Dask DataFrame in its partitions, and a sparse table sparse."""
    if is_partitioned(X):
        from fsconstraints.data.partitioned import PartitionedDataset

        return PartitionedDataset(X, y, sample_rows=sample_rows, **options)
    if sample_rows is not None:
        raise Error(
            "sample_rows (--sample-rows) is for a Dask DataFrame or a folder of Parquet files, "
            "and this table is in memory. Leave it out."
        )
    return (SparseDataset if stays_sparse(X) else Dataset)(X, y, **options)


def _check_for_partitions(quality: ModelScore) -> None:
    if quality.named is None or not isinstance(quality.cv, numbers.Integral | None):
        raise Error(
            "A table in partitions takes only the models that go by name, such as lightgbm, and "
            "cv as a number. For your own estimator or folds, give a sample of the rows in memory."
        )


def _second_table(given: Any, derived: Any) -> pd.DataFrame:
    if not (is_frame(given) or np.ndim(given) == 2):
        raise Error(
            "psi_against must be a table like X. Read a file with fsconstraints.read_table."
        )
    return as_frame(widened(given, derived)[0])


class Prepared:
    """The rules bound to the features and lowered, with the fitted quality.

    Every search and query is a function of this object. `formulas` made the derived features.
    A repeat is the selection on part of the rows, of which only the sets are wanted.
    """

    def __init__(
        self,
        facts: ProblemFacts,
        program: dsl.Program,
        attribute_notices: Iterable[str] = (),
        formulas: Any = None,
        is_repeat: bool = False,
    ) -> None:
        self._is_repeat = is_repeat
        self.facts, self.program, self.formulas = facts, program, formulas
        self.catalog, self.dataset = catalog, dataset = facts.catalog, facts.dataset
        self.point_scale: PointScale | None = None
        """The scale that the command line asked for, which every model and report then uses."""
        self.trials: dict[Features, Trial] = {}
        """The sets that a black box has scored so far."""
        self.quick: dict[int, QuickScores] = {}
        """The quick models that guide a black box's search, by their number of rows."""
        bound, rules, model = self._lowered()
        facts.model = model.copy([r for r in rules if r.source in bound.reading_quality])
        if bound.reading_quality and dataset is not None and facts.unreachable - bound.unfitted:
            bound, rules, model = self._lowered()  # Now the scores leave those out.
        self.bound: RuleSet = bound
        """The rules and preferences that the user wrote."""
        limits_vif = any(isinstance(condition, VifLimit) for condition, _ in model.checks)
        if limits_vif and dataset is not None and not dataset.table.in_memory:
            dataset.vif([0])  # Its pass over the partitions must take none of a search's time.
        if facts.is_auto:
            self._settle_default()
        self.quality = facts.fitted(bound.unfitted)
        self.task = dataset.task if dataset else None
        self.notices = [
            *(dataset.notices if dataset else ()),
            *notices.on_left_out(catalog, dataset.left_out if dataset else {}, bound.named),
            *(notices.on_columns(catalog, dataset, bound) if dataset else ()),
            *(notices.on_shortlist(dataset, facts.asked_quality) if dataset else ()),
            *attribute_notices,
            *self.quality.notices,
        ]
        size = _default_size(len(catalog) - len(facts.left_out))
        self.question = Question(rules, bound.preferences, self.quality, model, size)
        """The question without a size. It also has the rules that the table and quality add."""
        if self.quality.clashes is not None:
            text = f"the quality {self.quality.name} keeps redundant features apart"
            limit = PairLimit(frozenset(range(len(catalog))), 0, self.quality.clashes)
            apart = Added(Source(text), (limit,), remedy="use another quality, such as mi")
            self.question = self.question.adding([apart])

    def _settle_default(self) -> None:
        """Let `gain` stand in for the default quality where the rows cannot be cross-validated."""
        dataset, weights = self.facts.table("auto"), self.facts.weights
        rows = dataset.train if weights is None else dataset.train[weights[dataset.train] > 0]
        enough = len(rows) >= (_FEWEST_IN_A_REPEAT if self._is_repeat else _FEWEST_ROWS)
        if enough and self._candidates and make_folds(dataset.design.take(rows), 2, 0)[0]:
            return
        if self.facts.given_weights is not None and self._candidates:
            raise Error(
                f"With sample weights, the default quality needs {_FEWEST_ROWS} rows of positive "
                'weight that can be split into folds. Give quality="linear" or "model".'
            )
        self.facts.asked_quality = "gain"

    @functools.cached_property
    def auto(self) -> AutoMeasure | None:
        """What finds and scores sets under the default quality. Get it before starting a clock."""
        if not self.facts.is_auto:
            return None
        from fsconstraints.problem.methods import method_named
        from fsconstraints.search.measured.auto import AutoMeasure
        from fsconstraints.search.measured.refining import Refiner
        from fsconstraints.search.measured.uncorrected import UncorrectedMeasure

        progress.info("Measuring the features")
        dataset, weights = self.facts.table("auto"), self.facts.weights
        rows, features = dataset.train, self._candidates
        if shortlist_length(dataset) is not None:
            rows, features = self._shortlisted_apart(dataset)
        own = None if weights is None else weights[rows]
        kind = UncorrectedMeasure if self._is_repeat else AutoMeasure
        white_box = functools.partial(self.facts.white_box, without=self.bound.unfitted)
        refiner = Refiner(method_named("auto"), white_box)
        training = dataset.subset(rows) if len(rows) < dataset.n_rows else dataset
        return kind(training, np.array(features, np.int64), own, refiner)

    def _shortlisted_apart(self, dataset: Dataset) -> tuple[Ints, list[int]]:
        """Half of the training rows, and a shortlist that is chosen on the other half.

        On the rows that chose it, any shortlist would cross-validate better than chance.
        """
        rng = np.random.default_rng(dataset.random_state)
        half = subsample(dataset.design.take(dataset.train), 0.5, rng)
        others = dataset.subset(np.delete(dataset.train, half))
        unread = self.facts.not_shortlisted(self.bound.unfitted | self.facts.unreachable, others)
        return dataset.train[half], [j for j in self._candidates if j not in unread]

    @functools.cached_property
    def formula(self) -> Prepared:
        """For what needs a formula: this problem or, under the default, the same by `gain`."""
        if not self.facts.is_auto:
            return self
        twin = copy.copy(self)
        twin.facts, twin.auto = copy.copy(self.facts), None
        twin.facts.asked_quality = "gain"
        twin.quality = twin.facts.fitted(self.bound.unfitted)
        twin.question = replace(self.question, quality=twin.quality)
        twin.notices = [*self.notices, *twin.quality.notices]
        return twin

    def for_search(self, search: str, solver: str = "auto") -> Prepared:
        """The problem that serves this search. Only the plain sequential one can be measured."""
        if search == "sequential" and solver == "auto":
            return self
        if self.facts.is_auto and self.facts.given_weights is not None:
            raise Error(
                "Sets at once, the heuristics, a named solver and an export use the quality gain, "
                "which takes no sample weights. Use the sequential search, or give no weights."
            )
        return self.formula

    def _lowered(self) -> tuple[RuleSet, tuple[Rule, ...], Model]:
        """The bound program, its rules with those that the table adds, and their model."""
        catalog, bound = self.catalog, dsl.bind(self.program, self.facts)
        rules = bound.rules
        if left_out := catalog.users(self.facts.left_out - bound.named):
            names = listed(catalog.in_table_order(left_out))
            text = f"constant and identifier columns are left out unless a rule names them: {names}"
            rules += (Added(Source(text), (Not(AnyOf(left_out)),)),)
        model = lower(catalog, rules, bound.preferences)
        model.add_at_most(dict.fromkeys(range(1, len(catalog) + 1), -1), -1)
        return bound, rules, model

    @property
    def is_black_box(self) -> bool:
        """Whether the quality can only be evaluated, and is no formula that a solver can read."""
        return self.facts.scorer is not None

    @property
    def unscored(self) -> Members:
        """The forbidden features that have no score. Scores given without a table cover all."""
        return self.bound.unfitted if self.dataset else frozenset()

    @property
    def usable(self) -> list[int]:
        """The features of the baseline that is shown as "all features"."""
        unread = self.facts.not_shortlisted(self.bound.unfitted)
        return [j for j in self._candidates if j not in unread]

    @property
    def _candidates(self) -> list[int]:
        return sorted(set(range(len(self.catalog))) - self.bound.unfitted - self.facts.left_out)

    def needs_white_box(self, query: str) -> None:
        if self.is_black_box:
            raise Error(
                f"{query} needs a quality that a solver can optimise, and this one can only be "
                'evaluated. Ask it of a problem with a white-box quality, such as "gain".'
            )

    def needs_sum(self, what: str) -> None:
        """Refuse what only a quality that adds up terms of features and pairs can do."""
        self.needs_white_box(what)
        if isinstance(self.facts.asked_quality, Linear):
            raise Error(
                f"{what} needs a quality that is a sum of scores, and a model's likelihood is not. "
                'Use another quality, such as "gain".'
            )

    def on_rows(self, rows: Ints) -> Prepared:
        """The same problem, fitted again as if the table had only these rows."""
        facts, dataset = self.facts, self.facts.table("Resampling").subset(rows)
        weights = None if facts.given_weights is None else facts.given_weights[rows]
        part = ProblemFacts(self.catalog, dataset, facts.asked_quality, weights, facts.psi_against)
        return Prepared(part, self.program, is_repeat=True)

    def at(self, size: Size, clock: Clock, *, lifting: bool = False) -> Question:
        """The question at this size. With `lifting`, it is ready to have rules taken away.

        Loading kernels and measuring features take no search time.
        """
        facts, forbidden, question = self.facts, self.bound.unfitted, self.question
        if not self.is_black_box or (size is None and self.bound.rules):
            with clock.stopped():
                load_solver("auto")
        if size is None and self.bound.rules:
            n_candidates = len(self.catalog) - len(facts.unreachable | facts.left_out)
            question = replace(question, k=_default_size(n_candidates))
        question = question.sized(size, clock)
        if facts.is_auto and self.bound.reading_quality:
            return replace(question, notices=(*question.notices, _RULES_READ_GAIN))
        if not facts.is_formula:
            return question
        if self.bound.rules and self.dataset is not None and shares_credit(facts.asked_quality):
            without = forbidden | facts.unreachable | unreachable(question.model)
            with clock.stopped():
                quality = facts.fitted(without)
                quality = facts.widened(quality, forbidden, without) if lifting else quality
            told = [notice for notice in quality.notices if notice not in self.notices]
            question = replace(question, quality=quality, notices=(*question.notices, *told))
        with clock.stopped():
            if question.objective.fit is not None:
                load_subset_search()
        return question

    def as_given(self, size: Size, clock: Clock) -> Question:
        """The question without a default size, which is no part of the rules."""
        return self.question if size is None else self.question.sized(size, clock)

    def options(self, away_from: Any = None, **options: Any) -> SearchOptions:
        """A user's search options. `away_from` may be an iterator, so it is read here, once."""
        return SearchOptions(away_from=self.feature_sets(away_from), **options)

    def feature(self, name: Hashable) -> int:
        """The number of a feature that a user named."""
        if role := self.facts.other_columns.get(str(name)):
            raise Error(f"{name!r} is {role}, not a feature.")
        return self.catalog.number(name)

    def feature_set(self, features: Names | Selection) -> FeatureSet:
        return self.catalog.set(names_in(features))

    def feature_sets(self, sets: Any) -> Sequence[FeatureSet]:
        """Several sets, or one given as its names. Columns that are no features do not count."""
        if sets is None:
            return []
        given = [sets] if isinstance(sets, Selection) else names_in(sets)
        if given and all(isinstance(item, str | numbers.Integral) for item in given):
            given = [given]
        others = self.facts.other_columns
        found = [self.catalog.set(n for n in names_in(s) if str(n) not in others) for s in given]
        if not all(found):
            raise Error("A set to keep away from must name at least one feature.")
        return found


def names_in(features: object) -> list[Any]:
    """The names in a `Selection` or in any collection. A string is one name."""
    if isinstance(features, Selection):
        return list(features.features)
    if not isinstance(features, Iterable):
        raise Error(f"Give a set as a list of feature names, not as {features!r}.")
    return [features] if isinstance(features, str) else list(features)


def _default_size(n_features: int) -> int:
    return min(10, max(1, n_features // 2))
