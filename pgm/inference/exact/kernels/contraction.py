"""Follows a recipe of `recipes`, under sum-product or max-sum. Product and reduction are always fused."""

import numpy as np

from pgm.compiling.machine import Ints, Pointer, Reals, at, fill, larger, like, multiply, smaller, stack
from pgm.compiling.packs import Pack, higher, pack, put, spread
from pgm.compiling.parts import REORDER, inlined, linked
from pgm.inference.exact.kernels.recipes import (
    C_SIZE,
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
    PANEL,
    TABLE,
    VECTOR,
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
    if kernel[0] == 4:
        return _sum_few(kernel, 4, a, b, c)
    return _sum_table(kernel, kernel[0], kernel[1], a, b, c)


@inlined
def _map(n: int, a: Pointer, i: int, b: Pointer, j: int, c: Pointer, k: int, overwrite: bool, maximise: bool) -> None:
    if overwrite:
        for x in range(n):
            c[x * k] = _times(a[x * i], b[x * j], maximise)
    else:
        for x in range(n):
            c[x * k] = _plus(c[x * k], _times(a[x * i], b[x * j], maximise), maximise)


@inlined
def _fold(n: int, a: Pointer, i: int, b: Pointer, j: int, maximise: bool) -> float:
    result = like(a, -np.inf if maximise else 0.0)
    for x in range(n):
        result = _plus(result, _times(a[x * i], b[x * j], maximise), maximise)
    return result


@inlined
def _vector_kernel(loop: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    n, i, j, k = loop[LENGTH], loop[IN_A], loop[IN_B], loop[IN_C]
    if i < j:
        a, b, i, j = b, a, j, i
    # The branches differ in which strides are constants, and so in what vectorises.
    if k == 0:
        if i == 1 and j == 1:
            result = _fold(n, a, 1, b, 1, maximise)
        elif i == 1:
            result = _fold(n, a, 1, b, 0, maximise)
        else:
            result = _fold(n, a, i, b, j, maximise)
        c[0] = result if overwrite else _plus(c[0], result, maximise)
    elif k == 1 and i == 1 and j == 1:
        _map(n, a, 1, b, 1, c, 1, overwrite, maximise)
    elif k == 1 and i == 1:
        _map(n, a, 1, b, 0, c, 1, overwrite, maximise)
    else:
        _map(n, a, i, b, j, c, k, overwrite, maximise)


@inlined(fastmath=REORDER)
def _two(x: float, y: float, u: float, v: float, maximise: bool) -> float:
    return _plus(_times(x, y, maximise), _times(u, v, maximise), maximise)


@inlined
def _panel(
    loops: Pointer,
    a: Pointer,
    a_step: int,
    b: Pointer,
    b_step: int,
    j: int,
    c: Pointer,
    overwrite: bool,
    maximise: bool,
) -> None:
    """Sum rows of a into c several at a time, which spares most loads and stores of c. b's stride is j: 0 or 1."""
    left, n = loops[LENGTH], loops[LOOP + LENGTH]
    # Each j has its own loops. One that might read along b runs unvectorised wherever c lies just past b.
    while left > 1:
        a1, b1, taken = at(a, a_step), at(b, b_step), 4 if left >= 4 else 2
        a2, b2, a3, b3 = at(a1, a_step), at(b1, b_step), at(a1, 2 * a_step), at(b1, 2 * b_step)
        if taken == 4 and j:
            for x in range(n):
                both = _plus(
                    _two(a[x], b[x], a1[x], b1[x], maximise), _two(a2[x], b2[x], a3[x], b3[x], maximise), maximise
                )
                c[x] = both if overwrite else _plus(c[x], both, maximise)
        elif taken == 4:
            w, w1, w2, w3 = b[0], b1[0], b2[0], b3[0]
            for x in range(n):
                both = _plus(_two(a[x], w, a1[x], w1, maximise), _two(a2[x], w2, a3[x], w3, maximise), maximise)
                c[x] = both if overwrite else _plus(c[x], both, maximise)
        elif j:
            for x in range(n):
                both = _two(a[x], b[x], a1[x], b1[x], maximise)
                c[x] = both if overwrite else _plus(c[x], both, maximise)
        else:
            w, w1 = b[0], b1[0]
            for x in range(n):
                both = _two(a[x], w, a1[x], w1, maximise)
                c[x] = both if overwrite else _plus(c[x], both, maximise)
        a, b, left, overwrite = at(a, taken * a_step), at(b, taken * b_step), left - taken, False
    if left and j:
        _map(n, a, 1, b, 1, c, 1, False, maximise)
    elif left:
        _map(n, a, 1, b, 0, c, 1, False, maximise)


@inlined
def _panel_kernel(loops: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    a_step, b_step, i, j = loops[IN_A], loops[IN_B], loops[LOOP + IN_A], loops[LOOP + IN_B]
    if i < j:
        a, b, a_step, b_step, j = b, a, b_step, a_step, i
    _panel(loops, a, a_step, b, b_step, j, c, overwrite, maximise)


@inlined
def _term(a: Pointer, a_has_lanes: bool, b: Pointer, b_has_lanes: bool, maximise: bool) -> Pack:
    x, y = pack(a) if a_has_lanes else spread(a[0]), pack(b) if b_has_lanes else spread(b[0])
    return x + y if maximise else x * y


@inlined
def _packs(kernel: Pointer, a: Pointer, i: bool, b: Pointer, j: bool, c: Pointer, add: bool, maximise: bool) -> None:
    outputs, term_count = kernel[0], kernel[1]
    terms = at(kernel, 2 + 3 * outputs)
    for n in range(outputs):
        output = at(kernel, 2 + 3 * n)
        x, y, z = at(a, output[0]), at(b, output[1]), at(c, output[2])
        result = _term(x, i, y, j, maximise)
        for k in range(1, term_count):
            term = _term(at(x, terms[2 * k]), i, at(y, terms[2 * k + 1]), j, maximise)
            result = higher(result, term) if maximise else result + term
        put(z, (higher(result, pack(z)) if maximise else result + pack(z)) if add else result)


@inlined
def _packed_kernel(kernel: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    i, j, tables = kernel[0] != 0, kernel[1] != 0, at(kernel, 2)
    # The branches differ in which operands are known to be packs.
    if i and j:
        _packs(tables, a, True, b, True, c, not overwrite, maximise)
    elif i:
        _packs(tables, a, True, b, False, c, not overwrite, maximise)
    else:
        _packs(tables, a, False, b, j, c, not overwrite, maximise)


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
        elif kind == PACKED:
            _packed_kernel(kernel, a, b, c, overwrite, maximise)
        elif kind == VECTOR:
            _vector_kernel(kernel, a, b, c, overwrite, maximise)
        elif kind == PANEL:
            _panel_kernel(kernel, a, b, c, overwrite, maximise)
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
    """With `add`, the result is added to what c holds."""
    _contract(recipe, a, b, c, add, False)


@linked
def max_sum(recipe: Ints, a: Reals, b: Reals, c: Reals) -> None:
    """The recipe must have been arranged without BLAS, or sum over nothing."""
    _contract(recipe, a, b, c, False, True)
