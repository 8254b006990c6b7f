"""A log-linear potential whose features depend on the state."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pgm.errors import ModelError
from pgm.potentials.base import Floats, Indices, Potential, joint_positions, read_only
from pgm.potentials.kernels.by_state import add_by_state, dot_by_state
from pgm.potentials.learned import FactorBeliefs, Learned, Weights

FEATURES_AT_ONCE = 2**18  # computed features are used while they are still in the cache


class StateLinear(Learned):
    """log f_n(s) = sum_f features_n(s)[f] * weights[s, f], for features that depend on the state.

    `features(factors, states)` takes the arguments of `log_values` and returns (N, C_1, ..., C_k, count). It is called
    for a few factors at a time, and its results are never kept. The weights are (S_1, ..., S_k, count), or with
    `shared` just (count,), the same for every state.
    """

    def __init__(
        self, name: str, features: Callable[[Indices, Sequence[Indices]], Floats], count: int, shared: bool = False
    ) -> None:
        super().__init__(name)
        if not callable(features) or not isinstance(count, int | np.integer) or count < 1:
            raise ModelError(f"StateLinear({name!r}): expected a function and its number of features")
        self.features, self.count, self.shared = features, int(count), shared
        self.entry_cost = self.count
        """One operation for each feature."""

    def weight_shape(self, cardinalities: tuple[int, ...]) -> tuple[int, ...]:
        """(S_1, ..., S_k, count), or with `shared` (count,)."""
        return (self.count,) if self.shared else (*cardinalities, self.count)

    def bind(self, weights: Weights, cardinalities: tuple[int, ...]) -> Potential:
        """A potential that computes the features whenever its values are asked for."""
        return _BoundStateLinear(self, weights, cardinalities)

    def add_gradient(self, weights: Weights, beliefs: FactorBeliefs, gradient: Weights) -> None:
        """Add the features' expectations, computing the features again."""
        tables = beliefs.tables.reshape(len(beliefs.factors), -1)
        for part, cells, features in self.pieces(beliefs.factors, beliefs.states, beliefs.cardinalities):
            add_by_state(features, cells, tables[part], gradient.reshape(-1, self.count))

    def pieces(
        self, factors: Indices, states: Sequence[Indices], cardinalities: tuple[int, ...]
    ) -> Iterator[tuple[slice, Indices, Floats]]:
        """Some factors at a time: (N, C) rows of the weights, and (N, C, count) features."""
        widths, cells = (
            tuple(own.shape[1] for own in states),
            joint_positions(states, cardinalities) * (not self.shared),
        )
        length = max(1, FEATURES_AT_ONCE // (math.prod(widths) * self.count))
        for start in range(0, len(factors), length):
            part = slice(start, start + length)
            features = np.asarray(self.features(factors[part], [own[part] for own in states]))
            if features.shape != (expected := (len(cells[part]), *widths, self.count)):
                raise ModelError(f"the features of {self.name!r}: expected shape {expected}, got {features.shape}")
            features = np.ascontiguousarray(features, np.float32 if features.dtype == np.float32 else np.float64)
            yield part, cells[part], features.reshape(*cells[part].shape, self.count)


class _BoundStateLinear(Potential):
    def __init__(self, unbound: StateLinear, weights: Floats, cardinalities: tuple[int, ...]) -> None:
        self.unbound, self.cardinalities = unbound, cardinalities
        self.weights = read_only(np.ascontiguousarray(weights).reshape(-1, unbound.count))

    def log_values(self, factors: Indices, states: Sequence[Indices]) -> Floats:
        widths = [own.shape[1] for own in states]
        logs = np.empty((len(factors), math.prod(widths)))
        for part, cells, features in self.unbound.pieces(factors, states, self.cardinalities):
            dot_by_state(features, cells, self.weights, logs[part])
        if not np.isfinite(logs).all():
            raise ModelError(f"the features of {self.unbound.name!r}: expected finite numbers")
        return logs.reshape(len(factors), *widths)
