"""Opens a saved model. It stands above `fitted` because a model may hold engineered formulas."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fsconstraints.engineer.formulas import formulas_of
from fsconstraints.fitted import storage
from fsconstraints.fitted.model import FittedModel
from fsconstraints.io.files import File


def load_model(file: File) -> FittedModel:
    """Open a set's saved model. The file holds no code, and none is run.

    Parameters
    ----------
    file : str or Path
        A file that `FittedModel.save` or the option `--save-model` wrote.

    Returns
    -------
    FittedModel
        The model, which predicts exactly as it did before it was saved.
    """
    with storage.FORMAT.read(file) as (manifest, members):
        model = FittedModel(*storage.fields_of(manifest, members, formulas_of))
        model.predict(pd.DataFrame(np.nan, [0], list(model.columns)))  # Damage shows now.
        return model
