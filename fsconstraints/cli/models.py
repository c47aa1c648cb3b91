"""The `--save-model` option. Its files are checked before the search and written after it."""

from __future__ import annotations

import glob
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fsconstraints.cli.options import Inputs, changed_flags, option
from fsconstraints.cli.outputs import check_outputs
from fsconstraints.cli.terminal import say, show_notices, showing_progress
from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed
from fsconstraints.io.files import File, as_path, write_whole

if TYPE_CHECKING:
    from fsconstraints.core.result import Selection
    from fsconstraints.io.tables.cells import Spelling
    from fsconstraints.io.tables.table import FileTable
    from fsconstraints.problem import Problem

ANY_COST = "-cost-*[0-9]"
_SUMMARY, _CONTRASTS, _POINTS = ".summary.csv", ".contrasts.csv", ".points.csv"
_OF_TERMS = b'"term","feature","coefficient"'
_HEADERS = {_SUMMARY: _OF_TERMS, _CONTRASTS: _OF_TERMS, _POINTS: b'"feature","bin","points"'}
"""A file with one of these endings is replaced only if its first line holds this."""


@dataclass(frozen=True)
class ModelOptions:
    """Where each set's model goes, and the scale of its points."""

    save_model: Annotated[
        Path | None,
        option("FILE", "Save each set's model for predict, with its coefficients and points."),
    ] = None
    base_score: Annotated[
        float | None, option("POINTS", "A scorecard's points at --base-odds. Default: 600.")
    ] = None
    base_odds: Annotated[
        float | None, option("ODDS", "The odds for the good class at that score. Default: 50.")
    ] = None
    pdo: Annotated[
        float | None, option("POINTS", "The points that double the odds. Default: 20.")
    ] = None
    good: Annotated[
        str | None, option("CLASS", "The class that scores higher. Default: the commoner one.")
    ] = None
    round_points: Annotated[
        bool, Option("--round-points", help="Give each bin a whole number of points.")
    ] = False

    def check(
        self,
        inputs: Inputs,
        others: Mapping[str, Path | None],
        tags: list[str],
        by_cost: bool = False,
    ) -> None:
        """Refuse what would fail after the search. `tags` are what the files' names may end in.

        With `by_cost`, the names depend on the search, so any that ends in a cost may be replaced.
        """
        if flags := self._point_flags:
            if self.save_model is None and others["--report"] is None:
                raise Error(f"{flags[0]} needs --save-model or --report.")
            if inputs.quality != "linear" or inputs.coding in ("spline", "log"):
                raise Error(f"{flags[0]} needs --quality linear, with the coding woe or plain.")
            if self.round_points and inputs.coding != "woe":
                raise Error("--round-points needs --coding woe, which gives points to bins.")
        if self.save_model is None:
            return
        from fsconstraints.fitted.storage import NEIGHBOURS

        if inputs.model == "knn":
            raise Error(NEIGHBOURS)
        check_outputs({"--save-model": self.save_model}, inputs.files())
        endings = [None, *_HEADERS] if inputs.quality in ("linear", "model") else [None]
        files = {self._file(tag, ending) for tag in tags for ending in endings}
        if by_cost:
            files.update(self._existing(ANY_COST))
        check_outputs({**others, **{f"--save-model ({f})": f for f in files}}, inputs.files())
        for file in files:
            _check_replaceable(file)

    def saver(self, problem: Problem, table: FileTable, inputs: Inputs) -> ModelSaver | None:
        """Set the problem's scale of points. Return what saves its models, if they are wanted."""
        if self.save_model is None and not self._point_flags:
            return None
        from fsconstraints.fitted.model import class_order
        from fsconstraints.fitted.points import PointScale, place_of
        from fsconstraints.fitted.predictions import written_classes
        from fsconstraints.io.codec import stored_labels

        classes, labels = problem._prepared.facts.table("A model").target.classes, None
        if self._point_flags:
            if classes is None or len(classes) != 2:
                raise Error(f"{self._point_flags[0]} needs a target of two classes.")
            if self.good is not None:
                place_of(self.good, classes.tolist())
            given = self.base_score, self.base_odds, self.pdo, self.good, self.round_points
            problem._prepared.point_scale = PointScale().changed(*given)
        if self.save_model is None:
            return None
        if classes is not None:
            stored_labels(classes)  # It refuses classes that cannot be saved.
            labels = written_classes(table, inputs.target[0], classes[class_order(classes)])
        return ModelSaver(self, problem, table.spelling, tuple(labels or ()), inputs.files())

    @property
    def _point_flags(self) -> list[str]:
        return changed_flags(replace(self, save_model=None), ModelOptions())

    def _file(self, tag: str, ending: str | None = None) -> Path:
        assert self.save_model is not None
        file = as_path(self.save_model)
        return file.with_name(f"{file.stem}{tag}{ending or file.suffix}")

    def _existing(self, pattern: str) -> set[Path]:
        """The files that a run with tags of this pattern may have written."""
        first, endings = self._file(""), list(_HEADERS)
        patterns = (
            glob.escape(first.stem) + pattern + glob.escape(e) for e in [first.suffix, *endings]
        )
        return {file for each in patterns for file in first.parent.glob(each)}


@dataclass(frozen=True)
class ModelSaver:
    """Saves each set's model, with the spelling of the training file for reading later files."""

    options: ModelOptions
    problem: Problem
    spelling: Spelling
    labels: tuple[str, ...]
    inputs: Collection[File]
    _written: set[Path] = field(default_factory=set)

    def save(self, sets: Mapping[str, Selection]) -> None:
        """Write the files of each set, whose names end in its key."""
        for tag, selection in sets.items():
            self._written.update(self._save(tag, selection))

    def note_others(self, patterns: Collection[str], outputs: Collection[Path | None]) -> None:
        """Warn of files from an earlier run that match these tags, and so look like new ones."""
        found = {file for pattern in patterns for file in self.options._existing(pattern)}
        known = (as_path(file) for file in (*outputs, *self.inputs) if file is not None)
        if left := sorted(found - self._written - set(known)):
            names = listed([file.name for file in left])
            show_notices([f"These files beside the models are not from this run: {names}."])

    def _save(self, tag: str, selection: Selection) -> list[Path]:
        from fsconstraints.io.tables.table import FileTable
        from fsconstraints.io.tables.writer import table_file

        with showing_progress():
            model = self.problem.model(selection)
            inputs = replace(model._inputs, spelling=self.spelling)
            model = replace(model, _inputs=inputs, _labels=self.labels)
            tables = {_SUMMARY: model.summary().reset_index()} if model.is_linear else {}
            tables |= {_CONTRASTS: model.contrasts().reset_index()} if model.has_curves else {}
            tables |= {_POINTS: model.points()} if model.has_points else {}
        files, notices = [self.options._file(tag)], []
        model.save(files[0])
        for ending, frame in tables.items():
            files.append(file := self.options._file(tag, ending))
            content, more = table_file(FileTable(frame, None), list(frame.columns), file)
            write_whole(file, content, self.inputs)
            notices += more
        marked = " A ' is in front of text that a spreadsheet would run." * bool(notices)
        say(f"Wrote {', '.join(map(str, files))}.{marked}")
        return files


def set_tags(n_sets: int) -> list[str]:
    """Return the ending of each set's file name: none for the first, then "-2", "-3" and so on."""
    return ["", *(f"-{number}" for number in range(2, n_sets + 1))]


def _check_replaceable(file: Path) -> None:
    from fsconstraints.fitted.storage import FORMAT

    header = next((text for end, text in _HEADERS.items() if file.name.endswith(end)), None)
    if header is None:
        FORMAT.check_target(file)
    elif file.exists():
        with file.open("rb") as stream:
            if header not in stream.readline(1000):
                raise Error(
                    f"--save-model would replace {file}, which it did not write or which was "
                    "edited. Move that file, or name the model differently."
                )
