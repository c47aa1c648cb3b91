"""Random rules, each as text for us, as a cffs expression, and as a plain test of a set."""

from __future__ import annotations

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

TYPES = (
    "global at-most",
    "group at-most",
    "group at-least",
    "single iff",
    "group iff",
    "single nand",
    "group nand",
    "single xor",
    "group mixed",
    "none",
)


@dataclass(frozen=True)
class Constraint:
    kind: str
    names: tuple[str, ...]
    count: int = 0
    """The limit of an at-most or at-least."""

    def text(self) -> str:
        quoted = [f"`{name}`" for name in self.names]
        group = "{" + ", ".join(quoted) + "}"
        return {
            "at-most": f"count({group}) <= {self.count}",
            "at-least": f"count({group}) >= {self.count}",
            "iff": f"together({group})",
            "nand": f"not all({group})",
            "xor": " xor ".join(quoted),
            "implies": f"{quoted[0]} -> " + " or ".join(quoted[1:]),
        }[self.kind]

    def holds(self, features: Collection[str]) -> bool:
        chosen = sum(name in features for name in self.names)
        return {
            "at-most": chosen <= self.count,
            "at-least": chosen >= self.count,
            "iff": chosen in (0, len(self.names)),
            "nand": chosen < len(self.names),
            "xor": chosen == 1,
            "implies": self.names[0] not in features or chosen > 1,
        }[self.kind]

    def for_cffs(self, variables: Mapping[str, Any]) -> Any:
        from cffs import combi_expressions as expr

        members = [variables[name] for name in self.names]
        match self.kind:
            case "at-most":
                return expr.AtMost(members, self.count)
            case "at-least":
                return expr.AtLeast(members, self.count)
            case "iff":
                return expr.Iff(members)
            case "nand":
                return expr.Not(expr.And(members))
            case "xor":
                return expr.Xor(*members)
        raise ValueError(f"{self.kind} is none of the ten types")


def pair_rules(names: Sequence[str], count: int, rng: random.Random) -> list[str]:
    """Rules on two random features each: one implies, excludes or goes with the other."""
    return [
        Constraint(rng.choice(("implies", "nand", "iff")), tuple(rng.sample(names, 2))).text()
        for _ in range(count)
    ]


def obeyed_by(
    hidden: Collection[str],
    names: Sequence[str],
    forms: Sequence[tuple[str, int]],
    count: int,
    rng: random.Random,
) -> list[str]:
    """Random rules that the hidden set obeys. A form is a kind of rule and its number of names."""
    rules: list[str] = []
    while len(rules) < count:
        kind, width = rng.choice(forms)
        if (rule := Constraint(kind, tuple(rng.sample(names, width)), 1)).holds(hidden):
            rules.append(rule.text())
    return rules


def of_type(name: str, features: Sequence[str], rng: random.Random) -> list[Constraint]:
    """One to ten constraints of one of `TYPES`, each on two features or a group of two to ten.

    Taking every feature obeys any iff or at-least, so those also allow only half of the features.
    """
    if name == "none":
        return []
    scope, kind = name.split()
    if scope == "global":
        return [Constraint(kind, tuple(features), rng.randrange(1, len(features)))]
    half = Constraint("at-most", tuple(features), len(features) // 2)
    constraints = [half] if kind in ("iff", "at-least") else []
    kinds = ("at-most", "at-least", "iff", "nand", "xor") if kind == "mixed" else (kind,)
    for drawn in rng.choices(kinds, k=rng.randint(1, 10)):
        width = 2 if scope == "single" or drawn == "xor" else rng.randint(2, 10)
        group = tuple(rng.sample(features, width))
        constraints.append(Constraint(drawn, group, rng.randrange(1, width)))
    return constraints
