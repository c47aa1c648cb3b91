"""What binding may ask about the table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, Protocol

from fsconstraints.core.arrays import Floats, Pairwise
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import Members
from fsconstraints.dsl.syntax import Node


class Facts(Protocol):
    """A method is called only if a rule needs it, and may raise `Error` if it has no answer."""

    @property
    def catalog(self) -> Catalog: ...

    @property
    def left_out(self) -> Members:
        """Constant and identifier columns."""

    @property
    def other_columns(self) -> Mapping[str, str]:
        """What each column that is no feature is instead, such as "the target" or "ignored"."""

    def quality(self, without: Members) -> Floats:
        """Each feature's quality, fitted without these features."""

    def missing(self) -> Floats:
        """Each feature's share of missing values."""

    def corr(self, column: str) -> Floats:
        """Each feature's absolute correlation with a column."""

    def association(self, method: Literal["pearson", "spearman"]) -> Pairwise: ...

    def vif(self, features: Sequence[int]) -> float:
        """The largest variance inflation factor among two or more features."""


@contextmanager
def asking(node: Node, what: str) -> Iterator[None]:
    """Give a refusal by the facts the place of the rule that asked."""
    try:
        yield
    except Error as error:
        raise StatementError(node.span, f"{what} is not available", str(error)) from None
