"""Factors on two variables that share one table, whose sums are matrix products.

The cavities are (factors, width) logs whose largest entries are 0. A function declines where an underflow could matter.
"""

from collections.abc import Sequence

import numpy as np

from pgm.potentials.base import Floats

LEAST_MESSAGE = 1e-280  # terms that underflow are lost in the rounding of a sum this large
LEAST_NORMALISER = 1e-30


def send_by_products(table: Floats, cavities: Sequence[Floats], fresh: Sequence[Floats]) -> bool:
    """Write the log messages of a linear table whose peak is 1, or return False."""
    for matrix, incoming, outgoing in zip((table.T, table), cavities[::-1], fresh, strict=True):
        if (sums := np.exp(incoming) @ matrix).min() < LEAST_MESSAGE:
            return False
        np.log(sums, out=outgoing)
    return True


def total_by_products(table: Floats, cavities: Sequence[Floats]) -> Floats | None:
    """The factors' beliefs, summed."""
    down, across = map(np.exp, cavities)
    if (sums := np.einsum("ij,ij->i", down @ table, across)).min() < LEAST_NORMALISER:
        return None
    return table * ((down / sums[:, None]).T @ across)
