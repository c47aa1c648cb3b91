"""Improves one formula step by step, trying every column at each place at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.merit import MOST_NODES, Scales, rounded
from fsconstraints.engineer.trees import (
    BINARY,
    Call,
    Evaluator,
    Tree,
    call,
    columns,
    filled,
    grafted,
    tidy,
    walk,
)
from fsconstraints.engineer.tuning import tuned

_ANY = "\0"
_STEPS, _POLES = 3, 150


def essence(tree: Tree) -> Tree:
    """The tree without an outer scale, offset or plain column, which any model adds by itself."""
    match tree := tidy(tree):
        case Call("+" | "-", (Call() as inner, str() | float()) | (str() | float(), inner)):
            return essence(inner)
        case Call("*", (float(), inner)) | Call("/", (inner, float())):
            return essence(inner)
        case Call("/", (float(), inner)):
            return call("/", 1.0, inner)
    return tree


def is_feature(tree: Tree) -> bool:
    """A sum of two formulas reads better as two features."""
    return isinstance(tree, Call) and tree.op not in "+-" and bool(columns(tree))


def improved(tree: Tree, scales: Scales, allowed: Callable[[Tree], bool]) -> Tree:
    """Shapes are tried before coefficients, which could patch up a wrong shape."""
    forms = [tree, *(tuned(form, scales) for form in _with_two_poles(tree, scales))]
    for _ in range(_STEPS):
        if (better := _best_neighbour(forms[0], scales, allowed)) == forms[0]:
            break
        forms[0] = better
    forms += filter(is_feature, [essence(tuned(forms[0], scales))])
    return forms[int(scales.merits(forms).argmax())]


def _with_two_poles(tree: Tree, scales: Scales) -> Iterator[Tree]:
    """For a formula of one column, its best `1 / (x * (x - c))`. No small step leads there."""
    name, *others = columns(tree)
    if others:
        return
    values = scales.sample.values[name]
    template = call("/", 1.0, call("*", name, call("-", name, _ANY)))

    def best_of(poles: Floats) -> tuple[float, float]:
        evidence = scales.evidence(Evaluator({name: values, _ANY: poles[:, None]})(template))
        return float(poles[evidence.argmax()]), float(evidence.max())

    grid = np.quantile(values, np.linspace(0, 1, _POLES))
    order = values.argsort(kind="stable")
    jumps = np.abs(np.diff(scales.head.residuals[order, 0])).argsort(kind="stable")[-10:]
    at_jumps = (values[order[jumps]] + values[order[jumps + 1]]) / 2
    pole, _ = best_of(np.r_[grid, -grid[:: _POLES // 10], at_jumps])
    pole, evidence = best_of(pole + np.linspace(-2, 2, 41) * np.ptp(grid) / _POLES)
    if evidence > scales.evidence(scales.sample.block([tree]))[0]:
        yield tidy(filled(template, {_ANY: rounded(pole, 3)}))


def _best_neighbour(tree: Tree, scales: Scales, allowed: Callable[[Tree], bool]) -> Tree:
    values = scales.sample.values
    evaluate = Evaluator(values | {_ANY: np.array(list(values.values()))})
    names, found = list(values), list(_reshaped(tree))
    own = [names.index(name) for name in sorted(columns(tree))]
    for template in _widened(tree):
        evidence = scales.evidence(evaluate(template))
        best = {int(evidence.argmax()), own[evidence[own].argmax()]}
        found += (filled(template, {_ANY: names[at]}) for at in sorted(best))
    trees = list(dict.fromkeys([tree, *filter(is_feature, map(essence, found))]))
    merits = scales.merits(trees)
    better = np.argsort(-merits, kind="stable")[: (merits > merits[0] + 0.1).sum()]
    return next(filter(allowed, (trees[at] for at in better)), tree)


def _widened(tree: Tree) -> Iterator[Tree]:
    parts = [(path, part) for path, part in walk(tree) if not isinstance(part, float)]
    for path, part in parts:
        if isinstance(part, str):
            yield grafted(tree, path, _ANY)
        if len(parts) + 2 <= MOST_NODES:
            in_product = bool(path) and _parent(tree, path).op in "*/"
            operators = "*/" if not path else "+-" if in_product else BINARY
            yield from (grafted(tree, path, call(op, part, _ANY)) for op in operators)


def _parent(tree: Tree, path: tuple[int, ...]) -> Call:
    assert isinstance(tree, Call)
    return _parent(tree.args[path[0]], path[1:]) if path[1:] else tree


def _reshaped(tree: Tree) -> Iterator[Tree]:
    for path, part in walk(tree):
        if isinstance(part, float):
            continue
        forms: list[Tree] = [call(op, part) for op in ("log", "sqrt", "square", "abs")]
        forms.append(call("/", 1.0, part))
        if isinstance(part, Call):
            forms += part.args
            if part.op == "square":
                forms += (call("*", part.args[0], name) for name in sorted(columns(part)))
            if part.op in BINARY:
                orders = part.args, part.args[::-1]
                forms += (Call(op, order) for op in BINARY for order in orders)
        yield from (grafted(tree, path, form) for form in forms)
