"""Packs: eight reals that the processor treats as one, for loops that the compiler would not vectorise.

Two packs of one precision combine by +, -, * and /. These are the plain meanings; `vectors` has the machine code.
"""

from typing import Any, TypeAlias

import numpy as np

from pgm.compiling.machine import Pointer

LANES = 8
Pack: TypeAlias = Any


def pack(pointer: Pointer) -> Pack:
    """The items from a pointer onwards."""
    return pointer.items[pointer.start : pointer.start + LANES].copy()


def put(pointer: Pointer, values: Pack) -> None:
    pointer.items[pointer.start : pointer.start + len(values)] = values


def spread(value: Any) -> Pack:
    """One real in every lane."""
    return np.full(LANES, value)


def higher(x: Pack, y: Pack) -> Pack:
    return np.maximum(x, y)


def if_above(x: Pack, y: Pack, then: Pack, otherwise: Pack) -> Pack:
    return np.where(x > y, then, otherwise)


def gathered(pointer: Pointer, offsets: Pointer) -> Pack:
    """The items at the first `LANES` offsets."""
    return pointer.items[pointer.start + pack(offsets)]


def half(value: Any) -> Pack:
    """One real in each of half as many lanes. Everything that is given such a pack keeps to its width."""
    return np.full(LANES // 2, value)


def strided(model: Pack, pointer: Pointer, stride: int) -> Pack:
    """As many items as `model` has lanes. Strides of 0 and 1 are the fast ones."""
    return pointer.items[pointer.start + stride * np.arange(len(model))]


def from_lane(first: int, then: Pack, otherwise: Pack) -> Pack:
    return np.where(np.arange(len(then)) >= first, then, otherwise)


def lower(x: Pack, y: Pack) -> Pack:
    return np.minimum(x, y)


def highest(values: Pack) -> Any:
    return values.max()


def lowest(values: Pack) -> Any:
    return values.min()


def summed(values: Pack) -> Any:
    return values.sum()
