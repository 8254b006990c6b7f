"""Sparse features, arranged for many products with weights."""

from typing import Any

import numpy as np

from pgm.compiling.packs import LANES
from pgm.potentials.base import Floats, aligned_empty
from pgm.potentials.kernels.features import Entries, Rows, add_all, add_product, add_seen, add_transposed, multiply

FEWEST_ROWS = 3


class SparseFeatures:
    """An (N, F) CSR array, for weights with `width` joint states.

    A frequent feature has weights for many states, so they are spread into a dense row and taken a pack at a time. The
    rare ones go entry by entry, in the order of their weights.
    """

    def __init__(self, features: Any, width: int) -> None:
        self._count, self._width, self._padded = features.shape[0], width, -(-width // LANES) * LANES
        columns, values = features.indices.astype(np.int64), features.data
        rows = np.repeat(np.arange(self._count, dtype=np.int32), np.diff(features.indptr))
        used, places, counts = np.unique(columns, return_inverse=True, return_counts=True)
        is_frequent = counts >= max(FEWEST_ROWS, width / LANES)
        frequent, rare = np.flatnonzero(is_frequent[places]), np.flatnonzero(~is_frequent[places])
        rare = rare[np.argsort(columns[rare], stable=True)]
        self._rare = Entries(columns[rare], rows[rare], values[rare])
        starts, numbers = np.searchsorted(frequent, features.indptr), np.cumsum(is_frequent, dtype=np.int32) - 1
        self._frequent = Rows(starts, numbers[places[frequent]], values[frequent])
        # As features, these pick the frequent ones' rows out of the weights.
        picked = used[is_frequent]
        self._picks = Entries(picked, np.arange(len(picked), dtype=np.int32), np.ones(len(picked)))

    def _dense_zeros(self) -> Floats:
        dense = aligned_empty(len(self._picks.rows) * self._padded, np.dtype(np.float64))
        dense.fill(0)
        return dense.reshape(-1, self._padded)

    def times(self, weights: Any) -> Floats:
        """features @ weights, for (F, width) CSR weights; or ValueError."""
        arrays, dense = (weights.indptr, weights.indices, weights.data), self._dense_zeros()
        is_sound = add_product(self._picks, *arrays, self._width, dense)
        multiply(self._frequent, dense, self._width, flat := np.empty(self._count * self._width + LANES))
        product = flat[:-LANES].reshape(-1, self._width)
        if not (is_sound and add_product(self._rare, *arrays, self._width, product)):
            raise ValueError(f"the sparse array has indices outside its shape {weights.shape}")
        return product

    def add_gradient(self, tables: Floats, gradient: Any) -> None:
        """gradient += features.T @ tables. A sparse gradient gets only the entries that it stores."""
        add_transposed(self._frequent, tables := np.ascontiguousarray(tables), dense := self._dense_zeros())
        for entries, own in ((self._picks, dense), (self._rare, tables)):
            if isinstance(gradient, np.ndarray):
                add_all(entries, own, gradient.reshape(len(gradient), self._width))
            else:
                add_seen(entries, own, gradient.indptr, gradient.indices, gradient.data)
