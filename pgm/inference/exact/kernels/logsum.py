"""A sum-product contraction in which a tensor holds logs.

The tensor is scaled slice by slice, so that the sums still run in linear arithmetic, BLAS included. Entries too small
for that are raised to the floor, which bounds what they can add. Only an output that they could have changed is
summed again in logs. Every output is thus right to rounding, however small it is beside the others.
"""

import numpy as np

from pgm.algebra.scaling import LOG, Tensor, as_logs, take_exps, take_logs
from pgm.compiling.machine import (
    Pointer,
    at,
    copy,
    exp,
    fill,
    larger,
    largest,
    like,
    limits,
    log,
    stack,
    total,
)
from pgm.compiling.packs import LANES, higher, if_above, pack, put, spread, strided
from pgm.compiling.parts import inlined, inner
from pgm.inference.exact.kernels.contraction import max_sum, sum_product
from pgm.inference.exact.kernels.recipes import (
    C_SIZE,
    HEADER,
    IN_A,
    IN_B,
    IN_C,
    KIND,
    LENGTH,
    LOOP,
    LOOP_SPACE,
    OUTER_COUNT,
    PACKED,
    RECIPE_SPACE,
    TERMS,
    arrange,
    volume,
)

SCRATCH_TENSORS = 4  # the scratch holds this many of the largest tensor
FEWEST_PRODUCTS_TO_SCALE = 128
MOST_TERMS_IN_LOGS = 12  # with lanes; past this, an exp for each term costs more than scaling


@inner
def split_loops(loops: Pointer, count: int, summed: bool, chosen: Pointer) -> int:
    """Copy out the loops that are summed over, or the others, and return their number."""
    found = 0
    for i in range(count):
        if (loops[i * LOOP + IN_C] == 0) == summed:
            copy(at(loops, i * LOOP), at(chosen, found * LOOP), LOOP)
            found += 1
    return found


@inner
def log_terms(summed: Pointer, count: int, a: Tensor, b: Tensor, terms: Pointer) -> int:
    """Write the log of each term of one output, the last summed loop fastest, and return their number."""
    term_count = volume(summed, count, LENGTH)
    last = at(summed, (count - 1) * LOOP)
    run, a_stride, b_stride = (last[LENGTH], last[IN_A], last[IN_B]) if count else (1, 0, 0)
    for start in range(0, term_count, run):
        i, j, rest = 0, 0, start // run
        for level in range(count - 2, -1, -1):
            rest, digit = divmod(rest, summed[level * LOOP])
            i, j = i + digit * summed[level * LOOP + IN_A], j + digit * summed[level * LOOP + IN_B]
        for k in range(run):
            x, y = a.values[i + k * a_stride], b.values[j + k * b_stride]
            terms[start + k] = (x if a.peak == LOG else log(x)) + (y if b.peak == LOG else log(y))
    return term_count


@inner
def _sum_in_logs(loops: Pointer, count: int, a: Tensor, b: Tensor, c: Pointer, terms: Pointer) -> None:
    """Compute, by log-sum-exp, each entry of c that holds +inf."""
    kept, summed = stack(LOOP_SPACE, np.int64), stack(LOOP_SPACE, np.int64)
    kept_count, summed_count = split_loops(loops, count, False, kept), split_loops(loops, count, True, summed)
    for output in range(volume(loops, count, IN_C)):
        if c[output] == np.inf:
            i = j = 0
            for level in range(kept_count):
                loop = at(kept, level * LOOP)
                digit = output // loop[IN_C] % loop[LENGTH]
                i, j = i + digit * loop[IN_A], j + digit * loop[IN_B]
            x, y = Tensor(at(a.values, i), a.peak), Tensor(at(b.values, j), b.peak)
            term_count = log_terms(summed, summed_count, x, y, terms)
            c[output] = high = largest(terms, term_count)
            if high > -np.inf:
                take_exps(terms, terms, term_count, np.float64(high))
                c[output] += log(total(terms, term_count))


@inner
def _packs_in_logs(kernel: Pointer, a: Pointer, b: Pointer, c: Pointer, room: Pointer) -> None:
    """Log-sum-exp by a packed kernel's tables. `room` takes a tensor like c, and one output's terms."""
    outputs, count, nothing, zero = kernel[2], kernel[3], spread(like(c, -np.inf)), spread(like(c, 0))
    offsets, terms = at(kernel, 4 + 3 * outputs), at(room, LANES * outputs)
    for n in range(outputs):
        output, high = at(kernel, 4 + 3 * n), nothing
        for k in range(count):
            x, y = at(a, output[0] + offsets[2 * k]), at(b, output[1] + offsets[2 * k + 1])
            term = strided(zero, x, kernel[0]) + strided(zero, y, kernel[1])
            put(at(terms, LANES * k), term)
            high = higher(high, term)
        high, sums = if_above(high, nothing, high, zero), zero
        for k in range(count):
            put(at(terms, LANES * k), pack(at(terms, LANES * k)) - high)
        take_exps(terms, terms, LANES * count, 0.0)
        for k in range(count):
            sums = sums + pack(at(terms, LANES * k))
        put(at(room, output[2]), high)
        put(at(c, output[2]), sums)
    take_logs(c, c, LANES * outputs, 0.0)
    for i in range(0, LANES * outputs, LANES):
        put(at(c, i), pack(at(c, i)) + pack(at(room, i)))


@inlined
def _write_loop(loops: Pointer, i: int, length: int, in_a: int, in_b: int, in_c: int) -> None:
    loop = at(loops, i * LOOP)
    loop[LENGTH], loop[IN_A], loop[IN_B], loop[IN_C] = length, in_a, in_b, in_c


@inner
def _add(loops: Pointer, count: int, a: Pointer, b: Pointer, c: Pointer) -> None:
    recipe = stack(RECIPE_SPACE, np.int64)
    arrange(loops, count, False, False, recipe)
    max_sum(recipe, a, b, c)


@inner
def _scale_slices(
    loops: Pointer, count: int, side: int, logs: Pointer, linear: Pointer, shifts: Pointer, shift_strides: Pointer
) -> None:
    """linear = ceiling exp(logs + shifts), with `shifts` the negated maximum over the summed loops."""
    shift_count = 1
    for i in range(count):
        loop = at(loops, i * LOOP)
        if loop[side] != 0 and loop[IN_C] != 0:
            shift_strides[i] = 1
            for j in range(count):
                other = at(loops, j * LOOP)
                if 0 < other[side] < loop[side] and other[IN_C] != 0:
                    shift_strides[i] *= other[LENGTH]
            shift_count *= loop[LENGTH]
    reducing, shifting, own = stack(LOOP_SPACE, np.int64), stack(LOOP_SPACE, np.int64), 0
    for i in range(count):
        length, stride = loops[i * LOOP], loops[i * LOOP + side]
        if stride != 0:
            _write_loop(reducing, own, length, stride, 0, shift_strides[i])
            _write_loop(shifting, own, length, stride, shift_strides[i], stride)
            own += 1
    linear[0] = 0
    _add(reducing, own, logs, linear, shifts)
    for i in range(shift_count):
        shifts[i] = -shifts[i] if shifts[i] > -np.inf else 0
    _add(shifting, own, logs, shifts, linear)
    floor, ceiling, _ = limits(logs)
    lowest, top, zero = like(logs, np.log(floor / ceiling) + 0.5), like(logs, ceiling), like(logs, 0)
    for i in range(volume(loops, count, side)):
        linear[i] = exp(larger(linear[i], lowest)) * top if linear[i] > like(logs, -np.inf) else zero


@inner
def log_sum_product(
    recipe: Pointer, loops: Pointer, count: int, a: Tensor, b: Tensor, c: Pointer, scratch: Pointer
) -> None:
    a_size, b_size, c_size = volume(loops, count, IN_A), volume(loops, count, IN_B), recipe[C_SIZE]
    a_room, b_room = scratch, at(scratch, max(a_size, c_size))
    if recipe[TERMS] == 1:
        max_sum(recipe, as_logs(a, a_size, a_room), as_logs(b, b_size, b_room), c)
        return
    if recipe[KIND] == PACKED and recipe[OUTER_COUNT] == 0 and recipe[TERMS] <= MOST_TERMS_IN_LOGS:
        _packs_in_logs(
            at(recipe, HEADER), as_logs(a, a_size, a_room), as_logs(b, b_size, b_room), c, at(b_room, b_size)
        )
        return
    if recipe[TERMS] * c_size < FEWEST_PRODUCTS_TO_SCALE:
        fill(c, c_size, np.inf)
        a_logs, b_logs = as_logs(a, a_size, a_room), as_logs(b, b_size, b_room)
        _sum_in_logs(loops, count, Tensor(a_logs, LOG), Tensor(b_logs, LOG), c, at(b_room, b_size))
        return

    floor, ceiling, epsilon = limits(c)
    a_shifts = at(b_room, b_size)
    b_shifts = at(a_shifts, a_size)
    a_strides, b_strides = stack(64, np.int64), stack(64, np.int64)
    fill(a_strides, count, 0)
    fill(b_strides, count, 0)
    a_shifts[0] = b_shifts[0] = 0
    a_linear, b_linear, partner_peaks, lift = a.values, b.values, 0.0, 0.0
    if a.peak == LOG:
        _scale_slices(loops, count, IN_A, a.values, a_room, a_shifts, a_strides)
        a_linear, partner_peaks, lift = a_room, ceiling if b.peak == LOG else b.peak, np.log(ceiling)
    if b.peak == LOG:
        _scale_slices(loops, count, IN_B, b.values, b_room, b_shifts, b_strides)
        partner_peaks += ceiling if a.peak == LOG else a.peak
        b_linear, lift = b_room, lift + np.log(ceiling)
    sum_product(recipe, a_linear, b_linear, c, False)

    kept, kept_count = stack(LOOP_SPACE, np.int64), 0
    for i in range(count):
        if loops[i * LOOP + IN_C] != 0:
            _write_loop(kept, kept_count, loops[i * LOOP], a_strides[i], b_strides[i], loops[i * LOOP + IN_C])
            kept_count += 1
    shifts = a_room
    _add(kept, kept_count, a_shifts, b_shifts, shifts)
    trusted = like(c, 2 * floor * partner_peaks * recipe[TERMS] / epsilon)
    zero, unknown, typed_lift, doubts = like(c, 0), like(c, np.inf), like(c, lift), 0
    for i in range(c_size):
        doubtful = (c[i] > zero) & (c[i] < trusted)
        value = (log(c[i]) - typed_lift) - shifts[i]
        c[i] = unknown if doubtful else value
        doubts += doubtful
    if doubts:
        _sum_in_logs(loops, count, a, b, c, scratch)
