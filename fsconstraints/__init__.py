"""Feature selection under rules: the best few feature sets that obey them and really differ.

Names are imported on first use, so that the command line starts without NumPy or pandas.
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` here would delay the handling of Ctrl-C.

__version__ = "0.1.0"

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Catalog",
    "ConstrainedSelector",
    "CostlyClassifier",
    "Error",
    "FeatureEngineer",
    "FeatureSet",
    "Infeasible",
    "MarlfsConfig",
    "ModelScore",
    "OutOfTime",
    "Problem",
    "Result",
    "RuleError",
    "Selection",
    "__version__",
    "load_formulas",
    "load_result",
    "read_table",
    "rules",
]

_HOMES = {
    "AutoClassifier": "rl.automl.estimator",
    "AutoRegressor": "rl.automl.estimator",
    "Catalog": "featureset",
    "ConstrainedSelector": "selector",
    "CostlyClassifier": "rl.acquire.classifier",
    "Error": "errors",
    "FeatureEngineer": "engineer.transformer",
    "FeatureSet": "featureset",
    "Infeasible": "errors",
    "MarlfsConfig": "rl.marlfs",
    "ModelScore": "quality.spec",
    "OutOfTime": "errors",
    "Problem": "problem",
    "Result": "result",
    "RuleError": "dsl.diagnostics",
    "Selection": "result",
    "load_formulas": "engineer.formulas",
    "load_result": "report.stored",
    "read_table": "data.reader",
}

if TYPE_CHECKING:
    from fsconstraints.data.reader import read_table
    from fsconstraints.dsl import build as rules
    from fsconstraints.dsl.diagnostics import RuleError
    from fsconstraints.engineer.formulas import load_formulas
    from fsconstraints.engineer.transformer import FeatureEngineer
    from fsconstraints.errors import Error, Infeasible, OutOfTime
    from fsconstraints.featureset import Catalog, FeatureSet
    from fsconstraints.problem import Problem
    from fsconstraints.quality.spec import ModelScore
    from fsconstraints.report.stored import load_result
    from fsconstraints.result import Result, Selection
    from fsconstraints.rl.acquire.classifier import CostlyClassifier
    from fsconstraints.rl.automl.estimator import AutoClassifier, AutoRegressor
    from fsconstraints.rl.marlfs import MarlfsConfig
    from fsconstraints.selector import ConstrainedSelector
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name == "rules":
            return import_module("fsconstraints.dsl.build")
        if name in _HOMES:
            return getattr(import_module(f"fsconstraints.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'fsconstraints' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
