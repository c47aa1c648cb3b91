"""`Result`: the sets that a search found, with the ways to print, draw and save them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fsconstraints.core.records import picked, plain
from fsconstraints.core.rendering import parts_html, render_parts
from fsconstraints.core.result import PlainResult, Selection
from fsconstraints.io.files import File, write_whole
from fsconstraints.io.versioned import JsonFormat
from fsconstraints.report.scripts import as_json
from fsconstraints.report.text import features_by_use, notice_line, result_parts

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = JsonFormat(
    "fsconstraints result",
    version=1,
    what="a saved result",
    advice="Write one with result.save() or with select --output FILE.json.",
    max_bytes=2**27,
)


class Result(PlainResult):
    """The sets that a search found: a sequence of `Selection`s, which prints as a table.

    Attributes
    ----------
    sets : tuple of Selection
        In the order found or, after the searches "sum" and "min", best first.
    stop : {"complete", "exhausted", "time_limit", "interrupted", "evaluations"}
        Why the search ended.
    notices : list of str
        What there is to know about the input and the search.
    quality : str
        The name of the quality.
    scores : mapping
        The score of each feature that is in any set. Under "auto" it is the feature's share in
        the model of the first set that has it.
    task : {"classification", "regression", "survival"} or None
        The kind of target.
    holdout : Holdout or None
        The metric, the number of held-out rows, and the score of all features on them.
    seconds : float
        How long the search took.
    evaluations : int or None
        How many sets a black box scored.
    failures : int
        How many of them failed to get a score.
    curve : tuple of float
        The best objective after each evaluation.
    origin : mapping
        What the sets were chosen from: the rules, options, seed, and digests of the tables.
    classes : tuple of str
        The target's classes. There are none for regression.
    metric : str or None
        What the sets' `quality` measures, such as "R2", unless it is only a search score.
    """

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values, ready for JSON.

        Returns
        -------
        dict
            The whole record. A number that is not finite is None.
        """
        catalog = self.sets[0].features.catalog
        effort = () if self.evaluations is None else ("evaluations", "failures", "curve")
        return {
            **FORMAT.head,
            **picked(self, "sets", "stop", "notices", "common"),
            "quality_name": self.quality,
            **picked(self, "scores", "task"),
            **({"classes": list(self.classes)} if self.classes else {}),
            **({"metric": self.metric} if self.metric else {}),
            **picked(self, "holdout", "seconds", *effort),
            **self.origin,
            "columns": list(catalog.columns),
            **({"derived": plain(catalog.sources)} if catalog.sources else {}),
        }

    def save(self, path: File) -> None:
        """Write `to_dict()` to a file, which `fsconstraints.load_result` opens.

        Parameters
        ----------
        path : str or Path
            The file to write. Its name ends in .json.
        """
        FORMAT.check_target(path)
        write_whole(path, as_json(self.to_dict()).encode(), self.origin.get("rule_files", ()))

    def to_frame(self) -> pd.DataFrame:
        """Give the sets as a table.

        Returns
        -------
        DataFrame
            A row for each set, indexed like the result. `features` holds lists of names.
        """
        import pandas as pd

        return pd.DataFrame(self.records())

    def records(self) -> list[dict[str, Any]]:
        """Give the sets as flat records.

        Returns
        -------
        list of dict
            One for each set, with an entry for each budget's use.
        """
        return [self._record(selection) for selection in self.sets]

    def _record(self, selection: Selection) -> dict[str, Any]:
        record = selection.to_dict()
        del record["budgets"], record["holdout"]
        if "interval" in record:
            record["interval_low"], record["interval_high"] = record.pop("interval")
        if self.holdout is not None:
            record["holdout"] = selection.holdout
            record["holdout_all_features"] = self.holdout.all_features
        for name, budget in zip(selection.budget_names, selection.budgets, strict=True):
            record[f"used: {name}"] = float(budget.used)
        return record

    def plot(self) -> Figure:
        """Draw the sets as a matrix, with a row for each feature.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fsconstraints.report.plots import matrix_plot

        return matrix_plot(features_by_use(self), [selection.features for selection in self])

    def _repr_html_(self) -> str:
        return parts_html([*result_parts(self), *map(notice_line, self.notices)])

    def __str__(self) -> str:
        tables = render_parts(result_parts(self))
        return "\n".join([tables, *map(notice_line, self.notices)]).rstrip()
