"""What each statement spells out, which must be known before any of them is bound."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fsconstraints.dsl import syntax as s


@dataclass(frozen=True, slots=True)
class Mentions:
    names: frozenset[str] = frozenset()
    """The names that stand where a feature may, `let` names among them."""
    quality: bool = False
    """Whether it uses the attribute `quality`. A column of that name is another thing."""


def mentions(statement: s.Statement, lets: Mapping[str, Mentions]) -> Mentions:
    """What a statement mentions. A `let` name passes on its use of `quality`."""
    names: set[str] = set()
    attributes: set[str] = set()

    def visit(node: s.Statement, found: set[str], variables: frozenset[str]) -> None:
        match node:
            case s.Name(text) if found is attributes or text not in variables:
                found.add(text)
            case s.CallExpr("corr" | "reveals"):
                pass
            case s.CallExpr("correlation", (group, *_)):
                visit(group, found, variables)
            case s.CallExpr("where" | "by" | "sum" | "distance", (attribute, *groups)):
                visit(attribute, attributes, variables)
                for group in groups:
                    visit(group, found, variables)
            case s.For(name, family, body):
                visit(family, found, variables)
                visit(body, found, variables | {name.text})
            case _:
                for child in s.children(node):
                    visit(child, found, variables)

    visit(statement, names, frozenset())
    quality = "quality" in attributes or any(lets[name].quality for name in names if name in lets)
    return Mentions(frozenset(names), quality)
