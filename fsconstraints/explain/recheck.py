"""Whether an earlier result still holds under today's rules and data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import Source
from fsconstraints.core.records import picked, plain
from fsconstraints.explain import wording
from fsconstraints.explain.audit import Audit

_STATES = {True: "changed", False: "the same", None: "not known"}


@dataclass(frozen=True)
class Rechecked:
    """One set of an earlier result, tested against today's rules and data.

    Attributes
    ----------
    features : tuple of str
        The set.
    valid : bool
        Whether the set can still be chosen.
    broken : list of Source
        The rules that it breaks.
    unusable : mapping of str to str
        What each feature that can no longer be chosen is now, such as "missing" or "constant".
    audit : Audit or None
        The set against each rule, or None if a feature is unusable.
    """

    features: tuple[str, ...]
    unusable: Mapping[str, str]
    audit: Audit | None

    @property
    def broken(self) -> list[Source]:
        """The rules that the set breaks now."""
        return [] if self.audit is None else self.audit.broken

    @property
    def valid(self) -> bool:
        """Whether all its features can still be used, and it keeps every rule."""
        return self.audit is not None and self.audit.valid

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        return picked(self, "features", "valid", "unusable") | {
            "rules": plain(self.audit.rules if self.audit else [])
        }


@dataclass(frozen=True)
class Recheck(Answer):
    """An earlier result, tested against today's rules and data.

    Attributes
    ----------
    sets : tuple of Rechecked
        The verdict on each set, in the result's order.
    valid : bool
        Whether every set is still valid.
    changed : mapping of str to bool or None
        Whether the "data", "attributes" and "rules" differ, or None where that is not known.
        If either problem was given its held-out rows, also whether the "split" differs.
    """

    sets: tuple[Rechecked, ...]
    changed: Mapping[str, bool | None]

    @property
    def valid(self) -> bool:
        """Whether every set is still valid."""
        return all(each.valid for each in self.sets)

    def to_dict(self) -> dict[str, Any]:
        return picked(self, "valid", "changed", "sets")

    def parts(self) -> Iterator[Part]:
        valid = sum(each.valid for each in self.sets)
        yield f"Still valid: {valid} of {wording.counted(len(self.sets), 'set')}."
        yield " ".join(f"{name.title()}: {_STATES[state]}." for name, state in self.changed.items())
        for number, each in enumerate(self.sets, 1):
            verdict = "is valid." if each.valid else "is not valid:"
            yield f"Set {number} ({', '.join(each.features)}) {verdict}"
            yield from (f"  {name} is now {state}" for name, state in each.unusable.items())
            yield from (f"  it breaks {rule}" for rule in each.broken)
        if any(self.changed.values()) and valid:
            yield "A valid set may no longer be the best, and its scores are those of its search."


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, bool | None]:
    """What differs between two origins."""
    if not then:
        return dict.fromkeys(["data", "attributes", "rules"])
    tables = then["data"] and then["data"]["digest"] and now["data"]
    splits = [(origin["data"] or {}).get("split") for origin in (then, now)]
    return {
        "data": then["data"]["digest"] != now["data"]["digest"] if tables else None,
        "attributes": then["attributes_digest"] != now["attributes_digest"],
        "rules": any(then[key] != now[key] for key in ("rules", "predicates")),
        **({"split": splits[0] != splits[1]} if any(splits) else {}),
    }
