"""How good the completions of a node can be, and which features cannot be in a good one.

Each undecided feature gets a key that is at least what it can add. The rows are priced into the
keys (Lagrangian relaxation), and the best keys that fit, one from each clique of clashing
features, bound the node. All values are whole or half numbers, so without prices ties are exact.
"""

from __future__ import annotations

import math

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.jit import lean_step
from fsconstraints.solvers.kernel.keys import (
    keys_from_tangent,
    keys_with_ceilings,
    keys_with_partners,
)
from fsconstraints.solvers.kernel.propagation import assign
from fsconstraints.solvers.kernel.state import (
    BOUND,
    BOUND_WITHOUT,
    BRANCH,
    CLOSED,
    COUNT,
    DENSE,
    DEPTH,
    FREE,
    FRUGAL,
    HIGH,
    LOW,
    MISSING,
    N_FREE,
    N_PICKED,
    NEED,
    NEEDS_CLASHES,
    NEEDS_PAIRS,
    NODES,
    OPEN,
    PRICED,
    SAVED_DEPTHS,
    VALUE,
    WORK,
    Indices,
    Pairs,
    Rows,
    Scratch,
    Trail,
)

# Without and with dense terms, whose keys are too loose to repay many rounds.
_FIRST_ROUNDS = 150, 40
_ROUNDS = 5, 2
_SURE = 8
_CEILINGS, _TANGENT, _PARTNERS = range(3)


@lean_step
def examine(trail: Trail, rows: Rows, pairs: Pairs, scratch: Scratch) -> int:
    """Bound the node, rule out hopeless features, and name the feature to branch on."""
    at, level = trail.at, trail.level
    places = at[HIGH] - at[COUNT]
    dense = at[DENSE] and places > 1
    # Which keys are tighter depends on the table and the depth, so now and then both compete.
    favour = scratch.favour[places] if len(pairs.diagonal) and places > 2 else -_SURE
    contest = len(pairs.diagonal) > 0 and places > 2 and (abs(favour) < 2 or at[NODES] % 16 == 0)
    level[BOUND], status, winner = math.inf, OPEN, _CEILINGS
    for keys in range(3 if dense else 1):
        if keys == _CEILINGS:
            keys_with_ceilings(trail, pairs, scratch, places)
        elif keys == _TANGENT and (contest or favour > 0):
            keys_from_tangent(trail, pairs, scratch, places)
        elif keys == _PARTNERS and (contest or favour < 0):
            keys_with_partners(trail, pairs, scratch, places)
        else:
            continue
        before = level[BOUND]
        rounds = (_ROUNDS if at[PRICED] else _FIRST_ROUNDS)[1 if dense else 0]
        rounds = 1 if dense and keys == _CEILINGS else rounds
        status = _relax(trail, rows, pairs, scratch, rounds)
        if status != OPEN or level[BOUND] < before:
            winner = keys
        if status != OPEN:
            break
    if contest and winner != _CEILINGS:
        scratch.favour[places] = max(-_SURE, min(_SURE, favour + (1 if winner == _TANGENT else -1)))
    if status != OPEN:
        return status
    if winner == _TANGENT:
        _branch_on_largest_share(trail, scratch)
    for i in range(at[N_PICKED] if dense and not at[FRUGAL] else 0):
        if pairs.slot[scratch.picked[i]] < 0:
            at[MISSING] = scratch.picked[i]
            return NEEDS_PAIRS
    at[PRICED] = 1
    return OPEN


@lean_step
def _branch_on_largest_share(trail: Trail, scratch: Scratch) -> None:
    """A tangent's slopes are nearly level, so they say little about what to try first."""
    for i in range(trail.at[N_FREE]):
        if scratch.share[trail.free[i]] > scratch.share[trail.at[BRANCH]]:
            trail.at[BRANCH] = trail.free[i]
            trail.level[BOUND_WITHOUT] = math.inf


@lean_step
def _relax(trail: Trail, rows: Rows, pairs: Pairs, scratch: Scratch, rounds: int) -> int:
    """Lower the bound by subgradient steps on the prices, starting from the parent node's."""
    at, level, price = trail.at, trail.level, scratch.price
    saved = rows.prices[min(at[DEPTH], SAVED_DEPTHS - 1)]
    priced = False
    for row in range(len(saved)):
        saved[row] = saved[row] if rows.excess[row] > 0 else 0.0
        priced |= saved[row] > 0
        price[row] = 0.0
    best, reach, misses = math.inf, 0.0, 0
    # A round without prices comes first, because only that one can close a node on a tie.
    for turn in range(-1 if priced and not at[DENSE] else 0, rounds):
        if turn == 0:
            for row in range(len(saved)):
                price[row] = saved[row]
        bound = _apply_prices(trail, rows, scratch, turn > 0 or (turn == 0 and priced))
        status = _pick(trail, pairs, scratch)
        if status != OPEN:
            return status
        for i in range(at[N_PICKED]):
            bound += scratch.net[scratch.picked[i]]
        if bound < level[NEED] - 0.5:
            return CLOSED
        level[BOUND] = min(level[BOUND], bound)
        runner_up = _rule_out(trail, scratch, bound)
        if turn < 0:
            continue
        if bound < best or trail.value[at[BRANCH]] != FREE:
            _choose_branch(trail, scratch, bound, runner_up)
        if bound < best:
            best, reach, misses = bound, reach * 1.25, 0
            for row in range(len(saved)):
                saved[row] = price[row]
        else:
            misses += 1
            reach *= 0.5 if misses % 3 == 0 else 1.0
        if turn == rounds - 1 or misses > 20:
            break
        if turn == 0:
            for i in range(at[N_PICKED]):
                reach = max(reach, abs(scratch.key[scratch.picked[i]]) / 2)
            reach = min(max(reach, 1.0), 1.5 * (bound - level[NEED] + 1))
        if not _step_prices(trail, rows, scratch, bound - best + reach):
            break
    return OPEN


@lean_step
def _apply_prices(trail: Trail, rows: Rows, scratch: Scratch, priced: bool) -> float:
    """Set the net keys. Return the bound before any further feature is picked."""
    at, n = trail.at, len(trail.free)
    total, size = trail.level[VALUE], 0.0
    for i in range(at[N_FREE] + len(trail.value) - n):
        v = trail.free[i] if i < at[N_FREE] else n + i - at[N_FREE]
        if trail.value[v] != FREE:
            continue
        net = scratch.key[v] if v < n else trail.gain[v]
        if priced:
            for entry in range(rows.column_start[v], rows.column_start[v + 1]):
                row = rows.column_row[entry]
                net -= scratch.price[row] * rows.unit[row] * rows.column_coefficient[entry]
            at[WORK] += rows.column_start[v + 1] - rows.column_start[v]
        scratch.net[v] = net
        if v >= n:
            total += max(net, 0.0)
    if priced:
        for row in range(len(rows.room)):
            total += scratch.price[row] * rows.unit[row] * rows.room[row]
            size += scratch.price[row] * rows.unit[row] * (rows.slack[row] + rows.excess[row])
    at[WORK] += 20 + 4 * at[N_FREE] + len(trail.value) - n + 2 * len(rows.room)
    return float(total + size * 1e-13)  # More than rounding can have taken off.


@lean_step
def _pick(trail: Trail, pairs: Pairs, scratch: Scratch) -> int:
    """Pick the best net keys, passing over each feature that joins an earlier one's clique."""
    at, heap, net = trail.at, scratch.heap, scratch.net
    least, most = at[LOW] - at[COUNT], at[HIGH] - at[COUNT]
    length, count = at[N_FREE], 0
    for i in range(length):
        heap[i] = trail.free[i]
    for i in range(length // 2 - 1, -1, -1):
        _sift(heap, net, i, length)
    while length and count < most and (count < least or net[heap[0]] > 0):
        j = heap[0]
        if net[j] == -math.inf:
            break
        length -= 1
        heap[0] = heap[length]
        _sift(heap, net, 0, length)
        clique = count
        if len(pairs.clash_slot) and pairs.clash_slot[j] < 0 and not at[FRUGAL]:
            at[MISSING] = j
            return NEEDS_CLASHES
        if len(pairs.clash_slot) and pairs.clash_slot[j] >= 0:
            clashes = pairs.clashes[pairs.clash_slot[j]]
            for earlier in range(count):
                member = scratch.first[earlier]
                while member >= 0 and clashes[member]:
                    member = scratch.following[member]
                    at[WORK] += 1
                if member < 0:
                    clique = earlier
                    break
        if clique == count:
            scratch.picked[count], scratch.first[count] = j, -1
            count += 1
        scratch.following[j], scratch.first[clique] = scratch.first[clique], j
        at[WORK] += 8 + count
    at[N_PICKED] = count
    return OPEN if count >= least else CLOSED


@lean_step
def _sift(heap: Indices, key: Floats, position: int, length: int) -> None:
    item = heap[position]
    while 2 * position + 1 < length:
        child = 2 * position + 1
        if child + 1 < length and key[heap[child + 1]] > key[heap[child]]:
            child += 1
        if key[heap[child]] <= key[item]:
            break
        heap[position], position = heap[child], child
    heap[position] = item


@lean_step
def _rule_out(trail: Trail, scratch: Scratch, bound: float) -> float:
    """Drop the features whose place would cost too much. Return the best key not picked."""
    at, net = trail.at, scratch.net
    count = at[N_PICKED]
    displaced = net[scratch.picked[count - 1]] if count else 0.0
    if count < at[HIGH] - at[COUNT]:
        displaced = min(displaced, 0.0)
    least = trail.level[NEED] - 0.5 - bound + displaced
    for i in range(count):
        scratch.values[i], net[scratch.picked[i]] = net[scratch.picked[i]], math.nan
    runner_up = -math.inf
    for i in range(at[N_FREE] - 1, -1, -1):
        j = trail.free[i]
        if net[j] < least:
            assign(trail, j, 0)
        elif net[j] > runner_up:
            runner_up = net[j]
    for i in range(count):
        net[scratch.picked[i]] = scratch.values[i]
    return max(runner_up, 0.0) if count > at[LOW] - at[COUNT] else runner_up


@lean_step
def _choose_branch(trail: Trail, scratch: Scratch, bound: float, runner_up: float) -> None:
    at, gain, net = trail.at, trail.gain, scratch.net
    among, length = (scratch.picked, at[N_PICKED]) if at[N_PICKED] else (trail.free, at[N_FREE])
    best = among[0]
    for i in range(1, length):
        j = among[i]
        ahead = gain[j] - gain[best] + 2 * (net[j] - net[best])
        if ahead > 0 or (ahead == 0 and j < best):
            best = j
    at[BRANCH] = best
    trail.level[BOUND_WITHOUT] = bound - net[best] + runner_up if at[N_PICKED] else bound


@lean_step
def _step_prices(trail: Trail, rows: Rows, scratch: Scratch, drop: float) -> bool:
    """Move the prices by as much as would lower the bound by `drop` if nothing else changed."""
    at, n, price, slope = trail.at, len(trail.free), scratch.price, scratch.slope
    for row in range(len(rows.room)):
        slope[row] = -rows.room[row]
    for i in range(at[N_PICKED] + len(trail.value) - n):
        v = scratch.picked[i] if i < at[N_PICKED] else n + i - at[N_PICKED]
        if v < n or (trail.value[v] == FREE and scratch.net[v] > 0):
            for entry in range(rows.column_start[v], rows.column_start[v + 1]):
                slope[rows.column_row[entry]] += rows.column_coefficient[entry]
    norm = 0.0
    for row in range(len(rows.room)):
        slope[row] *= rows.unit[row] if slope[row] > 0 or price[row] > 0 else 0.0
        norm += slope[row] ** 2
    if norm < 1e-6:
        return False
    for row in range(len(rows.room)):
        price[row] = max(0.0, price[row] + drop * slope[row] / norm)
    return True
