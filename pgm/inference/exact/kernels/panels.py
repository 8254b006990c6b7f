"""The innermost kernels that work on packs. `recipes` says what each is given."""

from typing import Any, NamedTuple

import numpy as np

from pgm.algebra.packed import plus, times
from pgm.compiling.machine import Pointer, at, larger, like
from pgm.compiling.packs import (
    LANES,
    Pack,
    from_lane,
    half,
    higher,
    highest,
    lower,
    lowest,
    pack,
    put,
    spread,
    strided,
    summed,
)
from pgm.compiling.parts import inlined
from pgm.inference.exact.kernels.recipes import IN_A, IN_B, IN_C, LENGTH, LOOP

ROWS_AT_ONCE = 16  # the processor reads ahead along about so many
ZERO: Any = np.int64(0)  # numba would compile a function anew for each literal that it is given
ONE: Any = np.int64(1)


class _Rows(NamedTuple):
    """An operand, as rows that are each read as a pack."""

    start: Pointer
    step: int  # from one row to the next
    stride: int  # from one lane to the next


@inlined
def _from(rows: _Rows, lane: int) -> _Rows:
    return _Rows(at(rows.start, lane * rows.stride), rows.step, rows.stride)


@inlined
def _term(model: Pack, a: _Rows, b: _Rows, row: int, maximise: bool) -> Pack:
    x, y = strided(model, at(a.start, row * a.step), a.stride), strided(model, at(b.start, row * b.step), b.stride)
    return times(x, y, maximise)


@inlined
def _sum_rows(model: Pack, a: _Rows, b: _Rows, count: int, maximise: bool) -> Pack:
    """In two halves, so that neither sum waits for the other."""
    even = _term(model, a, b, 0, maximise)
    if count == 1:
        return even
    odd, row = _term(model, a, b, 1, maximise), 2
    while row + 1 < count:
        even = plus(even, _term(model, a, b, row, maximise), maximise)
        odd, row = plus(odd, _term(model, a, b, row + 1, maximise), maximise), row + 2
    if row < count:
        even = plus(even, _term(model, a, b, row, maximise), maximise)
    return plus(even, odd, maximise)


@inlined
def _short(rows: int, n: int, a: _Rows, b: _Rows, c: Pointer, maximise: bool) -> tuple[float, float]:
    model, start = half(like(c, 0)), n - LANES // 2
    lows = highs = _sum_rows(model, a, b, rows, maximise)
    put(c, lows)
    if start:
        sums = _sum_rows(model, _from(a, start), _from(b, start), rows, maximise)
        put(at(c, start), sums)
        lows, highs = lower(lows, sums), higher(highs, sums)
    return np.float64(lowest(lows)), np.float64(highest(highs))


@inlined
def short_kernel(loops: Pointer, a: Pointer, b: Pointer, c: Pointer, maximise: bool) -> tuple[float, float]:
    """All of c, as one half pack or two that overlap. Returns its smallest and largest entry."""
    (x, y), rows, n = _by_stride(loops, a, b), loops[LENGTH], loops[LOOP + LENGTH]
    # The branches differ in which strides are constants.
    if y.stride:
        return _short(1, n, _Rows(x.start, ZERO, ONE), _Rows(y.start, ZERO, ONE), c, maximise)
    if x.stride == 1:
        return _short(rows, n, _Rows(x.start, x.step, ONE), _Rows(y.start, y.step, ZERO), c, maximise)
    return _short(rows, n, _Rows(x.start, x.step, max(x.stride, 2)), _Rows(y.start, y.step, ZERO), c, maximise)


@inlined
def _columns(rows: int, n: int, a: _Rows, b: _Rows, c: Pointer, overwrite: bool, maximise: bool) -> None:
    """The last pack overlaps the one before it."""
    model = spread(like(c, 0))
    for first in range(0, n, LANES):
        start = min(first, n - LANES)
        sums = _sum_rows(model, _from(a, start), _from(b, start), rows, maximise)
        if not overwrite:
            before = pack(at(c, start))
            sums = plus(before, sums, maximise)
            sums = sums if start == first else from_lane(first - start, sums, before)
        put(at(c, start), sums)


@inlined
def _by_stride(loops: Pointer, a: Pointer, b: Pointer) -> tuple[_Rows, _Rows]:
    """The operands, with one that runs along the inner loop first."""
    x, y = _Rows(a, loops[IN_A], loops[LOOP + IN_A]), _Rows(b, loops[IN_B], loops[LOOP + IN_B])
    return (x, y) if x.stride else (y, x)


@inlined
def columns_kernel(loops: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    """The inner loop runs along c, and the other is summed."""
    (x, y), count, n = _by_stride(loops, a, b), loops[LENGTH], loops[LOOP + LENGTH]
    for first in range(0, count, ROWS_AT_ONCE):
        rows, fresh = min(ROWS_AT_ONCE, count - first), overwrite and first == 0
        left, right = _Rows(at(x.start, first * x.step), x.step, ONE), at(y.start, first * y.step)
        # The branches differ in which stride is a constant.
        if y.stride and count == 1:
            _columns(1, n, left, _Rows(right, y.step, ONE), c, fresh, maximise)
        elif y.stride:
            _columns(rows, n, left, _Rows(right, y.step, ONE), c, fresh, maximise)
        elif x.stride:
            _columns(rows, n, left, _Rows(right, y.step, ZERO), c, fresh, maximise)
        else:
            _columns(rows, n, _Rows(left.start, x.step, ZERO), _Rows(right, y.step, ZERO), c, fresh, maximise)


@inlined
def _dot(n: int, a: Pointer, b: Pointer, j: int, maximise: bool) -> float:
    nothing, step = spread(like(a, -np.inf if maximise else 0.0)), LANES * ONE
    sums = _sum_rows(nothing, _Rows(a, step, ONE), _Rows(b, step * j, j), n // LANES, maximise)
    if n % LANES:
        last = times(pack(at(a, n - LANES)), strided(nothing, at(b, (n - LANES) * j), j), maximise)
        sums = plus(sums, from_lane(LANES - n % LANES, last, nothing), maximise)
    return highest(sums) if maximise else summed(sums)


@inlined
def dots_kernel(loops: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    """The inner loop is summed, and the other runs along c."""
    (x, y), n, step = _by_stride(loops, a, b), loops[LOOP + LENGTH], loops[IN_C]
    for row in range(loops[LENGTH]):
        left, right, target = at(x.start, row * x.step), at(y.start, row * y.step), at(c, row * step)
        value = _dot(n, left, right, ONE, maximise) if y.stride else _dot(n, left, right, ZERO, maximise)
        target[0] = value if overwrite else larger(target[0], value) if maximise else target[0] + value


@inlined
def _packs(
    tables: Pointer, a: Pointer, i: int, b: Pointer, j: int, c: Pointer, overwrite: bool, maximise: bool
) -> None:
    outputs, count, model = tables[0], tables[1], spread(like(c, 0))
    terms = at(tables, 2 + 3 * outputs)
    for n in range(outputs):
        output = at(tables, 2 + 3 * n)
        x, y, z = at(a, output[0]), at(b, output[1]), at(c, output[2])
        sums, k = times(strided(model, x, i), strided(model, y, j), maximise), 1
        while k < count:
            term = times(strided(model, at(x, terms[2 * k]), i), strided(model, at(y, terms[2 * k + 1]), j), maximise)
            sums, k = plus(sums, term, maximise), k + 1
        put(z, sums if overwrite else plus(sums, pack(z), maximise))


@inlined
def packed_kernel(kernel: Pointer, a: Pointer, b: Pointer, c: Pointer, overwrite: bool, maximise: bool) -> None:
    """A table kernel whose entries are packs, except those of a shared operand."""
    i, j, tables = kernel[0], kernel[1], at(kernel, 2)
    # The branches differ in which strides are constants.
    if i and j:
        _packs(tables, a, ONE, b, ONE, c, overwrite, maximise)
    elif i:
        _packs(tables, a, ONE, b, ZERO, c, overwrite, maximise)
    else:
        _packs(tables, a, ZERO, b, j, c, overwrite, maximise)
