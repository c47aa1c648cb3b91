"""Subexpressions that recur across a population."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from fsconstraints.engineer.trees import BINARY, Call, Tree, columns, tidy, walk


def skeleton(tree: Tree) -> Tree:
    """The tree without its constants, so that `2 * a / (b + 3)` and `a / b` are one pattern."""
    if not isinstance(tree, Call):
        return tree
    operands = tuple(map(skeleton, tree.args))
    varying = [operand for operand in operands if not isinstance(operand, float)]
    if tree.op in BINARY and len(varying) == 1:
        inverted = tree.op == "/" and varying[0] is operands[1]
        return Call("/", (1.0, varying[0])) if inverted else varying[0]
    return tidy(Call(tree.op, operands))


def mined(importance: Mapping[Tree, float], count: int) -> list[Tree]:
    """The leading patterns of two or more columns. Each tree that has one adds its importance."""
    weight: defaultdict[Tree, float] = defaultdict(float)
    uses: Counter[Tree] = Counter()
    for tree, amount in importance.items():
        parts = (part for _, part in walk(skeleton(tree)) if len(columns(part)) > 1)
        for pattern in dict.fromkeys(parts):
            weight[pattern] += max(amount, 0)
            uses[pattern] += 1
    recurring = (pattern for pattern in weight if uses[pattern] > 1)
    return sorted(recurring, key=lambda pattern: -weight[pattern])[:count]
