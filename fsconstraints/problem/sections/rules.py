"""Each rule, with the room that the sets leave under it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fsconstraints.core.errors import Source
from fsconstraints.explain.audit import LimitUse, RuleAudit
from fsconstraints.explain.wording import amount
from fsconstraints.problem import queries
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.report.html import Block, Paragraph, Tabulated
from fsconstraints.runtime.clock import Clock

_RELATIONS = {"<=": "at most", "<": "below", ">=": "at least", ">": "above", "==": "exactly"}
_MOST_SETS = 4


def written(rule: Source) -> str:
    """The rule on one line, without the name of its file."""
    return " ".join(part.strip() for part in rule.text.splitlines())


def slack(evidence: ReportEvidence, _: Clock) -> Iterator[Block]:
    prepared, sets, size = evidence.prepared, evidence.result[:_MOST_SETS], evidence.options.size
    audits = [queries.audited(prepared, each.features, size).rules for each in sets]
    rows = [row for by_set in zip(*audits, strict=True) for row in _rows(by_set)]
    if not rows:
        yield "There are no rules."
        return
    yield (
        "Every set obeys every rule. Slack is the room that a set leaves under a limit: "
        "at 0 it is right at the limit."
    )
    others = (f"Set {i + 1}'s slack" for i in range(1, len(sets)))
    yield Tabulated([["Rule", "Limit", "Set 1 has", "Slack", *others], *rows], style="cards")
    if any("tightest" in row[0] for row in rows):
        yield Paragraph(
            "aside", "Where a rule sets many limits, the tightest for each set is shown."
        )
    if evidence.is_priced:
        yield from _on_items(audits[0], " ".join(evidence.cost.number.text.split()))


def _on_items(audits: Sequence[RuleAudit], cost: str) -> Iterator[str]:
    """What the limit on this sum is made of."""
    uses = (use for rule in audits for use in rule.limits if use.name == cost)
    if (use := next(uses, None)) and use.items:
        items = (
            f"{amount(charge)} for {name or 'a condition'}{' (a shared fee)' * shared}"
            for name, charge, shared in use.items
        )
        yield f"Set 1's cost of {amount(use.used)} is made up of {', '.join(items)}."


def _rows(by_set: Sequence[RuleAudit]) -> Iterator[list[str]]:
    """A row for each limit. A `for` or a rule on coefficients gets one, with the least slack."""
    rule, own = written(by_set[0].rule), by_set[0].limits
    uses = [use for each in by_set for use in each.limits]
    names = {tuple(use.name for use in each.limits) for each in by_set}
    if (
        not uses
        or uses[0].group
        or len(names) > 1
        or uses[0].name.startswith(("coefficient of ", "p-value of "))
    ):
        slacks = ["obeyed" if each.slack is None else amount(each.slack) for each in by_set]
        tightest = next((use for use in own if use.slack == by_set[0].slack), None)
        where = f" (tightest: {tightest.group or tightest.name})" if tightest else ""
        yield [rule + where, *(_limit_and_use(tightest) if tightest else ("", "")), *slacks]
        return
    for row in zip(*(each.limits for each in by_set), strict=True):
        yield [rule, *_limit_and_use(row[0]), *(use.cells()[2] or "obeyed" for use in row)]


def _limit_and_use(use: LimitUse) -> tuple[str, str]:
    return f"{_RELATIONS.get(use.relation, 'not')} {amount(use.limit)}", amount(use.used)
