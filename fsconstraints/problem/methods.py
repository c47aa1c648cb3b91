"""Turns the `method` option into the object that chooses which sets are scored."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fsconstraints.core.checks import one_of
from fsconstraints.rl.marlfs import MarlfsConfig
from fsconstraints.runtime.clock import progress
from fsconstraints.runtime.pytorch import require_torch
from fsconstraints.search.blackbox.greedy import Greedy
from fsconstraints.search.blackbox.stage import Method, Setting

METHODS = ("auto", "marlfs", "bayes", "paper", "greedy")


def method_named(method: object, auto: str = "marlfs") -> Callable[[Setting], Method]:
    """Return a function that builds the method. `auto` is the method that "auto" stands for.

    An unknown name or an unreadable file of agents raises an error here, before any search.
    """
    if isinstance(method, MarlfsConfig):
        if method.agents is None and method.kind != "pretrained":
            progress.warning(
                "The pretrained agents do not have these settings, so a Gaussian process searches "
                'in their place. To ask for it without this warning, give agents="bayesian".'
            )
        return (
            _pretrained(method) if method.kind == "pretrained" else partial(_from_scratch, method)
        )
    if callable(method):
        return method
    name = auto if one_of("method", method, METHODS) == "auto" else str(method)
    if name == "greedy":
        return Greedy
    configs = {"bayes": MarlfsConfig("bayesian"), "paper": MarlfsConfig.paper()}
    return method_named(configs.get(name, MarlfsConfig()))


def _pretrained(config: MarlfsConfig) -> Callable[[Setting], Method]:
    from fsconstraints.rl.marlfs.pretrained.networks import Agents, load_agents, untrained
    from fsconstraints.rl.marlfs.pretrained.search import AgentSearch

    given = config.weights if config.learn else untrained()
    return partial(AgentSearch, agents=given if isinstance(given, Agents) else load_agents(given))


def _from_scratch(config: MarlfsConfig, setting: Setting) -> Method:
    if config.needs_torch:
        require_torch("The published agents need", ', or use method="auto" (--method auto)')
    from fsconstraints.rl.marlfs.method import Marlfs

    return Marlfs(setting, config)
