"""The selectors that the default quality is compared with. Each gives a set of every size."""

from __future__ import annotations

import numpy as np

from benchmarks.default_tables import Split

SIZES = (3, 5, 10)
FORWARD_CANDIDATES = 100
CATBOOST_CANDIDATES = 200
Sets = dict[str, list[str]]


def elimination(data: Split) -> Sets:
    """Refit and drop by LightGBM's gain: a third at a time, and one at a time from 20 down."""
    kept, sets = np.arange(data.X.shape[1]), {}
    while len(kept) > min(SIZES):
        count = len(kept) - 1 if len(kept) <= 20 else max(20, len(kept) * 2 // 3)
        kept = _best_by_gain(data, kept, count)
        if count in SIZES:
            sets[f"Size {count}"] = list(data.X.columns[kept])
    return sets


def catboost(data: Split) -> Sets:
    """CatBoost's `select_features` by SHAP values, in 8 steps of 60 trees, once for each size."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    X = data.X.iloc[:, _best_by_gain(data, np.arange(data.X.shape[1]), CATBOOST_CANDIDATES)]
    sets = {}
    for size in SIZES:
        model = (CatBoostClassifier if data.classes else CatBoostRegressor)(
            iterations=60, learning_rate=0.15, depth=5, border_count=32, thread_count=1,
            allow_writing_files=False,
        )  # fmt: skip
        found = model.select_features(
            X.to_numpy(), data.y, features_for_select=list(range(X.shape[1])),
            num_features_to_select=size, algorithm="RecursiveByShapValues", steps=8,
            train_final_model=False, logging_level="Silent",
        )  # fmt: skip
        sets[f"Size {size}"] = list(X.columns[found["selected_features"]])
    return sets


def forward(data: Split) -> Sets:
    """Forward selection by the squared error of a small LightGBM over three folds."""
    import lightgbm

    X, y = data.X.to_numpy(), data.y
    settings = data.lightgbm(num_leaves=8, learning_rate=0.25, max_bin=63)
    fold = np.argsort(np.argsort(y, kind="stable")) % 3

    def error(columns: list[int]) -> float:
        values, total = X[:, columns], 0.0
        for held_out in (fold == number for number in range(3)):
            rows = lightgbm.Dataset(values[~held_out], y[~held_out])
            booster = lightgbm.train(settings, rows, 20, keep_training_booster=True)
            predicted = np.asarray(booster.predict(values[held_out], num_threads=1))
            total += data.squared_error(y[held_out], predicted)
        return total

    candidates = _best_by_gain(data, np.arange(X.shape[1]), FORWARD_CANDIDATES)
    path: list[int] = []
    for _ in range(max(SIZES)):
        path.append(min((j for j in candidates if j not in path), key=lambda j: error([*path, j])))
    return {f"Size {size}": list(data.X.columns[path[:size]]) for size in SIZES}


def _best_by_gain(data: Split, columns: np.ndarray, count: int) -> np.ndarray:
    import lightgbm

    if count >= len(columns):
        return columns
    settings = data.lightgbm(num_leaves=15, learning_rate=0.1, max_bin=63)
    booster = lightgbm.train(settings, lightgbm.Dataset(data.X.to_numpy()[:, columns], data.y), 60)
    return np.sort(columns[np.argsort(-booster.feature_importance("gain"), kind="stable")[:count]])
