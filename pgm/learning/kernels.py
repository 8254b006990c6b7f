"""The optimisers' loops over all the weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.tiers import kernel


class Iterates(NamedTuple):
    vector: NDArray[np.float64]
    mean: NDArray[np.float64]
    squares: NDArray[np.float64]  # of the gradients so far; empty unless the steps adapt


@kernel
def descend(iterates: Iterates, gradient: NDArray[np.float64], step: float, decay: float, count: int) -> None:
    """Make update number `count` of ASGD. The penalty acts as a division, which no step can make overshoot."""
    vector, mean, squares = iterates
    for i in range(len(vector)):
        own = step
        if len(squares):
            squares[i] += gradient[i] * gradient[i]
            own = step / (np.sqrt(squares[i]) + 1)
        vector[i] = (vector[i] - own * gradient[i]) / (1 + own * decay)
        mean[i] += (vector[i] - mean[i]) * (1 / count)
