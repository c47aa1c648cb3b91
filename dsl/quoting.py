"""How names, strings, patterns and numbers are spelled, in both directions."""

from __future__ import annotations

import re
from fractions import Fraction

from fsconstraints.dsl.syntax import KEYWORDS

_ESCAPES = {"n": "\n", "r": "\r", "\\": "\\"}


def quote(text: str, mark: str) -> str:
    for letter, character in reversed(_ESCAPES.items()):
        text = text.replace(character, f"\\{letter}")
    return mark + text.replace(mark, f"\\{mark}") + mark


def unquote(quoted: str) -> str:
    """A backslash that starts no escape stands for itself."""
    escapes = _ESCAPES | {quoted[0]: quoted[0]}
    return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[0]), quoted[1:-1])


def spell(name: str) -> str:
    """A name as it is written in a rule: in backticks, unless it needs none."""
    plain = (name[:1].isalpha() or name[:1] == "_") and re.fullmatch(r"[\w.]+", name)
    return name if plain and name not in KEYWORDS else quote(name, "`")


def quote_regex(pattern: str) -> str:
    escapes = {"/": r"\/", "\n": r"\n", "\r": r"\r", "\\\n": r"\n", "\\\r": r"\r"}
    inside = re.sub(r"(?s)\\.|.", lambda found: escapes.get(found[0], found[0]), pattern)
    return f"/{inside}/"


def unquote_regex(quoted: str) -> str:
    return re.sub(r"\\.", lambda found: "/" if found[0] == r"\/" else found[0], quoted[1:-1])


def decimal(value: Fraction | int) -> str:
    """Every digit of a number, or a ratio if its digits never end."""
    places = value.denominator.bit_length()
    scaled, remainder = divmod(abs(value.numerator) * 10**places, value.denominator)
    if remainder:
        return str(value)
    whole, part = divmod(scaled, 10**places)
    return "-" * (value < 0) + f"{whole}.{part:0{places}}".rstrip("0").rstrip(".")
