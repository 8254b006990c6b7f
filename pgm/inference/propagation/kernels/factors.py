"""The messages that a table sends to each of its variables, in time linear in its size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.scaling import LOG, take_exps, take_logs
from pgm.compiling.machine import Pointer, at, copy, exp, fill, larger, log, pointers, smaller
from pgm.compiling.parts import REORDER, inlined, inner
from pgm.compiling.tiers import kernel

SAFE_SPAN = -340.0  # cavities whose least logs sum to more than this cannot underflow beside a linear table
NEGLIGIBLE = -45.0  # a term this far below the largest of its sum is lost in rounding
BATCH = 256  # factors whose exps and logs run as one vectorised loop


class Tables(NamedTuple):
    """Factors whose edges are consecutive, stored as `scaling` describes."""

    arena: NDArray[np.float64]
    offsets: NDArray[np.int64]  # (factors,)
    peaks: NDArray[np.float64]
    first_edges: NDArray[np.int64]  # (factors + 1,)
    scratch: NDArray[np.float64]  # (arity + 2) times the entries of any one table


class Flow(NamedTuple):
    """The flat arrays over some factors' edges."""

    starts: NDArray[np.int64]  # (edges + 1,)
    cavities: NDArray[np.floating]
    weights: NDArray[np.floating]  # scratch
    fresh: NDArray[np.floating]
    maximise: bool  # all the tables must then hold logs


class _Sides(NamedTuple):
    """What comes to a matrix's rows and columns, and where the sums over the other go."""

    down: Pointer
    across: Pointer
    to_rows: Pointer
    to_columns: Pointer


@inlined(fastmath=REORDER)
def _linear_pair(table: Pointer, rows: int, width: int, sides: _Sides) -> None:
    """to_rows = table @ across and to_columns = down @ table. `to_rows` may be the table itself."""
    down, across, to_rows, to_columns = sides
    for column in range(width):
        to_columns[column] = 0.0
    for row in range(rows):
        values, weight, total = at(table, row * width), down[row], 0.0
        for column in range(width):
            total += values[column] * across[column]
            to_columns[column] += values[column] * weight
        to_rows[row] = total


@inner(fastmath=REORDER)
def _log_pair(table: Pointer, rows: int, width: int, sides: _Sides, sums: Pointer, maximise: bool) -> None:
    """`_linear_pair` on logs, under log-sum-exp or max."""
    down, across, to_rows, to_columns = sides
    fill(to_columns, width, -np.inf)
    for row in range(rows):
        values, weight = at(table, row * width), down[row]
        for column in range(width):
            to_columns[column] = larger(to_columns[column], values[column] + weight)
    fill(sums, width, 0.0)
    for row in range(rows):
        values, weight, high, matters = at(table, row * width), down[row], -np.inf, False
        for column in range(width):
            high = larger(high, values[column] + across[column])
            matters |= values[column] + weight > to_columns[column] + NEGLIGIBLE
        if matters and not maximise:
            for column in range(width):
                term = values[column] + weight
                sums[column] += exp(term - to_columns[column] if term > -np.inf else term)
        if high > -np.inf and not maximise:
            total = 0.0
            for column in range(width):
                total += exp(smaller(values[column] + across[column] - high, 0.0))
            high += log(larger(total, 1.0))  # reordered, huge logs need not cancel, and would give a false zero
        to_rows[row] = high
    for column in range(0 if maximise else width):
        to_columns[column] += log(larger(sums[column], 1.0))


@inner
def _fold(table: Pointer, starts: Pointer, arity: int, flow: Flow, scratch: Pointer, in_logs: bool) -> None:
    """Sum the axes out from the last to the first. Each sum is a matrix against the outer product of the rest."""
    incoming, outgoing = flow.cavities if in_logs else flow.weights, flow.fresh
    down, rows = at(incoming, starts[0]), starts[1] - starts[0]
    for slot in range(1, arity - 1):
        across, width = at(incoming, starts[slot]), starts[slot + 1] - starts[slot]
        for row in range(rows):
            for column in range(width):
                scratch[row * width + column] = down[row] + across[column] if in_logs else down[row] * across[column]
        down, rows = scratch, rows * width
        scratch = at(scratch, rows)
    reduced, sums = scratch, at(scratch, rows)
    for slot in range(arity - 1, 0, -1):
        own, to_rows = (down, reduced) if slot > 1 else (at(incoming, starts[0]), at(outgoing, starts[0]))
        sides = _Sides(own, at(incoming, starts[slot]), to_rows, at(outgoing, starts[slot]))
        width = starts[slot + 1] - starts[slot]
        if not in_logs:
            _linear_pair(table if slot == arity - 1 else reduced, rows, width, sides)
        else:
            _log_pair(table if slot == arity - 1 else reduced, rows, width, sides, sums, flow.maximise)
        rows //= starts[slot] - starts[slot - 1]
        down = at(down, -rows)


@inlined
def _least(logs: Pointer, count: int) -> float:
    low = 0.0
    for i in range(count):
        low = smaller(low, logs[i] if logs[i] > -np.inf else 0.0)
    return low


@inlined
def send_range(tables: Tables, flow: Flow, first: int, last: int) -> None:
    """Write the unnormalised log messages of factors `first` up to `last`."""
    first_edges, peaks, offsets, scratch = tables.first_edges, tables.peaks, tables.offsets, tables.scratch
    starts, cavities, weights, fresh, maximise = flow
    start = starts[first_edges[first]]
    count = starts[first_edges[last]] - start
    low, any_in_logs = _least(at(cavities, start), count), maximise
    take_exps(at(cavities, start), at(weights, start), count, 0.0)
    for factor in range(first, first if maximise else last):
        own, arity = at(starts, first_edges[factor]), first_edges[factor + 1] - first_edges[factor]
        table = at(tables.arena, offsets[factor])
        if _needs_logs(peaks[factor], low, own, arity, cavities):
            fill(at(fresh, own[0]), own[arity] - own[0], 1.0)
            any_in_logs = True
        elif arity == 2 and own[2] - own[0] == 4 and own[1] - own[0] == 2:
            _linear_pair(
                table, 2, 2, _Sides(at(weights, own[0]), at(weights, own[1]), at(fresh, own[0]), at(fresh, own[1]))
            )
        else:
            _fold(table, own, arity, flow, scratch, False)
    if not maximise:
        take_logs(at(fresh, start), at(weights, start), count, 0.0)
        copy(at(weights, start), at(fresh, start), count)
    for factor in range(first, last if any_in_logs else first):
        own, arity = at(starts, first_edges[factor]), first_edges[factor + 1] - first_edges[factor]
        table = at(tables.arena, offsets[factor])
        if peaks[factor] == LOG:
            _fold(table, own, arity, flow, scratch, True)
        elif _needs_logs(peaks[factor], low, own, arity, cavities):
            size = 1
            for slot in range(arity):
                size *= own[slot + 1] - own[slot]
            take_logs(table, scratch, size, 0.0)
            _fold(scratch, own, arity, flow, at(scratch, size), True)


@inlined
def _needs_logs(peak: float, least_of_all: float, starts: Pointer, arity: int, cavities: Pointer) -> bool:
    if peak == LOG or least_of_all * arity > SAFE_SPAN:
        return peak == LOG
    span = 0.0
    for slot in range(arity):
        span += _least(at(cavities, starts[slot]), starts[slot + 1] - starts[slot])
    return span <= SAFE_SPAN


@kernel
def send(tables: Tables, flow: Flow) -> None:
    """Write every factor's unnormalised log messages."""
    count = len(tables.offsets)
    for first in range(0, count, BATCH):
        send_range(pointers(tables), pointers(flow), first, min(first + BATCH, count))
