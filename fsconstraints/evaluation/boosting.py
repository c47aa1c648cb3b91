"""LightGBM on a table's rows.

Each fit has one thread. LightGBM's own threads wait for each other at every split, which on a busy
machine takes several times longer than one thread does. Callers run whole fits side by side.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import Encoder, fit_encoder, unit_of
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.predictors import softmax

if TYPE_CHECKING:
    from lightgbm import Booster

_CHUNK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class BoosterText:
    """A booster in LightGBM's own text format, which predicts exactly as the booster did."""

    text: str

    @functools.cached_property
    def _booster(self) -> Booster:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def predict(self, X: Any, **options: Any) -> Any:
        return self._booster.predict(X, **options)


@dataclass(frozen=True, eq=False)
class Boosted:
    """A fitted model. Its trees add to `start`, on the scale of what `scaled_labels` returns."""

    booster: Any
    """LightGBM's `Booster` or, in a model that was loaded, a `BoosterText`."""
    encoder: Encoder
    start: Floats
    scale: tuple[float, float] | None
    """The mean and spread that were taken out of a quantity. None for classes."""
    of_hazard: bool = False
    """Whether the trees add up to the log of a hazard ratio. The labels are then the events."""

    def link(self, raw: Floats) -> Floats:
        """Turn sums of trees into predictions of the labels."""
        if self.scale is not None:
            return raw
        if self.of_hazard:
            return np.exp(raw)
        if raw.shape[1] == 1:
            return np.asarray((1 + np.tanh(raw / 2)) / 2)
        return softmax(raw)

    def __call__(self, table: Table) -> Floats:
        """The quantity, the log of the hazard ratio, or a probability for each class."""
        raw = self.start + self._apply(table, raw_score=True)
        if self.of_hazard:
            return np.asarray(raw[:, 0])
        if self.scale is not None:
            return np.asarray(self.scale[0] + self.scale[1] * raw[:, 0])
        predicted = self.link(raw)
        return np.hstack([1 - predicted, predicted]) if predicted.shape[1] == 1 else predicted

    def leaves(self, table: Table) -> Ints:
        """The leaf that each row reaches in each tree."""
        return np.asarray(self._apply(table, pred_leaf=True))

    def _apply(self, table: Table, **kind: Any) -> Any:
        rows, step = np.arange(table.n_rows), max(1, _CHUNK_CELLS // len(table.values))
        chunks = (table.take(rows[i : i + step]) for i in range(0, len(rows), step))
        parts = [self.booster.predict(self.encoder(part), num_threads=1, **kind) for part in chunks]
        return np.concatenate(parts).reshape(len(rows), -1)


def lightgbm_parameters(n_classes: int, seed: int, **settings: Any) -> dict[str, Any]:
    """These settings, and those of a silent, repeatable fit. `n_classes` is 0 for a quantity."""
    return {
        "objective": "multiclass" if n_classes > 2 else "binary" if n_classes else "regression",
        "num_class": n_classes if n_classes > 2 else 1,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed % 2**31,
        "verbosity": -1,
        **settings,
    }


def boost(
    table: Table,
    target: Target,
    rows: Ints,
    rounds: int,
    seed: int,
    weights: Floats | None = None,
    **settings: float,
) -> Boosted:
    """Fit the table's columns on these rows. Classes that the rows lack keep a tiny probability.

    Survival is a Poisson model of the events, with the cumulative hazard as each row's exposure,
    which makes the hazards proportional. It needs an event among the rows.
    """
    import lightgbm

    labels, start, scale = scaled_labels(target, rows, weights)
    n_bins = int(settings.get("max_bin", 255)) - 2  # LightGBM adds one for 0 and one for gaps.
    encoder, X = fit_encoder(table.take(rows), target.take(rows), "boosting", n_bins)
    # A leaf may be as small as a rare flag. The penalty keeps small leaves from fitting noise.
    leaf, penalty = min(3, max(1, len(rows) // 10)), min(20, len(rows) / 20)
    small_leaves = ("min_data_in_leaf", "min_data_in_bin", "min_data_per_group", "cat_smooth")
    parameters = lightgbm_parameters(
        0 if target.classes is None else len(target.classes),
        seed,
        lambda_l2=penalty,
        enable_bundle=False,
        is_enable_sparse=False,
        metric="none",
        **dict.fromkeys(small_leaves, leaf),
    )
    offsets = np.repeat(start, len(rows))
    if of_hazard := target.task == "survival":
        offsets = np.log(np.maximum(target.exposures(rows, weights), 1e-12))
        parameters["objective"] = "poisson"
    parameters.update(settings)
    data = lightgbm.Dataset(
        X,
        labels[:, 0] if len(start) == 1 else target.values[rows],
        weight=None if weights is None else weights / weights.mean(),
        init_score=offsets,
        categorical_feature=np.flatnonzero(encoder.coded).tolist(),
        params=parameters,
    )
    booster = lightgbm.train(parameters, data, rounds, keep_training_booster=True).free_dataset()
    return Boosted(booster, encoder, start, scale, of_hazard)


def scaled_labels(
    target: Target, rows: Ints, weights: Floats | None = None, *, of: Ints | None = None
) -> tuple[Any, Floats, tuple[float, float] | None]:
    """Return the labels, `start` and `scale` of a `Boosted` fit to `rows`.

    The labels are the events, a flag for each class (only the second of two), or the standardised
    target. They are those of `rows`, unless `of` names others.
    """
    of = rows if of is None else of
    if target.events is not None:
        return target.events[of, None].astype(np.float64), np.zeros(1), None
    fitted, values, classes = target.values[rows], target.values[of, None], target.classes
    if classes is None:
        # Tree libraries hold labels in single precision, or have an absolute least gain.
        unit = unit_of(fitted).item()
        mean = float(np.average(fitted / unit, weights=weights))
        spread = float((fitted / unit).std()) or 1.0
        return (values / unit - mean) / spread, np.zeros(1), (mean * unit, spread * unit)
    codes = np.arange(len(classes))
    shares = np.average(fitted[:, None] == codes, axis=0, weights=weights)
    flags, start = values == codes, np.log(np.maximum(shares, 1e-9))
    return (flags[:, 1:], np.diff(start), None) if len(classes) == 2 else (flags, start, None)
