"""A problem's questions about its rules and single features."""

from __future__ import annotations

from fsconstraints.dsl import evaluate
from fsconstraints.errors import Source
from fsconstraints.problem.base import Base, Names
from fsconstraints.result import Selection


class Why(Base):
    def check(self, features: Names | Selection) -> list[Source]:
        """The rules that this set breaks."""
        broken = evaluate.broken(self._bound.rules, self._set(features))
        return [rule.source for rule in broken]
