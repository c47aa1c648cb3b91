"""Text to syntax trees. Each statement is parsed alone, so that one error hides no other."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from importlib import resources
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedToken

from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.quoting import unquote, unquote_regex
from fsconstraints.dsl.syntax_errors import span_of, unexpected

_OPENING = {"LPAR": ")", "LBRACE": "}", "LSQB": "]"}
_CLOSING = {"RPAR", "RBRACE", "RSQB"}
_LOOSEST_FIRST = ("IFF", "IMPLIES", "OR XOR", "AND", "RELATION", "PLUS MINUS SET_OPERATOR", "TIMES")
_RANKS = {token: rank for rank, tokens in enumerate(_LOOSEST_FIRST) for token in tokens.split()}


def parse(text: str) -> Iterator[s.Statement | s.Broken]:
    """Every statement of a text whose lines end in a line feed."""
    # `Lark.lex` would build a new lexer on every call.
    lexer = _parser().parse_interactive(text, start="statement").lexer_thread
    for tokens, unclosed in _statements(list(lexer.lex(None))):  # type: ignore[no-untyped-call]
        try:
            if unclosed is not None:
                advice = f"Add the missing {_OPENING[unclosed.type]!r}."
                for at, token in enumerate(tokens):
                    if token.type == "STRAY":  # A stray quote is the likelier cause.
                        raise unexpected(tokens, at, text)
                raise StatementError(span_of(unclosed), "this bracket is never closed", advice)
            yield _statement(tokens, text)
        except StatementError as mistake:
            defines = _name(tokens[1]).text if tokens[0].type == "LET" and tokens[1:] else None
            yield s.Broken(mistake.message, mistake.suggestion, defines, span=mistake.span)


@functools.cache
def _parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        regex=True,
        start=["statement", "wrong_symbol"],
        transformer=_Nodes(),
    )


def _statements(tokens: Sequence[Token]) -> Iterator[tuple[list[Token], Token | None]]:
    """The tokens of each statement, and a bracket in it that nothing closes.

    Such a bracket does not continue its line, or it would swallow the rest of the file.
    """
    closed_at: dict[int, int] = {}
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token.type in _OPENING:
            opened.append(at)
        elif token.type in _CLOSING and opened:
            if len(opened) > 1 and _closes(token, tokens[opened[-2]], inner=tokens[opened[-1]]):
                opened.pop()
            closed_at[opened.pop()] = at
    start, reach, unclosed = 0, 0, None
    for at, token in enumerate(tokens):
        if at in closed_at:
            reach = max(reach, closed_at[at])
        elif token.type in _OPENING:
            unclosed = token
        if at + 1 == len(tokens) or (at >= reach and tokens[at + 1].line != token.line):
            yield list(tokens[start : at + 1]), unclosed
            start, unclosed = at + 1, None


def _closes(token: Token, outer: Token, inner: Token) -> bool:
    """Whether a bracket closes the outer of two open ones, as in `any({a, b)`."""
    return _OPENING[inner.type] != token == _OPENING[outer.type] and outer.line == inner.line


def _statement(tokens: Sequence[Token], text: str) -> s.Statement:
    parser = _parser().parse_interactive(start="statement")
    at = 0
    try:
        for token in tokens:
            parser.feed_token(token)
            at += 1
        node: s.Statement = parser.feed_eof(tokens[-1])  # type: ignore[no-untyped-call]
    except UnexpectedToken:
        raise unexpected(tokens, at, text) from None
    if len(tokens) > limits.NESTING and s.is_too_deep(node):
        message = f"the rule is nested more than {limits.NESTING} deep"
        raise StatementError(node.span, message, "Split it into several rules.")
    return node


def _name(token: Token) -> s.Name:
    return s.Name(
        unquote(token) if token.type == "QUOTED_NAME" else str(token), span=span_of(token)
    )


def _across(parts: Sequence[Token | s.Node]) -> s.Span:
    first, last = (p.span if isinstance(p, s.Node) else span_of(p) for p in (parts[0], parts[-1]))
    return first[0], last[1]


def _ranked(parts: Sequence[Any]) -> s.Expr:
    """Items and operators by turns, as a chain of the loosest operators with the rest nested."""
    if len(parts) == 1:
        only: s.Expr = parts[0]
        return only
    operators = parts[1::2]
    loosest = min(_RANKS[operator.type] for operator in operators)
    if loosest in (_RANKS["OR"], _RANKS["AND"]):
        _alone("xor", operators, repeats=False)
    cuts = [at for at in range(1, len(parts), 2) if _RANKS[parts[at].type] == loosest]
    joining = [parts[at] for at in cuts]
    for operator in ("<->", "|", "&"):
        _alone(operator, joining, repeats=operator != "<->")
    items = [_ranked(parts[a + 1 : b]) for a, b in itertools.pairwise([-1, *cuts, len(parts)])]
    return s.Chain(tuple(map(str, joining)), tuple(items), span=_across(parts))


def _alone(operator: str, operators: Sequence[Token], repeats: bool) -> None:
    """Refuse a chain that readers would bracket in different ways."""
    if operator not in operators:
        return
    first = operators[0]
    for other in operators[1:]:
        if operator in (first, other) and (other != first or not repeats):
            advice = f"Add brackets: (a {first} b) {other} c, or a {first} (b {other} c)."
            if first == other == "xor":
                advice += " For exactly one, write count({a, b, c}) == 1."
            if first == other == "<->":
                advice += " For all or none, write together({a, b, c})."
            message = f"{str(other)!r} after {str(first)!r} is ambiguous"
            raise StatementError(span_of(other), message, advice)


def _of_parts(kind: Callable[..., s.Node]) -> Any:
    """Make the method for a node whose fields are its parts, keywords aside."""

    def node(_: object, parts: list[Any]) -> s.Node:
        return kind(*(part for part in parts if isinstance(part, s.Node)), span=_across(parts))

    return node


class _Nodes(Transformer[Token, s.Statement]):
    """One method for each rule of the grammar."""

    def listing(self, parts: list[Any]) -> s.RequireOrForbid:
        return s.RequireOrForbid(parts[0].value, tuple(parts[1:]), span=_across(parts))

    def label(self, parts: list[Any]) -> s.Label:
        return s.Label(parts[0].text, parts[1], span=_across(parts))

    needs, let, loop, prefer, features = map(
        _of_parts, (s.NeedsStatement, s.Let, s.For, s.Prefer, s.Features)
    )
    expr = staticmethod(_ranked)

    def unary(self, parts: list[Any]) -> s.Unary:
        return s.Unary(str(parts[0]), parts[1], span=_across(parts))

    def name(self, parts: list[Token]) -> s.Name:
        return _name(parts[0])

    def number(self, parts: list[Token]) -> s.Number:
        (token,) = parts
        exponent = token.lower().partition("e")[2]
        short = len(token) <= 3 * limits.DIGITS and len(exponent) <= 4
        if short and s.is_writable(value := Fraction(token)):
            return s.Number(value, span=span_of(token))
        advice = f"Use at most {limits.DIGITS} on either side of the decimal point."
        raise StatementError(span_of(token), "this number has too many digits", advice)

    def text(self, parts: list[Token]) -> s.Text:
        return s.Text(unquote(parts[0]), span=_across(parts))

    def pattern(self, parts: list[Token]) -> s.Regex:
        return s.Regex(unquote_regex(parts[0]), span=_across(parts))

    def call(self, parts: list[Any]) -> s.CallExpr:
        return s.CallExpr(str(parts[0]), tuple(parts[2:-1]), span=_across(parts))

    def braces(self, parts: list[Any]) -> s.Braces:
        return s.Braces(tuple(parts[1:-1]), span=_across(parts))

    def brackets(self, parts: list[Any]) -> s.Brackets:
        return s.Brackets(tuple(parts[1:-1]), span=_across(parts))

    def bracketed(self, parts: list[Any]) -> s.Expr:
        inner: s.Expr = parts[1]
        return dataclasses.replace(inner, span=_across(parts))
