"""How our answer to a cell compares with the peer's answer on the same numbers."""

from __future__ import annotations

import itertools

from benchmarks.harness import Record

TOLERANCE = 1e-9
MIP_GAP = 1e-4  # the relative gap at which OR-Tools' MIP interface reports an optimum
EQUAL, TIE, WORSE, INVALID = "equal", "equal up to a tie", "OURS WORSE", "OURS INVALID"


def of_values(ours: float | None, peer: float | None, peer_proven: bool) -> str:
    """Compares two answers to one question. None is no answer."""
    if peer is None and ours is None:
        return EQUAL
    if ours is None or (peer is not None and ours < peer - TOLERANCE):
        return WORSE
    if peer is not None and ours <= peer + TOLERANCE:
        return EQUAL
    if not peer_proven:
        return "better, peer capped"
    if peer is not None and ours - peer <= MIP_GAP * abs(peer):
        return "better, within the peer's gap"
    return "better than the peer's proof"


def of_alternatives(ours: Record, peer: Record) -> str:
    cell = ours["cell"]
    if not _valid(ours["sets"], cell["size"], cell["tau"]):
        return INVALID
    if cell["search"] == "sequential":
        return _of_sequence(ours, peer)
    aggregate = sum if cell["search"] == "sum" else min
    mine, theirs = (
        aggregate(record["values"]) if len(record["sets"]) == cell["sets"] else None
        for record in (ours, peer)
    )
    return of_values(mine, theirs, peer["proven"])


def _valid(sets: list[list[str]], size: int, tau: float) -> bool:
    overlaps = (len({*a} & {*b}) for a, b in itertools.combinations(sets, 2))
    return all(len(s) == size for s in sets) and all(n <= (1 - tau) * size + 1e-9 for n in overlaps)


def _of_sequence(ours: Record, peer: Record) -> str:
    """The first difference decides, unless a tie before it has made the two questions differ."""
    cell = ours["cell"]
    for step, values in enumerate(itertools.zip_longest(ours["values"], peer["values"])):
        verdict = of_values(*values, peer["solves"][step]["proven"])
        if verdict != EQUAL:
            winner, loser = (peer, ours) if verdict == WORSE else (ours, peer)
            sets = [*loser["sets"][:step], winner["sets"][step]]
            loser_could_have_had_it = _valid(sets, cell["size"], cell["tau"])
            return verdict if loser_could_have_had_it else TIE
    return EQUAL
