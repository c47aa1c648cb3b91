"""Alternatives for a black box: one by one, or for the best sum or minimum."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.campaign import Campaign
from fsconstraints.search.blackbox.teams import best_team, in_turn

SEARCHES = ("sequential", "sum", "min")
_FOR_THE_SEQUENCE = 0.7
"""The share of a simultaneous search that goes to its start."""
_SECONDS_TO_CHOOSE = 0.2
"""For the choice among the scored sets, after the time limit."""

AnyTeam = Callable[[int], Sequence[Features] | None]
"""Some valid alternatives of this number, scored or not, if there are any."""


class Alternatives:
    def __init__(self, campaign: Campaign, search: str, any_team: AnyTeam) -> None:
        self.campaign, self.n_sets = campaign, campaign.request.n_sets
        self.exhausted = False
        """Whether it is proven that there are fewer sets than were asked for."""
        self._search = search if self.n_sets > 1 else "sequential"
        self._any_team = any_team
        self._sequence: list[Features] = []

    def run(self) -> None:
        if self.campaign.score_all():
            self.exhausted = self.campaign.proven
        elif self._search == "sequential":
            self._one_by_one(1.0)
        else:
            self._one_by_one(_FOR_THE_SEQUENCE)
            self._fill_up()
            self._improve()

    def team(self) -> tuple[list[Features], bool]:
        """The best among the scored sets, best first, and whether no better can be among them."""
        ranked, distance = self.campaign.scored(), self.campaign.request.distance
        in_order = in_turn((features for features, _ in ranked), distance, self.n_sets)
        # A late, better set may be near two others, or leave room where the sequence left none.
        if len(in_order) < len(self._sequence) + (self.exhausted and bool(self._sequence)):
            in_order = [features for features, _ in ranked if features in self._sequence]
        if self._search == "sequential":
            return in_order, True
        certain, summed = True, self._search == "sum"
        clock = Clock(self.campaign.clock.remaining + _SECONDS_TO_CHOOSE)
        for n_sets in range(min(self.n_sets, len(ranked)), len(in_order) - 1, -1):
            team, proven = best_team(ranked, distance, max(1, n_sets), summed, clock)
            certain &= proven
            if team:
                return team, certain
        return in_order, False

    def _one_by_one(self, share: float) -> None:
        """The first set gets twice the evaluations of each other, as it has most to learn."""
        weights = [2, *[1] * (self.n_sets - 1), (self.n_sets + 1) * (1 / share - 1)]
        for place in range(self.n_sets):
            arena = self.campaign.arena(self._sequence)
            its_share = weights[place] / sum(weights[place:])
            best = self.campaign.stage(arena, its_share, reserve=self.n_sets - place - 1)
            if best is None:
                self.exhausted = arena.engine.complete((), self.campaign.clock) is None
                return
            self._sequence.append(best)

    def _fill_up(self) -> None:
        """Good early sets may leave no room for the rest, where other sets would."""
        for n_sets in range(self.n_sets, len(self._sequence), -1):
            if not self._sequence or (team := self._any_team(n_sets)) is None:
                continue
            self.exhausted = n_sets < self.n_sets
            if len(set(team) - set(self.campaign.ledger.entries)) > self.campaign.left:
                self.exhausted = False
            else:
                self.campaign.ledger.score(team)
            return

    def _improve(self) -> None:
        """Look for a better set in one place at a time: the weakest or, for a sum, each."""
        for turns_left in range(self.n_sets, 0, -1):
            if not (team := self.team()[0]):
                return
            del team[-1 if self._search == "min" else (turns_left - 1) % len(team)]
            self.campaign.stage(self.campaign.arena(team), 1 / turns_left)
        weakest = self.campaign.ledger.entries[self.team()[0][-1]]
        self.campaign.settle(self.campaign.whole, weakest.value)
