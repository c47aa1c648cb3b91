"""The searches for a black box: a quality that can only be evaluated, one set at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fsconstraints.core.checks import one_of, whole
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.core.result import Priced, Selection
from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain import diagnosis
from fsconstraints.explain.cost import Cost
from fsconstraints.explain.exchange import Exchange, measured_exchange
from fsconstraints.explain.frontier import Frontier, compared
from fsconstraints.explain.joint import one_set, witness
from fsconstraints.explain.near import Within, range_shown
from fsconstraints.explain.wording import amount, counted
from fsconstraints.problem.checkpoints import open_checkpoint
from fsconstraints.problem.costs import CheapestSearch, FrontierSearch
from fsconstraints.problem.methods import method_named
from fsconstraints.problem.notices import SECONDS_TO_EXPLAIN, on_stop
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.problem.setting import setting_for
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.alternatives import SEARCHES, Alternatives
from fsconstraints.search.blackbox.checkpoint import Checkpoint
from fsconstraints.search.blackbox.score_cache import ScoreCache
from fsconstraints.search.blackbox.staged import StagedSearch
from fsconstraints.search.measured.measure import loss_over_folds
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, SearchRequest

_FOR_ONE, _FOR_EACH_MORE, _FOR_A_FRONTIER = 100, 50, 300
"""The default numbers of evaluations: for one set, for each further set, and for a frontier."""
_SECONDS_TO_SOLVE = 60
"""The most time that a question about the rules alone may take during a search."""
_MOST_FAILURE_CHARACTERS = 300


class BlackBoxSearcher:
    """Runs one call's search of a quality that can only be evaluated.

    Its clock starts when it is made. The number of evaluations limits the search, so by default
    there is no time limit.
    """

    def __init__(self, prepared: Prepared, options: SearchOptions) -> None:
        self.prepared, self.options = prepared, options
        self.clock = Clock(None if options.time_limit == "auto" else options.time_limit)

    def alternatives(self, request: SearchRequest) -> Result:
        search, clock = one_of("search for a black box", self.options.search, SEARCHES), self.clock
        default = _FOR_ONE + _FOR_EACH_MORE * (request.n_sets - 1)
        staged = self._staged_search(request, default, request.n_sets)

        def any_combination(n_sets: int) -> list[Features] | None:
            found = witness(replace(request, n_sets=n_sets), clock.share(at_most=_SECONDS_TO_SOLVE))
            return None if found is None else [features.numbers for features in found]

        alternatives = Alternatives(staged, search, any_combination)
        with staged.running():
            alternatives.run()
        self._keep_scores(staged)
        sets, certain = alternatives.chosen()
        exhausted = alternatives.exhausted and certain
        result = self._result(staged, request, sets, certain, exhausted)
        if result.stop == "exhausted":
            to_explain = clock.share(at_most=SECONDS_TO_EXPLAIN)
            found = [Found(features, 0) for features in sets]
            result.notices.append(diagnosis.why_no_more(request, found, to_explain))
        return result

    def cheapest(self, request: SearchRequest, cost: Cost, within: Within) -> Result:
        default = _FOR_ONE * (request.n_sets + 1)
        staged = self._staged_search(replace(request, away_from=()), default, request.n_sets)
        search = CheapestSearch(staged, cost, within, request.away_from)
        with staged.running():
            search.run()
        self._keep_scores(staged)
        near, sets = range_shown(within), search.chosen()
        none = f"scored set {near} is far enough from"
        advice = "Raise within or lower tau." if staged.proven else "Raise within or evaluations."
        if not sets and staged.stop == "complete":
            raise Error(f"No {none} the given sets. {advice}")
        result = self._result(staged, request, sets, True, staged.proven)
        priced = tuple(Priced.of(each, cost.of(each.features)) for each in result)
        top, value = staged.scored()[0]
        result.notices.append(
            f"Chosen for the lowest {cost.name} ({', '.join(amount(s.cost) for s in priced)}) "
            f"{near}. The best set scored has {value:.4g} at {amount(search.price(top))}."
        )
        if len(sets) < request.n_sets:
            result.notices.append(f"No other {none} the rest. {advice}")
        return replace(result, sets=priced)

    def frontier(self, question: Question, cost: Cost) -> Frontier:
        least = 0 if self.prepared.trials else 1
        staged = self._staged_search(one_set(question), _FOR_A_FRONTIER, least)
        search = FrontierSearch(staged, cost)
        with staged.running():
            if staged.evaluations:
                search.sweep()
        staged.cache.adopt(self.prepared.trials.values())
        self._keep_scores(staged)
        pairs = [(_selection(staged, s, True), search.price(s)) for s, _ in staged.scored()]
        told = [f"The frontier is drawn from {counted(staged.cache.spent, 'scored set')}."]
        found = Frontier.of(pairs, cost.name, staged.stop, [*told, *_notices(staged)])
        entries, scorer = staged.cache.entries, staged.cache.scorer

        def exchange(*sets: Selection) -> Exchange:
            loss = loss_over_folds(*(entries[each.features.numbers].trial.folds for each in sets))
            return measured_exchange(sets[0], sets[1], loss, scorer.name)

        return compared(found, exchange) if scorer.n_folds > 1 else found

    def continued(
        self, question: Question, in_all: int, more: int
    ) -> tuple[Features, list[Features]]:
        """Continue from the sets that earlier calls scored. Return the best set and the failures.

        It scores `more` sets, or as many as it takes to have scored `in_all`.
        """
        staged = self._staged_search(one_set(question), 0, 0)
        cache = staged.cache
        cache.adopt(self.prepared.trials.values())
        staged.evaluations = max(in_all, cache.spent + more)
        with staged.running():
            if staged.left and not staged.score_all():
                staged.run_stage(staged.whole, 1)
        self._keep_scores(staged)
        if staged.stop == "interrupted":
            raise KeyboardInterrupt
        return staged.scored()[0][0], [s for s, e in cache.entries.items() if e.state == "failed"]

    def _staged_search(self, request: SearchRequest, default: int, least: int) -> StagedSearch:
        """Set up a search. `default` and `least` are the usual and the fewest evaluations."""
        prepared, options, clock = self.prepared, self.options, self.clock
        scorer, question = prepared.facts.scorer, request.question
        assert scorer is not None
        asked = default if options.evaluations is None else options.evaluations
        evaluations = whole("evaluations", asked, least)
        seed = whole("random_state", options.random_state, 0)
        build = method_named(options.method, auto="bayes")
        memory = open_checkpoint(prepared, options, scorer, clock)
        notices = [] if memory is None else [*memory.notices]
        method = functools.partial(build, setting_for(prepared, question, seed, evaluations, clock))
        cache = ScoreCache(question, scorer, clock, memory)
        return StagedSearch(request, cache, method, evaluations, clock, notices)

    def _keep_scores(self, staged: StagedSearch) -> None:
        """Keep the search's and the checkpoint's scores for later calls. Raise if none exist."""
        cache = staged.cache
        cache.adopt(cache.memory.values())
        self.prepared.trials |= {s: e.trial for s, e in cache.entries.items() if e.complete}
        if staged.scored():
            return
        if staged.stop == "interrupted":
            raise KeyboardInterrupt
        if failures := cache.failures:
            raise Error(
                f"No set could be scored: {counted(len(failures), 'evaluation')} failed, the first "
                f"with {_shortened(failures[0])}\nCheck that the model and the scoring suit the "
                "target and the columns, or that the function returns a number."
            )
        if staged.stop == "time_limit":
            raise OutOfTime("The time limit passed before any set was scored. Allow more time.")
        if not staged.evaluations:
            raise Error("None of the sets scored so far has this size. Allow some evaluations.")
        raise diagnosis.no_set(staged.request, staged.clock.share(at_most=_SECONDS_TO_SOLVE))

    def _result(
        self,
        staged: StagedSearch,
        request: SearchRequest,
        sets: Sequence[Features],
        certain: bool,
        exhausted: bool,
    ) -> Result:
        request.check_apart(sets)
        if not sets:
            cut_short = OutOfTime("The time limit passed before a set was found. Allow more time.")
            raise KeyboardInterrupt if staged.stop == "interrupted" else cut_short
        cache, stop = staged.cache, staged.stop
        if stop == "complete" and len(sets) < request.n_sets:
            stop = "exhausted" if exhausted else "evaluations"
        told = [*self.prepared.notices, *request.question.notices, *_notices(staged)]
        told += on_stop(stop, len(sets), request.n_sets, " Better sets may exist.")
        return Result(
            tuple(_selection(staged, features, certain) for features in sets),
            stop,
            told,
            cache.scorer.name,
            task=self.prepared.task,
            seconds=staged.clock.elapsed,
            evaluations=cache.spent,
            failures=len(cache.failures),
            curve=tuple(cache.curve),
        )


def _selection(staged: StagedSearch, features: Features, certain: bool) -> Selection:
    """Describe a scored set. Without a proof its bound is infinite, as other sets lack scores."""
    question, entry = staged.request.question, staged.cache.entries[features]
    chosen, proven = question.catalog.numbered(features), certain and staged.proven
    proven = proven and not _unchecked(staged)
    return Selection(
        chosen,
        entry.score,
        entry.value,
        "optimal" if proven else "feasible",
        entry.value if proven else math.inf,
        question.budgets(chosen),
    )


def _unchecked(staged: StagedSearch) -> int:
    """How many of the scores come from a checkpoint, and may no longer hold."""
    memory = staged.cache.memory
    return len(memory.unchecked & staged.cache.entries.keys()) if type(memory) is Checkpoint else 0


def _notices(staged: StagedSearch) -> Iterator[str]:
    yield from staged.notices
    if staged.proven and (unchecked := _unchecked(staged)):
        yield (
            f"No set is called optimal, as {counted(unchecked, 'stored score')} took too long to "
            "check against your model or function. For a proof, search without the checkpoint."
        )
    if failures := staged.cache.failures:
        yield (
            f"{len(failures)} of {counted(staged.cache.spent, 'evaluation')} failed, and those "
            f"sets cannot be chosen. The first failed with {_shortened(failures[0])}"
        )


def _shortened(failure: str) -> str:
    line = " ".join(failure.split())
    return (
        line.rstrip(".") + "."
        if len(line) <= _MOST_FAILURE_CHARACTERS
        else line[:_MOST_FAILURE_CHARACTERS] + "..."
    )
