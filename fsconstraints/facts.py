"""What rules may ask about a problem: a table's facts, or only given scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fsconstraints.arrays import Floats, Pairwise
from fsconstraints.clock import progress
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl.logic import Members
from fsconstraints.errors import Error
from fsconstraints.featureset import Catalog
from fsconstraints.quality import Quality, fit_quality


class ProblemFacts:
    """`quality` is what to fit to the dataset or, without one, the fitted quality."""

    def __init__(self, catalog: Catalog, dataset: Dataset | None, quality: Any) -> None:
        self.catalog = catalog
        self.dataset = dataset
        self.left_out: Members = frozenset(dataset.left_out if dataset else ())
        self.other_columns: Mapping[str, str] = dataset.other_columns if dataset else {}
        self.asked_quality = quality
        self._fitted: dict[Members, Quality] = {}

    def fitted(self, without: Members) -> Quality:
        if self.dataset is None:
            given: Quality = self.asked_quality
            return given
        if without not in self._fitted:
            progress.info("Measuring the features")
            self._fitted[without] = fit_quality(self.asked_quality, self.dataset, without)
        return self._fitted[without]

    def quality(self, without: Members) -> Floats:
        return self.fitted(without).scores

    def missing(self) -> Floats:
        return self.table("missing").missing()

    def corr(self, column: str) -> Floats:
        return self.table("corr").corr(column)

    def association(self, method: str) -> Pairwise:
        return self.table("correlation").association(method)

    def vif(self, features: Sequence[int]) -> float:
        return self.table("vif").vif(features)

    def table(self, purpose: str) -> Dataset:
        if self.dataset is None:
            raise Error(f"{purpose} needs the table, and this problem has only scores.")
        return self.dataset
