"""A table file with a model's predictions beside its rows, which stay as the user wrote them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.data.schema import ColumnSchema
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import Spelling, tidy
from fsconstraints.io.tables.reader import read_data
from fsconstraints.io.tables.table import FileTable, ReadOptions
from fsconstraints.io.tables.writer import table_file, with_columns


def written_classes(table: FileTable, target: str, classes: Any) -> list[str] | None:
    """Return each class as the file most often spells it, such as "yes" for True or "01" for 1."""
    if classes is None or table.layout is None:
        return None
    texts = table.cells([target])[target].to_numpy()
    places = pd.Index(classes).get_indexer(pd.Index(table.frame[target].astype(object)))
    return [tidy(pd.Series(texts[places == k]).mode()[0]) for k in range(len(classes))]


def with_predictions(
    inputs: Sequence[ColumnSchema],
    earlier: Spelling,
    predict: Callable[[pd.DataFrame], pd.DataFrame],
    file: File,
    given: ReadOptions,
    output: Path,
    tell: Callable[[list[str]], None],
) -> bytes:
    """Read a file, add the columns that `predict` gives, and return the content for `output`.

    The `inputs` are read as those of the training file were, whose spelling is `earlier`. Other
    columns may hold anything. `tell` gets the notices as they arise, since a later step may fail.
    """
    categories = [each.name for each in inputs if each.kind == "categories"]
    names = [each.name for each in inputs]
    first = next(iter(names), None)  # The reader finds the header by it.
    hints = replace(given, target=first, categorical=categories, earlier=earlier, needed=names)
    table, notices = read_data(file, replace(hints, fixed_kinds=True))
    tell(notices)
    table = table if table.layout else table.as_it_stands()
    added = predict(table.frame)
    while table.frame.columns.isin(added.columns).any():
        added = added.add_prefix("new ")
    whole = with_columns(table, added)
    content, notices = table_file(whole, list(whole.frame.columns), output)
    tell(notices)
    return content


def class_columns(target: str, labels: Any, probabilities: Floats, decided: Any) -> pd.DataFrame:
    """The predicted class, given as its place among the `labels`, and each one's probability."""
    chances = pd.DataFrame(probabilities, columns=[f"probability of {label}" for label in labels])
    chances.insert(0, f"predicted {target}", labels[decided])
    return chances
