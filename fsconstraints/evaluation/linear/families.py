"""The loss of each kind of model, its derivatives, and how far a Newton step can be trusted.

A Newton step turns the fitted probabilities into a feasible point of the dual problem, unless it
would take one of them below 0. That point bounds the least loss from below, long before the fit has
converged: by the loss, less half the Newton decrement times `1 + v`, where `v` is the largest share
that the step takes from any probability.
"""

from __future__ import annotations

import math

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.linear.algebra import add_products, fill
from fsconstraints.evaluation.linear.design import (
    COX,
    GAUSSIAN,
    LOGISTIC,
    MULTINOMIAL,
    Regression,
    Workspace,
)
from fsconstraints.runtime.jit import numeric_step

_SURE = 27.0
"""A row that is right by this margin counts as fitted exactly, so that separation converges."""

_RUN = 512
_NEAR = 10.0
"""`_decayed` keeps its digits up to twice this."""

# Columns of `Workspace.risk`.
_DECAY, _HAZARD, _OWN_HAZARD, _ON_OTHERS, _ON_EVENTS, _SECOND = range(6)


@numeric_step
def evaluate(design: Regression, work: Workspace) -> float:
    """The loss at `work.eta`, without the ridge. Sets the residuals and the curvature too."""
    outputs, n = design.Y.shape
    work.counter[0] += n * outputs * (2 if design.family <= LOGISTIC else 12)
    if design.family == COX:
        return _cox(design, work)
    if design.family == MULTINOMIAL:
        return _multinomial(design, work)
    weights, loss = design.weights, 0.0
    if design.family == GAUSSIAN:
        for k in range(outputs):
            for i in range(n):
                miss = design.Y[k, i] - work.eta[k, i]
                work.residual[k, i], work.curvature[i] = weights[i] * miss, weights[i]
                loss += weights[i] * miss * miss / 2
        return loss
    y, eta, mean, residual = design.Y[0], work.eta[0], work.mean[0], work.residual[0]
    curvature, totals = work.curvature, work.pinned_change[0]
    for i in range(n):
        totals[i] = _decayed(abs(eta[i]))
    for i in range(n):
        sign = 2 * y[i] - 1
        small = totals[i] if eta[i] * sign < _SURE else 0.0
        totals[i], share = 1 + small, 1 / (1 + small)
        residual[i] = sign * share * (small if eta[i] * sign > 0 else 1.0)
        curvature[i] = small * share * share
    for i in range(n):
        mean[i] = y[i] - residual[i]
    for i in range(n):
        residual[i] *= weights[i]
        curvature[i] *= weights[i]
        loss += weights[i] * max(eta[i] * (1 - 2 * y[i]), 0.0)
    for first in range(0, n, _RUN):  # One logarithm serves a run of rows of equal weight.
        run, own, product, differing = totals[first : first + _RUN], weights[first:], 1.0, 0
        for i in range(len(run)):
            product *= run[i]
            differing += own[i] != own[0]
        loss += 0.0 if differing else own[0] * math.log(product)
        for i in range(len(run) if differing else 0):
            loss += own[i] * math.log(run[i])
    return loss


@numeric_step
def _decayed(x: float) -> float:
    """`exp(-x)` for x from 0, to about 1e-15. Unlike `math.exp` it vectorises."""
    t = min(x, 40.0) * (-1 / 64)
    high = 1 / 40320 + t * (
        1 / 362880 + t * (1 / 3628800 + t * (1 / 39916800 + t * (1 / 479001600)))
    )
    rise = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * high)))
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * rise)))
    for _ in range(6):
        power *= power
    return power


@numeric_step
def _multinomial(design: Regression, work: Workspace) -> float:
    """The reference class has the predictor 0."""
    (outputs, n), loss = design.Y.shape, 0.0
    for i in range(n):
        top = 0.0
        for k in range(outputs):
            top = max(top, work.eta[k, i])
        total, own = math.exp(-top), 0.0
        for k in range(outputs):
            work.mean[k, i] = math.exp(work.eta[k, i] - top)
            total += work.mean[k, i]
            own += design.Y[k, i] * work.eta[k, i]
        for k in range(outputs):
            work.mean[k, i] /= total
            work.residual[k, i] = design.weights[i] * (design.Y[k, i] - work.mean[k, i])
        loss += design.weights[i] * (top - own + math.log(total))
    return loss


@numeric_step
def _cox(design: Regression, work: Workspace) -> float:
    """Efron's partial likelihood. Risks are scaled by the largest so far, so none underflows."""
    eta, risks, weights = work.eta[0], work.mean[0], design.weights
    loss, others, top, begin, far = 0.0, 0.0, eta[0], 0, 0
    for i in range(len(eta)):
        far += not abs(eta[i]) < _NEAR
    if not far:  # One scale serves all times, and the risks need only one vectorised pass.
        top = _NEAR
        for i in range(len(eta)):
            risks[i] = weights[i] * _decayed(_NEAR - eta[i])
    product, power = 1.0, 0.0  # One logarithm serves a run of steps of equal weight.
    for time in range(len(design.ties)):
        first, end, steps = design.ties[time, 0], design.ties[time, 1], design.ties[time, 2]
        sums, before = work.risk[time], top
        if far:
            for i in range(begin, end):
                top = max(top, eta[i])
            for i in range(begin, end):
                risks[i] = weights[i] * math.exp(eta[i] - top)
        sums[_DECAY] = math.exp(before - top) if top > before else 1.0
        others, events, weight = others * sums[_DECAY], 0.0, 0.0
        for i in range(begin, end):
            if i < first:
                others += risks[i]
            else:
                events, weight = events + risks[i], weight + weights[i]
                loss += weights[i] * (top - eta[i])
        hazard = own_hazard = a = b = c = 0.0
        each = 1 / steps
        for step in range(steps):
            left = 1 - step * each
            total = others + left * events
            if weight * each != power or not 1e-100 < product < 1e100:
                loss, product, power = loss + power * math.log(product), 1.0, weight * each
            product, inverse = product * total, 1 / total
            share = power * inverse
            hazard, own_hazard, square = hazard + share, own_hazard + share * left, share * inverse
            a, b, c = a + square, b + square * left, c + square * left * left
        sums[_HAZARD], sums[_OWN_HAZARD] = hazard, own_hazard
        sums[_ON_OTHERS] = sums[_ON_EVENTS] = math.sqrt(a)
        sums[_SECOND] = 0.0
        if steps > 1:
            sums[_ON_EVENTS], sums[_SECOND] = b / math.sqrt(a), math.sqrt(max(c - b * b / a, 0.0))
        others, begin = others + events, end
    loss += power * math.log(product)
    later = 0.0
    for time in range(len(design.ties) - 1, -1, -1):
        first, end, _ = design.ties[time]
        sums = work.risk[time]
        for i in range(design.ties[time - 1, 1] if time else 0, end):
            work.curvature[i] = risks[i] * (later + sums[_HAZARD if i < first else _OWN_HAZARD])
            work.residual[0, i] = weights[i] * (i >= first) - work.curvature[i]
        later = (later + sums[_HAZARD]) * sums[_DECAY]
    return loss


@numeric_step
def set_risk_means(design: Regression, X: Floats, columns: Ints, work: Workspace) -> None:
    """For Cox, each column's mean over the rows at risk, scaled as the Hessian needs it."""
    risks, times = work.mean[0], len(design.ties)
    last, tied, out = len(columns) - 1, len(work.ones) > times, work.risk_means
    work.counter[0] += len(columns) * len(risks) * (times > 0)
    for at in range(0, len(columns) * (times > 0), 4):  # Four running sums overlap in time.
        a, b = columns[at], columns[min(at + 1, last)]
        c, d = columns[min(at + 2, last)], columns[min(at + 3, last)]
        u, v, w, x = X[a], X[b], X[c], X[d]
        mean_a, mean_b, mean_c, mean_d = out[a], out[b], out[c], out[d]
        p = q = r = s = 0.0
        row = np.uint64(0)  # Unsigned, so that indexing skips the test for a negative index.
        for time in range(times):
            first, end, sums = design.ties[time, 0], design.ties[time, 1], work.risk[time]
            decay, own = sums[_DECAY], sums[_ON_OTHERS]
            p, q, r, s = p * decay, q * decay, r * decay, s * decay
            while row < np.uint64(end):
                t = risks[row]
                p, q, r, s = p + t * u[row], q + t * v[row], r + t * w[row], s + t * x[row]
                row += np.uint64(1)
            mean_a[time], mean_b[time] = own * p, own * q
            mean_c[time], mean_d[time] = own * r, own * s
            for k in range(at, min(at + 4, last + 1) if tied else at):
                events, column, i = 0.0, columns[k], first
                while i < end:
                    events, i = events + risks[i] * X[column, i], i + 1
                out[column, time] += (sums[_ON_EVENTS] - own) * events
                out[column, times + time] = sums[_SECOND] * events


@numeric_step
def add_curvature(
    design: Regression,
    X: Floats,
    left: Ints,
    right: Ints,
    lower: bool,
    work: Workspace,
    out: Floats,
) -> None:
    """Add the Hessian's entries between two lists of columns, for a model of one output."""
    work.counter[0] += len(left) * len(right) * len(work.curvature) // (24 if lower else 12)
    add_products(X, left, right, work.curvature, 1.0, lower, out)
    if design.family == COX:
        add_products(work.risk_means, left, right, work.ones, -1.0, lower, out)


@numeric_step
def set_hessian(design: Regression, X: Floats, columns: Ints, work: Workspace) -> None:
    """The lower triangle of the Hessian at the last evaluation, without the ridge."""
    (outputs, n), count = design.Y.shape, len(columns)
    for i in range(count * outputs):
        fill(work.hessian[i], 0.0, count * outputs)
    if outputs == 1:
        set_risk_means(design, X, columns, work)
        add_curvature(design, X, columns, columns, True, work, work.hessian)
        return
    for k in range(outputs):
        for other in range(0 if design.family == MULTINOMIAL else k, k + 1):
            for i in range(n if design.family == MULTINOMIAL else 0):
                spread = work.mean[k, i] * ((k == other) - work.mean[other, i])
                work.curvature[i] = design.weights[i] * spread
            for a in range(count):
                fill(work.factor[a], 0.0, count)
            add_curvature(design, X, columns, columns, True, work, work.factor)
            for a in range(count):
                for b in range(a + 1):
                    work.hessian[a * outputs + k, b * outputs + other] = work.factor[a, b]
                    work.hessian[a * outputs + other, b * outputs + k] = work.factor[a, b]


@numeric_step
def dual_gap(design: Regression, change: Floats, decrement: float, work: Workspace) -> float:
    """How far the least loss can lie below the loss, given the Newton step's `change` of eta."""
    (outputs, n), most = design.Y.shape, 0.0
    work.counter[0] += n * outputs // (3 if design.family <= LOGISTIC else 1)
    if design.family == LOGISTIC:
        return logistic_gap(work.mean[0], work.curvature, change[0], decrement)
    if design.family == MULTINOMIAL:
        for i in range(n):
            centre = least = 0.0
            for k in range(outputs):
                centre, least = centre + work.mean[k, i] * change[k, i], min(least, change[k, i])
            most = max(most, centre - least)
    elif design.family == COX:
        most = _largest_cox_share(design, change[0], work)
    return decrement * (1 + most) / 2 if most <= 1 else math.inf


@numeric_step
def logistic_gap(mean: Floats, curvature: Floats, moves: Floats, decrement: float) -> float:
    """As `dual_gap`, with each row's own `v`."""
    extra, beyond = 0.0, 0
    for i in range(len(mean)):
        taken = mean[i] * moves[i] - min(moves[i], 0.0)
        extra += curvature[i] * moves[i] * moves[i] * taken
        beyond += (taken > 1) & (curvature[i] > 0)
    return math.inf if beyond else (decrement + extra) / 2


@numeric_step
def count_beyond(mean: Floats, curvature: Floats, moves: Floats, share: float) -> int:
    """How many rows' moves take more than this share of a probability."""
    count = 0
    for i in range(len(mean)):
        count += (mean[i] * moves[i] - min(moves[i], 0.0) > share) & (curvature[i] > 0)
    return count


@numeric_step
def _largest_cox_share(design: Regression, change: Floats, work: Workspace) -> float:
    risks, most, least, total, moved, begin = work.mean[0], 0.0, math.inf, 0.0, 0.0, 0
    for time in range(len(design.ties)):
        first, end, steps = design.ties[time]
        total, moved = total * work.risk[time, _DECAY], moved * work.risk[time, _DECAY]
        for i in range(begin, end):  # The events count in part at the last of Efron's steps.
            part = risks[i] if i < first else risks[i] / steps
            total, moved, least = total + part, moved + part * change[i], min(least, change[i])
        if steps > 1:
            most = max(most, moved / total - least)
            for i in range(first, end):
                part = risks[i] - risks[i] / steps
                total, moved = total + part, moved + part * change[i]
        most, begin = max(most, moved / total - least), end
    return most
