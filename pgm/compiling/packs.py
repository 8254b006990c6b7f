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
    pointer.items[pointer.start : pointer.start + LANES] = values


def spread(value: Any) -> Pack:
    """One real in every lane."""
    return np.full(LANES, value)


def higher(x: Pack, y: Pack) -> Pack:
    return np.maximum(x, y)


def if_above(x: Pack, y: Pack, then: Pack, otherwise: Pack) -> Pack:
    return np.where(x > y, then, otherwise)
