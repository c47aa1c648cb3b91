"""AutoGluon as released. It pins many libraries, so this script runs in an environment of its own.

In the working folder it reads `given.json` and `table.parquet`, and writes `predicted.npy` and
`record.json`. Importing its libraries is not counted against its time.
"""

from __future__ import annotations

import importlib
import json
import time
from pathlib import Path

_LIBRARIES = "catboost", "lightgbm", "xgboost", "torch", "fastai.tabular.all", "pytabkit"
_OPTIONAL_MODELS = "REALMLP", "TABM", "EBM"
"""Those that its presets leave out, but that need no download and no GPU."""


def main() -> None:
    import numpy as np
    import pandas as pd
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    for library in _LIBRARIES:
        importlib.import_module(library)
    given, table = json.loads(Path("given.json").read_text()), pd.read_parquet("table.parquet")
    train, test = table[: len(given["y"])].assign(label=given["y"]), table[len(given["y"]) :]
    options = {"presets": "best_quality_v150"}
    if not given["best"]:
        last = {name: {"ag_args": {"priority": -1}} for name in _OPTIONAL_MODELS}
        options = {"hyperparameters": get_hyperparameter_config("default") | last}
    kind = {"rmse": "regression", "roc_auc": "binary", "log_loss": "multiclass"}[given["metric"]]
    start = time.perf_counter()
    model = TabularPredictor("label", kind, given["metric"], path="models", verbosity=1)
    model.fit(train, time_limit=given["seconds"], num_cpus=1, **options)
    record = {"wall": time.perf_counter() - start, "models": model.model_names()}
    predict = model.predict if kind == "regression" else model.predict_proba
    np.save("predicted.npy", predict(test).to_numpy(float))
    Path("record.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main()
