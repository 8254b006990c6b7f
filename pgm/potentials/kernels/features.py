"""Products of features with weights, and their gradients.

Sparse weights come as the three arrays of CSR. Sparse features come column by column, which reads the weights in order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.machine import at
from pgm.compiling.parts import REORDER
from pgm.compiling.tiers import kernel

Ints = NDArray[np.integer]
Doubles = NDArray[np.float64]


class Columns(NamedTuple):
    """The columns of a sparse (N, F) array that are not empty."""

    features: NDArray[np.int64]
    starts: NDArray[np.int64]
    rows: NDArray[np.int32]
    values: Doubles


@kernel
def add_product(columns: Columns, weight_starts: Ints, states: Ints, weights: Doubles, product: Doubles) -> bool:
    """product += features @ weights, or False at an index of the weights that is out of range.

    Checking here reads only the rows in use, where a check beforehand would read every weight for every example.
    """
    rows, values, width = at(columns.rows, 0), at(columns.values, 0), product.shape[1]
    for column, feature in enumerate(columns.features):
        if not 0 <= weight_starts[feature] <= weight_starts[feature + 1] <= min(len(states), len(weights)):
            return False
        for j in range(weight_starts[feature], weight_starts[feature + 1]):
            if not 0 <= states[j] < width:
                return False
            target, weight = at(product, states[j]), weights[j]
            for i in range(columns.starts[column], columns.starts[column + 1]):
                target[np.int64(rows[i]) * width] += values[i] * weight
    return True


@kernel(fastmath=REORDER)
def add_seen(columns: Columns, tables: Doubles, gradient_starts: Ints, states: Ints, gradient: Doubles) -> None:
    """gradient += features.T @ tables, at the entries that the sparse gradient has."""
    rows, values, width = at(columns.rows, 0), at(columns.values, 0), tables.shape[1]
    for column, feature in enumerate(columns.features):
        for j in range(gradient_starts[feature], gradient_starts[feature + 1]):
            source, total = at(tables, states[j]), 0.0
            for i in range(columns.starts[column], columns.starts[column + 1]):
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
