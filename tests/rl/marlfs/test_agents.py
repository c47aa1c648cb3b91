"""The agents' search, on functions whose best sets are known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import fsconstraints as fs
from fsconstraints.core.errors import Error
from fsconstraints.rl.marlfs import MarlfsConfig

torch = pytest.importorskip("torch")

BAYES, PAPER = MarlfsConfig("bayesian"), MarlfsConfig.paper()
ALL_STATES = ("statistics", "autoencoder", "graph")
CONFIGS = {
    "pretrained": MarlfsConfig(),
    "untrained": MarlfsConfig(learn=False),
    "bayes": BAYES,
    "untrained bayes": replace(BAYES, learn=False),
    "paper": PAPER,
    "paper with every state": replace(PAPER, states=ALL_STATES, memory=12, elite=0.8),
    "bayes with the paper's parts": MarlfsConfig(
        states=ALL_STATES, relevance=1, redundancy=1, replay="gmm", memory=22
    ),
    "additive dqn": MarlfsConfig(agents="dqn", replay="gmm", elite=0.5),
    "epsilon": MarlfsConfig(exploration="epsilon"),
}
each_config = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
each_learner = pytest.mark.parametrize("method", ["bayes", "marlfs"])


class Additive:
    def __init__(self, n, seed=0, shift=0.0):
        values = np.random.default_rng(seed).normal(size=n) + shift
        self.values = {f"x{j:05}": value for j, value in enumerate(values)}
        self.asked = []

    def __call__(self, features):
        self.asked.append(frozenset(features))
        return sum(self.values[name] for name in features)

    def top(self, k):
        return set(sorted(self.values, key=self.values.get)[-k:])

    def problem(self, rules=None):
        return fs.Problem.from_function(self.values, self, rules)


def table_problem(n_jobs=1):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 14))).add_prefix("x")
    y = X.x3 + X.x7 + X.x11 > 0
    X["constant"] = 1.0
    quality = fs.ModelScore(KNeighborsClassifier(), cv=2)
    return fs.Problem(X, y, quality=quality, n_jobs=n_jobs)


@each_config
def test_every_evaluation_is_a_new_valid_set(config):
    function = Additive(20)
    problem = function.problem("x00001 -> x00002\ntogether({x00003, x00004, x00005})")
    result = problem.alternatives(2, size=(3, 6), tau=0.8, method=config, evaluations=40)
    assert len(result) == 2
    assert len(function.asked) == len(set(function.asked)) == 40
    assert all(3 <= len(s) <= 6 and not problem.check(s) for s in function.asked)


@each_config
def test_every_configuration_runs_on_a_table_and_leaves_torch_as_it_was(config):
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    with torch.no_grad():
        result = table_problem().alternatives(1, size=3, method=config, evaluations=28)
    assert result.evaluations == 28 or config.kind == "pretrained"
    assert not config.priors or result[0].features == {"x3", "x7", "x11"}
    assert torch.get_num_threads() == 2
    assert torch.equal(torch.get_rng_state(), state)


def test_learning_finds_the_best_of_a_million_sets_and_untrained_agents_do_not():
    def found(config):
        functions = [Additive(30, seed) for seed in range(4)]
        results = [f.problem().best(size=6, method=config, evaluations=80) for f in functions]
        return sum(best.features == f.top(6) for f, best in zip(functions, results, strict=True))

    assert found(BAYES) >= 3
    assert found(replace(BAYES, learn=False)) == 0


def test_a_free_size_is_learnt():
    function = Additive(16, shift=-0.3)
    best = function.problem().best(size=(1, 16), evaluations=90)
    assert best.features == {name for name, value in function.values.items() if value > 0}


def test_a_later_stage_uses_what_was_learnt():
    function = Additive(30)
    first, second = function.problem().alternatives(2, size=4, tau=1, evaluations=120)
    assert first.features == function.top(4)
    assert second.features == function.top(8) - function.top(4)


@each_learner
def test_a_group_joins_as_a_whole(method):
    function, group = Additive(30), ["x00003", "x00004", "x00005", "x00006"]
    function.values |= dict.fromkeys(group, 3.0)
    problem = function.problem(f"together({{{', '.join(group)}}})")
    assert problem.best(size=6, method=method, evaluations=60).features >= set(group)


@each_learner
def test_failed_evaluations_are_learnt_from(method):
    function = Additive(20)
    poison = max(function.values, key=function.values.get)
    problem = fs.Problem.from_function(
        function.values, lambda s: np.nan if poison in s else function(s)
    )
    result = problem.alternatives(1, size=4, method=method, evaluations=80)
    assert result[0].features == function.top(5) - {poison}
    assert result.failures < 16


@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
@each_learner
def test_the_scale_of_the_scores_does_not_matter(scale, method):
    function = Additive(12)
    problem = fs.Problem.from_function(function.values, lambda s: scale * function(s))
    best = problem.best(size=3, method=method, evaluations=40)
    assert len(set(function.asked)) == 40
    assert not scale or best.features == function.top(3)


@each_learner
def test_ten_thousand_features(method):
    function = Additive(10_000)
    curve = function.problem().alternatives(1, size=10, method=method, evaluations=40).curve
    assert len(set(function.asked)) == 40
    assert curve[-1] > curve[7]


@pytest.mark.parametrize("method", ["bayes", MarlfsConfig(learn=False), "marlfs"])
def test_the_seed_alone_decides_the_result(method):
    def curve(n_jobs, seed):
        options = {"method": method, "evaluations": 24, "random_state": seed}
        return table_problem(n_jobs).alternatives(1, size=6, **options).curve

    assert curve(1, 0) == curve(2, 0)
    assert method == "marlfs" or curve(1, 0) != curve(1, 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"agents": "ppo"},
        {"states": "graph"},
        {"states": ("gcn",)},
        {"memory": 0},
        {"hidden": (8, 0.5)},
        {"epsilon": 2},
        {"relevance": float("nan")},
        {"credit": "shared"},
    ],
)
def test_a_bad_setting_is_refused(settings):
    with pytest.raises(Error):
        MarlfsConfig(**settings)


def test_settings_and_masks_need_no_torch():
    code = "import sys, fsconstraints.rl.marlfs, fsconstraints.rl.masking\n"
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)
