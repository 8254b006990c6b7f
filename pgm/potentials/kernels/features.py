"""Products of features with weights, and their gradients.

Sparse weights come as the three arrays of CSR. Sparse features come column by column, which reads the weights in order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.machine import at, pointers
from pgm.compiling.packs import LANES, pack, put, spread
from pgm.compiling.parts import REORDER, inlined
from pgm.compiling.tiers import kernel

Ints = NDArray[np.integer]
Doubles = NDArray[np.float64]


class Columns(NamedTuple):
    """The columns of a sparse (N, F) array that are not empty."""

    features: NDArray[np.int64]
    starts: NDArray[np.int64]
    rows: NDArray[np.int32]
    values: Doubles


@inlined
def _pays_to_pack(rows: int, stored: int, width: int) -> bool:
    """Whether a feature is quicker on whole rows of states, a pack at a time, than on its stored states one by one."""
    return width >= LANES and rows > 2 and stored * LANES > width


@kernel
def add_product(columns: Columns, weight_starts: Ints, states: Ints, weights: Doubles, product: Doubles) -> bool:
    """product += features @ weights, or False at an index of the weights that is out of range.

    Checking here reads only the rows in use, where a check beforehand would read every weight for every example.
    """
    count, width, row = len(columns.features), product.shape[1], np.zeros(product.shape[1])
    features, starts, rows, values = pointers(columns)
    for column in range(count):
        first, last = weight_starts[features[column]], weight_starts[features[column] + 1]
        if not 0 <= first <= last <= min(len(states), len(weights)):
            return False
        begin, end = starts[column], starts[column + 1]
        packed = _pays_to_pack(end - begin, last - first, width)
        for j in range(first, last):
            if not 0 <= states[j] < width:
                return False
            if packed:
                row[states[j]] += weights[j]
            else:
                target, weight = at(product, states[j]), weights[j]
                for i in range(begin, end):
                    target[np.int64(rows[i]) * width] += values[i] * weight
        for state in range(0, width if packed else 0, LANES):
            # The last pack may overlap the one before, whose weights are zeros by then.
            source = at(row, min(state, width - LANES))
            own = pack(source)
            put(source, spread(0.0))
            for i in range(begin, end):
                target = at(product, np.int64(rows[i]) * width + min(state, width - LANES))
                put(target, pack(target) + spread(values[i]) * own)
    return True


@kernel
def add_seen(columns: Columns, tables: Doubles, gradient_starts: Ints, states: Ints, gradient: Doubles) -> None:
    """gradient += features.T @ tables, at the entries that the sparse gradient has."""
    count, width, row = len(columns.features), tables.shape[1], np.empty(tables.shape[1])
    features, starts, rows, values = pointers(columns)
    for column in range(count):
        first, last = gradient_starts[features[column]], gradient_starts[features[column] + 1]
        begin, end = starts[column], starts[column + 1]
        if _pays_to_pack(end - begin, last - first, width):
            for state in range(0, width, LANES):
                source, sums = at(tables, min(state, width - LANES)), spread(0.0)
                for i in range(begin, end):
                    sums = sums + spread(values[i]) * pack(at(source, np.int64(rows[i]) * width))
                put(at(row, min(state, width - LANES)), sums)
            for j in range(first, last):
                gradient[j] += row[states[j]]
            continue
        for j in range(first, last):
            source, total = at(tables, states[j]), 0.0
            for i in range(begin, end):
                total += values[i] * source[np.int64(rows[i]) * width]
            gradient[j] += total


@kernel
def add_all(columns: Columns, tables: Doubles, gradient: Doubles) -> None:
    """gradient += features.T @ tables"""
    width = tables.shape[1]
    for column, feature in enumerate(columns.features):
        target = at(gradient, feature * width)
        for i in range(columns.starts[column], columns.starts[column + 1]):
            value, table = columns.values[i], at(tables, np.int64(columns.rows[i]) * width)
            for j in range(width):
                target[j] += value * table[j]


@kernel(fastmath=REORDER)
def dot_without_zeros(beliefs: Doubles, logs: NDArray[np.floating]) -> float:
    """The sum of beliefs * logs over the finite logs."""
    total = 0.0
    for i in range(len(logs)):
        total += beliefs[i] * (logs[i] if logs[i] > -np.inf else 0.0)
    return total
