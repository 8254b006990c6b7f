"""Sparse features, arranged for many products with weights."""

from typing import Any

import numpy as np

from pgm.compiling.packs import LANES
from pgm.potentials.base import Floats, aligned_empty
from pgm.potentials.kernels.features import (
    Doubles,
    Entries,
    Rows,
    add_all,
    add_product,
    add_seen,
    add_transposed,
    multiply,
)

FEWEST_ROWS = 3
# Skipping a dense array's zeros beats BLAS if they are most of many entries, and the weights stay in the cache.
FEWEST_ENTRIES, HIGHEST_DENSITY, MOST_WEIGHTS = 2**16, 0.25, 2**16


def _packed_zeros(count: int, width: int) -> Floats:
    """Rows of whole packs, with room for `width`."""
    padded = -(-width // LANES) * LANES
    (zeros := aligned_empty(count * padded, np.dtype(np.float64))).fill(0)
    return zeros.reshape(count, padded)


def _product(rows: Rows, packed: Floats, width: int) -> Floats:
    multiply(rows, packed, width, flat := np.empty((len(rows.starts) - 1) * width + LANES))
    return flat[:-LANES].reshape(-1, width)


class SparseFeatures:
    """An (N, F) CSR array, for weights with `width` joint states.

    A frequent feature has weights for many states, so they are spread into a dense row and taken a pack at a time. The
    rare ones go entry by entry, in the order of their weights.
    """

    def __init__(self, features: Any, width: int) -> None:
        self._width = width
        columns, values = features.indices.astype(np.int64), features.data
        rows = np.repeat(np.arange(features.shape[0], dtype=np.int32), np.diff(features.indptr))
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

    def times(self, weights: Any) -> Floats:
        """features @ weights, for (F, width) CSR weights; or ValueError."""
        arrays, dense = (
            (weights.indptr, weights.indices, weights.data),
            _packed_zeros(len(self._picks.rows), self._width),
        )
        is_sound = add_product(self._picks, *arrays, self._width, dense)
        product = _product(self._frequent, dense, self._width)
        if not (is_sound and add_product(self._rare, *arrays, self._width, product)):
            raise ValueError(f"the sparse array has indices outside its shape {weights.shape}")
        return product

    def add_gradient(self, tables: Floats, gradient: Any) -> None:
        """gradient += features.T @ tables. A sparse gradient gets only the entries that it stores."""
        tables, dense = np.ascontiguousarray(tables), _packed_zeros(len(self._picks.rows), self._width)
        add_transposed(self._frequent, tables, dense)
        for entries, own in ((self._picks, dense), (self._rare, tables)):
            if isinstance(gradient, np.ndarray):
                add_all(entries, own, gradient.reshape(len(gradient), self._width))
            else:
                add_seen(entries, own, gradient.indptr, gradient.indices, gradient.data)


class MostlyZeros:
    """The same for a dense (N, F) array, such as indicators, with dense weights."""

    def __init__(self, features: Doubles, width: int) -> None:
        (count, length), places = features.shape, np.flatnonzero(features != 0)
        starts = np.searchsorted(places, np.arange(count + 1) * length)
        self._rows, self._width = Rows(starts, (places % length).astype(np.int32), features.take(places)), width

    @staticmethod
    def suits(features: Floats, width: int) -> bool:
        if features.size < FEWEST_ENTRIES or features.shape[1] * max(width, LANES) > MOST_WEIGHTS:
            return False
        return bool(np.count_nonzero(features != 0) <= HIGHEST_DENSITY * features.size)

    def times(self, weights: Floats) -> Floats:
        packed = _packed_zeros(len(weights), self._width)
        packed[:, : self._width] = weights.reshape(-1, self._width)
        return _product(self._rows, packed, self._width)

    def add_gradient(self, tables: Floats, gradient: Floats) -> None:
        add_transposed(self._rows, np.ascontiguousarray(tables), packed := _packed_zeros(len(gradient), self._width))
        gradient += packed[:, : self._width].reshape(gradient.shape)
