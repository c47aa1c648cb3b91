"""What the recommendation was made from, and the place to sign."""

from __future__ import annotations

from collections.abc import Iterator

from fsconstraints.core import __version__
from fsconstraints.core.text import listed
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.holdout import GivenHoldout
from fsconstraints.explain.wording import counted
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.report.html import Block, Names, Paragraph, Tabulated
from fsconstraints.runtime.clock import Clock

_NO_HOLDOUT = "None: all rows were used to choose the sets and to fit the models."


def inputs(evidence: ReportEvidence, _: Clock) -> Iterator[Block]:
    bound, origin = evidence.prepared.bound, evidence.result.origin
    facts = dict(_on_table(evidence, evidence.dataset)) if evidence.dataset else {}
    settings = {"quality": evidence.result.quality, **origin["options"], "seed": origin["seed"]}
    given = (
        f"{k} = {v}"
        for k, v in settings.items()
        if str(v) not in ("None", "[]", "()", "{}", "False")
    )
    facts |= {
        "Rules files": ", ".join(origin["rule_files"]),
        "Settings": ", ".join(given),
        "Software": f"fsconstraints {__version__}",
    }
    rows = [[name, value] for name, value in facts.items() if value]
    yield Tabulated([["", ""], *rows], words=(0, 1), style="facts")
    sources = dict.fromkeys([r.source for r in bound.rules] + [p.source for p in bound.preferences])
    if ordered := sorted(sources, key=lambda source: (source.file or "", source.line or 0)):
        yield Paragraph("heading", "The rules as written")
        lines = [[f"line {each.line}" if each.line else "", each.text] for each in ordered]
        yield Tabulated([["", ""], *lines], words=(0, 1), style="code")


def _on_table(evidence: ReportEvidence, dataset: Dataset) -> Iterator[tuple[str, str]]:
    name, target = evidence.table_name, dataset.target
    size = f"{counted(dataset.n_rows, 'row')}, {counted(len(dataset.names), 'candidate feature')}"
    yield "Table", size if name in ("", "-") else f"{name}: {size}"
    kind = f"classes {listed(dataset.class_names)}" if dataset.class_names else dataset.task
    if target.events is not None:
        kind += f", with {counted(int(target.events.sum()), 'event')}"
    yield "Target", f"{dataset.target_name} ({kind})"
    others = [f"{k} ({role})" for k, role in dataset.other_columns.items() if role != "the target"]
    yield "Other columns", listed(others)
    yield "Split", _split(dataset)
    yield "Fingerprint", evidence.result.origin["data"]["digest"] or ""


def _split(dataset: Dataset) -> str:
    sampled = dataset.is_sampled * (
        f" The table is in partitions, and a sample of {len(dataset.train):,} training rows was "
        "kept in memory."
    )
    if not len(dataset.test):
        return f"None.{sampled}" if sampled else _NO_HOLDOUT
    if isinstance(dataset.holdout, GivenHoldout):
        how = f"as given ({dataset.holdout.text})"
    elif dataset.design.time is not None:
        how = "the latest" + ", from other groups" * (dataset.design.groups is not None)
    else:
        how = f"{dataset.design.unit} drawn at random"
    return (
        f"{len(dataset.all_train):,} rows to choose the sets and fit the models, and "
        f"{len(dataset.test):,} held out to test them: {how}.{sampled}"
    )


def signatures(evidence: ReportEvidence, _: Clock) -> Iterator[Block]:
    yield f"This concerns set 1: {', '.join(evidence.first.features)}."
    if (data := evidence.result.origin["data"]) and data["digest"]:
        start = data["digest"][: len("sha256:") + 12]
        yield f"It predicts {data['target']}, and was chosen on the table with fingerprint {start}…"
    yield Names(["Approved", "Approved with conditions", "Not approved"], "choices")
    rows = [[role, "", "", ""] for role in ("Prepared by", "Reviewed by")]
    yield Tabulated([["", "Name", "Signature", "Date"], *rows], range(4), style="signature")
    yield Tabulated([[""], ["Conditions or remarks"]], style="signature")
