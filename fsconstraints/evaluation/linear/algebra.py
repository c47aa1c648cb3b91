"""Dense linear algebra on parts of arrays, for kernels that allocate nothing."""

from __future__ import annotations

import math

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.runtime.jit import numeric_step

_CACHED = 1024
"""So many entries of a hundred rows stay in the cache."""


@numeric_step
def dot(a: Floats, b: Floats, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@numeric_step
def weighted_dot(a: Floats, b: Floats, weights: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i] * weights[i]
    return total


@numeric_step
def add_multiple(out: Floats, factor: float, x: Floats, n: int) -> None:
    for i in range(n):
        out[i] += factor * x[i]


@numeric_step
def copy(out: Floats, x: Floats, n: int) -> None:
    for i in range(n):
        out[i] = x[i]


@numeric_step
def fill(out: Floats, value: float, n: int) -> None:
    for i in range(n):
        out[i] = value


@numeric_step
def combine(out: Floats, X: Floats, rows: Ints, factors: Floats, stride: int) -> None:
    """Set `out` to the sum of these rows of X, each times the next `stride`-th factor."""
    last = len(rows) - 1
    if last < 0:
        fill(out, 0.0, len(out))
    for a in range(0, last + 1, 6):  # Six rows at a time spare most loads and stores of `out`.
        u, f = X[rows[a]], factors[a * stride]
        v, g = X[rows[min(a + 1, last)]], factors[(a + 1) * stride] if a + 1 <= last else 0.0
        w, h = X[rows[min(a + 2, last)]], factors[(a + 2) * stride] if a + 2 <= last else 0.0
        x, p = X[rows[min(a + 3, last)]], factors[(a + 3) * stride] if a + 3 <= last else 0.0
        y, q = X[rows[min(a + 4, last)]], factors[(a + 4) * stride] if a + 4 <= last else 0.0
        z, r = X[rows[min(a + 5, last)]], factors[(a + 5) * stride] if a + 5 <= last else 0.0
        if a:
            for i in range(len(out)):
                out[i] += f * u[i] + g * v[i] + h * w[i] + p * x[i] + q * y[i] + r * z[i]
        else:
            for i in range(len(out)):
                out[i] = f * u[i] + g * v[i] + h * w[i] + p * x[i] + q * y[i] + r * z[i]


@numeric_step
def add_products(
    X: Floats, left: Ints, right: Ints, weights: Floats, sign: float, lower: bool, out: Floats
) -> None:
    """Add the weighted inner product of the rows `left[a]` and `right[b]` of X to `out[a, b]`.

    With `lower`, entries above the diagonal may be skipped. Twelve sums at a time fill the
    processor's registers, which is near the speed of BLAS and needs no copy of the rows.
    """
    last, end = len(left) - 1, len(right) - 1
    for first in range(0, len(weights), _CACHED):
        w = weights[first : first + _CACHED]
        for a in range(0, last + 1, 3):
            u0, u1, u2 = (
                X[left[a], first:],
                X[left[min(a + 1, last)], first:],
                X[left[min(a + 2, last)], first:],
            )
            for b in range(0, (min(a + 2, end) if lower else end) + 1, 4):
                v0, v1 = X[right[b], first:], X[right[min(b + 1, end)], first:]
                v2, v3 = X[right[min(b + 2, end)], first:], X[right[min(b + 3, end)], first:]
                s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = s20 = s21 = s22 = s23 = 0.0
                for i in range(len(w)):
                    w0, w1, w2 = w[i] * u0[i], w[i] * u1[i], w[i] * u2[i]
                    x0, x1, x2, x3 = v0[i], v1[i], v2[i], v3[i]
                    s00, s01, s02, s03 = s00 + w0 * x0, s01 + w0 * x1, s02 + w0 * x2, s03 + w0 * x3
                    s10, s11, s12, s13 = s10 + w1 * x0, s11 + w1 * x1, s12 + w1 * x2, s13 + w1 * x3
                    s20, s21, s22, s23 = s20 + w2 * x0, s21 + w2 * x1, s22 + w2 * x2, s23 + w2 * x3
                sums = s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23
                for k in range(12):
                    if a + k // 4 <= last and b + k % 4 <= end:
                        out[a + k // 4, b + k % 4] += sign * sums[k]


@numeric_step
def cholesky(matrix: Floats, n: int, damping: float, out: Floats) -> None:
    """Factor `matrix + damping * I`. No pivot falls below `damping`. `out` may be `matrix`."""
    for j in range(n):
        own = out[j]
        own[j] = math.sqrt(max(matrix[j, j] - dot(own, own, j), 0.0) + damping)
        scale = 1 / own[j]
        for a in range(j + 1, n, 4):  # The rows below do not wait for each other.
            b, c, d = min(a + 1, n - 1), min(a + 2, n - 1), min(a + 3, n - 1)
            u, v, w, x = out[a], out[b], out[c], out[d]
            p, q, r, s = matrix[a, j], matrix[b, j], matrix[c, j], matrix[d, j]
            for k in range(j):
                t = own[k]
                p, q, r, s = p - t * u[k], q - t * v[k], r - t * w[k], s - t * x[k]
            u[j], v[j], w[j], x[j] = p * scale, q * scale, r * scale, s * scale


@numeric_step
def forward(factor: Floats, x: Floats, n: int) -> float:
    """Solve with a lower triangle in place, and return the squared length of the solution."""
    for i in range(n):
        x[i] = (x[i] - dot(factor[i], x, i)) / factor[i, i]
    return dot(x, x, n)


@numeric_step
def backward(factor: Floats, x: Floats, n: int) -> None:
    """Solve with the transpose of a lower triangle in place."""
    for i in range(n - 1, -1, -1):
        x[i] /= factor[i, i]
        add_multiple(x, -x[i], factor[i], i)


@numeric_step
def invert_factored(factor: Floats, n: int, spare: Floats) -> None:
    """Replace a Cholesky factor with the lower triangle of its matrix's inverse."""
    for i in range(n):
        fill(spare, 0.0, i)
        for j in range(i):
            add_multiple(spare, -factor[i, j] / factor[i, i], factor[j], j + 1)
        copy(factor[i], spare, i)
        factor[i, i] = 1 / factor[i, i]
    for i in range(n):
        fill(spare, 0.0, i + 1)
        for k in range(i, n):
            add_multiple(spare, factor[k, i], factor[k], i + 1)
        copy(factor[i], spare, i + 1)


@numeric_step
def swap_with_last(matrix: Floats, a: int, last: int) -> None:
    """Exchange two rows and columns of a symmetric matrix that is held as its lower triangle."""
    one, other = matrix[a], matrix[last]
    for j in range(a):
        one[j], other[j] = other[j], one[j]
    for j in range(a + 1, last):
        matrix[j, a], other[j] = other[j], matrix[j, a]
    one[a], other[last] = other[last], one[a]


@numeric_step
def subtract_outer(matrix: Floats, x: Floats, factor: float, n: int, out: Floats) -> None:
    """Set the lower triangle of `out` to `matrix - factor * outer(x, x)`."""
    for i in range(n):
        source, row, scale = matrix[i], out[i], factor * x[i]
        for j in range(i + 1):
            row[j] = source[j] - scale * x[j]
