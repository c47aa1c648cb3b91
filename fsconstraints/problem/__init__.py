"""`Problem`: a table, a target and rules, and everything that can be asked of them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from fsconstraints import dsl
from fsconstraints.core.arrays import Ints
from fsconstraints.core.checks import one_of, whole
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error, Source
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.data.attributes import attribute_values
from fsconstraints.dsl import evaluate
from fsconstraints.evaluation.scorer import FunctionScorer
from fsconstraints.explain import losses
from fsconstraints.explain.audit import Audit
from fsconstraints.explain.counting.count import Count, count_sets
from fsconstraints.explain.diagnosis import Conflict, conflict_of
from fsconstraints.explain.forced import Forced, forced
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.impact import Impact
from fsconstraints.explain.performance import Performance
from fsconstraints.explain.recheck import Recheck, changes
from fsconstraints.explain.review import Review, review
from fsconstraints.explain.sampling import Sets
from fsconstraints.explain.stability import Stability
from fsconstraints.problem import gains, queries, resampling, searching
from fsconstraints.problem.facts import ProblemFacts
from fsconstraints.problem.holdout import held_out
from fsconstraints.problem.notices import on_signs
from fsconstraints.problem.options import SearchOptions, Tau, TimeLimit
from fsconstraints.problem.origin import origin_of
from fsconstraints.problem.prepared import Names, Prepared, any_dataset, names_in, prepare
from fsconstraints.problem.subjects import groups_of, subject_of
from fsconstraints.quality import quality_from_scores
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.question import Size

if TYPE_CHECKING:
    from fsconstraints.fitted.model import FittedModel


@documented
class Problem:
    """Which features of `X` best predict `y`, within the rules?

    Parameters
    ----------
    X : DataFrame, array, sparse matrix or Dask DataFrame of shape (n_samples, n_features)
        The table. It may hold text, dates and gaps. The columns of an array are named x0, x1...
    {any_y}
    {rules}
    {attributes}
    {quality}
    derived : fitted FeatureEngineer or its formulas, default=None
        Adds the formulas as features. The rules see the columns that each is computed from.
    {problem_task}
    {ignore}
    {groups}
    {time}
    sample_weight : array-like of shape (n_samples,), or the name of a column, default=None
        How much each row counts. The qualities "auto", "linear" and "model" take weights.
    holdout : float, array-like, str or date, default=None
        The rows to hold out: a share, their positions, a mask, a column that marks them (as in
        "split=test"), or with `time` the first date. Sets are chosen on the other rows and
        scored on these.
    psi_against : DataFrame or array, default=None
        A second table with the same features, such as recent cases. The attribute `psi` compares
        the training rows with it. Without it, `psi` compares them over `time`.
    sample_rows : int, default=None
        For a Dask DataFrame, about how many training rows are kept in memory for fitting models.
        With None it is 150,000, or fewer if there are more than 200 features.
    {random_state}
    {n_jobs}

    Attributes
    ----------
    catalog : Catalog
        The features and their attributes.
    task : {"classification", "regression", "survival"} or None
        The kind of target. A problem without a table has none.
    notices : list of str
        What there is to know about the input, such as the columns that were left out.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        rules: dsl.Rules = None,
        attributes: Any = None,
        quality: Any = "auto",
        *,
        derived: Any = None,
        task: str | None = None,
        ignore: Names | None = (),
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        holdout: Any = None,
        psi_against: Any = None,
        sample_rows: int | None = None,
        random_state: int = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._hold(prepare(
            X, y, rules, attributes, quality, derived, sample_weight, task=task,
            ignore=() if ignore is None else ignore, groups=groups, time=time, holdout=holdout,
            psi_against=psi_against, random_state=random_state, n_jobs=n_jobs,
            open_dataset=any_dataset, sample_rows=sample_rows,
        ))  # fmt: skip

    def _hold(self, prepared: Prepared) -> Self:
        self._prepared, self.catalog = prepared, prepared.catalog
        self.task, self.notices = prepared.task, prepared.notices
        return self

    @classmethod
    @documented
    def from_scores(
        cls, relevance: Any, redundancy: Any = None, rules: dsl.Rules = None, attributes: Any = None
    ) -> Self:
        """Make a problem from scores that you already have, without a table.

        Parameters
        ----------
        relevance : Series, mapping or array-like
            The score of each feature. A set's quality is the sum of its scores.
        redundancy : DataFrame or array of shape (n_features, n_features), default=None
            How much each pair overlaps. With it, a set's quality is its mRMR.
        {rules}
        {attributes}

        Returns
        -------
        Problem
        """
        columns, quality = quality_from_scores(relevance, redundancy)
        program, (values, told) = dsl.load(rules), attribute_values(attributes, columns, ())
        facts = ProblemFacts(Catalog(columns, values), None, quality)
        return cls.__new__(cls)._hold(Prepared(facts, program, told))

    @classmethod
    @documented
    def from_function(
        cls,
        names: Iterable[Hashable],
        function: Callable[[FeatureSet], float],
        rules: dsl.Rules = None,
        attributes: Any = None,
    ) -> Self:
        """Make a problem whose quality is a function of a set, without a table.

        Parameters
        ----------
        names : list of str
            The features to choose from.
        function : callable
            Takes a `FeatureSet` and returns its quality. Higher is better.
        {rules}
        {attributes}

        Returns
        -------
        Problem
        """
        if isinstance(names, str) or not (columns := list(map(str, names_in(names)))):
            raise Error(f"Give the features as a list of their names, not as {names!r}.")
        program, (values, told) = dsl.load(rules), attribute_values(attributes, columns, ())
        catalog = Catalog(columns, values)
        facts = ProblemFacts(catalog, None, FunctionScorer(catalog, function))
        return cls.__new__(cls)._hold(Prepared(facts, program, told))

    @property
    def quality(self) -> Any:
        """The fitted formula that the solvers maximise. Under the default it is `gain`."""
        return self._prepared.formula.quality

    @property
    def holdout_rows(self) -> Ints:
        """The positions of the held-out rows in the table that was given, for `X.iloc`."""
        dataset = self._prepared.facts.table("holdout_rows")
        return dataset.positions[dataset.test]

    @property
    def training_rows(self) -> Ints:
        """The positions of the rows that are learnt from. Some rows may be on neither side."""
        dataset = self._prepared.facts.table("training_rows")
        return dataset.positions[dataset.all_train]

    @property
    def scores(self) -> dict[str, float]:
        """Each feature's quality on its own, by default its `gain`. Rules read it as `quality`."""
        scores = self._prepared.facts.quality(self._prepared.bound.unfitted)
        return {name: float(scores[self.catalog.index[name]]) for name in self.catalog.columns}

    @documented
    def alternatives(
        self,
        n_sets: int = 3,
        size: Size = None,
        tau: Tau = 0.5,
        *,
        search: str = "sequential",
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] | None = (),
        solver: str = "auto",
        time_limit: TimeLimit = "auto",
        method: Any = "auto",
        evaluations: int | None = None,
        random_state: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
        cheapest: object = None,
        within: float | str | None = None,
    ) -> Result:
        """Find the best valid sets that differ from each other.

        Parameters
        ----------
        n_sets : int, default=3
            How many sets to find.
        {size}
        {search_tau}
        {search}
        {distance}
        {over}
        {away_from}
        {solver}
        {search_time_limit}
        {method}
        {search_evaluations}
        {random_state}
        {checkpoint}
        {cheapest}
        {within}

        Returns
        -------
        Result
            The sets. If there are fewer than `n_sets`, its `stop` and `notices` say why.
        """
        options = SearchOptions(
            n_sets, size, tau, search, distance, over, self._prepared.feature_sets(away_from),
            solver, time_limit, method, evaluations, random_state, checkpoint, cheapest, within,
        )  # fmt: skip
        return searching.alternatives(self._prepared, options)

    @documented
    def best(self, size: Size = None, **options: Any) -> Selection:
        """Find the one best valid set. `alternatives(1)` gives it with notices, and after Ctrl-C.

        Parameters
        ----------
        {size}
        {options}

        Returns
        -------
        Selection
        """
        best = _finished(self.alternatives(1, size, **options))[0]
        self._warn_about(best)
        dataset, quality = self._prepared.dataset, self._prepared.quality
        of_signs = on_signs(dataset, self._prepared.bound) if dataset else ()
        for text in (*of_signs, *(quality.notices[:1] if quality.of_sample else ())):
            warnings.warn(text, stacklevel=2)
        return best

    def _warn_about(self, selection: Selection) -> None:
        """A lone set has no notices, so the caller's user is warned if its fit does not exist."""
        for text in self._prepared.question.warnings([selection]):
            warnings.warn(text, stacklevel=3)

    @documented
    def export(
        self,
        format: str = "smtlib",
        n_sets: int = 1,
        size: Size = None,
        tau: float = 0.5,
        *,
        search: str = "sum",
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] | None = (),
        time_limit: float | None = 60,
    ) -> str:
        """Write the search as text for another solver. Several sets are searched for at once.

        Parameters
        ----------
        format : {"smtlib", "lp"}, default="smtlib"
            The language of the text.
        n_sets : int, default=1
            How many sets the solver is to find.
        {size}
        {tau}
        search : {"sum", "min"}, default="sum"
            Whether to maximise the sum of the sets' objectives, or the lowest.
        {distance}
        {over}
        {away_from}
        {query_time_limit}

        Returns
        -------
        str
        """
        from fsconstraints.search.export import FORMATS, exported

        self._prepared.needs_sum("An export")
        one_of("format", format, tuple(FORMATS))
        summed = one_of("search for an export", search, ("sum", "min")) == "sum"
        prepared = self._prepared.for_search(search)
        clock, given = Clock(time_limit), prepared.feature_sets(away_from)
        options = SearchOptions(n_sets, size, tau, distance=distance, over=over, away_from=given)
        return exported(searching.request_of(prepared, options, clock), summed, format, clock)

    @documented
    def check(self, features: Names | Selection) -> list[Source]:
        """List the rules that a set breaks.

        Parameters
        ----------
        {features}

        Returns
        -------
        list of Source
            Each broken rule as it was written. A valid set gives an empty list.
        """
        chosen = self._prepared.feature_set(features)
        return [rule.source for rule in evaluate.broken(self._prepared.bound.rules, chosen)]

    @documented
    def audit(self, features: Names | Selection, size: Size = None) -> Audit:
        """Check a set against each rule.

        Parameters
        ----------
        {features}
        {checked_size}

        Returns
        -------
        Audit
            Each rule as kept or broken, with its slack and the items of each sum.
        """
        return queries.audited(self._prepared, self._prepared.feature_set(features), size)

    @documented
    def recheck(self, result: Result, size: Size = None) -> Recheck:
        """Check an earlier result against this problem's table and rules.

        Parameters
        ----------
        result : Result
            From a search, or from `load_result`.
        {checked_size}

        Returns
        -------
        Recheck
            Which sets are still valid, and which inputs have changed since.
        """
        if not isinstance(result, Result):
            raise Error("recheck takes a result. Open a saved one with fsconstraints.load_result.")
        sets = tuple(queries.rechecked(self._prepared, tuple(s.features), size) for s in result)
        return Recheck(sets, changes(result.origin, origin_of(self._prepared)))

    @documented
    def review(self, size: Size = None, *, time_limit: float | None = 60) -> Review:
        """Show what the rules mean for this table.

        Parameters
        ----------
        {checked_size}
        {query_time_limit}

        Returns
        -------
        Review
            What the rules expanded to, which of them the others imply, and any conflict.
        """
        clock = Clock(time_limit)
        return review(self._prepared.as_given(size, clock), self._prepared.bound, clock)

    @documented
    def conflict(
        self,
        n_sets: int = 1,
        size: Size = None,
        tau: float = 0.5,
        *,
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] | None = (),
        time_limit: float | None = 60,
    ) -> Conflict:
        """Explain why no such alternatives exist.

        Parameters
        ----------
        n_sets : int, default=1
            How many sets are wanted.
        {size}
        {tau}
        {distance}
        {over}
        {away_from}
        {query_time_limit}

        Returns
        -------
        Conflict
            The rules that clash, and the smallest repairs. It is false if the sets do exist.
        """
        clock, given = Clock(time_limit), self._prepared.feature_sets(away_from)
        options = SearchOptions(n_sets, size, tau, distance=distance, over=over, away_from=given)
        return conflict_of(searching.request_of(self._prepared, options, clock), clock)

    @documented
    def forced(self, size: Size = None, *, time_limit: float | None = 60) -> Forced:
        """Find the features that are in every valid set, and those that are in none.

        Parameters
        ----------
        {size}
        {query_time_limit}

        Returns
        -------
        Forced
            Both kinds of feature, with the rules responsible.
        """
        clock = Clock(time_limit)
        return forced(self._prepared.at(size, clock), self._prepared.unscored, clock)

    @documented
    def why_not(
        self, feature: object, size: Size = None, *, time_limit: float | None = 60
    ) -> losses.WhyNot:
        """Explain why a feature, or any of a group, is not in the best set.

        Parameters
        ----------
        {subject}
        {size}
        {query_time_limit}

        Returns
        -------
        WhyNot
            The rules that exclude it, or else the best set that has it and that set's loss.
        """
        subject, clock = subject_of(self._prepared, feature), Clock(time_limit)
        finder = queries.finder_for(self._prepared, self._prepared.at(size, clock), clock)
        return losses.why_not(finder, subject, self._prepared.unscored, clock)

    @documented
    def substitutes(
        self, feature: object, size: Size = None, *, n: int = 3, time_limit: float | None = 60
    ) -> losses.Substitutes:
        """Find ways to do without a feature, or without a whole group.

        Parameters
        ----------
        {subject}
        {size}
        n : int, default=3
            The most ways to find.
        {query_time_limit}

        Returns
        -------
        Substitutes
            What takes the feature's place in each, and at what loss.
        """
        n = whole("The number of substitutes", n)
        subject, clock = subject_of(self._prepared, feature), Clock(time_limit)
        finder = queries.finder_for(self._prepared, self._prepared.at(size, clock), clock)
        return losses.substitutes(finder, subject, n, self._prepared.unscored, clock)

    def groups(self, family: object) -> dict[str, list[str]]:
        """List the groups of a family, to ask a query about each.

        Parameters
        ----------
        family : str or Expression
            A family in the rule language, such as "by(feed)". A single group gives one entry.

        Returns
        -------
        dict of str to list of str
            Each group's name and features.
        """
        return groups_of(self._prepared, family)

    @documented
    def impact(self, size: Size = None, *, time_limit: float | None = 60) -> Impact:
        """Measure what each rule costs.

        Parameters
        ----------
        {size}
        {query_time_limit}

        Returns
        -------
        Impact
            For each rule, the quality that it costs and the share of sets that it prunes.
        """
        return queries.rule_impact(self._prepared, size, Clock(time_limit))

    @documented
    def frontier(
        self,
        attribute: object = "cost",
        size: Size = None,
        *,
        time_limit: TimeLimit = "auto",
        method: Any = "auto",
        evaluations: int | None = None,
        random_state: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Frontier:
        """Find the best set at each cost.

        A measured frontier also has the sets that this problem scored earlier. With
        `evaluations=0`, a black box's has only those.

        Parameters
        ----------
        attribute : str, default="cost"
            The cost: the label of a budget, an attribute to add up, "size", or a number in the
            rule language. A budget that is named by its label is lifted. All other rules hold.
        {size}
        {search_time_limit}
        {method}
        {search_evaluations}
        {random_state}
        {checkpoint}

        Returns
        -------
        Frontier
            Every set that no other beats on both objective and cost, cheapest first.
        """
        options = SearchOptions(
            size=size, time_limit=time_limit, method=method, evaluations=evaluations,
            random_state=random_state, checkpoint=checkpoint,
        )  # fmt: skip
        found = searching.frontier(self._prepared, attribute, options)
        return gains.with_held_out(self._prepared, found)

    @documented
    def count(
        self, size: Size = None, *, time_limit: float | None = 60, random_state: int = 0
    ) -> Count:
        """Count the valid sets.

        Parameters
        ----------
        {size}
        {query_time_limit}
        {random_state}

        Returns
        -------
        Count
            The exact number if that is quick to find, or else an estimate with an interval.
        """
        clock, seed = Clock(time_limit), whole("random_state", random_state, 0)
        question = self._prepared.at(size, clock)
        progress.info("Counting the valid sets")
        return replace(count_sets(question, clock, seed), notices=question.notices)

    @documented
    def valid_sets(
        self, size: Size = None, limit: int = 1000, *, time_limit: float | None = 60
    ) -> Sets[FeatureSet]:
        """List valid sets, in no special order.

        Parameters
        ----------
        {size}
        limit : int, default=1000
            The most sets to list.
        {query_time_limit}

        Returns
        -------
        Sets of FeatureSet
            The sets, and whether there are no others.
        """
        return queries.valid_sets(self._prepared, size, limit, Clock(time_limit))

    @documented
    def sample(
        self, n: int, size: Size = None, *, random_state: int = 0, time_limit: float | None = 60
    ) -> Sets[FeatureSet]:
        """Draw different valid sets at random.

        Parameters
        ----------
        n : int
            How many sets to draw. If there are fewer, all are returned.
        {size}
        {random_state}
        {query_time_limit}

        Returns
        -------
        Sets of FeatureSet
            The sets, and whether they were drawn uniformly.
        """
        return queries.sample(self._prepared, n, size, random_state, Clock(time_limit))

    @documented
    def near_best(
        self, share: float, size: Size = None, limit: int = 1000, *, time_limit: float | None = 60
    ) -> Sets[Selection]:
        """List the valid sets that are nearly as good as the best.

        A white-box quality gives all of them. A measured one gives what a short search finds.

        Parameters
        ----------
        share : float
            How far a set may fall short of the best objective, such as 0.05 for 5%.
        {size}
        limit : int, default=1000
            The most sets to list.
        {query_time_limit}

        Returns
        -------
        Sets of Selection
            The sets, best first, and whether there are no others.
        """
        return queries.near_best(self._prepared, share, size, limit, Clock(time_limit))

    @documented
    def model(self, features: Names | Selection) -> FittedModel:
        """Fit a set's model to the training rows. It is the model that a held-out score tests.

        Parameters
        ----------
        {features}

        Returns
        -------
        FittedModel
            It predicts new tables and can be saved. A linear one also has its coefficients.
        """
        from fsconstraints.problem.models import fitted_model

        if isinstance(features, Result | Frontier):
            raise Error("A model is fitted to one set. Give one of these, such as result[0].")
        return fitted_model(self._prepared, self._prepared.feature_set(features))

    @documented
    def held_out(
        self, sets: Iterable[Names | Selection], *, time_limit: float | None = 60
    ) -> Performance:
        """Score a model of each set on the held-out rows.

        Parameters
        ----------
        sets : Result, or a list of sets
            Each set is a list of names, a `FeatureSet` or a `Selection`.
        {query_time_limit}

        Returns
        -------
        Performance
            Each score beside that of all features, with an interval from resampling the rows.
        """
        return held_out(self._prepared, sets, Clock(time_limit))

    @documented
    def cross_validate(
        self,
        size: Size = None,
        n_sets: int = 1,
        folds: int = 5,
        *,
        time_limit: float | None = 60,
        **options: Any,
    ) -> Performance:
        """Score the whole procedure: each fold selects its own sets, and tests a model of them.

        Parameters
        ----------
        {size}
        n_sets : int, default=1
            How many sets each fold selects.
        folds : int, default=5
            The number of folds. Held-out rows take no part.
        {query_time_limit}
        {options}

        Returns
        -------
        Performance
            The mean score of each place beside that of all features, with the range of the folds.
        """
        search = self._prepared.options(n_sets=n_sets, size=size, **options)
        return resampling.cross_validate(self._prepared, search, folds, Clock(time_limit))

    @documented
    def stability(
        self,
        size: Size = None,
        n_resamples: int = 30,
        *,
        share: float = 0.5,
        time_limit: float | None = 60,
        **options: Any,
    ) -> Stability:
        """Repeat the selection on random parts of the training rows.

        The quality and the rules that read the data are fitted again each time.

        Parameters
        ----------
        {size}
        n_resamples : int, default=30
            How often to repeat it.
        share : float, default=0.5
            The share of the rows in each resample.
        {query_time_limit}
        {options}

        Returns
        -------
        Stability
            How often each feature is in the best set.
        """
        search = self._prepared.options(size=size, **options)
        return resampling.stability(self._prepared, search, n_resamples, share, Clock(time_limit))

    @documented
    def report(
        self, path: str | os.PathLike[str], *, section_time_limit: float | None = 10, **options: Any
    ) -> Result:
        """Find alternatives, and write one HTML page that recommends the first, ready to sign.

        Parameters
        ----------
        path : str or Path
            The file to write. Its name ends in .html.
        section_time_limit : float or None, default=10
            The seconds for each section that needs further searches or models.
        {options}

        Returns
        -------
        Result
            What `alternatives(**options)` found.
        """
        from fsconstraints.problem.page import write_report
        from fsconstraints.report.html import report_path

        options["away_from"] = self._prepared.feature_sets(options.get("away_from"))
        target, result = report_path(path), _finished(self.alternatives(**options))
        write_report(target, self._prepared, result, options, section_time_limit)
        return result


def _finished(result: Result) -> Result:
    """Pass Ctrl-C on, where the caller could not tell that the search was cut short."""
    if result.stop == "interrupted":
        raise KeyboardInterrupt
    return result
