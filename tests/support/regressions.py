"""Small random regression problems, with every set's score worked out by statsmodels."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import WLS

import fsconstraints as fs

MODELS = "squares", "several", "logistic", "multinomial", "cox"


class Separated(Exception):
    """Some set has no finite fit, so there is nothing to compare with."""


class Case:
    """One random problem. `values` has the objective of each valid set."""

    def __init__(self, model, seed, n_features=5, size=None, plain=False):
        rng = self.rng = np.random.default_rng([seed, MODELS.index(model)])
        self.model, n = model, int(rng.integers(90, 140))
        self.names = names = list("abcdefghijklmnop"[:n_features])
        x = rng.normal(size=(n, n_features)) + rng.normal(size=(n, 1)) * rng.uniform(0, 1.5)
        self.y = self._target(x @ rng.normal(0, 0.35, (n_features, 2)))
        self.X = pd.DataFrame(x * 10.0 ** rng.integers(-2, 3, n_features) + 3, columns=names)
        if rng.random() < 0.5:
            self.X["a"] = pd.qcut(x[:, 0] + rng.normal(size=n), 3, ["u", "v", "w"]).astype(str)
        if rng.random() < 0.5:
            self.X.loc[rng.permutation(n)[: rng.choice([3, 30])], "b"] = np.nan
        weights = [None, rng.integers(1, 4, n), rng.uniform(0.3, 2, n)]
        self.weights = weights[rng.integers(2 if model in ("multinomial", "cox") else 3)]
        self.ridge = float(rng.choice([0, 0, 2, 30]))
        self.criterion = str(rng.choice(["bic", "aic", "none"]))
        low = int(rng.integers(1, 4))
        self.size = size or (low if rng.random() < 0.5 else (low, int(rng.integers(low + 1, 5))))
        self.costs = dict(zip(names, rng.integers(1, 9, n_features).tolist(), strict=True))
        self.rules, self.liked = self._rules(0.3), None
        if not plain and rng.random() < 0.25:
            self.liked = str(rng.choice(names)), float(rng.choice([-1, 0.02, 2]))
        self.fit = functools.cache(self._fit)

    def _target(self, eta):
        rng, n = self.rng, len(eta)
        if self.model == "cox":
            times = np.ceil(np.minimum(rng.exponential(np.exp(-eta[:, 0])), 2) * 3)
            return np.column_stack([times, (rng.random(n) < 0.75) | (times == 1)])
        if self.model in ("squares", "several"):
            return (eta + rng.normal(size=(n, 2)))[:, : 1 + (self.model == "several")] * 7 + 20
        scores = np.column_stack([np.zeros(n), eta])[:, : 2 + (self.model == "multinomial")]
        return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)[:, None]

    def _rules(self, chance):
        """Each rule's text, with its meaning for a set."""
        rng = self.rng
        i, j, k = map(str, rng.permutation(self.names)[:3])
        up, down = map(str, rng.permutation(self.names[1:])[:2])
        budget, p = int(rng.integers(8, 22)), float(rng.choice([0.01, 0.05, 0.3]))
        rules = {
            f"{i} -> {j}": lambda s: i not in s or j in s,
            f"{j} xor {k}": lambda s: (j in s) != (k in s),
            f"sum(cost) <= {budget}": lambda s: self.cost(s) <= budget,
            f"pvalue(features - {k}) <= {p}": lambda s: all(
                self.fit(s)[2][name] <= p for name in s if name != k
            ),
        }
        if self.model != "multinomial":
            rules[f"positive({up})"] = lambda s: up not in s or (self.fit(s)[1][up] > 0).all()
            rules[f"negative({down})"] = lambda s: down not in s or (self.fit(s)[1][down] < 0).all()
        return {text: test for text, test in rules.items() if rng.random() < chance}

    def cost(self, features):
        return sum(self.costs[name] for name in features)

    def problem(self, quality=None, **options):
        y = fs.Survival(*self.y.T) if self.model == "cox" else self.y.squeeze()
        rules = [*self.rules, *([f"prefer {self.liked[1]}: {self.liked[0]}"] if self.liked else [])]
        quality = quality or fs.Linear(criterion=self.criterion, ridge=self.ridge)
        options = {"sample_weight": self.weights, "n_jobs": 1} | options
        return fs.Problem(self.X, y, "\n".join(rules), {"cost": self.costs}, quality, **options)

    @functools.cached_property
    def values(self):
        return self.values_without(None)

    def values_without(self, rule):
        low, high = self.size if isinstance(self.size, tuple) else (self.size, self.size)
        sizes = (itertools.combinations(self.names, k) for k in range(low, high + 1))
        tests = [test for text, test in self.rules.items() if text != rule]
        sets = (s for s in map(frozenset, itertools.chain(*sizes)) if all(t(s) for t in tests))
        liked, weight = self.liked or (None, 0)
        return {s: self.quality(s) + weight * (liked in s) for s in sets}

    def quality(self, features):
        X, y, _ = self._rows
        loss, null = self.fit(features)[0], self.fit(frozenset())[0]
        squares = self.model in ("squares", "several")
        share = np.mean(loss / null)
        if not isinstance(self.size, tuple) or self.criterion == "none":
            return 1 - share if squares else null - loss
        n = y[:, 1].sum() if self.model == "cox" else len(X)
        outputs = 1 + (self.model in ("several", "multinomial"))
        width = outputs * sum(len(self._columns(name)) for name in features)
        gain = -n * outputs * math.log(share) if squares else null - loss
        return gain - width * (math.log(n) if self.criterion == "bic" else 2)

    @functools.cached_property
    def _rows(self):
        n = len(self.X)
        if self.weights is not None and self.weights.dtype.kind == "f":
            return self.X, self.y, self.weights / self.weights.mean()
        rows = np.repeat(np.arange(n), 1 if self.weights is None else self.weights)
        return self.X.iloc[rows], self.y[rows], np.ones(len(rows))

    def _columns(self, name):
        X, _, weights = self._rows
        values = X[name].to_numpy()
        if values.dtype.kind != "f":
            totals = pd.Series(weights).groupby(values, sort=False).sum()
            if self.ridge and (totals == totals.max()).sum() > 1:
                raise Separated  # A ridge depends on the reference level, and that is tied.
            columns = [values == level for level in totals.index if level != totals.idxmax()]
        else:
            gaps = np.isnan(values)
            mean = np.average(values[~gaps], weights=weights[~gaps])
            columns = [np.where(gaps, mean, values), *[gaps] * int(gaps.sum() >= 5)]
        centred = [column - np.average(column, weights=weights) for column in columns]
        return [column / np.sqrt(np.average(column**2, weights=weights)) for column in centred]

    def _fit(self, features):
        """The penalised deviance or sums of squares, and each feature's slopes and p-value."""
        _, y, weights = self._rows
        pairs = [(None, np.ones(len(y)))] * (self.model != "cox")
        pairs += [(name, column) for name in sorted(features) for column in self._columns(name)]
        if not pairs:
            return -2 * self._likelihood(y[:, :1]).loglike(np.zeros(1)), {}, {}
        owners, X = np.array([p[0] for p in pairs]), np.column_stack([p[1] for p in pairs])
        ridges = self.ridge * np.array([owner is not None for owner in owners])
        if self.model in ("squares", "several"):
            return _least_squares(X, y, weights, ridges, owners)
        model, outputs = self._likelihood(X), 1 + (self.model == "multinomial")
        owners, ridges = np.tile(owners, outputs), np.tile(ridges, outputs)
        beta = np.zeros(len(ridges))
        for _ in range(30):
            observed = np.diag(ridges) - model.hessian(beta)
            beta += (step := np.linalg.solve(observed, model.score(beta) - ridges * beta))
            if np.abs(beta).max() > 6 or np.linalg.cond(observed) > 1e4:
                raise Separated
            if np.abs(step).max() < 1e-6:
                break
        covariance, slopes, pvalues = np.linalg.inv(observed), {}, {}
        for name in features:
            at = np.flatnonzero(owners == name)
            wald = beta[at] @ np.linalg.solve(covariance[np.ix_(at, at)], beta[at])
            slopes[name], pvalues[name] = beta[at[:1]], stats.chi2.sf(wald, len(at))
        return ridges @ beta**2 - 2 * model.loglike(beta), slopes, pvalues

    def _likelihood(self, X):
        _, y, weights = self._rows
        if self.model == "cox":
            return PHReg(y[:, 0], X, y[:, 1], ties="efron")
        if self.model == "logistic":
            return GLM(y[:, 0], X, Binomial(), freq_weights=weights)
        counts = np.bincount(y[:, 0])
        if self.ridge and (counts == counts.max()).sum() > 1:
            raise Separated  # A ridge depends on the reference class, and that is tied.
        return MNLogit(np.argsort(np.argsort(-counts))[y[:, 0]], X)


def _least_squares(X, y, weights, ridges, owners):
    """A ridge is a row for each column, whose target is 0."""
    n, width = X.shape
    X, weights = np.vstack([X, np.diag(np.sqrt(ridges))]), np.append(weights, np.ones(width))
    fits = [WLS(np.append(column, np.zeros(width)), X, weights).fit() for column in y.T]
    slopes, pvalues = {}, {}
    for name in set(owners) - {None}:
        at = np.flatnonzero(owners == name)
        block = fits[0].normalized_cov_params[np.ix_(at, at)]
        ratios = [
            fit.params[at] @ np.linalg.solve(block, fit.params[at]) / (fit.wresid[:n] ** 2).sum()
            for fit in fits
        ]
        slopes[name] = np.array([fit.params[at[0]] for fit in fits])
        pvalues[name] = stats.f.sf(min(ratios) * (n - width) / len(at), len(at), n - width)
    return np.array([fit.ssr for fit in fits]), slopes, pvalues


def case_for(model, seed, least=0, **options):
    """The first problem from this seed on with finite fits, and at least so many valid sets."""
    for attempt in itertools.count():
        case = Case(model, seed + 10_000 * attempt, **options)
        try:
            if len(case.values) >= least:
                return case
        except Separated:
            continue
