"""From the `method` option to what searches a black box."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fsconstraints.core.errors import one_of
from fsconstraints.rl.marlfs import MarlfsConfig
from fsconstraints.runtime.pytorch import require_torch
from fsconstraints.search.blackbox.greedy import Greedy
from fsconstraints.search.blackbox.stage import Method, Setting

METHODS = ("marlfs", "paper", "greedy")


def method_named(method: object) -> Callable[[Setting], Method]:
    if isinstance(method, MarlfsConfig):
        return partial(_agents, config=method)
    if callable(method):
        return method
    name = one_of("method", method, METHODS)
    if name == "greedy":
        return Greedy
    return method_named(MarlfsConfig.paper() if name == "paper" else MarlfsConfig())


def _agents(setting: Setting, config: MarlfsConfig) -> Method:
    require_torch("The agents need", ', or use method="greedy" (--method greedy)')
    from fsconstraints.rl.marlfs.method import Marlfs

    return Marlfs(setting, config)
