"""Potentials that are stored whole."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgm.algebra.kernels import gather
from pgm.potentials.base import Floats, Indices, Potential, joint_positions, read_only

ROW_TOLERANCE = 1e-3  # how far from 1 a row of probabilities may sum
FEW_ENTRIES = 2**12


def real_array(values: ArrayLike) -> np.ndarray:
    """The values as an array, or ValueError if they are not real numbers."""
    if type(values) is not np.ndarray:
        if isinstance(values, np.ndarray) and np.ma.is_masked(values):
            raise ValueError("expected a number in every entry, got masked entries")
        try:
            values = np.asarray(values)
        except ValueError:
            raise ValueError("expected a rectangular array of numbers, got rows of unequal length") from None
    if values.dtype.kind not in "biuf":
        raise ValueError(f"expected real numbers, got an array of {values.dtype.name}")
    return values


def within(array: Floats, least: float, limit: float) -> bool:
    """Whether least <= entry < limit throughout, which NaN is not."""
    if array.size > FEW_ENTRIES:
        return bool(array.max() < limit and (least == -np.inf or array.min() >= least))
    # argmax has far less overhead than max, but copies an array that is read-only.
    return not array.size or (array.item(array.argmax()) < limit and array.item(array.argmin()) >= least)


def checked_values(values: ArrayLike, is_log: bool, copy: bool) -> Floats:
    """The values as a C-ordered float array, or ValueError if they cannot be (the logs of) weights."""
    array = real_array(values)
    array = np.array(array, np.float32 if array.dtype.char == "f" else np.float64, order="C", copy=copy or None)
    if not within(array, -np.inf if is_log else 0, np.inf):
        position = tuple(np.argwhere(~((array < np.inf) & (is_log | (array >= 0))))[0].tolist())
        expected = "log values that are finite or -inf" if is_log else "finite values of at least 0"
        raise ValueError(f"expected {expected}, got {array[position]} at index {position}")
    return array


class Stored(Potential):
    """Tables, or their logs, shaped (rows, *cardinalities).

    One row is tied over the group. Otherwise factor n reads row n, or `rows[n]` if that is given.
    """

    def __init__(self, values: Floats, is_log: bool, rows: Indices | None = None) -> None:
        self.values, self.is_log, self._rows = values, is_log, rows
        self.tied = len(values) == 1

    @classmethod
    def checked(
        cls, values: ArrayLike, is_log: bool, shape: tuple[int, ...], cardinalities: tuple[int, ...]
    ) -> "Stored":
        """A read-only copy of a user's table for a group of this shape. Group axes of length 1 are stored once."""
        array = checked_values(values, is_log, copy=True)
        array.setflags(write=False)
        if array.shape == cardinalities:
            return cls(array[None], is_log)
        split = array.ndim - len(cardinalities)
        leading = array.shape[:split]
        covers_group = len(leading) == len(shape) and all(n in (1, m) for n, m in zip(leading, shape, strict=True))
        if split < 0 or array.shape[split:] != cardinalities or not covers_group:
            per_factor = f", or {shape + cardinalities} for one per factor" if shape else ""
            raise ValueError(f"expected a table of shape {cardinalities}{per_factor}, got {array.shape}")
        stored = math.prod(leading)
        shared = stored not in (1, math.prod(shape))
        rows = np.broadcast_to(np.arange(stored).reshape(leading), shape).ravel() if shared else None
        return cls(array.reshape(stored, *cardinalities), is_log, rows)

    @cached_property
    def has_no_zeros(self) -> bool:
        return bool(self.values.min(initial=1) > (-np.inf if self.is_log else 0))

    def rows(self, factors: Indices) -> Indices:
        """The row of `values` that each factor reads."""
        if self.tied:
            return np.zeros(len(factors), np.int64)
        return factors if self._rows is None else self._rows[factors]

    def take(self, factors: Indices, states: Sequence[Indices]) -> Floats:
        """The entries of `values` for these factors and states."""
        lines = joint_positions([self.rows(factors)[:, None], *states[:-1]], self.values.shape[:-1])
        matrix = read_only(self.values.reshape(-1, self.values.shape[-1]))
        taken = gather(matrix, lines, np.array(states[-1], np.int64, order="C"))
        return taken.reshape(len(factors), *(own.shape[1] for own in states))

    def log_values(self, factors: Indices, states: Sequence[Indices]) -> Floats:
        return self.as_logs(self.take(factors, states))

    def joined(self, parts: Sequence[Any], counts: Sequence[int]) -> "Stored":
        if all(part.tied and part.is_log == self.is_log and np.array_equal(part.values, self.values) for part in parts):
            return self
        firsts = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
        rows = [first + part.rows(np.arange(count)) for part, first, count in zip(parts, firsts, counts, strict=True)]
        is_log = any(part.is_log for part in parts)
        values = [part.as_logs(part.values) if is_log else part.values for part in parts]
        return Stored(np.concatenate(values), is_log, np.concatenate(rows))

    def with_logs(self, logs: Floats) -> "Stored":
        """Other values in the same rows."""
        return Stored(logs, True, self._rows)

    def as_logs(self, entries: Floats) -> Floats:
        """The logs of entries taken from `values`."""
        with np.errstate(divide="ignore"):
            return entries if self.is_log else np.log(entries, dtype=np.float64)
