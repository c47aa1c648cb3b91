import inspect

import fsconstraints as fs
from fsconstraints.problem.options import SearchOptions


def test_the_options_have_the_order_and_the_defaults_of_alternatives():
    _, *parameters = inspect.signature(fs.Problem.alternatives).parameters.values()
    assert [(p.name, p.default) for p in parameters] == list(vars(SearchOptions()).items())
