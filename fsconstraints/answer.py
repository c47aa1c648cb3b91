"""What every query returns: data that can also be shown as text, JSON or a page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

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

    def __str__(self) -> str:
        from fsconstraints.report.text import render_parts

        return render_parts(self.parts()).rstrip()

    def _repr_html_(self) -> str:
        from fsconstraints.report.markup import parts_html

        return parts_html(self.parts())
