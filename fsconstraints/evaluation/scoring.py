"""Turns the `scoring` that a user asks for into one of our metrics or a scikit-learn scorer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from fsconstraints.core.errors import Error, suggest
from fsconstraints.data.target import Target
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.metrics import Metric

_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard")


@dataclass(frozen=True)
class Scoring:
    """A scikit-learn scorer, which needs the fitted estimator and not only its predictions."""

    name: str
    scorer: Callable[..., Any]


def scoring_for(scoring: Any, target: Target, estimator: Any, name: str) -> Metric | Scoring:
    """Check a scoring against the target, and return the quickest way to compute it.

    `scoring` is a name, a scorer, or None for the estimator's own `score`. `name` is what messages
    call the estimator.
    """
    if isinstance(scoring, str) and (fast := _fast_metric(scoring, target, estimator)):
        return fast
    if isinstance(scoring, str) and target.task == "survival":
        raise Error(f"Survival is scored by concordance, not {scoring}. Leave the scoring out.")
    from sklearn.metrics import check_scoring, get_scorer, get_scorer_names

    if isinstance(scoring, FunctionType) and scoring.__module__.startswith("sklearn.metrics"):
        raise Error(f"{scoring.__name__} is a metric. Give make_scorer({scoring.__name__}).")
    if callable(scoring):
        return Scoring(getattr(scoring, "__name__", "score"), scoring)
    if scoring is None:
        if not hasattr(estimator, "score"):
            raise Error(f"{name} has no score method. Name a scoring, such as 'r2'.")
        return Scoring("score", check_scoring(estimator))
    if scoring not in get_scorer_names():
        raise Error(
            f"Unknown scoring {scoring!r}.{suggest(scoring, get_scorer_names())} Use one of "
            "scikit-learn's names, such as accuracy, roc_auc, f1_macro or r2."
        )
    classes = target.classes
    has_positive = classes is None or (len(classes) == 2 and 1 in classes.tolist())
    if scoring in _OF_ONE_CLASS and not has_positive:
        raise Error(
            f"The scoring {scoring} needs two classes, one of them 1 or true. Use "
            f"{scoring}_macro or {scoring}_weighted, or recode the target."
        )
    return Scoring(scoring, get_scorer(scoring))


def _fast_metric(name: str, target: Target, estimator: Any) -> Metric | None:
    """Return our own version of the named metric, or None if scikit-learn's must be used."""
    classes = target.classes
    if target.task == "survival":
        return metrics.CONCORDANCE if name == "concordance" else None
    if classes is None:
        found = metrics.FOR_QUANTITIES.get(name)
        return found.averaged() if found and target.is_compound else found
    # Scikit-learn's AUC would rank by the decision function.
    by_odds = not hasattr(estimator, "decision_function")
    if name == "roc_auc" and len(classes) == 2 and by_odds:
        return metrics.AUC
    return metrics.ACCURACY if name == "accuracy" else None
