"""Random small problems, and their answers by trying every set."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
from random_rules import random_case

import fsconstraints as fs
from fsconstraints.dsl.evaluate import bonus
from fsconstraints.runtime.clock import Clock

TABLE_QUALITIES = ["mi", "mrmr", "jmi", "fcbf", "gain", "f"]


def random_problem(seed, most_features=10, table=False):
    """Rules of every kind, with linear or quadratic scores that are often tied."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    n = rng.randint(4, most_features)
    names, attributes, rules = random_case(rng, n, whole_set=table)
    if table:
        X = numbers.normal(size=(120, 3)) @ numbers.normal(size=(3, n))
        X += numbers.normal(size=X.shape) * numbers.choice([0.05, 0.5, 2], n)
        y = X[:, 0] + X[:, 1] * X[:, 2] + numbers.normal(size=120) > 0
        quality = TABLE_QUALITIES[seed % len(TABLE_QUALITIES)]
        return fs.Problem(pd.DataFrame(X, columns=names), y, rules, attributes, quality, n_jobs=1)
    digits = rng.choice([1, 6])
    relevance = pd.Series(numbers.uniform(-0.2, 1, n).round(digits), names)
    redundancy = None
    if seed % 2:
        half = numbers.uniform(rng.choice([0, -0.2]), 0.4, (n, n)).round(digits)
        redundancy = pd.DataFrame(half + half.T, names, names)
    return fs.Problem.from_scores(relevance, redundancy, rules, attributes)


def random_options(seed, problem):
    rng, names = random.Random(-seed), problem.catalog.names
    options = {
        "size": rng.choice([2, 3, 4, (1, 3), (2, 5)]),
        "tau": rng.choice([0, 0.2, 0.5, 0.5, 2 / 3, 1]),
        "distance": rng.choice(["dice", "jaccard"]),
        "over": rng.choice([None, None, "all", "optional", '"a_*"', "by(tags)"]),
    }
    if rng.random() < 0.2:
        options["away_from"] = [rng.sample(names, rng.randint(1, 4))]
    return options


class Brute:
    """Every valid set with its objective, from the definitions in the docs."""

    def __init__(self, problem, size, tau=0.5, distance="dice", over=None, away_from=()):
        catalog, quality = problem.catalog, problem._prepared.at(size, Clock()).quality
        low, high = (size, size) if isinstance(size, int) else size
        self.fixed, self.jaccard = low == high, distance == "jaccard"
        self.tau = Fraction(tau).limit_denominator(100)
        floor = 0 if quality.name == "jmi" else quality.negligible
        self.valued = {name for name, j in catalog.index.items() if quality.scores[j] > floor}
        if not self.fixed and quality.negligible:
            quality = replace(
                quality, scores=quality.scores * (quality.scores > quality.negligible)
            )
        self.values = {}
        for k in range(low, high + 1):
            for names in itertools.combinations(catalog.names, k):
                features = catalog.set(names)
                clash = quality.clashes and quality.clashes.among(features.numbers).any()
                if not clash and not problem.check(names):
                    extra = float(bonus(problem._prepared.bound.preferences, features))
                    self.values[frozenset(names)] = quality.of(features.numbers, high) + extra
        self.units = self._units(catalog, over)
        self.sets = [s for s in self.values if all(self.apart(s, set(o)) for o in away_from)]
        self.sets.sort(key=lambda s: -self.values[s])

    def _units(self, catalog, over):
        if over == "by(tags)":
            tags = dict(zip(catalog.names, catalog.attributes["tags"], strict=True))
            return [{name for name in tags if tag in (tags[name] or "")} for tag in "xyz"]
        if over in (None, "optional"):
            return [{name} for name in catalog.names if any(name not in s for s in self.values)]
        return [{name} for name in catalog.names if over == "all" or name.startswith("a_")]

    def _far(self, a, b):
        a, b = ({i for i, unit in enumerate(self.units) if unit & s} for s in (a, b))
        if a == b:
            return False
        if self.jaccard:
            return 1 - Fraction(len(a & b), len(a | b)) >= self.tau
        return 1 - Fraction(2 * len(a & b), len(a) + len(b)) >= self.tau

    def apart(self, a, b):
        if self.fixed:
            return self._far(a, b)
        one, other = a & self.valued, b & self.valued
        return not (one <= other or other <= one) and self._far(a, b) and self._far(one, other)

    def alternatives_to(self, earlier):
        return [s for s in self.sets if all(self.apart(s, other) for other in earlier)]

    def best_together(self, n_sets, combine):
        """The best sum or minimum over pairwise alternative sets, or None."""
        best = None

        def extend(values, candidates):
            nonlocal best
            if len(values) == n_sets:
                best = combine(values)
                return
            for i, s in enumerate(candidates):
                hope = combine(values + [self.values[s]] * (n_sets - len(values)))
                if best is not None and hope <= best:
                    return
                later = [other for other in candidates[i + 1 :] if self.apart(s, other)]
                extend([*values, self.values[s]], later)

        extend([], self.sets)
        return best
