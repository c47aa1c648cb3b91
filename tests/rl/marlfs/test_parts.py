"""The agents' parts, each against values worked out another way."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from fsconstraints.data.dataset import Dataset  # noqa: E402
from fsconstraints.quality import fit_quality  # noqa: E402
from fsconstraints.rl.marlfs import MarlfsConfig  # noqa: E402
from fsconstraints.rl.marlfs.bayes import BayesianAgents  # noqa: E402
from fsconstraints.rl.marlfs.dqn import DqnAgents, QNetworks  # noqa: E402
from fsconstraints.rl.marlfs.method import team_reward  # noqa: E402
from fsconstraints.rl.marlfs.moves import Moves  # noqa: E402
from fsconstraints.rl.marlfs.priors import Priors  # noqa: E402
from fsconstraints.rl.marlfs.replay import Mixtures, elite  # noqa: E402
from fsconstraints.rl.marlfs.states import encoder  # noqa: E402
from fsconstraints.search.blackbox.stage import Setting  # noqa: E402


def no_state(features):
    return np.zeros(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def dataset(rng):
    X = pd.DataFrame(rng.gamma(np.arange(1, 7), size=(120, 6)), columns=list("abcdef"))
    X["b"], X["f"] = X.a * 1e9, X.f.where(X.f > 4)
    return Dataset(X.assign(g=rng.choice(list("xyz"), 120)), (X.a > 1).to_numpy())


def random_set(rng, n, size):
    return tuple(sorted(rng.permutation(n)[:size].tolist()))


def test_moves_total_what_their_sets_do(rng):
    sets = [random_set(rng, 9, size) for size in range(1, 10)]
    moves = Moves.to((1, 4, 5), sets) + Moves.each((1, 4, 5), np.arange(9))
    moves += moves.combined(*np.triu_indices(len(moves), 1))
    weights, places, pairs = rng.random((9, 2)), rng.integers(5, size=9), rng.random((5, 5, 2))
    pairs += pairs.transpose(1, 0, 2)
    results = [list(moves.result(row)) for row in range(len(moves))]
    assert results[:9] == list(map(list, sets))
    assert np.allclose(moves.totals(weights), [weights[s].sum(axis=0) for s in results])
    plain = [pairs[np.ix_(places[s], places[s])].sum(axis=(0, 1)) for s in results]
    assert np.allclose(moves.pair_totals(places, pairs), plain)


def test_the_reward_adds_mean_relevance_and_takes_off_mean_redundancy(dataset):
    information = fit_quality("mrmr", dataset)
    setting = Setting(None, dataset, lambda _: information, 0, 1)
    reward = partial(team_reward, setting, MarlfsConfig(accuracy=2, relevance=3, redundancy=5))
    shared = information.pairs.block([0], [1]).item()
    assert shared > 1
    assert reward((0, 1), 0.5) == pytest.approx(1 + 3 * information.scores[0] - 5 * shared / 2)


@pytest.mark.parametrize(
    ("states", "width"),
    [(["statistics"], 49), (["autoencoder"], 32), (["graph"], 16), (["graph", "statistics"], 65)],
)
def test_a_state_has_one_width_and_ignores_units(dataset, rng, states, width):
    encode = encoder(states, dataset, rng)
    vectors = np.array([encode(s) for s in [(0,), (0, 2), (1, 2), (2, 3), tuple(range(7))]])
    assert vectors.shape == (5, width)
    assert np.abs(vectors).max() < 5
    assert np.allclose(vectors[1], vectors[2], atol=1e-5)
    assert not np.allclose(vectors[1], vectors[3], atol=1e-3)


def test_the_batched_networks_are_independent():
    generator = torch.Generator().manual_seed(0)
    networks = QNetworks(5, [3, 4], generator)
    networks(torch.randn((5, 8, 3), generator=generator))[2].sum().backward()
    for parameter in networks.parameters:
        assert parameter.grad.flatten(1).any(dim=1).tolist() == [False, False, True, False, False]


def test_the_elite_is_the_best_share_of_each_group():
    rewards = torch.tensor([[5.0, 1, 4, 2, 3, 0]] * 2)
    members = torch.tensor([[1, 1, 0, 1, 1, 0], [0, 0, 1, 0, 0, 1]]).bool()
    assert elite(rewards, members, 0.5).nonzero().tolist() == [[0, 0], [0, 4], [1, 2]]


def test_each_groups_mixture_draws_from_its_own_clusters(rng):
    centres = np.repeat([0.0, 10, 30], [30, 10, 20])
    points = torch.from_numpy(centres[:, None] + rng.normal(0, 0.3, (60, 20)))
    members = torch.from_numpy(np.array([centres < 20, centres > 20]))
    generator = torch.Generator().manual_seed(0)
    mixtures = Mixtures.fit(points, members, 2, generator)
    first, second = (mixtures.draw(torch.full((2000,), g), generator)[:, 0] for g in (0, 1))
    assert (first.abs() < 2).double().mean() == pytest.approx(0.75, abs=0.04)
    assert ((first - 10).abs() < 2).double().mean() == pytest.approx(0.25, abs=0.04)
    assert ((second - 30).abs() < 2).all()


def dqn(config, rng, play, n=6):
    return DqnAgents(config, np.zeros(n), no_state, play, rng)


def test_participants_share_the_reward_less_its_mean(rng):
    agents = dqn(replace(MarlfsConfig.paper(), replay="plain"), rng, lambda _: (0,))
    agents.observe((0, 1), (1, 2), 7.0)
    agents.observe((3,), (3,), 5.0)
    rewards = agents._sample().states[:, :, 1].double()
    each = [set(np.round(row.numpy() * 2**0.5, 3).tolist()) for row in rewards]
    assert each == [{0, 0.333}] * 3 + [{0, -1}, {0}, {0}]


@pytest.mark.parametrize("replay", ["plain", "gmm"])
@pytest.mark.parametrize("credit", ["shared", "additive"])
def test_dqns_learn_which_features_earn(rng, credit, replay):
    config = MarlfsConfig(agents="dqn", credit=credit, replay=replay, elite=0.7, discount=0.5)
    agents, before = dqn(config, rng, lambda a: tuple(np.argsort(-a)[:2].tolist())), (2, 3)
    for _ in range(150):
        after = random_set(rng, 6, 2)
        agents.observe(before, after, 100.0 + (1 in after) + (4 in after))
        agents.train(1)
        before = after
    assert set(np.argsort(-agents.advantages((0, 2), np.arange(6)))[:2]) == {1, 4}


def test_the_target_never_reads_a_masked_action(rng):
    def loss(boost):
        agents = dqn(MarlfsConfig(agents="dqn"), np.random.default_rng(0), lambda _: (0, 1))
        agents.observe((0,), (1,), 1.0)
        agents.observe((1,), (0, 1), 2.0)
        agents._networks.target[-1][boost, 0, 1] += 1000
        return agents._loss(agents._sample()).item()

    assert loss([5]) == loss([]) < loss([1])


def test_bayesian_values_follow_the_rewards_and_doubt_what_was_never_tried(rng):
    agents = BayesianAgents(MarlfsConfig(), Priors.flat(10), no_state, rng)
    for _ in range(40):
        features = random_set(rng, 9, 3)
        agents.observe(features, features, float(sum(features)))
    agents.train(1)
    value, doubt = agents.predict(Moves.to((6, 7, 8), [(j, 7, 8) for j in (0, 3, 6, 9)]))
    assert value[0] < value[1] < value[2]
    assert doubt[3] > 1.3 * doubt[:3].max()


def test_a_move_may_lead_back_to_its_centre():
    moves = Moves.to((1, 2), [(1, 2)])
    assert moves.flips.shape == (1, 1)
    assert not moves.signs.any()
