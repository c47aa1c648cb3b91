"""What every query returns: data that can also be shown as text, JSON or a page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

from fsconstraints.core.errors import Error
from fsconstraints.core.records import picked
from fsconstraints.core.rendering import Part as Part
from fsconstraints.core.rendering import parts_html, render_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


class Answer(ABC):
    """The answer to a query. It prints as text, and a notebook shows it as HTML."""

    def to_dict(self) -> dict[str, Any]:
        """Give the answer as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        return picked(self, *vars(self))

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


class FieldSequence(Sequence[T]):
    """A value that is also the sequence of the items in one of its fields."""

    _listed: ClassVar[str]
    """The name of the attribute that holds the items."""

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return getattr(self, self._listed)[index]

    def __len__(self) -> int:
        return len(getattr(self, self._listed))


class SequenceAnswer(Answer, FieldSequence[T]):
    """An answer that is also the sequence of its items."""
