"""What numba lacks: pointers, stack arrays, and an exp, log and max that vectorise.

These are the plain meanings. `lowering` gives each primitive its machine code.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pgm.compiling.parts import REORDER, inlined

Pointer: TypeAlias = Any
Ints: TypeAlias = Annotated[Any, "a pointer to int64"]
Doubles: TypeAlias = Annotated[Any, "a pointer to float64"]
Reals: TypeAlias = Annotated[Any, "a pointer to the run's float type"]

LIMITS = {4: (2.0**-63, 2.0**48, 2.0**-24), 8: (2.0**-511, 2.0**480, 2.0**-53)}  # by a float's bytes


class _Pointer:
    __slots__ = ("items", "start")

    def __init__(self, items: np.ndarray, start: int) -> None:
        self.items, self.start = items, start

    def __getitem__(self, index: int) -> Any:
        return self.items[self.start + index]

    def __setitem__(self, index: int, value: Any) -> None:
        self.items[self.start + index] = value


def at(buffer: Any, offset: Any) -> Pointer:
    """A pointer `offset` items into a contiguous array or past another pointer. Compiled, it checks nothing."""
    if isinstance(buffer, _Pointer):
        return _Pointer(buffer.items, buffer.start + int(offset))
    return _Pointer(buffer.reshape(-1), int(offset))


def pointers(named: Any) -> Any:
    """A named tuple with a pointer for each array, which spares numba counting references at every call.

    The arrays must outlive them, as a function's arguments do.
    """
    return named._make(at(own, 0) if isinstance(own, np.ndarray) else own for own in named)


def stack(count: int, kind: type) -> Pointer:
    """A pointer to `count` (a constant) uninitialised items that live until the caller returns."""
    return _Pointer(np.empty(count, kind), 0)


def like(pointer: Pointer, value: Any) -> Any:
    """`value` in the type that `pointer` points to, so that constants do not promote float32 loops."""
    return pointer.items.dtype.type(value)


def limits(pointer: Pointer) -> tuple[float, float, float]:
    """(floor, ceiling, epsilon) of the pointer's type.

    A product of two numbers in [floor, ceiling] is never denormal, and a sum of such products never overflows.
    """
    return LIMITS[pointer.items.itemsize]


def larger(x: Any, y: Any) -> Any:
    return x if x > y else y


def smaller(x: Any, y: Any) -> Any:
    return x if x < y else y


def exp(x: Any) -> Any:
    """e^x for x below overflow. Compiled, it is 0 where the result would be denormal."""
    return np.exp(x)


def log(x: Any) -> Any:
    """The natural log of a finite x >= 0."""
    return np.log(x)


def multiply(a: Pointer, b: Pointer, c: Pointer, loops: Pointer, add: bool) -> None:
    """c[row, column] (+)= the sum over k of a[row, k] b[k, column], by BLAS.

    `loops` has (length, stride in a, in b, in c) for the rows, the columns and k. Each matrix has a unit stride.
    """

    def matrix(pointer: Pointer, side: int, *axes: int) -> np.ndarray:
        strides = [loops[4 * axis + side] * pointer.items.itemsize for axis in axes]
        return as_strided(pointer.items[pointer.start :], [loops[4 * axis] for axis in axes], strides)

    product = matrix(c, 3, 0, 1)
    product[:] = matrix(a, 1, 0, 2) @ matrix(b, 2, 2, 1) + (product if add else 0)


@inlined
def fill(values: Pointer, count: int, value: float) -> None:
    typed = like(values, value)
    for i in range(count):
        values[i] = typed


@inlined
def copy(source: Pointer, target: Pointer, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inlined
def largest(values: Pointer, count: int) -> float:
    best = like(values, -np.inf)
    for i in range(count):
        best = larger(best, values[i])
    return best


@inlined(fastmath=REORDER)
def total(values: Pointer, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += values[i]
    return result
