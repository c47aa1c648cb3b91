"""Whether the rules, the size and the distances can be met, and if not, what to change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import Infeasible, Repair, Source
from fsconstraints.explain.joint import witness
from fsconstraints.explain.shortage import diagnose
from fsconstraints.explain.wording import size_of, with_size
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.request import Request


@dataclass(frozen=True)
class Conflict(Answer):
    """Whether the rules can be met and, if not, which clash. It is false if there is no conflict.

    Attributes
    ----------
    rules : tuple of Source
        The rules that cannot hold together. It is empty if there is no conflict.
    minimal : bool
        Whether dropping any one of the rules is proven to resolve this conflict.
    repairs : tuple of Repair
        The smallest changes that allow the sets, as far as they were found in time.
    n_sets : int
        How many alternative sets were asked for.
    size : str or None
        The limit on the size that was in force, in words.
    """

    n_sets: int
    size: str | None
    rules: tuple[Source, ...] = ()
    minimal: bool = True
    repairs: tuple[Repair, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.rules)

    def to_dict(self) -> dict[str, Any]:
        return {"feasible": not self, "n_sets": self.n_sets, **self._error().to_dict()}

    def parts(self) -> Iterator[Part]:
        several = self.n_sets > 1
        if not self:
            sets = f"{self.n_sets} alternative sets obey" if several else "a set obeys"
            yield f"No conflict: {sets} the rules{with_size(self.size)}."
        elif several:
            yield from self._error().lines(f"No {self.n_sets} feature sets obey")
        else:
            yield from self._error().lines()
        if self and not self.repairs:
            yield "No repair was found. Allow more time, or ask for fewer sets."

    def _error(self) -> Infeasible:
        return Infeasible(self.rules, self.minimal, self.repairs)


def conflict_of(request: Request, clock: Clock) -> Conflict:
    answer = Conflict(request.n_sets, size_of(request.question))
    if witness(request, clock) is not None:
        return answer
    error = diagnose(request, clock)
    return replace(
        answer, rules=tuple(error.conflict), minimal=error.minimal, repairs=tuple(error.repairs)
    )
