"""One search: evolve candidates, mine their patterns, then choose and refine a few in turn."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer import screen
from fsconstraints.engineer.algebra import simplified
from fsconstraints.engineer.evolution import Evolution, mined
from fsconstraints.engineer.merit import LinearBaseline, MeritScorer, penalties, rounded
from fsconstraints.engineer.refinement import improved
from fsconstraints.engineer.sample import LARGEST, SearchRows, standard, z_scores
from fsconstraints.engineer.trees import (
    MISSING,
    Operation,
    Tree,
    call,
    columns,
    is_feature,
    stripped,
    tidy,
)
from fsconstraints.runtime.clock import Clock

Allowed = Callable[[Sequence[Tree]], bool]
"""Whether the rules allow these formulas together."""

_PATTERNS, _REFINED = 20, 3
_ENOUGH, _PROMISING = -0.5, -4.0
"""The least merit that a term ever needs, and that from which a candidate is refined."""
_COPY = 0.995
_ADDENDS, _CLASSES, _SUM_EVIDENCE = 6, 3, 0.5


class FormulaSearch:
    """One search. After its `share` of the time it wraps up, and at the `deadline` it gives up."""

    def __init__(
        self, sample: SearchRows, most: int, allowed: Allowed, deadline: Clock, share: float
    ):
        deadline.check()
        self._sample, self._most, self._allowed = sample, most, allowed
        self._deadline, self.clock = deadline, deadline.share(share)
        self._pairs = screen.PairScreen(sample)
        self._bar = math.log(sample.n_train / 1000) / 2
        """The merit needed. It is lower on few rows, where the gate is left to decide."""

    def run(self, rng: np.random.Generator, with_sums: bool) -> list[tuple[Tree, ...]]:
        """Return four choices: none, the terms, the terms and sums, and the terms and shortcuts.

        Terms tell what no weighted sum of the columns can. Sums help some models and mislead
        others. Shortcuts tell more than any one column does, so that a model needs fewer rows.
        """
        scorer = self._beside([])
        seeds = list(screen.unary_candidates(self._sample))
        seeds += self._pairs.best(scorer.baseline.residuals)
        self._deadline.check()
        importance = Evolution(scorer, rng).run(seeds, self.clock.share(0.3))
        offered = [*seeds, *importance, *mined(importance, _PATTERNS)]
        offered += (call(MISSING, name) for name, gaps in self._sample.gaps.items() if gaps.any())
        pool = list(dict.fromkeys(filter(is_feature, map(stripped, offered))))
        self._deadline.check()
        terms = tuple(self._revised(self._terms(pool, scorer)))
        self._deadline.check()
        sums = weighted_sums(self._sample, terms, self._allowed) if with_sums else []
        shortcuts = self._shortcuts(pool, terms)
        return [(), terms, (*terms, *sums)[: self._most], (*terms, *shortcuts)]

    def _beside(self, trees: Sequence[Tree]) -> MeritScorer:
        self._deadline.check()
        return MeritScorer(self._sample, trees, self._deadline)

    def _terms(self, pool: Sequence[Tree], scorer: MeritScorer) -> list[Tree]:
        """Choose terms by forward selection, beside all the table's columns."""
        block, costs = standard(self._sample.block(pool)), penalties(pool, self._sample)
        chosen: list[Tree] = []
        while len(chosen) < self._most:
            fresh = self._pairs.best(scorer.baseline.residuals) if chosen else []
            merits = np.r_[scorer.baseline.evidence(block) - costs, scorer.merits(fresh)]
            trees = [*pool, *fresh]
            best = self._best((trees[at] for at in _above(merits, _PROMISING)), scorer, chosen)
            if best is None or best in chosen:
                break
            chosen.append(best)
            if self.clock.expired:
                break
            scorer = self._beside(chosen)
        return chosen

    def _best(
        self, ranked: Iterable[Tree], scorer: MeritScorer, chosen: Sequence[Tree]
    ) -> Tree | None:
        """Refine the leading candidates that differ in their columns, and take the best."""
        starts: dict[frozenset[str], Tree] = {}
        for tree in ranked:
            if columns(tree) not in starts and self._is_admissible(tree, chosen):
                starts[columns(tree)] = tree
            if len(starts) == _REFINED:
                break
        found = [self._improved(tree, scorer, chosen) for tree in starts.values()]
        merits = scorer.merits(found)
        return next((found[at] for at in _above(merits, max(self._bar, _ENOUGH))), None)

    def _improved(self, tree: Tree, scorer: MeritScorer, others: Sequence[Tree]) -> Tree:
        self._deadline.check()
        if self.clock.expired or (isinstance(tree, Operation) and tree.op == MISSING):
            return tree
        return improved(tree, scorer, lambda new: self._is_admissible(new, others))

    def _is_admissible(self, tree: Tree, others: Sequence[Tree]) -> bool:
        """Whether the rules allow it, and it is more than a copy of a column or another formula."""
        own, *rest = standard(self._sample.block([tree, *sorted(columns(tree)), *others]))
        copies = any(abs(own @ other) > _COPY * len(own) for other in rest)
        return is_feature(tree) and not copies and self._allowed([*others, tree])

    def _revised(self, chosen: Sequence[Tree]) -> list[Tree]:
        """Drop what later terms have made useless, and refit the rest beside each other."""
        kept = list(chosen)
        for tree in chosen:
            others = [other for other in kept if other != tree]
            scorer = self._beside(others)
            if scorer.merits([tree])[0] <= _ENOUGH:
                kept = others
                continue
            better = self._improved(tree, scorer, others) if others else tree
            # Algebra ignores undefined values, so its result must prove itself too.
            forms = [better, *filter(is_feature, [stripped(simplified(better))])]
            kept[kept.index(tree)] = forms[int(scorer.merits(forms).argmax())]
        return kept

    def _shortcuts(self, pool: Sequence[Tree], terms: Sequence[Tree]) -> list[Tree]:
        """Choose shortcuts by forward selection, in which the plain columns compete too."""
        sample, Y = self._sample, self._sample.Y
        simple = [tree for tree in pool if len(columns(tree)) == 1]
        trees = [*sample.values, *simple, *screen.strong_pairs(sample)]
        block, known = standard(sample.block(trees)), sample.bare().design(terms)
        costs = math.log(max(sample.n_choices, 4)) * np.array([len(columns(t)) for t in trees])
        costs += penalties(trees, sample) / 20  # Ties go to the shorter.
        chosen: list[Tree] = []
        while len(terms) + len(chosen) < self._most and not self.clock.expired:
            merits = LinearBaseline(known, Y, self._deadline).evidence(block) - costs
            ranked, others = (trees[at] for at in _above(merits, self._bar)), [*terms, *chosen]
            allowed = (t for t in ranked if isinstance(t, str) or self._is_admissible(t, others))
            if (best := next(allowed, None)) is None:
                break
            known, costs[trees.index(best)] = np.vstack([known, block[trees.index(best)]]), math.inf
            chosen += [] if isinstance(best, str) else [best]
        return chosen


def _above(merits: Floats, least: float) -> list[int]:
    """Return the positions of the merits above `least`, best first."""
    return list(np.argsort(-merits, kind="stable")[: (merits > least).sum()].tolist())


def weighted_sums(sample: SearchRows, beside: Sequence[Tree], allowed: Allowed) -> list[Tree]:
    """Return a short weighted sum of columns for the target, or one for each common class."""
    Y, found = sample.Y, list[Tree]()
    commonest = np.argsort(-Y.sum(axis=0), kind="stable")[:_CLASSES]
    known = sample.bare().design(beside)
    for target in [Y] if Y.shape[1] < 3 else [np.c_[1 - Y[:, k], Y[:, k]] for k in commonest]:
        weights = _sum_weights(sample, known, target, allowed, [*beside, *found])
        if len(weights) > 1:
            found.append(_written(weights))
    return found


def _sum_weights(
    sample: SearchRows, known: Floats, Y: Floats, allowed: Allowed, others: Sequence[Tree]
) -> dict[str, float]:
    """Return each chosen column's weight. The first two must be beyond chance."""
    names = [name for name, values in sample.values.items() if np.abs(values).max() < LARGEST]
    raw, by_chance = sample.block(names), math.log(sample.n_choices)
    block, picked = z_scores(raw, sample.n_train), list[int]()
    while True:
        baseline = LinearBaseline(np.vstack([known, block[picked]]), Y)
        least = _SUM_EVIDENCE if len(picked) > 1 else by_chance / (1 + len(picked))
        ranked = (at for at in _above(baseline.evidence(block), least) if at not in picked)
        fitting = (at for at in ranked if allowed([*others, *(names[j] for j in (*picked, at))]))
        if len(picked) == _ADDENDS or (best := next(fitting, None)) is None:
            weights = baseline.coefficients[1 + len(known) :, -1] / raw[picked].std(axis=1)
            return {names[at]: float(weight) for at, weight in zip(picked, weights, strict=True)}
        picked.append(best)


def _written(weights: dict[str, float]) -> Tree:
    """Write the sum as a tree, scaled so that the first column has the weight 1."""
    (first, unit), *rest = weights.items()
    total: Tree = first
    for name, weight in rest:
        term = tidy(call("*", rounded(abs(weight / unit), 3), name))
        total = call("+" if weight * unit > 0 else "-", total, term)
    return total
