"""Parallel belief propagation on *tiles*: `TILE` factors of one shape, which are the lanes of every operation.

A *row* holds one number for each of a tile's factors. The tables are *soft*: no entry is more than `SPAN` below the
largest, and so no message's is either. A cavity is then the belief less the message, with nothing to cancel, and a
weight that underflows is lost in rounding anyway.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.packed import plus, times
from pgm.compiling.machine import Pointer, at, exp, fill, larger, largest, log, pointers, smaller
from pgm.compiling.packs import LANES, higher, if_above, pack, put, spread
from pgm.compiling.parts import inlined, inner
from pgm.compiling.tiers import kernel

TILE = 64
SPAN = 64.0


class Tiles(NamedTuple):
    starts: NDArray[np.int64]  # (edges + 1,), as in `Edges`
    first_edges: NDArray[np.int64]  # (tiles, TILE): each factor's
    arities: NDArray[np.int64]  # (tiles,)
    is_potts: NDArray[np.bool_]  # (tiles,): whether a table is two entries, for equal and for unequal states
    table_rows: NDArray[np.int64]  # (tiles,)
    tables: NDArray[np.float64]  # logs if `maximise`
    shares: NDArray[np.float64]  # a row a tile: the power to which variables raise a factor's messages; 0 in padding
    places: NDArray[np.uint32]  # a row for each variable of a scope: where its belief starts
    messages: NDArray[np.float64]  # a row for each state of those
    maximise: bool


class Rows(NamedTuple):
    """Scratch."""

    weights: NDArray[np.float64]  # like one tile's messages
    fresh: NDArray[np.float64]
    spare: NDArray[np.float64]  # at least twice a table, and twice a variable's states
    blank: NDArray[np.float64]  # one row of the semiring's zero
    changes: NDArray[np.float64]  # one row


@inner
def _weigh(beliefs: Pointer, messages: Pointer, width: int, weights: Pointer, best: Pointer) -> None:
    """The cavities as weights whose largest is 1. That one needs no exp, so each state in turn meets the best so far,
    and the losers alone get one. It overwrites `beliefs`."""
    for i in range(0, TILE, LANES):
        put(at(best, i), pack(at(beliefs, i)) - pack(at(messages, i)))
        put(at(weights, i), spread(1.0))
    for row in range(TILE, width * TILE, TILE):
        for lane in range(0, TILE, LANES):
            i = row + lane
            own, other = pack(at(beliefs, i)) - pack(at(messages, i)), pack(at(best, i - TILE))
            put(at(best, i), higher(own, other))
            put(at(beliefs, i), if_above(own, other, other, own))
    top = at(best, (width - 1) * TILE)
    for state in range(width - 1, 0, -1):
        losers, out, winners = at(beliefs, state * TILE), at(weights, state * TILE), at(best, state * TILE)
        for i in range(TILE):
            out[i] = exp(losers[i] - top[i])
        for i in range(0, TILE, LANES):
            after, before = pack(at(winners, i)), pack(at(winners, i - TILE))
            loser, winner = pack(at(out, i)), pack(at(weights, i))
            put(at(out, i), if_above(after, before, winner, loser))
            put(at(weights, i), if_above(after, before, loser, winner))


@inlined
def _fold(table: Pointer, starts: Pointer, arity: int, rows: Rows, maximise: bool) -> None:
    """Sum the axes out from the last to the first, each against the outer product of the weights before it."""
    down, height, spare = rows.weights, starts[1] - starts[0], rows.spare
    for slot in range(1, arity - 1):
        across, width = at(rows.weights, (starts[slot] - starts[0]) * TILE), starts[slot + 1] - starts[slot]
        for row in range(height):
            for column in range(width):
                x, y, out = at(down, row * TILE), at(across, column * TILE), at(spare, (row * width + column) * TILE)
                for i in range(0, TILE, LANES):
                    put(at(out, i), times(pack(at(x, i)), pack(at(y, i)), maximise))
        down, height = spare, height * width
        spare = at(spare, height * TILE)
    for slot in range(arity - 1, 0, -1):
        first, width = (starts[slot] - starts[0]) * TILE, starts[slot + 1] - starts[slot]
        down, reduced = (down, spare) if slot > 1 else (rows.weights, rows.fresh)
        for row in range(height):
            x, to_row = at(down, row * TILE), at(reduced, row * TILE)
            for column in range(width):
                y, to_column = at(rows.weights, first + column * TILE), at(rows.fresh, first + column * TILE)
                row_sum, column_sum = to_row if column else rows.blank, to_column if row else rows.blank
                entries = at(table, (row * width + column) * TILE)
                for i in range(0, TILE, LANES):
                    entry = pack(at(entries, i))
                    by_row, by_column = times(entry, pack(at(y, i)), maximise), times(entry, pack(at(x, i)), maximise)
                    put(at(to_row, i), plus(pack(at(row_sum, i)), by_row, maximise))
                    put(at(to_column, i), plus(pack(at(column_sum, i)), by_column, maximise))
        table, height = reduced, height // (starts[slot] - starts[slot - 1])
        down = at(down, -height * TILE)


@inlined
def _potts(table: Pointer, width: int, rows: Rows, maximise: bool) -> None:
    """Sums from both ends leave each state out with no subtraction."""
    for slot in range(2):
        weights, out = at(rows.weights, (1 - slot) * width * TILE), at(rows.fresh, slot * width * TILE)
        for lane in range(0, TILE, LANES):
            equal, unequal = pack(at(table, lane)), pack(at(table, TILE + lane))
            before = after = pack(rows.blank)
            for state in range(width):
                i = state * TILE + lane
                put(at(out, i), before)
                before = plus(before, pack(at(weights, i)), maximise)
            for state in range(width - 1, -1, -1):
                i = state * TILE + lane
                own, others = pack(at(weights, i)), plus(pack(at(out, i)), after, maximise)
                put(at(out, i), plus(times(own, equal, maximise), times(others, unequal, maximise), maximise))
                after = plus(after, own, maximise)


@inner
def _take_up(logs: Pointer, messages: Pointer, width: int, shares: Pointer, damping: float, rows: Rows) -> None:
    """`edges.commit` on rows. It leaves in `logs` what each state's belief gains over the first's."""
    top, one, kept = logs, spread(1.0), spread(damping)
    for row in range(TILE, width * TILE, TILE):
        for i in range(0, TILE, LANES):
            put(at(rows.spare, i), higher(pack(at(top, i)), pack(at(logs, row + i))))
        top = rows.spare
    change = pack(rows.changes)
    for row in range(0, width * TILE, TILE):
        own, old = at(logs, row), at(messages, row)
        for i in range(0, TILE, LANES):
            target, before, share = pack(at(own, i)) - pack(at(top, i)), pack(at(old, i)), pack(at(shares, i))
            change = higher(change, share * higher(target - before, before - target) / (one - share * target))
            blended = target + kept * (before - target)
            put(at(old, i), blended)
            put(at(own, i), share * (blended - pack(at(messages, i))))
    put(rows.changes, change)


@inlined
def _hear(
    beliefs: Pointer, places: Pointer, messages: Pointer, width: int, weights: Pointer, rows: Rows, maximise: bool
) -> None:
    heard = rows.fresh
    for state in range(width):
        source, target = at(beliefs, state), at(heard, state * TILE)
        for i in range(TILE):
            target[i] = source[places[i]]
    if not maximise:
        _weigh(heard, messages, width, weights, rows.spare)
    for i in range(0, width * TILE if maximise else 0, LANES):
        put(at(weights, i), pack(at(heard, i)) - pack(at(messages, i)))


@inlined
def _log_ratios(sums: Pointer, width: int, logs: Pointer) -> Pointer:
    """Against the first state, which then needs no log."""
    fill(logs, TILE, 0.0)
    for state in range(1, width):
        own, out = at(sums, state * TILE), at(logs, state * TILE)
        for i in range(TILE):
            out[i] = log(own[i] / sums[i])
    return logs


@inlined
def _tell(gains: Pointer, width: int, places: Pointer, beliefs: Pointer) -> None:
    for state in range(1, width):
        source, target = at(gains, state * TILE), at(beliefs, state)
        for i in range(TILE):
            target[places[i]] += source[i]


@kernel
def sweep_tiles(
    tiles: Tiles, rows: Rows, beliefs: NDArray[np.float64], following: NDArray[np.float64], damping: float
) -> float:
    """Update every message from the log `beliefs`, and add it to the `following` ones. Returns the largest change."""
    count, maximise, tiles, rows = len(tiles.arities), tiles.maximise, pointers(tiles), pointers(rows)
    places, messages = tiles.places, tiles.messages
    fill(rows.changes, LANES, 0.0)
    for tile in range(count):
        starts, arity = at(tiles.starts, tiles.first_edges[tile * TILE]), tiles.arities[tile]
        for slot in range(arity):
            row, width = (starts[slot] - starts[0]) * TILE, starts[slot + 1] - starts[slot]
            own = at(places, slot * TILE)
            _hear(at(beliefs, 0), own, at(messages, row), width, at(rows.weights, row), rows, maximise)
        table = at(tiles.tables, tiles.table_rows[tile] * TILE)
        if tiles.is_potts[tile]:
            _potts(table, starts[1] - starts[0], rows, maximise)
        else:
            _fold(table, starts, arity, rows, maximise)
        for slot in range(arity):
            row, width = (starts[slot] - starts[0]) * TILE, starts[slot + 1] - starts[slot]
            logs = at(rows.fresh, row) if maximise else _log_ratios(at(rows.fresh, row), width, rows.weights)
            _take_up(logs, at(messages, row), width, at(tiles.shares, tile * TILE), damping, rows)
            _tell(logs, width, at(places, slot * TILE), at(following, 0))
        places, messages = at(places, arity * TILE), at(messages, (starts[arity] - starts[0]) * TILE)
    return largest(rows.changes, LANES)


@kernel
def interleave(
    flat: NDArray[np.float64],
    starts: NDArray[np.int64],
    heights: NDArray[np.int64],
    rows: NDArray[np.float64],
    back: bool,
) -> None:
    """Copy runs of a flat array, which begin at the (tiles, TILE) `starts`, into rows; or copy them back."""
    row = at(rows, 0)
    for tile, height in enumerate(heights):
        own = at(starts, tile * TILE)
        for position in range(height):
            items = at(flat, position)
            for i in range(TILE):
                if back:
                    items[own[i]] = row[i]
                else:
                    row[i] = items[own[i]]
            row = at(row, TILE)


@kernel
def widest_span(tables: NDArray[np.float64], heights: NDArray[np.int64], is_log: bool) -> float:
    """The largest difference between the logs of one table's entries, none of which is a hard zero."""
    widest, first = 0.0 if is_log else 1.0, 0
    for height in heights:
        for lane in range(first, first + TILE):
            own = at(tables, lane)
            low = high = own[0]
            for row in range(1, height):
                low, high = smaller(low, own[row * TILE]), larger(high, own[row * TILE])
            widest = larger(widest, high - low if is_log else high / low)
        first += height * TILE
    return widest if is_log else np.log(widest)
