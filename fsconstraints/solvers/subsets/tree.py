"""One tree of the subset search: its arrays, its batches of work, and how it is split."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Ints
from fsconstraints.evaluation.linear.design import Regression, Workspace
from fsconstraints.solvers.kernel import state as main
from fsconstraints.solvers.kernel.tree import Matrix, Tree
from fsconstraints.solvers.objective import Objective, RowStore
from fsconstraints.solvers.subsets import state as s
from fsconstraints.solvers.subsets.branching import SearchNode, advance
from fsconstraints.solvers.subsets.levels import JITTER, invert

MOST_CELLS = 200_000_000
"""For the matrices of all levels. Beyond this, least squares is searched without them."""
_MOST_COEFFICIENTS = 400
_MOST_HESSIAN_WORK = 4e9


class SubsetTree(Tree):
    """The sets with `low` to `high` features in which the `units` hold, valued by their fit."""

    def __init__(
        self,
        n_variables: int,
        matrix: Matrix,
        units: Sequence[int],
        size: tuple[int, int],
        objective: Objective,
        clashes: RowStore | None,
        batch: int,
    ) -> None:
        super().__init__(n_variables, matrix, units, size, objective, clashes, 1)
        assert objective.fit is not None
        design, self._scale = objective.fit.design, objective.fit.scale
        self._objective, self._size, self._batch = objective, size, batch
        n, value = len(objective.linear), self._trail.value
        columns = np.flatnonzero(value[design.owner] != 0)
        widths = np.sort(np.diff(design.start)[value[:n] != 0])[::-1]
        depth, most = min(size[1], len(widths)) + 2, int(widths[: max(size[1], 2)].sum())
        self.cells = depth * len(columns) ** 2
        if self.cells > MOST_CELLS:
            design = design._replace(gram=np.empty((0, 0)), cross=np.empty((0, 0)))
        outputs, n_rows = design.Y.shape
        together = min(_MOST_COEFFICIENTS, math.isqrt(int(_MOST_HESSIAN_WORK / n_rows))) // outputs
        together = 0 if len(design.gram) else min(together, len(columns) + 1)
        self._design, self._work = design, Workspace.of(design, max(together, most + 1), most)
        convexity = objective.fit.convexity if len(design.gram) else 2 * design.ridge
        self._levels = _levels(design, columns, depth, most, together, convexity)
        self._levels.numbers[0, s.BOUND] = objective.most
        self._node_scratch = s.NodeScratch(
            np.empty(n),
            np.empty(max(n, len(columns)) + 1, np.int64),
            np.empty(n + 1, np.int64),
            np.empty(n + 1),
            np.empty((3 + outputs, len(columns))),
            np.empty(most + 1, np.int64),
            np.empty(most + 1, np.int64),
            np.empty((most + outputs + 1, most + 1)),
            np.empty((len(columns), most + 1)),
            np.array([-math.inf]),
        )
        room = n + batch
        self._found = main.Solutions(
            np.empty(room),
            np.zeros(room + 1, np.int64),
            np.empty(room * (min(size[1], n) + n_variables - n), np.int64),
        )

    @property
    def work(self) -> int:
        return super().work + int(self._work.counter[0])

    @property
    def doubt(self) -> float:
        """The highest value that a set could have whose fit did not converge."""
        return float(self._node_scratch.doubt[0])

    @property
    def bound(self) -> float:
        """No set that is still to be found is worth more."""
        if self.closed:
            return -math.inf
        depth, numbers = self._trail.at[main.DEPTH], self._levels.numbers
        return float(numbers[:depth, s.OTHER_BOUND].max(initial=numbers[depth, s.BOUND]))

    def advance(self, need: float, climb: bool, work: int) -> main.Solutions:
        """Search on for about this much work. What is returned is valid until the next call."""
        trail, found = self._trail, self._found
        trail.level[main.NEED], trail.at[main.N_FOUND] = need, 0
        status = advance(
            SearchNode(
                self._design, self._scale, trail, self._rows, self._pairs(), self._levels,
                self._node_scratch, self._work, found, bool(climb), self.work + work,
            )
        )  # fmt: skip
        self.closed = status == main.CLOSED
        if status == s.NEEDS_INVERSE:
            self._invert(int(trail.at[main.DEPTH]))
        count = trail.at[main.N_FOUND]
        return main.Solutions(found.value[:count], found.end[: count + 1], found.variables)

    def split(self, need: float) -> SubsetTree | None:
        """Give away the open branch that is nearest to the root, as a tree of its own."""
        trail, levels = self._trail, self._levels
        bounds = levels.numbers[: trail.at[main.DEPTH], s.OTHER_BOUND]
        if self.closed or not (bounds >= need).any():
            return None
        d = int((bounds >= need).argmax())
        decided = trail.order[: levels.counts[d, s.MARK]]
        units = np.where(trail.value[decided] == 1, decided + 1, -decided - 1).tolist()
        units.append(-int(levels.counts[d, s.FEATURE]) - 1)
        size = max(self._size[0], d + 1), self._size[1]  # The set of d features has been tried.
        rules = len(trail.value), self._matrix, units, size
        part = SubsetTree(*rules, self._objective, self._clashes, self._batch)
        part._levels.numbers[0, s.BOUND], bounds[d] = bounds[d], -math.inf
        return part

    def _invert(self, d: int) -> None:
        from scipy.linalg import lapack

        levels, outputs = self._levels, len(self._design.Y)
        width, vectors = levels.counts[d, s.WIDTH], levels.vectors[d]
        matrix = levels.covariance[d, :width, :width].copy()
        matrix[np.diag_indices(width)] += JITTER
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        if failed:
            invert(self._design, levels, d, self._node_scratch.shrunk[0])
            return
        cross = vectors[s.CROSS : s.CROSS + outputs, :width]
        half = lapack.dtrtrs(factor, cross.T, trans=1)[0]
        levels.numbers[d, s.FLOOR] = levels.numbers[d, s.LOSS] - (half**2).sum()
        vectors[s.CROSS + outputs :, :width] = lapack.dtrtrs(factor, half)[0].T
        levels.inverse[d, :width, :width] = lapack.dpotri(factor, overwrite_c=True)[0].T
        vectors[s.PEAK, :width] = levels.inverse[d].diagonal()[:width]
        levels.counts[d, s.INVERTED] = 1


def _levels(
    design: Regression, columns: Ints, depth: int, most: int, together: int, convexity: float
) -> s.Levels:
    """The root, and room for `most` chosen columns and for Newton fits of `together` columns."""
    width, outputs, has_gram = len(columns), len(design.Y), len(design.gram) > 0
    side = width if has_gram else together
    levels = s.Levels(
        np.zeros((depth, s.N_COUNTS), np.int64),
        np.zeros((depth, s.N_NUMBERS)),
        np.empty((depth, width), np.int64),
        np.empty((depth, len(design.X)), np.int64),
        np.zeros((depth, s.CROSS + 2 * outputs, width)),
        np.empty((depth, width * has_gram, width * has_gram)),
        np.empty((depth, side, side)),
        np.zeros((depth, (most + 1) * outputs)),
        np.empty((depth, len(design.X)), np.int64),
        np.empty((depth, together * outputs, together * outputs)),
        np.empty((depth, together * outputs)),
        float(convexity),
    )
    levels.counts[0, s.WIDTH], levels.counts[0, s.ANCHOR] = width, -1
    levels.numbers[0, s.LOSS], levels.numbers[0, s.TARGET_ERROR] = design.null, 1
    levels.column[0], levels.place[0, columns] = columns, np.arange(width)
    levels.own[0, : len(design.intercepts)] = design.intercepts
    levels.vectors[0, s.VARIANCE], levels.vectors[0, s.ERROR] = 1 + design.ridge, 1
    if has_gram:
        whole = width == len(design.gram)
        levels.covariance[0] = design.gram if whole else design.gram[np.ix_(columns, columns)]
        levels.vectors[0, s.CROSS : s.CROSS + outputs] = design.cross[:, columns]
    return levels
