"""Local search on one formula: edits that make it fit better, and edits that make it simpler."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.merit import MOST_NODES, MeritScorer
from fsconstraints.engineer.scaling import rounded
from fsconstraints.engineer.trees import (
    BINARY,
    Operation,
    Tree,
    TreeEvaluator,
    call,
    columns,
    filled,
    is_feature,
    replaced_at,
    stripped,
    tidy,
    walk,
)
from fsconstraints.engineer.tuning import tuned

_ANY = "\0"
_MOST_EDITS, _POLES = 3, 150
_LEVEL, _LEVEL_PER_ROW, _LEVEL_SHARE = 1.5, 0.001, 0.1
"""Fits are level if their evidence differs by chance, or by 0.2% of the squared error. In either
case the difference must be a small share of the formula's evidence."""


def improved(tree: Tree, scorer: MeritScorer, allowed: Callable[[Tree], bool]) -> Tree:
    """Refine a formula. Its shape is edited first, as coefficients could hide a wrong shape."""
    may_be_law = not scorer.guarded or scorer.sample.is_law(tree)
    with_poles = _with_two_poles(tree, scorer) if may_be_law else ()
    forms = [tree, *(tuned(form, scorer) for form in with_poles)]
    for _ in range(_MOST_EDITS):
        if (better := _best_neighbour(forms[0], scorer, allowed)) == forms[0]:
            break
        forms[0] = better
    best = stripped(tuned(forms[0], scorer))
    if is_feature(best) and allowed(best):  # Tuning may flatten a curve into a copy of its column.
        forms.append(best)
    return forms[int(scorer.merits(forms).argmax())]


def plainest(tree: Tree, scorer: MeritScorer, allowed: Callable[[Tree], bool]) -> Tree:
    """Drop steps and columns, and round constants, for as long as the fit stays level."""
    sample = scorer.sample
    full = float(scorer.evidence(sample.block([tree]))[0])
    least = full - min(max(_LEVEL, _LEVEL_PER_ROW * sample.n_train), _LEVEL_SHARE * full)
    middles = {name: rounded(float(np.median(sample.values[name])), 2) for name in columns(tree)}
    while True:
        forms = dict.fromkeys(filter(is_feature, map(stripped, _plainer(tree, middles))))
        if isinstance(tree, Operation) and len(tree.args) == 1 and len(columns(tree)) > 1:
            forms[tree.args[0]] = None  # It may be a bare sum, which `stripped` would take apart.
        safe = [form for form in forms if _length(form) < _length(tree) and sample.is_safe(form)]
        evidence = scorer.evidence(sample.block(safe))
        level = [at for at in np.argsort(-evidence, kind="stable") if evidence[at] >= least]
        ranked = sorted((safe[at] for at in level), key=_length)
        if (plainer := next(filter(allowed, ranked), None)) is None:
            return tree
        tree = plainer


def _plainer(tree: Tree, middles: Mapping[str, float]) -> Iterator[Tree]:
    for path, part in walk(tree):
        if isinstance(part, float):
            yield from (replaced_at(tree, path, rounded(part, n)) for n in range(1, _digits(part)))
        elif isinstance(part, Operation):
            yield from (replaced_at(tree, path, operand) for operand in part.args)
        elif len(columns(tree)) > 1:  # A column of noise may have stood in for a constant.
            yield replaced_at(tree, path, middles[part])


def _length(tree: Tree) -> tuple[int, int, int]:
    """Return the number of parts, of columns, and of significant digits in the constants."""
    parts = [part for _, part in walk(tree)]
    digits = sum(_digits(part) for part in parts if isinstance(part, float))
    return len(parts), len(columns(tree)), digits


def _digits(number: float) -> int:
    return next((n for n in range(1, 17) if rounded(number, n) == number), 17)


def _with_two_poles(tree: Tree, scorer: MeritScorer) -> Iterator[Tree]:
    """For a formula of one column, yield its best `1 / (x * (x - c))`, which no edit reaches."""
    name, *others = columns(tree)
    if others:
        return
    values = scorer.sample.values[name]
    template = call("/", 1.0, call("*", name, call("-", name, _ANY)))

    def best_of(poles: Floats) -> tuple[float, float]:
        evidence = scorer.evidence(TreeEvaluator({name: values, _ANY: poles[:, None]})(template))
        return float(poles[evidence.argmax()]), float(evidence.max())

    grid = np.quantile(values, np.linspace(0, 1, _POLES))
    order = values.argsort(kind="stable")
    jumps = np.abs(np.diff(scorer.baseline.residuals[order, 0])).argsort(kind="stable")[-10:]
    at_jumps = (values[order[jumps]] + values[order[jumps + 1]]) / 2
    pole, _ = best_of(np.r_[grid, -grid[:: _POLES // 10], at_jumps])
    pole, evidence = best_of(pole + np.linspace(-2, 2, 41) * np.ptp(grid) / _POLES)
    if evidence > scorer.evidence(scorer.sample.block([tree]))[0]:
        yield tidy(filled(template, {_ANY: rounded(pole, 3)}))


def _best_neighbour(tree: Tree, scorer: MeritScorer, allowed: Callable[[Tree], bool]) -> Tree:
    """Return the best allowed formula one edit away, or `tree` if none is clearly better."""
    values = scorer.sample.values
    evaluate = TreeEvaluator(values | {_ANY: np.array(list(values.values()))})
    names, found = list(values), list(_reshaped(tree))
    own = [names.index(name) for name in sorted(columns(tree))]
    for template in _widened(tree):
        evidence = scorer.evidence(evaluate(template))
        best = {int(evidence.argmax()), own[evidence[own].argmax()]}
        found += (filled(template, {_ANY: names[at]}) for at in sorted(best))
    trees = list(dict.fromkeys([tree, *filter(is_feature, map(stripped, found))]))
    merits = scorer.merits(trees)
    better = np.argsort(-merits, kind="stable")[: (merits > merits[0] + 0.1).sum()]
    return next(filter(allowed, (trees[at] for at in better)), tree)


def _widened(tree: Tree) -> Iterator[Tree]:
    """Yield the trees in which a placeholder for any column replaces or joins one part."""
    parts = [(path, part) for path, part in walk(tree) if not isinstance(part, float)]
    for path, part in parts:
        if isinstance(part, str):
            yield replaced_at(tree, path, _ANY)
        if len(parts) + 2 <= MOST_NODES:
            in_product = (
                isinstance(parent := dict(parts)[path[:-1]], Operation) and parent.op in "*/"
            )
            operators = "*/" if not path else "+-" if in_product else BINARY
            yield from (replaced_at(tree, path, call(op, part, _ANY)) for op in operators)


def _reshaped(tree: Tree) -> Iterator[Tree]:
    """Yield the trees in which one part gains a function, or loses or changes its operator."""
    for path, part in walk(tree):
        if isinstance(part, float):
            continue
        forms: list[Tree] = [call(op, part) for op in ("log", "sqrt", "square", "abs")]
        forms.append(call("/", 1.0, part))
        if isinstance(part, Operation):
            forms += part.args
            if part.op == "square":
                forms += (call("*", part.args[0], name) for name in sorted(columns(part)))
            if part.op in BINARY:
                orders = part.args, part.args[::-1]
                forms += (Operation(op, order) for op in BINARY for order in orders)
        yield from (replaced_at(tree, path, form) for form in forms)
