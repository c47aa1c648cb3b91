"""Syntax errors in plain words: what the author probably meant by a token that does not fit."""

# ruff: noqa: RUF001

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from lark import Token

from fsconstraints.core.errors import suggest
from fsconstraints.dsl.diagnostics import StatementError, brief
from fsconstraints.dsl.quoting import spell
from fsconstraints.dsl.syntax import KEYWORDS, Span

_INSTEAD = {
    "==": ("=",),
    "and": ("&&", "∧", "AND", "And"),
    "or": ("||", "∨", "OR", "Or"),
    "not": ("!", "~", "¬", "NOT", "Not"),
    "xor": ("^", "XOR"),
    "->": ("==>", "-->", "→", "⇒", "implies", "then"),
    "<->": ("<=>", "↔", "⇔", "iff"),
    "<=": ("=<", "≤"),
    ">=": ("≥",),
    "!=": ("<>", "≠"),
    "-": ("−", "–", "—"),
    "*": ("×",),
    "needs": ("requires", "need"),
}
_ADVICE = {typed: f"Write {right!r}." for right, wrong in _INSTEAD.items() for typed in wrong} | {
    "=>": "Write '->' for \"implies\", or '>=' for \"at least\".",
    "<-": "Turn it round and write '->'. Before a negative number, write '< -'.",
    "//": "A comment starts with '#'.",
    ";": "Put each rule on a line of its own, and separate names with commas.",
    "%": "Write a share as a decimal: 0.3 for 30%.",
    "\\": "To continue a rule on the next line, leave a bracket open.",
    "´": "Quote a name with backticks: `Lot Area`.",
    **dict.fromkeys("$€£", "Write the number without its currency."),
}
_UNIT = re.compile(r" \([^()\n]{1,20}\)")
_QUOTES = "`\"'“”„‘’"
_WORDS = ("NAME", "NUMBER")
_VERBS = {
    "if": "Write: condition -> consequence",
    "exclude": "Write 'forbid'.",
    "include": "Write 'require'.",
    "let": "Write 'let'.",
    "for": "Write 'for'.",
}
_FORMS = {
    "LET": "Write: let name = group",
    "FOR": "Write: for g in family: statement",
    "PREFER": "Write: prefer weight: condition",
}
_PATTERN = 'A pattern goes in quotes, as in "Soil_*".'
_BACKTICKS = "If it is part of a column's name, put the name in backticks."


def span_of(token: Token) -> Span:
    assert token.start_pos is not None and token.end_pos is not None
    return token.start_pos, token.end_pos


def unexpected(tokens: Sequence[Token], at: int, text: str) -> StatementError:
    """Why the statement cannot go on with `tokens[at]`, or cannot end if that is past the last."""
    if at == len(tokens):
        return _unfinished(tokens)
    token = tokens[at]
    word, span = str(token), span_of(token)
    if token.type == "STRAY" and word[0] in _QUOTES:
        return StatementError(span, "this quote is never closed", "Close it on the same line.")
    if word[0] == "/" and token.type != "WRONG_SYMBOL":
        advice = f"There is no division: multiply the other side. A regex needs two. {_BACKTICKS}"
        return StatementError((span[0], span[0] + 1), "unexpected '/'", advice)
    if word == "=" and at == 1 and tokens[0].type == "NAME":
        advice = f"Write '==' to compare, or 'let {tokens[0]} = ...' to name a group."
        return StatementError(span, "unexpected '='", advice)
    if word in _ADVICE:
        return _wrong_symbol(token)
    if token.type == "STRAY":
        name = "" if word.isascii() else f" ({unicodedata.name(word, 'no name').lower()})"
        return StatementError(span, f"unexpected character {word!r}{name}", _BACKTICKS)
    return (
        _misspelled_verb(tokens, at)
        or (_wrong_symbol(tokens[at - 1]) if at and tokens[at - 1] in _ADVICE else None)
        or _unquoted_name(tokens, at, text)
        or StatementError(span, f"unexpected {brief(word)!r}", _advice(tokens, at))
    )


def _wrong_symbol(token: Token) -> StatementError:
    return StatementError(span_of(token), f"unexpected {str(token)!r}", _ADVICE[token])


def _unfinished(tokens: Sequence[Token]) -> StatementError:
    last = tokens[-1]
    advice = _form(tokens) or "Finish it. To continue on the next line, leave a bracket open."
    if last == "*":
        advice = _PATTERN
    elif last in KEYWORDS:
        advice += f" If {str(last)!r} is a column, write {spell(last)}."
    return StatementError(span_of(last), f"the rule stops short after {brief(last)!r}", advice)


def _misspelled_verb(tokens: Sequence[Token], at: int) -> StatementError | None:
    if at == 0 or tokens[at - 1].type != "NAME" or (at > 1 and tokens[at - 2] != ":"):
        return None
    word = str(tokens[at - 1])
    advice = _VERBS.get(word.lower()) or suggest(word, ["require", "forbid", "prefer"]).strip()
    if not advice:
        return None
    return StatementError(
        span_of(tokens[at - 1]), f"no statement starts with {brief(word)!r}", advice
    )


def _unquoted_name(tokens: Sequence[Token], at: int, text: str) -> StatementError | None:
    """Words side by side, as in `Lot Area` or `1stFloor`."""
    if at == 0 or tokens[at - 1].type not in _WORDS or tokens[at].type not in _WORDS:
        return None
    if tokens[0].type == "FOR" and "in" not in tokens[: at + 3]:
        return None
    last = at
    while last + 1 < len(tokens) and tokens[last + 1].type in _WORDS:
        last += 1
    span = span_of(tokens[at - 1])[0], span_of(tokens[last])[1]
    if unit := _UNIT.match(text, span[1]):
        span = span[0], unit.end()
    name = brief(text[span[0] : span[1]])
    missing = "'*'" if tokens[at - 1].type == "NUMBER" else "a comma or an operator"
    advice = f"If this is one name, write {spell(name)}. If not, {missing} is missing."
    return StatementError(span, f"cannot read {name!r}", advice)


def _advice(tokens: Sequence[Token], at: int) -> str:
    token, before = tokens[at], [str(token) for token in tokens[max(at - 1, 0) : at]]
    after = [token.type for token in tokens[at + 1 : at + 2]]
    if token == "," and at and tokens[at - 1].type == "NUMBER" and after == ["NUMBER"]:
        return "Write numbers with a decimal point and no thousands mark: 1200.5"
    if token == ":" and before in (["require"], ["forbid"]):
        return f"Leave out the colon after {before[0]!r}."
    if "*" in (token, *before):
        return _PATTERN
    for word in (str(token), *before):
        if word in KEYWORDS and not _form(tokens):
            return f"If {word!r} is a column, write {spell(word)}. If not, check what is beside it."
    if token == ",":
        return "Put a list of features in braces: {a, b}"
    if token in (")", "]", "}"):
        return "Check that the brackets match, and that nothing is missing before this one."
    return _form(tokens) or f"An operator, comma or name may be missing. {_BACKTICKS}"


def _form(tokens: Sequence[Token]) -> str:
    return _FORMS.get(tokens[0].type, "")
