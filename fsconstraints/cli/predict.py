"""`fsconstraints predict`."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fsconstraints.cli.options import Reading, TableArgument, option
from fsconstraints.cli.outputs import check_outputs, write_file
from fsconstraints.cli.terminal import show_notices, showing_progress, write
from fsconstraints.core.errors import Error
from fsconstraints.io.files import File
from fsconstraints.runtime.clock import progress

if TYPE_CHECKING:
    import pandas as pd

    from fsconstraints.fitted.model import FittedModel


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that --save-model wrote.")],
    table: TableArgument,
    reading: Reading,
    output: Annotated[
        Path | None, option("FILE", "Write a .csv or .parquet file. Default: print CSV.")
    ] = None,
) -> int:
    """Score a table with a saved model.

    Every row comes back as it was, with the predictions after it. Only the model's own columns
    are read, and they are read as those of the training file were.

    Exit codes: 0 done, 2 bad input.
    """
    from fsconstraints.fitted.predictions import with_predictions
    from fsconstraints.io.tables.writer import check_format
    from fsconstraints.model_files import load_model

    if reading.categorical:
        raise Error("The model knows which of its columns are categories. Leave out --categorical.")
    if output is not None:
        check_format(output)
    check_outputs({"--output": output}, [table, model])
    with showing_progress():
        fitted = load_model(model)
    known = fitted._inputs.read, fitted._inputs.spelling, partial(_predictions, fitted)
    predicted = partial(with_predictions, *known, table, reading.read_options(None))
    write_predictions(predicted, output, [table, model])
    return 0


def write_predictions(
    predicted: Callable[[Path, Callable[[list[str]], None]], bytes],
    output: Path | None,
    inputs: Collection[File],
) -> None:
    """Print or write a table with predictions, and then its notices, even after a failure."""
    notices: list[str] = []
    try:
        with showing_progress():
            progress.info("Predicting")
            content = predicted(output or Path("-.csv"), notices.extend)
        if output is None:
            write(content.decode(), "utf-8")
        else:
            write_file(output, content, inputs)
    finally:
        show_notices(notices)


def _predictions(model: FittedModel, frame: pd.DataFrame) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    from fsconstraints.fitted.predictions import class_columns

    if model.task == "survival":
        return pd.DataFrame({"risk score": model.predict(frame)})
    if model.task == "regression":
        names = [f"predicted {target}" for target in model.targets]
        return pd.DataFrame(model.predict(frame), columns=names)
    scores, labels = model.predict_proba(frame), np.array(model._labels or model.classes_)
    columns = class_columns(model.targets[0], labels, scores, scores.argmax(axis=1))
    return columns.assign(points=model.total_points(frame)) if model.has_points else columns
