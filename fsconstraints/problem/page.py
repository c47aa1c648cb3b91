"""The order of the HTML report's sections. Each has its own time limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.explain.frontier import Frontier
from fsconstraints.io.files import File
from fsconstraints.problem.prepared import Prepared
from fsconstraints.problem.sections import detail, omissions, record
from fsconstraints.problem.sections.calibration import calibration
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.problem.sections.model import model
from fsconstraints.problem.sections.recommendation import recommendation
from fsconstraints.problem.sections.rules import slack
from fsconstraints.report.html import Block, Paragraph, Section, report_path, write_page
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock, progress


def write_report(
    path: File,
    prepared: Prepared,
    result: Result,
    given: Mapping[str, Any],
    section_time_limit: float | None = 10,
    table_name: str = "",
    known: tuple[str, Frontier] | None = None,
) -> None:
    """Write a result with its reasons. `given` are the options that `alternatives` was given.

    `known` is a cost and its frontier, if the caller has searched for that already.
    """
    target, options = report_path(path), prepared.options(**given)
    Clock(section_time_limit)  # Refuses a bad limit, which a section would call not applicable.
    prepared = prepared if result.quality == "auto" else prepared.formula
    evidence = ReportEvidence(prepared, result, options, section_time_limit, table_name)
    dataset = prepared.dataset
    if known is not None:
        evidence.cost_name, evidence.frontier = known

    def section(
        key: str, title: str, make: Callable[[ReportEvidence, Clock], Iterable[Block]]
    ) -> Section:
        progress.info("Working on the report: %s", title.lower())
        try:
            return Section(key, title, list(make(evidence, Clock(section_time_limit))))
        except OutOfTime:
            why = f"Cut short: there was no answer within {section_time_limit:g} s."
        except Error as error:
            why = f"Not available. {error}"
        return Section(key, title, [Paragraph("missing", why)])

    # These come first, as the recommendation and the frontier use the sets that they score.
    reasons = [section("left-out", "Strong candidates left out", omissions.left_out)]
    if omissions.fees_paid(evidence, result[0].features):
        reasons.append(section("fees", "What each fee buys", omissions.fees))
    sections = [
        section("recommendation", "Recommendation", recommendation),
        section("slack", "Rules and their slack", slack),
        *([section("model", "The model", model)] if dataset else []),
        *([section("calibration", "Calibration", calibration)] if dataset else []),
        *reasons,
        section("inputs", "What was used", record.inputs),
        section("sign", "Sign-off", record.signatures),
    ]
    appendix = [
        section("sets", "The sets side by side", detail.sets),
        section("frontier", "Frontier", detail.frontier),
    ]
    if prepared.bound.rules:
        appendix.append(section("impact", "Rule impact", detail.impact))
    appendix.append(section("stability", "Stability", detail.stability))
    if prepared.is_black_box:
        appendix.append(section("curve", "Learning curve", detail.learning_curve))
    title = f"Features to predict {dataset.target_name}" if dataset else "Choice of features"
    if dataset and dataset.task == "survival":
        title = f"Features to predict survival ({dataset.target_name})"
    write_page(target, title, sections, appendix, result.origin.get("rule_files", ()))
