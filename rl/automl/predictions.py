"""A table file with a model's predictions beside its rows, which stay as the user wrote them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import Spelling, tidy
from fsconstraints.io.tables.reader import FileTable, ReadOptions, read_data
from fsconstraints.io.tables.writer import table_file, with_columns
from fsconstraints.rl.automl.model import AutoModel


def labels_in(table: FileTable, model: AutoModel) -> list[str] | None:
    """Each class as the file most often writes it. The reader has made "yes" true, and "01" 1."""
    if model.classes is None or table.layout is None:
        return None
    texts = table.cells([model.target])[model.target].to_numpy()
    places = pd.Index(model.classes).get_indexer(pd.Index(table.frame[model.target].astype(object)))
    return [tidy(pd.Series(texts[places == k]).mode()[0]) for k in range(len(model.classes))]


def predicted_file(
    model: AutoModel, file: File, given: ReadOptions, output: Path
) -> tuple[bytes, list[str]]:
    """The content for `output`, and notices. Columns that are not read may hold anything."""
    inputs = [each for each in model.inputs if each is not None]
    categories = [each.name for each in inputs if each.kind == "categories"]
    names, earlier = [each.name for each in inputs], Spelling.of(model.spelling)
    hints = replace(given, target=names[0], categorical=categories, earlier=earlier, needed=names)
    table, notices = read_data(file, hints)
    table = table if table.layout else table.as_it_stands()
    added = _columns(model, table.frame)
    while table.frame.columns.isin(added.columns).any():
        added = added.add_prefix("new ")
    whole = with_columns(table, added)
    content, more = table_file(whole, list(whole.frame.columns), output)
    return content, notices + more


def _columns(model: AutoModel, frame: pd.DataFrame) -> pd.DataFrame:
    scores, name = model.scores(frame), f"predicted {model.target}"
    if model.classes is None:
        return pd.DataFrame({name: scores[:, 0]})
    labels = np.array(model.spelling.get("labels") or model.classes)
    chances = pd.DataFrame(scores, columns=[f"probability of {label}" for label in labels])
    chances.insert(0, name, labels[scores.argmax(axis=1)])
    return chances
