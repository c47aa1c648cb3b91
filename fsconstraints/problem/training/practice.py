"""Searches for the agents to learn from: part of a table, random rules and a stand-in model."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.data.attributes import attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import hold_out
from fsconstraints.dsl import build as r
from fsconstraints.evaluation.quick.rows import quick_scores
from fsconstraints.evaluation.quick.sample import Sample
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Features
from fsconstraints.problem.facts import ProblemFacts
from fsconstraints.problem.prepared import Prepared
from fsconstraints.problem.training.stand_ins import StandIn
from fsconstraints.rl.marlfs.pretrained import experience
from fsconstraints.rl.marlfs.pretrained.networks import Agents
from fsconstraints.rl.marlfs.pretrained.search import AgentSearch, SearchStep
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.score_cache import ScoreCache
from fsconstraints.search.blackbox.stage import Setting, Stage
from fsconstraints.search.question import Question, Size

SEARCHES_A_DRAW = 4
FEWEST_ROWS, FEWEST_FEATURES = 100, 6
_FEWEST_TRAINED, _MOST_TRAINED, _MOST_TESTED, _MOST_FEATURES = 50, 2500, 1500, 200


class Practice:
    """A random part of a table. Up to 60% of the rows are searched, and others give the reward."""

    def __init__(self, dataset: Dataset, rng: np.random.Generator) -> None:
        self._rng = rng
        most = min(_MOST_TRAINED, 0.6 * dataset.n_rows)
        trained = round(most * (_FEWEST_TRAINED / most) ** rng.random() ** 1.15)
        rows = rng.permutation(dataset.n_rows)[: trained + _MOST_TESTED]
        self.dataset = part = dataset.subset(np.sort(rows))
        part.train, part.test = hold_out(part.design, 1 - trained / len(rows), self._seed())
        usable = rng.permutation(sorted(set(range(len(part.names))) - set(part.left_out)))
        share = 1 if rng.random() < 0.6 else rng.uniform(0.4, 1)
        count = min(max(round(share * len(usable)), 2 * FEWEST_FEATURES), _MOST_FEATURES)
        self.usable = np.sort(usable[:count])
        self.scores = quick_scores(part.training(), None, self.usable)
        sample = Sample.of(part.table, part.target, part.design, None, self.usable, self._seed())
        self.whole = QuickScores(sample, n_fitted=len(part.train))

    def searches(self, agents: Agents) -> tuple[list[Any], list[Any]]:
        """Let the agents search a few times. Return their choices and their transitions."""
        choices, transitions, found, rng = list[Any](), list[Any](), tuple[int, ...](), self._rng
        for _ in range(SEARCHES_A_DRAW):
            exact, log = rng.random() < 0.08, list[SearchStep]()
            scorer = StandIn(self.dataset, self.whole, exact, rng)
            with suppress(Error):  # The random rules may leave no valid set.
                evaluations = 90 if rng.random() < (0.5 if exact else 0.15) else 30
                found = self.search(self.question(found), scorer, agents, evaluations, log, exact)
                transitions += experience.transitions_of(log)
                choices += experience.choices_of(log, scorer.held_out) if scorer.n_folds > 1 else []
        return choices, transitions

    def search(
        self,
        question: Question,
        scorer: StandIn,
        agents: Agents,
        evaluations: int,
        log: list[SearchStep] | None = None,
        blind: bool = False,
    ) -> Features:
        """Run one search and return its best set, which may be empty.

        With `blind`, the agents get only the scores, and no evidence from the table.
        """
        stage = Stage(question.model, ScoreCache(question, scorer), Clock())
        scores = None if blind else self.scores
        setting = Setting(question, None, _no_quality, self._seed(), evaluations, lambda: scores)
        AgentSearch(setting, agents, log).explore(stage, evaluations)
        return best[0] if (best := stage.best()) else ()

    def question(self, earlier: Features) -> Question:
        """Random rules: a size or a budget, and at times logic or a distance from `earlier`."""
        rng, names = self._rng, np.array(self.dataset.names, object)
        own, size = names[self.usable], round(2.5 * 5 ** rng.random() ** 1.2)
        size = min(size * (2 if rng.random() < 0.06 else 1), len(own) // 2)
        strengths = self.scores.additive.gains((), self.usable)[1]
        prices = _prices(strengths, rng).set_axis(own).reindex(names).fillna(1)
        rules: list[Any] = []
        if others := np.delete(names, self.usable).tolist():
            rules.append(r.forbid(*others))
        sizes: Size = size
        if (kind := rng.random()) < 0.42:
            sizes, total = None, r.sum("cost")
            if kind < 0.1:
                total += r.sum("fee", r.by("group"))
            rules.append(total <= round(float(prices["cost"][own].median()) * (size + 1)))
        elif kind < 0.52:
            sizes = 1, size + 2
        if rng.random() < 0.12:
            rules.append(f"correlation(features) <= {rng.uniform(0.3, 0.8):.2f}")
        for _ in range(size * (rng.random() < 0.15)):
            a, b = map(r.feature, rng.choice(own[np.argsort(-strengths)[: 4 * size]], 2, False))
            rules.append((a >> b, ~(a & b), a.iff(b))[rng.integers(3)])
        if earlier and rng.random() < 0.25:
            rules.append(r.count(names[list(earlier)].tolist()) <= int(rng.random() * 0.6 * size))
        columns = self.dataset.columns
        catalog = Catalog(columns, attribute_values(prices, columns, ())[0])
        facts = ProblemFacts(catalog, self.dataset, "auto")
        return Prepared(facts, dsl.load(rules), is_repeat=True).at(sizes, Clock())

    def _seed(self) -> int:
        return int(self._rng.integers(2**30))


def _prices(strengths: Floats, rng: np.random.Generator) -> pd.DataFrame:
    """Log-normal prices that tend to rise with a feature's strength, and groups that share fees."""
    n, tie = len(strengths), rng.uniform(0, 0.9)
    ranks = math.sqrt(12) * (np.argsort(np.argsort(strengths)) / n - 0.5)
    logarithms = tie * ranks + math.sqrt(1 - tie**2) * rng.normal(size=n)
    costs = np.ceil(20 * np.exp(rng.uniform(0.4, 1.3) * logarithms))
    groups = rng.integers(max(2, n // 5), size=n)
    return pd.DataFrame({"cost": costs, "group": groups, "fee": 5 + 7 * (groups % 4)})


def _no_quality(name: str) -> Any:
    raise NotImplementedError("The pretrained agents read no white-box quality.")
