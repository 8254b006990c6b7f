"""Products of features with the weights of their own state, and their gradients."""

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.machine import at
from pgm.compiling.parts import REORDER
from pgm.compiling.tiers import kernel

Ints = NDArray[np.integer]
Doubles = NDArray[np.float64]


@kernel(fastmath=REORDER)
def dot_by_state(features: NDArray[np.floating], cells: Ints, weights: Doubles, out: Doubles) -> None:
    """out[n, c] = features[n, c] @ weights[cells[n, c]]"""
    count, width, size = features.shape
    for n in range(count):
        for c in range(width):
            own, weight, total = at(features, (n * width + c) * size), at(weights, cells[n, c] * size), 0.0
            for f in range(size):
                total += own[f] * weight[f]
            out[n, c] = total


@kernel
def add_by_state(features: NDArray[np.floating], cells: Ints, tables: Doubles, gradient: Doubles) -> None:
    """gradient[cells[n, c]] += tables[n, c] * features[n, c]"""
    count, width, size = features.shape
    for n in range(count):
        for c in range(width):
            own, target, belief = at(features, (n * width + c) * size), at(gradient, cells[n, c] * size), tables[n, c]
            for f in range(size):
                target[f] += belief * own[f]
