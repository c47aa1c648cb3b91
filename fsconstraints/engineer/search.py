"""One search: evolve candidates, mine their patterns, then choose and refine a few in turn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.engineer import by_category, screen
from fsconstraints.engineer.evolution import Evolution, mined
from fsconstraints.engineer.merit import MeritScorer, above, penalties
from fsconstraints.engineer.refinement import improved, plainest
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.source_rules import Allowed
from fsconstraints.engineer.sums import weighted_sums
from fsconstraints.engineer.tree_features import tree_features
from fsconstraints.engineer.trees import (
    BY_CATEGORY,
    MISSING,
    Tree,
    call,
    columns,
    is_feature,
    numeric_columns,
    operations,
    stripped,
)
from fsconstraints.runtime.clock import Clock

_PATTERNS, _REFINED = 20, 3
_ENOUGH, _PROMISING = -0.5, -4.0
"""The least merit that a term ever needs, and that from which a candidate is refined."""
_MINOR, _MINOR_SHARE = 2.0, 0.3
"""A minor term needs this evidence and, if it has two columns, this share of its penalty."""
_SETTLED = 0.05
"""If the terms leave less than this share of the linear model's error, they need no helpers."""
_COPY = 0.995


class Candidates(NamedTuple):
    """The formulas of one search, by kind. Within a kind, the best comes first."""

    terms: tuple[Tree, ...] = ()
    """They tell a linear model what no weighted sum of the columns can."""
    for_trees: tuple[Tree, ...] = ()
    sums: tuple[Tree, ...] = ()
    """Weighted sums of columns, which help some models and mislead others."""
    minor: tuple[Tree, ...] = ()
    """Short terms with weaker evidence, each of which adds a little to the `terms`."""
    curves: tuple[Tree, ...] = ()
    """Functions of one column, to be used without the other kinds. Trees hardly notice them."""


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

    def run(self, rng: np.random.Generator) -> Candidates:
        scorer = self._beside([])
        unary = list(screen.unary_candidates(self._sample))
        seeds = [*unary, *self._pairs.best(scorer.baseline.residuals)]
        self._deadline.check()
        importance = Evolution(scorer, rng).run(seeds, self.clock.share(0.3))
        flags = [call(MISSING, name) for name, gaps in self._sample.gaps.items() if gaps.any()]
        offered = [*seeds, *importance, *mined(importance, _PATTERNS), *flags]
        pool = list(dict.fromkeys(filter(is_feature, map(stripped, offered))))
        self._deadline.check()
        law = self._law(pool)
        pool += by_category.relative_to_means(self._sample, self._sample.values)
        pool = [*filter(self._sample.guard.is_smooth, pool), *law]
        terms = tuple(self._revised(self._terms(pool, scorer)))
        self._deadline.check()
        for_trees = tree_features(self._sample, terms, self._is_admissible, self.clock)
        left, plain = (np.square(s.baseline.residuals).sum() for s in (self._beside(terms), scorer))
        if left < _SETTLED * plain:
            return Candidates(terms, tuple(for_trees))
        sums = weighted_sums(self._sample, terms, self._allowed)
        minor = self._minor([*unary, *flags], terms, for_trees, paired=True)
        curves = [tree for tree in terms if len(columns(tree)) == 1]
        curves += self._minor([*unary, *flags], curves, [], paired=False)
        return Candidates(terms, *map(tuple, (for_trees, sums, minor, curves)))

    def _beside(self, trees: Sequence[Tree]) -> MeritScorer:
        self._deadline.check()
        return MeritScorer(self._sample, trees, self._deadline)

    def _law(self, pool: Sequence[Tree]) -> list[Tree]:
        """If the target soars, search without the guard for a formula whose pole it shares."""
        if not len(self._sample.peaks):
            return []
        scorer = self._beside([])
        scorer.guarded = False
        best = self._best((pool[at] for at in above(scorer.merits(pool), _PROMISING)), scorer, [])
        return [best] if best is not None and self._sample.is_safe(best) else []

    def _terms(self, pool: Sequence[Tree], scorer: MeritScorer) -> list[Tree]:
        """Choose terms by forward selection, beside all the table's columns."""
        block, costs = standard(self._sample.block(pool)), penalties(pool, self._sample)
        chosen: list[Tree] = []
        while len(chosen) < self._most:
            fresh = self._pairs.best(scorer.baseline.residuals) if chosen else []
            factors = [*self._sample.values, *filter(_is_editable, chosen)]
            fresh += by_category.slopes(self._sample, factors, scorer.baseline)
            merits = np.r_[scorer.baseline.evidence(block) - costs, scorer.merits(fresh)]
            trees = [*pool, *fresh]
            best = self._best((trees[at] for at in above(merits, _PROMISING)), scorer, chosen)
            if best is None or best in chosen:
                break
            chosen.append(best)
            if self.clock.expired:
                break
            scorer = self._beside(chosen)
        return chosen

    def _minor(
        self, pool: Sequence[Tree], terms: Sequence[Tree], others: Sequence[Tree], paired: bool
    ) -> list[Tree]:
        """Go on from `terms` at a lower bar, with short formulas that are not refined.

        So low a bar would let noise in, and so a doubtful column needs a term that vouches for it.
        """
        sample, chosen = self._sample, list(terms)
        doubtful = sample.doubtful.difference(*map(columns, terms))
        while len(chosen) < self._most and not self.clock.expired:
            scorer, trees = self._beside(chosen), list(pool)
            if paired:
                trees += self._pairs.best(scorer.baseline.residuals)
                trees += by_category.slopes(sample, list(sample.values), scorer.baseline)
            trees = [t for t in trees if len(columns(t)) < 3 and doubtful.isdisjoint(columns(t))]
            trees = list(filter(sample.guard.is_smooth, trees))
            costs = np.where([len(columns(t)) > 1 for t in trees], penalties(trees, sample), 0)
            merits = scorer.evidence(sample.block(trees)) - _MINOR_SHARE * costs
            ranked = (trees[at] for at in above(merits, _MINOR))
            best = next((t for t in ranked if self._is_admissible(t, [*chosen, *others])), None)
            if best is None:
                break
            chosen.append(best)
        return chosen[len(terms) :]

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
        return next((found[at] for at in above(merits, max(self._bar, _ENOUGH))), None)

    def _improved(self, tree: Tree, scorer: MeritScorer, others: Sequence[Tree]) -> Tree:
        self._deadline.check()
        if self.clock.expired or not _is_editable(tree):
            return tree
        return improved(tree, scorer, lambda new: self._is_admissible(new, others))

    def _is_admissible(self, tree: Tree, others: Sequence[Tree]) -> bool:
        """Whether the rules allow it, and it is more than a copy of a column or another formula."""
        own, *rest = standard(self._sample.block([tree, *numeric_columns(tree), *others]))
        copies = any(abs(own @ other) > _COPY * len(own) for other in rest)
        return tree not in others and not copies and self._allowed([*others, tree])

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
            kept[kept.index(tree)] = self._plainest(better, scorer, others)
        return kept

    def _plainest(self, tree: Tree, scorer: MeritScorer, others: Sequence[Tree]) -> Tree:
        if not _is_editable(tree):
            return tree
        return plainest(tree, scorer, lambda new: self._is_admissible(new, others))


def _is_editable(tree: Tree) -> bool:
    """Whether the formula is plain arithmetic on columns, which is all that refinement can edit."""
    return not operations(tree, MISSING, *BY_CATEGORY)
