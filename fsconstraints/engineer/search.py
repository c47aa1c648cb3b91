"""One search: evolve candidates, mine their patterns, then choose and refine a few in turn."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fsconstraints.engineer import patterns, screen
from fsconstraints.engineer.algebra import simplified
from fsconstraints.engineer.evolution import Evolution
from fsconstraints.engineer.growth import essence, improved, is_feature
from fsconstraints.engineer.head import Head
from fsconstraints.engineer.merit import Scales, price_list
from fsconstraints.engineer.sample import Sample
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.sums import weighted_sums
from fsconstraints.engineer.trees import MISSING, Call, Tree, call, columns
from fsconstraints.runtime.clock import Clock

Allowed = Callable[[Sequence[Tree]], bool]
"""Whether the rules allow these formulas together."""

_PATTERNS, _REFINED = 20, 3
_ENOUGH, _PROMISING = -0.5, -4.0
"""The least merit that a term ever needs, and that from which a candidate is refined."""
_COPY = 0.995


@dataclass(frozen=True)
class Found:
    """Formulas of three kinds. Which of them help depends on the model."""

    terms: Sequence[Tree] = ()
    """They tell what no weighted sum of the columns can."""
    sums: Sequence[Tree] = ()
    """Weighted sums. Fitted to the rows that a model will learn from, they can mislead it."""
    shortcuts: Sequence[Tree] = ()
    """They tell more than any one column does, so a model needs fewer rows to find the signal."""

    def choices(self) -> list[tuple[Tree, ...]]:
        """From none to the most."""
        terms = tuple(self.terms)
        return [(), terms, (*terms, *self.sums), (*terms, *self.shortcuts)]


class Search:
    """When `clock` ends it finishes with what it has. When `deadline` does, it gives up."""

    def __init__(
        self,
        sample: Sample,
        most: int,
        allowed: Allowed,
        clock: Clock,
        deadline: Clock | None = None,
    ) -> None:
        self._deadline = deadline or Clock()
        self._deadline.check()
        self._sample, self._most, self._allowed, self._clock = sample, most, allowed, clock
        self._pairs = screen.Pairs(sample)
        self._bar = math.log(sample.n_train / 1000) / 2
        """The merit needed. Few rows prove little, and the gate has the last word."""

    def run(self, rng: np.random.Generator, with_sums: bool) -> Found:
        scales = self._beside([])
        seeds = [*screen.bends(self._sample), *self._pairs.best(scales.head.residuals)]
        self._deadline.check()
        importance = Evolution(scales, rng).run(seeds, self._clock.share(0.3))
        offered = [*seeds, *importance, *patterns.mined(importance, _PATTERNS)]
        offered += (call(MISSING, name) for name, gaps in self._sample.gaps.items() if gaps.any())
        pool = list(dict.fromkeys(filter(is_feature, map(essence, offered))))
        self._deadline.check()
        terms = self._revised(self._terms(pool, scales))
        self._deadline.check()
        sums = weighted_sums(self._sample, terms, self._allowed) if with_sums else []
        return Found(terms, sums[: self._most - len(terms)], self._shortcuts(pool, terms))

    def _beside(self, trees: Sequence[Tree]) -> Scales:
        self._deadline.check()
        return Scales.beside(self._sample, trees, self._deadline)

    def _terms(self, pool: Sequence[Tree], scales: Scales) -> list[Tree]:
        """By forward selection beside all the table's columns."""
        block, prices = standard(self._sample.block(pool)), price_list(pool, self._sample)
        chosen: list[Tree] = []
        while len(chosen) < self._most:
            fresh = self._pairs.best(scales.head.residuals) if chosen else []
            merits = np.r_[scales.head.evidence(block) - prices, scales.merits(fresh)]
            order = np.argsort(-merits, kind="stable")[: (merits > _PROMISING).sum()]
            trees = [*pool, *fresh]
            best = self._best((trees[at] for at in order), scales, chosen)
            if best is None or best in chosen:
                break
            chosen.append(best)
            if self._clock.expired:
                break
            scales = self._beside(chosen)
        return chosen

    def _best(self, ranked: Iterable[Tree], scales: Scales, chosen: Sequence[Tree]) -> Tree | None:
        """Refines the leading candidates that differ in their columns, and takes the best."""
        starts: dict[frozenset[str], Tree] = {}
        for tree in ranked:
            if columns(tree) not in starts and self._fits(tree, chosen):
                starts[columns(tree)] = tree
            if len(starts) == _REFINED:
                break
        found = [self._improved(tree, scales, chosen) for tree in starts.values()]
        merits = scales.merits(found)
        return (
            found[int(merits.argmax())]
            if found and merits.max() > max(self._bar, _ENOUGH)
            else None
        )

    def _improved(self, tree: Tree, scales: Scales, others: Sequence[Tree]) -> Tree:
        self._deadline.check()
        if self._clock.expired or (isinstance(tree, Call) and tree.op == MISSING):
            return tree
        return improved(tree, scales, lambda new: self._fits(new, others))

    def _fits(self, tree: Tree, others: Sequence[Tree]) -> bool:
        """Whether the rules allow it, and it is more than a copy of a column or another formula."""
        own, *rest = standard(self._sample.block([tree, *sorted(columns(tree)), *others]))
        copies = any(abs(own @ other) > _COPY * len(own) for other in rest)
        return is_feature(tree) and not copies and self._allowed([*others, tree])

    def _revised(self, chosen: Sequence[Tree]) -> list[Tree]:
        """Drops what later terms have made idle, and refits the rest beside each other."""
        kept = list(chosen)
        for tree in chosen:
            others = [other for other in kept if other != tree]
            scales = self._beside(others)
            if scales.merits([tree])[0] <= _ENOUGH:
                kept = others
                continue
            better = self._improved(tree, scales, others) if others else tree
            # Algebra ignores undefined values, so its result must prove itself too.
            forms = [better, *filter(is_feature, [essence(simplified(better))])]
            kept[kept.index(tree)] = forms[int(scales.merits(forms).argmax())]
        return kept

    def _shortcuts(self, pool: Sequence[Tree], terms: Sequence[Tree]) -> list[Tree]:
        """By forward selection from nothing, in which the plain columns compete too."""
        sample, Y = self._sample, self._sample.Y
        simple = [tree for tree in pool if len(columns(tree)) == 1]
        trees = [*sample.values, *simple, *screen.strong_pairs(sample)]
        block, known = standard(sample.block(trees)), sample.bare().design(terms)
        prices = math.log(max(sample.n_choices, 4)) * np.array([len(columns(t)) for t in trees])
        prices += price_list(trees, sample) / 20  # Ties go to the shorter.
        chosen: list[Tree] = []
        while len(terms) + len(chosen) < self._most and not self._clock.expired:
            merits = Head(known, Y, self._deadline).evidence(block) - prices
            order = np.argsort(-merits, kind="stable")[: (merits > self._bar).sum()]
            others = [*terms, *chosen]
            fitting = (i for i in order if i < len(sample.values) or self._fits(trees[i], others))
            if (at := next(fitting, None)) is None:
                break
            known, prices[at] = np.vstack([known, block[at]]), math.inf
            chosen += [trees[at]] * bool(at >= len(sample.values))
        return chosen
