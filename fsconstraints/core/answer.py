"""What every query returns: data that can also be shown as text, JSON or a page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fsconstraints.core.errors import Error
from fsconstraints.core.rendering import Part as Part
from fsconstraints.core.rendering import parts_html, render_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Answer(ABC):
    """The answer to a query. It prints as text, and a notebook shows it as HTML."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Give the answer as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """

    @abstractmethod
    def parts(self) -> Iterable[Part]:
        """Give the answer as lines and tables for a person, starting with a headline.

        Returns
        -------
        iterable of str and tables
            A table is a list of rows of text, with the headings first. Nothing is escaped yet.
        """

    def plot(self) -> Figure:
        """Draw the answer. Frontiers, stabilities, performances and cost curves have a plot.

        Returns
        -------
        matplotlib.figure.Figure
        """
        raise Error(f"{type(self).__name__} has no plot. Print it, or use to_dict().")

    def __str__(self) -> str:
        return render_parts(self.parts()).rstrip()

    def _repr_html_(self) -> str:
        return parts_html(self.parts())
