"""Feature selection under rules: the best few feature sets that obey them and really differ.

Names are imported on first use, so that the command line starts without NumPy or pandas.
"""

from importlib import import_module

from fsconstraints.core import __version__

TYPE_CHECKING = False  # Importing `typing` here would delay the handling of Ctrl-C.

__all__ = [
    "Agents",
    "AutoClassifier",
    "AutoRegressor",
    "Catalog",
    "ConstrainedSelector",
    "CostlyClassifier",
    "Error",
    "FeatureEngineer",
    "FeatureSet",
    "FittedModel",
    "Infeasible",
    "Linear",
    "MarlfsConfig",
    "ModelScore",
    "OutOfTime",
    "Problem",
    "Result",
    "RuleError",
    "Selection",
    "Survival",
    "__version__",
    "load_agents",
    "load_formulas",
    "load_model",
    "load_result",
    "read_table",
    "rules",
    "train_agents",
]

_HOMES = {
    "Agents": "rl.marlfs.pretrained.networks",
    "AutoClassifier": "rl.automl.estimator",
    "AutoRegressor": "rl.automl.estimator",
    "Catalog": "core.featureset",
    "ConstrainedSelector": "selector",
    "CostlyClassifier": "rl.acquire.classifier",
    "Error": "core.errors",
    "FeatureEngineer": "engineer.transformer",
    "FeatureSet": "core.featureset",
    "FittedModel": "fitted.model",
    "Infeasible": "core.errors",
    "Linear": "evaluation.spec",
    "MarlfsConfig": "rl.marlfs",
    "ModelScore": "evaluation.spec",
    "OutOfTime": "core.errors",
    "Problem": "problem",
    "Result": "report.result",
    "RuleError": "dsl.diagnostics",
    "Selection": "core.result",
    "Survival": "data.outcomes",
    "load_agents": "rl.marlfs.pretrained.networks",
    "load_formulas": "engineer.formulas",
    "load_model": "model_files",
    "load_result": "report.stored",
    "read_table": "io.tables.reader",
    "train_agents": "problem.training",
}

if TYPE_CHECKING:
    from fsconstraints.core.errors import Error, Infeasible, OutOfTime
    from fsconstraints.core.featureset import Catalog, FeatureSet
    from fsconstraints.core.result import Selection
    from fsconstraints.data.outcomes import Survival
    from fsconstraints.dsl import build as rules
    from fsconstraints.dsl.diagnostics import RuleError
    from fsconstraints.engineer.formulas import load_formulas
    from fsconstraints.engineer.transformer import FeatureEngineer
    from fsconstraints.evaluation.spec import Linear, ModelScore
    from fsconstraints.fitted.model import FittedModel
    from fsconstraints.io.tables.reader import read_table
    from fsconstraints.model_files import load_model
    from fsconstraints.problem import Problem
    from fsconstraints.problem.training import train_agents
    from fsconstraints.report.result import Result
    from fsconstraints.report.stored import load_result
    from fsconstraints.rl.acquire.classifier import CostlyClassifier
    from fsconstraints.rl.automl.estimator import AutoClassifier, AutoRegressor
    from fsconstraints.rl.marlfs import MarlfsConfig
    from fsconstraints.rl.marlfs.pretrained.networks import Agents, load_agents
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
