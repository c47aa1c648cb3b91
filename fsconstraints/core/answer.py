"""What every query returns: data that can also be shown as text, JSON or a page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Grid = list[list[str]]
"""A heading row and the rows below it. The first cell of each is its label."""

Part = str | Grid


class Answer(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""

    @abstractmethod
    def parts(self) -> Iterable[Part]:
        """Lines and tables for a person, starting with a headline. Nothing is escaped yet."""

    def plot(self) -> Figure:
        """A frontier, a stability or a performance as a figure. Other answers have none."""
        from fsconstraints.report.plots import plot

        return plot(self)

    def __str__(self) -> str:
        from fsconstraints.report.text import render_parts

        return render_parts(self.parts()).rstrip()

    def _repr_html_(self) -> str:
        from fsconstraints.report.markup import parts_html

        return parts_html(self.parts())
