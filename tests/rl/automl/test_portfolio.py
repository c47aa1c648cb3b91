"""The portfolio, and the choice of its next pipeline."""

import numpy as np
import pytest

from benchmarks import automl_store, automl_store_tables
from fsconstraints.rl.automl.agent import PipelineAgent
from fsconstraints.rl.automl.portfolio import Portfolio, Recommender
from fsconstraints.rl.automl.space import PipelineSpace
from fsconstraints.rl.automl.store import read_store, warm_start

SPACE = PipelineSpace(True, 10)
PRESETS = [
    (("standard", "all", "ridge"), {}),
    (("plain", "all", "lightgbm"), {}),
    (("standard", "all", "logistic"), {}),
    (("plain", "all", "forest"), {}),
]
RIDGE, BOOSTING, LOGISTIC, FOREST = (SPACE.pipeline(*each) for each in PRESETS)
TWO_KINDS = Portfolio(PRESETS, np.ones(4), {}, np.array([[0.9, 0.5, 1, 0.5], [0.5, 0.9, 0.5, 1]]))
"""Linear models win on the first stored table, and trees on the second."""


def test_results_so_far_decide_what_comes_next():
    recommender, tried = Recommender(TWO_KINDS, np.ones(2), SPACE), {RIDGE, BOOSTING}
    assert recommender.best({RIDGE: 1, BOOSTING: 0.5}, {}, tried) == LOGISTIC
    assert recommender.best({RIDGE: 0.5, BOOSTING: 1}, {}, tried) == FOREST
    assert recommender.best({}, {}, {*tried, LOGISTIC, FOREST}) is None


def test_near_tables_decide_before_any_result():
    for weights, expected in (([99, 1], LOGISTIC), ([1, 99], FOREST)):
        recommender = Recommender(TWO_KINDS, np.array(weights), SPACE)
        assert recommender.best({}, {}, {RIDGE, BOOSTING}) == expected


def test_a_model_that_is_slow_on_this_table_waits():
    presets = [*PRESETS[:2], *((steps, {"penalty": 0.01}) for steps, _ in PRESETS[:2])]
    recommender = Recommender(
        Portfolio(presets, np.ones(4), {}, np.ones((2, 4))), np.ones(2), SPACE
    )
    for slow, quick in ((RIDGE, BOOSTING), (BOOSTING, RIDGE)):
        assert recommender.best({}, {slow: 50, quick: 1}, {slow, quick}).model == quick.model


def test_the_portfolio_leads_and_then_takes_turns_with_q_learning():
    agent = PipelineAgent(SPACE, 0, warm_start(read_store("packaged"), {}))
    tried = []
    for i in range(60):
        tried.append(pipeline := agent.propose(i / 60))
        agent.observe(pipeline, np.inf if i == 5 else 1 + len(pipeline.model) / 10)
    stored = [pipeline in agent.recommender.pipelines for pipeline in tried]
    assert len(set(tried)) == 60 and all(stored[:12]) and all(stored[13::2]) and not all(stored)


def test_the_order_favours_pipelines_whose_errors_differ():
    errors = np.random.default_rng(0).normal(size=(4, 500)) * [[1], [0.01], [1.2], [30]]
    errors[1] += errors[0]
    assert automl_store.ordered((errors @ errors.T / 500)[None], np.ones(4), [0])[:2] == [0, 2]


def test_the_script_still_gives_the_packaged_portfolio():
    """If a model or its preprocessing has changed, the portfolio must be learnt again."""
    portfolio, space = Portfolio.packaged(), PipelineSpace(True, 20, skewed_target=True)
    pipelines = [space.pipeline(*each) for each in portfolio.presets]
    assert sorted(pipelines) == sorted(automl_store.candidates())
    X, y = automl_store_tables.datasets.load_diabetes(return_X_y=True, as_frame=True)
    data = automl_store.prepared((X.set_axis(range(10), axis=1).add_prefix("x"), y, True))
    losses = np.array([automl_store.tried(data, pipeline).loss for pipeline in pipelines[:4]])
    rewards = portfolio.rewards[list(portfolio.meta).index("progression"), :4]
    assert losses[0] / losses == pytest.approx(rewards / rewards[0], abs=0.02)
