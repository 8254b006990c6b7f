"""Follows a recipe of `recipes`, under sum-product or max-sum. Product and reduction are always fused."""

import numpy as np

from pgm.compiling.machine import Ints, Pointer, Reals, at, fill, larger, like, multiply, smaller, stack
from pgm.compiling.parts import REORDER, inlined, linked
from pgm.inference.exact.kernels.panels import columns_kernel, dots_kernel, packed_kernel, short_kernel
from pgm.inference.exact.kernels.recipes import (
    C_SIZE,
    COLUMNS,
    DOTS,
    HEADER,
    IN_A,
    IN_B,
    IN_C,
    KIND,
    LENGTH,
    LOOP,
    OUTER_COUNT,
    OUTER_START,
    OVERWRITE,
    PACKED,
    STRIDED,
    TABLE,
)


@inlined(fastmath=REORDER)
def _times(x: float, y: float, maximise: bool) -> float:
    return x + y if maximise else x * y


@inlined(fastmath=REORDER)
def _plus(x: float, y: float, maximise: bool) -> float:
    return larger(x, y) if maximise else x + y


@inlined
def table_kernel(kernel: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    outputs, term_count = kernel[0], kernel[1]
    terms = at(kernel, 2 + 3 * outputs)
    for i in range(outputs):
        output = at(kernel, 2 + 3 * i)
        x, y = at(a, output[0]), at(b, output[1])
        result = _times(x[0], y[0], maximise)
        for k in range(1, term_count):
            # Written out: were it free to reorder, the compiler would vectorise this short loop with slow gathers.
            u, v = x[terms[2 * k]], y[terms[2 * k + 1]]
            result = (u + v if u + v > result else result) if maximise else result + u * v
        c[output[2]] = result if overwrite else _plus(c[output[2]], result, maximise)


@inlined
def _sum_table(kernel: Pointer, outputs: int, terms: int, a: Pointer, b: Pointer, c: Pointer) -> tuple[float, float]:
    offsets, low, high = at(kernel, 2 + 3 * outputs), like(c, np.inf), like(c, 0)
    for i in range(outputs):
        output = at(kernel, 2 + 3 * i)
        x, y = at(a, output[0]), at(b, output[1])
        result = x[0] * y[0]
        for k in range(1, terms):
            result += x[offsets[2 * k]] * y[offsets[2 * k + 1]]
        c[output[2]] = result
        low, high = smaller(low, result), larger(high, result)
    return np.float64(low), np.float64(high)


@inlined
def _sum_few(kernel: Pointer, outputs: int, a: Pointer, b: Pointer, c: Pointer) -> tuple[float, float]:
    if kernel[1] == 1:
        return _sum_table(kernel, outputs, 1, a, b, c)
    if kernel[1] == outputs:
        return _sum_table(kernel, outputs, outputs, a, b, c)
    return _sum_table(kernel, outputs, kernel[1], a, b, c)


@inlined
def small_sum_product(kernel: Pointer, a: Pointer, b: Pointer, c: Pointer) -> tuple[float, float]:
    """A sum-product that one table kernel covers. Returns c's smallest and largest entry."""
    # The branches differ in which counts are constants, and so in what unrolls.
    if kernel[0] == 2:
        return _sum_few(kernel, 2, a, b, c)
    if kernel[0] == 3:
        return _sum_few(kernel, 3, a, b, c)
    return _sum_table(kernel, kernel[0], kernel[1], a, b, c)


@inlined
def _strided_kernel(loop: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    n, i, j, k = loop[LENGTH], loop[IN_A], loop[IN_B], loop[IN_C]
    if k == 0:
        result = like(a, -np.inf if maximise else 0.0)
        for x in range(n):
            result = _plus(result, _times(a[x * i], b[x * j], maximise), maximise)
        c[0] = result if overwrite else _plus(c[0], result, maximise)
    else:
        for x in range(n):
            term = _times(a[x * i], b[x * j], maximise)
            c[x * k] = term if overwrite else _plus(c[x * k], term, maximise)


@inlined
def _panel(recipe: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    kind, kernel = recipe[KIND], at(recipe, HEADER)
    if kind == PACKED:
        packed_kernel(kernel, a, b, c, overwrite, maximise)
    elif kind == COLUMNS:
        columns_kernel(kernel, a, b, c, overwrite, maximise)
    elif kind == DOTS:
        dots_kernel(kernel, a, b, c, overwrite, maximise)
    else:
        short_kernel(kernel, a, b, c, maximise)


@linked
def sum_panel(recipe: Ints, a: Reals, b: Reals, c: Reals, overwrite: bool) -> None:
    """The innermost kernel of a sum-product that works on packs."""
    _panel(recipe, a, b, c, overwrite, False)


@inlined
def _contract(recipe: Pointer, a: Pointer, b: Pointer, c: Pointer, add: bool, maximise: bool) -> None:
    kind, count, overwrite = recipe[KIND], recipe[OUTER_COUNT], recipe[OVERWRITE] != 0 and not add
    kernel, loops = at(recipe, HEADER), at(recipe, recipe[OUTER_START])
    if not overwrite and not add:
        fill(c, recipe[C_SIZE], -np.inf if maximise else 0.0)
    counters = stack(64, np.int64)
    fill(counters, count, 0)
    level = 0
    while level >= 0:
        if kind == TABLE:
            table_kernel(kernel, a, b, c, overwrite, maximise)
        elif kind <= PACKED and maximise:
            _panel(recipe, a, b, c, overwrite, True)
        elif kind <= PACKED:
            sum_panel(recipe, a, b, c, overwrite)
        elif kind == STRIDED:
            _strided_kernel(kernel, a, b, c, overwrite, maximise)
        else:
            multiply(a, b, c, kernel, not overwrite)
        level = count - 1
        while level >= 0:
            loop = at(loops, level * LOOP)
            counters[level] += 1
            wraps = counters[level] == loop[LENGTH]
            move = 1 - loop[LENGTH] if wraps else 1
            a, b, c = at(a, move * loop[IN_A]), at(b, move * loop[IN_B]), at(c, move * loop[IN_C])
            if not wraps:
                break
            counters[level] = 0
            level -= 1


@linked
def sum_product(recipe: Ints, a: Reals, b: Reals, c: Reals, add: bool) -> None:
    """With `add`, which is for lanes, the result is added to what c holds."""
    _contract(recipe, a, b, c, add, False)


@linked
def max_sum(recipe: Ints, a: Reals, b: Reals, c: Reals) -> None:
    """The recipe must have been arranged without BLAS, or sum over nothing."""
    _contract(recipe, a, b, c, False, True)
