"""Products of features with weights, and their gradients.

Sparse weights come as the three arrays of CSR.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.machine import at, copy, fill, pointers, stack
from pgm.compiling.packs import LANES, pack, put, spread
from pgm.compiling.parts import REORDER
from pgm.compiling.tiers import kernel

Ints = NDArray[np.integer]
Doubles = NDArray[np.float64]


class Entries(NamedTuple):
    """Those of a sparse (N, F) array, one by one."""

    features: NDArray[np.int64]
    rows: NDArray[np.int32]
    values: Doubles


class Rows(NamedTuple):
    """A sparse (N, F) array, as CSR."""

    starts: NDArray[np.int64]
    features: NDArray[np.int32]
    values: Doubles


@kernel
def add_product(entries: Entries, starts: Ints, states: Ints, weights: Doubles, width: int, product: Doubles) -> bool:
    """product += entries @ weights, or False at an index of the weights that is out of range.

    Checking here reads only the rows in use, where a check beforehand would read every weight for every example.
    """
    count, stored, stride = len(entries.rows), min(len(states), len(weights)), product.shape[1]
    features, rows, values = pointers(entries)
    for i in range(count):
        span, target = at(starts, features[i]), at(product, np.int64(rows[i]) * stride)
        first, last = span[0], span[1]
        if not 0 <= first <= last <= stored:
            return False
        for j in range(first, last):
            state = at(states, j)[0]
            if not 0 <= state < width:
                return False
            target[state] += values[i] * at(weights, j)[0]
    return True


@kernel
def add_seen(entries: Entries, tables: Doubles, starts: Ints, states: Ints, gradient: Doubles) -> None:
    """gradient += entries.T @ tables, where the sparse gradient has a place."""
    count, stride = len(entries.rows), tables.shape[1]
    features, rows, values = pointers(entries)
    for i in range(count):
        span, table = at(starts, features[i]), at(tables, np.int64(rows[i]) * stride)
        for j in range(span[0], span[1]):
            at(gradient, j)[0] += values[i] * table[at(states, j)[0]]


@kernel
def add_all(entries: Entries, tables: Doubles, gradient: Doubles) -> None:
    """gradient += entries.T @ tables, whose rows may be longer."""
    count, width, stride = len(entries.rows), gradient.shape[1], tables.shape[1]
    features, rows, values = pointers(entries)
    for i in range(count):
        target, table = at(gradient, features[i] * width), at(tables, np.int64(rows[i]) * stride)
        for j in range(width):
            target[j] += values[i] * table[j]


@kernel
def multiply(rows: Rows, weights: Doubles, width: int, product: Doubles) -> None:
    """product = rows @ weights[:, :width], flat and with a pack to spare. The weights are whole packs wide."""
    count, stride = len(rows.starts) - 1, weights.shape[1]
    starts, features, values = pointers(rows)
    for row in range(count):
        for state in range(0, width, LANES):
            sums = spread(0.0)
            for i in range(starts[row], starts[row + 1]):
                sums = sums + spread(values[i]) * pack(at(weights, np.int64(features[i]) * stride + state))
            put(at(product, row * width + state), sums)  # the next row overwrites what spills


@kernel
def add_transposed(rows: Rows, tables: Doubles, gradient: Doubles) -> None:
    """gradient += rows.T @ tables. The gradient is whole packs wide, and gets rubbish past the tables' width."""
    (count, width), stride, tail = tables.shape, gradient.shape[1], stack(LANES, np.float64)
    starts, features, values = pointers(rows)
    fill(tail, LANES, 0.0)
    for row in range(count):
        for state in range(0, width, LANES):
            source, left = at(tables, row * width + state), (count - row) * width - state
            if left < LANES:
                copy(source, tail, left)
                source = tail
            table = pack(source)
            for i in range(starts[row], starts[row + 1]):
                target = at(gradient, np.int64(features[i]) * stride + state)
                put(target, pack(target) + spread(values[i]) * table)


@kernel(fastmath=REORDER)
def dot_without_zeros(beliefs: Doubles, logs: NDArray[np.floating]) -> float:
    """The sum of beliefs * logs over the finite logs."""
    total = 0.0
    for i in range(len(logs)):
        total += beliefs[i] * (logs[i] if logs[i] > -np.inf else 0.0)
    return total
