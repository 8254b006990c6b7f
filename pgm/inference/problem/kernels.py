"""Moves factors' tables into an engine's memory, cut down to the unobserved variables, and finds them there."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.lanes import book, has_drifted, level, level_logs
from pgm.algebra.scaling import LOG, extent, in_range, rescale, settle_logs
from pgm.compiling.machine import Pointer, at, copy, pointers, stack
from pgm.compiling.packs import LANES, gathered, put
from pgm.compiling.parts import inlined, inner
from pgm.compiling.tiers import kernel

TAKE, PUT, ADD = range(3)


class Cut(NamedTuple):
    """The factors' scopes, and the evidence that slices their tables."""

    scope_starts: NDArray[np.int64]  # (factors + 1,)
    scopes: NDArray[np.int32]
    widths: NDArray[np.int32]  # (variables,)
    observed: NDArray[np.int32]  # (variables,): a state, or -1


class Batch(NamedTuple):
    """Some factors' tables, as their potentials give them."""

    tensors: NDArray[np.integer]  # where on the shelf they go
    factors: NDArray[np.integer]  # one for each tensor, or one for each of its lanes
    values: NDArray[np.floating]
    starts: NDArray[np.integer]  # where each of `factors` begins in `values`
    is_log: NDArray[np.bool_]  # (tensors,)


class Shelf(NamedTuple):
    """Where every factor's table is stored, as `scaling` describes."""

    arena: NDArray[np.floating]
    offsets: NDArray[np.int64]
    peaks: NDArray[np.float64]
    uses: NDArray[np.int64]  # how many factors share the table
    as_logs: bool


@inlined
def table_sizes(cut: Cut, factor: int) -> tuple[int, int]:
    """The number of entries in a factor's table, and in its slice."""
    whole = sliced = 1
    for slot in range(cut.scope_starts[factor], cut.scope_starts[factor + 1]):
        variable = cut.scopes[slot]
        whole *= cut.widths[variable]
        sliced *= cut.widths[variable] if cut.observed[variable] < 0 else 1
    return whole, sliced


@inner
def move_slice(cut: Cut, factor: int, table: Pointer, sliced: Pointer, move: int) -> None:
    """TAKE the entries that agree with the evidence out of a whole table, or PUT them back, or ADD them to it."""
    lengths, strides, counters = stack(64, np.int64), stack(64, np.int64), stack(64, np.int64)
    count, position, stride, size = 0, 0, 1, 1
    for slot in range(cut.scope_starts[factor + 1] - 1, cut.scope_starts[factor] - 1, -1):
        variable = cut.scopes[slot]
        if cut.observed[variable] >= 0:
            position += cut.observed[variable] * stride
        elif cut.widths[variable] > 1:
            lengths[count], strides[count], counters[count] = cut.widths[variable], stride, 0
            count, size = count + 1, size * cut.widths[variable]
        stride *= cut.widths[variable]
    for i in range(size):
        if move == TAKE:
            sliced[i] = table[position]
        else:
            table[position] = sliced[i] + (table[position] if move == ADD else 0)
        for axis in range(count):
            counters[axis] += 1
            position += strides[axis]
            if counters[axis] < lengths[axis]:
                break
            counters[axis] = 0
            position -= strides[axis] * lengths[axis]


@inlined
def _copy_and_measure(source: Pointer, target: Pointer, count: int) -> tuple[float, float]:
    copy(source, target, count)
    return extent(source, count, 0.0)


@inlined
def _store(source: Pointer, target: Pointer, size: int, is_log: bool, as_logs: bool) -> tuple[float, float]:
    """Returns the peak and the shift."""
    if is_log:
        return settle_logs(source, target, size, as_logs)
    if size == 2:  # a constant count unrolls
        low, high = _copy_and_measure(source, target, 2)
    elif size == 4:
        low, high = _copy_and_measure(source, target, 4)
    else:
        low, high = _copy_and_measure(source, target, size)
    if in_range(target, size, low, high) and not as_logs:
        return high, 0.0
    return rescale(source, target, size, low, high, as_logs)


@kernel
def load(shelf: Shelf, batch: Batch, cut: Cut, room: NDArray[Any]) -> float:
    """Store the tables, and return what they add to log Z. `room` is scratch like the batch's values."""
    count, log_z = len(batch.factors), 0.0
    shelf, batch, cut = pointers(shelf), pointers(batch), pointers(cut)
    for i in range(count):
        tensor, factor = batch.tensors[i], batch.factors[i]
        whole, size = table_sizes(cut, factor)
        source, target = at(batch.values, batch.starts[i]), at(shelf.arena, shelf.offsets[tensor])
        if size < whole:
            move_slice(cut, factor, source, at(room, 0), TAKE)
            source = at(room, 0)
        shelf.peaks[tensor], shift = _store(source, target, size, batch.is_log[i] != 0, shelf.as_logs)
        log_z += shift * shelf.uses[tensor]
    return log_z


@inlined
def add_slice_starts(cut: Cut, factors: Pointer, starts: Pointer) -> None:
    """For `LANES` alike factors of one group: where in each table the first entry that agrees with the evidence is."""
    first, last, stride = cut.scope_starts[factors[0]], cut.scope_starts[factors[0] + 1], 1
    for slot in range(last - 1, first - 1, -1):
        if cut.observed[cut.scopes[slot]] >= 0:
            variables = at(cut.scopes, slot - factors[0] * (last - first))
            for lane in range(LANES):
                starts[lane] += stride * max(cut.observed[variables[factors[lane] * (last - first)]], 0)
        stride *= cut.widths[cut.scopes[slot]]


@inlined
def slice_cells(cut: Cut, factor: int, cells: Pointer) -> tuple[int, int]:
    """Write how far past that each such entry is, which is the same in alike factors. Returns `table_sizes`."""
    cells[0], whole, size = 0, 1, 1
    for slot in range(cut.scope_starts[factor + 1] - 1, cut.scope_starts[factor] - 1, -1):
        width = cut.widths[cut.scopes[slot]]
        if cut.observed[cut.scopes[slot]] < 0:
            for state in range(1, width):
                for i in range(size):
                    cells[state * size + i] = cells[i] + state * whole
            size *= width
        whole *= width
    return whole, size


class Ledgers(NamedTuple):
    sums: NDArray[np.float64]  # (1 + bundles, LANES)
    bundles: NDArray[np.int64]  # (tensors,)


@kernel
def load_lanes(shelf: Shelf, batch: Batch, cut: Cut, ledgers: Ledgers, room: NDArray[Any]) -> None:
    """`load` for tables that are the lanes of one tensor. `room` is as long as any tensor."""
    count, cells, starts = len(batch.tensors), np.empty(len(room) // LANES, np.int64), stack(LANES, np.int64)
    shelf, batch, cut, ledgers = pointers(shelf), pointers(batch), pointers(cut), pointers(ledgers)
    for i in range(count):
        tensor, factors, table = batch.tensors[i], at(batch.factors, LANES * i), at(room, 0)
        size = slice_cells(cut, factors[0], at(cells, 0))[1]
        copy(at(batch.starts, LANES * i), starts, LANES)
        add_slice_starts(cut, factors, starts)
        for entry in range(size):
            put(at(table, LANES * entry), gathered(at(batch.values, at(cells, entry)[0]), starts))
        ledger, is_log = at(ledgers.sums, LANES * (1 + ledgers.bundles[tensor])), batch.is_log[i] != 0
        target = at(shelf.arena, shelf.offsets[tensor])
        if is_log and (size == 1 or not shelf.as_logs or has_drifted(table, LANES * size)):
            level_logs(table, LANES * size, ledger)
        elif size == 1:
            level(table, LANES, ledger)
        if is_log and shelf.as_logs:
            copy(table, target, LANES * size)
            shelf.peaks[tensor] = LOG
        else:
            shelf.peaks[tensor], shift = _store(table, target, LANES * size, is_log, shelf.as_logs)
            book(ledger, shift)


@kernel
def gather_edges(
    variables: NDArray[np.int32], starts: NDArray[np.int64], variable_count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The `around_starts` and `around` of these edges."""
    around_starts, around = np.zeros(variable_count + 2, np.int64), np.empty(len(variables), np.int64)
    for variable in variables:
        around_starts[variable + 2] += 1
    for variable in range(variable_count):
        around_starts[variable + 2] += around_starts[variable + 1]
    for edge, variable in enumerate(variables):
        around[around_starts[variable + 1]] = starts[edge]
        around_starts[variable + 1] += 1
    return around_starts[:-1], around


class LogTables(NamedTuple):
    """Every factor's table in logs, with the graph's incidence both ways."""

    arena: NDArray[np.float64]
    offsets: NDArray[np.int64]  # (factors,)
    scope_starts: NDArray[np.int64]
    scopes: NDArray[np.int32]
    state_starts: NDArray[np.int64]  # (variables + 1,)
    around_starts: NDArray[np.int64]
    around: NDArray[np.int64]  # each variable's factors


@inlined
def line(tables: LogTables, factor: int, variable: int, states: Pointer) -> tuple[int, int]:
    """Where a factor's entries for one variable start in the arena, with the others at `states`, and their stride."""
    starts, scopes, own = tables.state_starts, tables.scopes, at(tables.scope_starts, factor)
    offset, stride, own_stride = tables.offsets[factor], 1, 0
    for slot in range(own[1] - 1, own[0] - 1, -1):
        other = scopes[slot]
        if other == variable:
            own_stride = stride
        else:
            offset += stride * states[other]
        stride *= starts[other + 1] - starts[other]
    return offset, own_stride
