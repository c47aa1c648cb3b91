"""The trade-off between a set's objective and its cost."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import pandas as pd

from fsconstraints.core.answer import Part, SequenceAnswer
from fsconstraints.core.result import Priced, Selection, Stop
from fsconstraints.explain.cost import Cap, Cost
from fsconstraints.explain.exchange import Exchange, legend, loss_fields, loss_shown, really_loses
from fsconstraints.explain.gains import HeldOutGains
from fsconstraints.explain.near import worth
from fsconstraints.explain.wording import amount, counted, scores_shown, warnings_in
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.best import Best
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found

if TYPE_CHECKING:
    from matplotlib.figure import Figure
_STRETCHES = 12
_TIME_FOR_ONE = 0.2
_PARTIAL = {
    "time_limit": "The time limit passed, so points may be missing or beaten.",
    "interrupted": "The search was interrupted, so points may be missing or beaten.",
}


@dataclass(frozen=True)
class Frontier(SequenceAnswer[Priced]):
    """The sets that no other beats on both objective and cost, as a sequence, cheapest first.

    Attributes
    ----------
    points : tuple of Priced
        The sets. Each is a `Selection` with a `cost`.
    name : str
        What the cost is.
    exact : bool
        Whether every point is proven, and none is missing.
    stop : str
        Why the search ended, as in a `Result`.
    notices : tuple of str
        What the user should know about the answer.
    metric : str or None
        What the scores are in, such as "ROC AUC" or "Fall in BIC". None for a mere search score.
    losses : tuple of Exchange
        For measured scores, the step from the dearest point to each point, with its interval.
    held_out : HeldOutGains or None
        If rows are held out, each point's score on them beside that of the forced features.
    """

    points: tuple[Priced, ...]
    name: str
    stop: Stop = "complete"
    notices: tuple[str, ...] = ()
    losses: tuple[Exchange, ...] = ()
    metric: str | None = None
    held_out: HeldOutGains | None = None
    _listed = "points"

    @classmethod
    def of(
        cls,
        pairs: Iterable[tuple[Selection, Fraction | float]],
        name: str = "cost",
        stop: Stop = "complete",
        notices: Iterable[str] = (),
    ) -> Frontier:
        """Make a frontier from any sets, dropping those that another beats.

        Parameters
        ----------
        pairs : iterable of (Selection, number)
            Each set with its cost.
        name, stop, notices
            As the attributes of the same names.

        Returns
        -------
        Frontier
            The remaining sets, cheapest first.
        """
        points: list[Priced] = []
        for selection, cost in sorted(pairs, key=lambda p: (p[1], -p[0].objective)):
            if not points or selection.objective > points[-1].objective:
                points.append(Priced.of(selection, Fraction(str(cost))))
        return cls(tuple(points), name, stop, tuple(notices))

    @property
    def exact(self) -> bool:
        """Whether every point is proven, and none is missing."""
        return self.stop == "complete" and all(p.status == "optimal" for p in self.points)

    def to_dict(self) -> dict[str, Any]:
        points = [point.to_dict() for point in self.points]
        for point, step in zip(points, self.losses, strict=False):
            point.update(loss_fields(step))
        for point, gain in zip(points, self.held_out.gains if self.held_out else (), strict=False):
            point.update(gain=gain.value, gain_low=gain.low, gain_high=gain.high)
        found = {"cost_name": self.name, "sets": points, "exact": self.exact, "stop": self.stop}
        if self.held_out is not None:
            found["held_out"] = self.held_out.to_dict()
        return found | ({"metric": self.metric} if self.metric else {})

    def to_frame(self) -> pd.DataFrame:
        """Give the answer as a table.

        Returns
        -------
        DataFrame
            A row for each point, with its cost, quality, objective, size, status and features.
            A measured point also has its `loss`, `low`, `high` and `level`. With held-out rows it
            has its `holdout` score and, with forced features, `gain`, `gain_low` and `gain_high`.
        """
        columns = ["cost", "quality", "objective", "size", "status", "features"]
        columns += loss_fields(self.losses[0]) if self.losses else ()
        if self.held_out is not None:
            columns += ["holdout", *["gain", "gain_low", "gain_high"] * bool(self.held_out.gains)]
        return pd.DataFrame(self.to_dict()["sets"], columns=columns)

    def plot(self) -> Figure:
        from fsconstraints.report.plots import step_plot

        costs, scores = [float(p.cost) for p in self], [p.objective for p in self]
        proven = [bool(self.losses) or point.status == "optimal" for point in self]
        return step_plot(costs, scores, self.name, self.metric or "Search score", proven)

    def parts(self) -> Iterator[Part]:
        kind = "exact frontier" if self.exact else "best trade-offs found"
        what = (self.metric or "search score").replace("Fall in", "the fall in")
        yield f"The {kind} of {what} against {self.name}: {counted(len(self), 'set')}."
        heading = "Score" if self.losses else self.metric or "Search score"
        grid = [["Change from the set above", "Cost", heading, "Size"]]
        before: Iterable[str] = ()
        for point, score in zip(self.points, scores_shown(self.points), strict=True):
            change = [f"+{name}" for name in point.features if name not in before]
            change += [f"-{name}" for name in before if name not in point.features]
            mark = "" if point.status == "optimal" or self.losses else " (unproven)"
            grid.append(
                [" ".join(change), amount(point.cost), score + mark, str(len(point.features))]
            )
            before = point.features
        if self.losses:
            cells = ["Loss against the last", *map(loss_shown, self.losses)]
            grid = [[*row, cell] for row, cell in zip(grid, cells, strict=True)]
        yield grid
        yield from legend(*self.losses)
        if self.held_out is not None:
            yield from self.held_out.parts([amount(point.cost) for point in self])
        yield from warnings_in(self.notices)
        if self.stop in _PARTIAL:
            yield _PARTIAL[self.stop]


def compared(frontier: Frontier, exchange: Callable[[Selection, Selection], Exchange]) -> Frontier:
    """Add the measured losses. Unless it is exact, a dearer point must really score higher."""
    points: list[Priced] = []
    for point in frontier:
        if not points or frontier.exact or really_loses(exchange(point, points[-1])):
            points.append(point)
    losses = tuple(exchange(points[-1], point) for point in points)
    return replace(
        frontier, points=tuple(points), losses=losses, metric=losses[0].metric if losses else None
    )


def frontier_of(question: Question, cost: Cost, clock: Clock) -> Frontier:
    """Search for the frontier. It has no points if no set was found."""
    found: list[tuple[Fraction, Found]] = []
    try:
        stop = _sweep(question, cost, clock, found)
    except KeyboardInterrupt:
        stop = "interrupted"
    # The solver's whole numbers decide what is a tie, as floats could differ in the last digit.
    kept: list[tuple[Fraction, Found]] = []
    for price, each in sorted(found, key=lambda p: (p[0], -p[1].value, p[1].gap)):
        if not kept or worth(question, each) > worth(question, kept[-1][1]):
            kept.append((price, each))
    pairs = [(question.selection(each.features, each.gap), price) for price, each in kept]
    frontier = Frontier.of(pairs, cost.name, stop, question.warnings(each for each, _ in pairs))
    only_fit = all(point.objective == point.quality for point in frontier)  # No preference counts.
    return replace(frontier, metric=question.formula.metric if only_fit else None)


def _sweep(
    question: Question, cost: Cost, clock: Clock, found: list[tuple[Fraction, Found]]
) -> Stop:
    """Each best set lowers the limit to just below its own cost.

    Stretches of the cost range take turns, so that a partial answer still spans it.
    """
    least, proven = cost.least, True
    stretches: deque[tuple[Cap | None, Fraction]] = deque([(None, least)])
    while stretches and not (found and clock.expired):
        progress.info("Searching for point %d of the frontier", len(found) + 1)
        limit, bottom = stretches.popleft()
        best = Best(cost.limited(question.model, limit), question.objective)
        best.run("auto", clock.share(_TIME_FOR_ONE))
        if best.features is None and not best.proven and not (found and stretches):
            best.run("auto", clock)
        proven &= best.proven
        if best.features is None:
            continue
        price = cost.of(question.catalog.numbered(best.features))
        found.append((price, Found(best.features, best.value, best.bound - best.value)))
        if limit is None and price > least:
            step = (price - least) / _STRETCHES
            stretches += [
                (("<", price - i * step), price - (i + 1) * step) for i in range(_STRETCHES)
            ]
        elif price > bottom:
            stretches.append((("<", price), bottom))
    return "complete" if proven and not stretches else "time_limit"
