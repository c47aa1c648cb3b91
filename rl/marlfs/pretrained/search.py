"""The search: agents bid for moves, the solver masks them, and the team accepts a set or stops."""

from __future__ import annotations

import functools
import heapq
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.pretrained.evidence import FeatureEvidence, TableEvidence
from fsconstraints.rl.marlfs.pretrained.networks import Agents, corrections, run
from fsconstraints.rl.marlfs.pretrained.opening import Opening
from fsconstraints.rl.marlfs.pretrained.options import Options
from fsconstraints.rl.marlfs.pretrained.standing import CONTENDERS, Standing
from fsconstraints.runtime.parallel import one_blas_thread
from fsconstraints.search.blackbox.score_cache import ScoredSet
from fsconstraints.search.blackbox.stage import Setting, Stage
from fsconstraints.search.measured.measure import loss_over_folds
from fsconstraints.search.measured.refining import MeasuredStage
from fsconstraints.search.measured.search import SetSearch
from fsconstraints.search.measured.valid import ValidSets
from fsconstraints.search.screen import Screen

_RENEW_EVERY = 4
_FAVOURITES = 5
_LOYALTY = 0.15
"""Reading the evidence given a set takes time, so one that was read gets this head start."""
_RACE_MARGIN = 0.4
"""A set is dropped after its first folds if it will trail the current one by so many units, beyond
the noise."""
_WORTH_GOING_ON = 0.07
"""The agents stop once no set promises to beat the accepted one by so many units."""
_FEWEST_TO_STOP = 30
"""The table's evidence can miss what the black box likes, as with a product of two features. So the
agents first score this many sets, and half of their evaluations."""
_MOST_LOOKED_AT = 60


@dataclass
class Try:
    """A move as the networks saw it, and the value of the set that it led to."""

    features: Features
    agent_rows: Floats
    move_row: Floats
    value: float = np.nan


@dataclass
class SearchStep:
    """What training needs of one step: the leading sets, and the moves from one of them."""

    sets: list[Features]
    rows: Floats
    context: Floats
    unit: float
    centre: Features = ()
    centre_value: float = np.nan
    tries: list[Try] = field(default_factory=list)


class AgentSearch:
    """One team serves all stages, so later alternatives start from what it has learnt.

    With a `log`, the agents practise: they explore at random, never stop early, and record each
    step there.
    """

    def __init__(
        self, setting: Setting, agents: Agents, log: list[SearchStep] | None = None
    ) -> None:
        self._agents, self._log = agents, log
        self._accepted: list[Features] = []
        self._rng = np.random.default_rng(setting.random_state)
        self._scores: QuickScores | None = setting.quick_scores()
        self._evidence = FeatureEvidence(len(setting.question.catalog))
        if self._scores is not None:
            self._evidence = TableEvidence.of(self._scores)

    def explore(self, stage: Stage, evaluations: int) -> None:
        cache, self._stage = stage.cache, stage
        search = stage.search if isinstance(stage, MeasuredStage) else None
        end = cache.spent + evaluations
        earliest_stop = cache.spent + max(_FEWEST_TO_STOP, evaluations // 2)
        valid = ValidSets(stage.model, stage.clock) if search is None else search.valid
        if search is None and self._scores is not None:
            search = SetSearch(self._scores, valid, lambda _: 0.0)
        self._opening, self._screen = Opening(valid, search, self._rng), Screen(stage.model)
        self._options: dict[Features, Options] = {}
        self._visits: Counter[Features] = Counter()
        self._used_up: set[Features] = set()
        self._kept: list[Features] = []
        starts = [s for s in self._opening.starts if s not in cache.entries and stage.allows(s)]
        try:
            cache.score(list(dict.fromkeys(starts))[: max(evaluations // 2, min(evaluations, 4))])
            while cache.spent < end and not stage.clock.expired:
                may_stop = self._scores is not None and cache.spent >= earliest_stop
                with one_blas_thread():
                    sets, to_beat = self._next(min(stage.batch_size, end - cache.spent), may_stop)
                if not sets:
                    break
                cache.score(sets, to_beat)
        finally:
            if (standing := self._standing()) is not None:
                self._accept(standing.sets[int(self._values(standing).argmax())])

    def _accept(self, features: Features) -> None:
        """The sets of earlier stages keep their lead, unless this one clearly scores higher."""
        stage, own = self._stage, self._stage.cache.entries[features]

        def clearly_beats(other: ScoredSet) -> bool:
            return (
                loss_over_folds(other.trial.folds, own.trial.folds).high + other.bonus < own.bonus
            )

        earlier = (s for s in self._accepted if not stage.allows(s))
        stage.accept(features, [s for s in earlier if not clearly_beats(stage.cache.entries[s])])
        self._accepted.append(features)

    def _next(self, count: int, may_stop: bool) -> tuple[list[Features], float | None]:
        """Up to `count` sets to score and the value that they must approach, or none to stop."""
        if (standing := self._standing()) is None:
            return self._anywhere(), None
        values = self._values(standing)
        promises = run(self._agents, "promise", standing.rows, standing.context)[:, 0]
        hopes = values + np.exp(promises.clip(max=3))
        if self._log is not None:
            hopes += 0.15 * self._rng.gumbel(size=len(hopes))
        elif may_stop and hopes.max() < values.max() + _WORTH_GOING_ON:
            return [], None
        hopes += [_LOYALTY * (features in self._options) for features in standing.sets]
        for at in np.argsort(-hopes, kind="stable").tolist():
            centre = standing.sets[at]
            if centre not in self._used_up and (tries := self._tries(standing, centre, count)):
                break
        else:
            return self._anywhere(), None
        sets, value = [each.features for each in tries], self._stage.cache.entries[centre].value
        self._kept = [
            *(standing.sets[at] for at in np.argsort(-values)[:_FAVOURITES]),
            centre,
            *sets,
        ]
        if self._log is not None:
            self._log[-1].centre, self._log[-1].centre_value = centre, value
            self._log[-1].tries = tries
        return sets, value - (_RACE_MARGIN + standing.noise) * standing.unit

    def _standing(self) -> Standing | None:
        """The best sets by score, with the agents' favourites and those of the last step."""
        stage, entries = self._stage, self._stage.cache.entries
        complete = [s for s, entry in entries.items() if entry.complete and stage.allows(s)]
        best = heapq.nlargest(CONTENDERS, complete, key=lambda s: (entries[s].value, -len(s)))
        kept = [s for s in self._kept if s in entries and entries[s].complete]
        if not (sets := list(dict.fromkeys([*best, *kept]))):
            return None
        standing = Standing(sets, entries, self._evidence, self._opening)
        if self._log is not None:
            for each in self._log[-1].tries if self._log else ():
                each.value = entries[each.features].value
            self._log.append(SearchStep(sets, standing.rows, standing.context, standing.unit))
        return standing

    def _values(self, standing: Standing) -> Floats:
        """How good each set is expected to be on new rows."""
        return np.asarray(
            standing.leads + corrections(self._agents, standing.rows, standing.context)
        )

    def _tries(self, standing: Standing, centre: Features, count: int) -> list[Try]:
        """The best legal moves that lead to new sets. Each brings in different features."""
        if (options := self._options.get(centre)) is None:
            options = Options(centre, self._evidence, self._opening, self._screen)
            self._options = dict(list(self._options.items())[-CONTENDERS:]) | {centre: options}
        apply = functools.partial(run, self._agents, context=standing.context)
        if renewed := self._visits[centre] % _RENEW_EVERY == 0 or not len(options.agents):
            offers = apply("bid", options.agent_rows(standing, options.everyone))[:, 0]
            options.renew(offers + self._noise(len(offers)) / 2, self._rng)
        self._visits[centre] += 1
        agent_rows = options.agent_rows(standing, options.agents)
        move_rows = options.move_rows(standing, agent_rows)
        summed = options.flipped @ apply("bid", agent_rows)
        gains = summed[:, 0] + apply("move", np.hstack([move_rows, summed[:, 1:]]))[:, 0]
        tries: list[Try] = []
        joined, rejected = set[int](), 0
        for move in np.argsort(-gains - self._noise(len(gains))).tolist():
            features = options.result(move)
            if features in self._stage.cache.entries or not joined.isdisjoint(features):
                continue
            if self._screen.is_exact:
                self._stage.vouch_for(features)
            if self._stage.allows(features) and all(features != each.features for each in tries):
                tries.append(Try(features, agent_rows[options.flipped[move]], move_rows[move]))
                joined |= set(features).difference(centre)
            elif (rejected := rejected + 1) == _MOST_LOOKED_AT:
                break
            if len(tries) == count:
                break
        if not tries and not renewed:
            self._visits[centre] = 0
            return self._tries(standing, centre, count)
        if not tries:
            self._used_up.add(centre)
        return tries

    def _noise(self, count: int) -> Floats:
        """Breaks ties or, in practice, explores."""
        return self._rng.gumbel(size=count) * (1e-6 if self._log is None else 0.35)

    def _anywhere(self) -> list[Features]:
        """A valid set without a score, if there is one, far from where the agents have been."""
        order = self._rng.permutation(self._opening.valid.possible) + 1
        size = max(self._opening.valid.shape.low, 1)
        found = self._stage.unscored([*order[:size].tolist(), *(-order[size:]).tolist()])
        return [] if found is None else [found]
