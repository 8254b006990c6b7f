"""How to run one contraction, c = the sum (or max) of a times (or plus) b, over dense tensors of any rank.

A contraction is a list of *loops*, one per variable: (length, stride in a, stride in b, stride in c), where a stride
of 0 means that the tensor lacks the variable. `arrange` turns the loops into a *recipe*: an innermost kernel and the
loops left outside it. `contraction` follows recipes.
"""

from pgm.compiling.machine import Ints, Pointer, at, copy, fill
from pgm.compiling.packs import LANES
from pgm.compiling.parts import inner, linked

LOOP = 4  # integers per loop
LENGTH, IN_A, IN_B, IN_C = range(LOOP)
LOOP_SPACE = 64 * LOOP  # every loop at least doubles the work, so no contraction that can run has more

# A recipe is this header, then the kernel's own integers, then the outer loops.
KIND, C_SIZE, TERMS, OUTER_COUNT, OUTER_START, OVERWRITE, HEADER = range(7)
TABLE, SHORT, COLUMNS, DOTS, PACKED, STRIDED, MATRIX = range(7)
SMALLEST_TABLE, TINY_PRODUCTS = 12, 32
TABLE_PRODUCTS, TABLE_SIDE = 256, 64  # at most this many products in a table kernel; and outputs, or terms of each
PACKED_SIDE = 128  # a packed kernel is a table kernel whose entries are packs, after the lanes' strides in a and b
RECIPE_SPACE = HEADER + 4 + 5 * PACKED_SIDE + LOOP_SPACE
SHORTEST_VECTOR, THINNEST_MATRIX, SMALLEST_MATRIX_PRODUCT = LANES, 4, 2048


@inner
def volume(loops: Pointer, count: int, column: int) -> int:
    """The size of one of the three tensors; with LENGTH, the number of products."""
    size = 1
    for i in range(count):
        if loops[i * LOOP + column] != 0:
            size *= loops[i * LOOP]
    return size


@inner
def _move_to_end(loops: Pointer, count: int, chosen: int) -> None:
    for i in range(chosen * LOOP, (count - 1) * LOOP):
        loops[i], loops[i + LOOP] = loops[i + LOOP], loops[i]


@inner
def _sort_and_merge(loops: Pointer, count: int) -> int:
    """Order the loops so that the largest tensor streams through memory, and fuse those that can run as one."""
    main = IN_C
    for column in (IN_A, IN_B):
        if volume(loops, count, column) > volume(loops, count, main):
            main = column
    for left in range(count, 0, -1):
        slowest, slowest_key = 0, (-1, -1)
        for i in range(left):
            loop = at(loops, i * LOOP)
            key = (loop[main], loop[IN_A] + loop[IN_B] + loop[IN_C])
            if key > slowest_key:
                slowest, slowest_key = i, key
        _move_to_end(loops, count, slowest)
    merged = 0
    for i in range(count):
        loop, last = at(loops, i * LOOP), at(loops, (merged - 1) * LOOP)
        fuses = merged > 0
        for column in (IN_A, IN_B, IN_C):
            fuses = fuses and last[column] == loop[column] * loop[LENGTH]
        if fuses:
            last[LENGTH] *= loop[LENGTH]
            copy(at(loop, 1), at(last, 1), LOOP - 1)
        else:
            copy(loop, at(loops, merged * LOOP), LOOP)
            merged += 1
    return merged


@inner
def _longest_without(loops: Pointer, count: int, absent: int) -> int:
    """The longest loop that only the tensor `absent` lacks, or -1."""
    best = -1
    for i in range(count):
        loop = at(loops, i * LOOP)
        lacking = (loop[IN_A] == 0) + (loop[IN_B] == 0) + (loop[IN_C] == 0)
        if lacking == 1 and loop[absent] == 0 and (best < 0 or loop[LENGTH] > loops[best * LOOP]):
            best = i
    return best


@inner
def _take_matrix(loops: Pointer, count: int) -> bool:
    """Move the row, column and sum loops of a matrix product to the end, if there is one worth a BLAS call."""
    products, unit_a, unit_b, unit_c = 1, False, False, False
    for absent in (IN_B, IN_A, IN_C):
        chosen = _longest_without(loops, count, absent)
        loop = at(loops, chosen * LOOP)
        if chosen < 0 or loop[LENGTH] < THINNEST_MATRIX or max(loop[0], loop[1], loop[2], loop[3]) >= 2**31:
            return False
        products *= loop[LENGTH]
        unit_a, unit_b, unit_c = unit_a or loop[IN_A] == 1, unit_b or loop[IN_B] == 1, unit_c or loop[IN_C] == 1
    if products < SMALLEST_MATRIX_PRODUCT or not (unit_a and unit_b and unit_c):
        return False
    for absent in (IN_B, IN_A, IN_C):
        _move_to_end(loops, count, _longest_without(loops, count, absent))
    return True


@inner
def _longest(loops: Pointer, count: int, widest_stride: int) -> int:
    best = -1
    for i in range(count):
        loop = at(loops, i * LOOP)
        if max(loop[1], loop[2], loop[3]) <= widest_stride and (best < 0 or loop[LENGTH] > loops[best * LOOP]):
            best = i
    return best


@inner
def _take_panel(loops: Pointer, count: int, chosen: int) -> int:
    """Move a loop to the end, and before it the longest of the other sort: summed if it is kept, and kept if not.

    Where there is none, that is a new loop of length 1. Returns the number of loops.
    """
    _move_to_end(loops, count, chosen)
    other, is_summed = -1, loops[(count - 1) * LOOP + IN_C] == 0
    for i in range(count - 1):
        if (loops[i * LOOP + IN_C] == 0) != is_summed and (other < 0 or loops[i * LOOP] >= loops[other * LOOP]):
            other = i
    if other >= 0:
        _move_to_end(loops, count - 1, other)
        return count
    fill(at(loops, count * LOOP), LOOP, 0)
    loops[count * LOOP] = 1
    _move_to_end(loops, count + 1, count - 1)
    return count + 1


@inner
def _short_loop(loops: Pointer, count: int) -> int:
    """The one loop that c has, if that fills half a pack but not a whole one; or -1.

    The step must multiply two vectors, or a small matrix by a vector.
    """
    chosen = 0 if loops[IN_C] == 1 else count - 1
    loop = at(loops, chosen * LOOP)
    if count > 2 or not LANES // 2 <= loop[LENGTH] < LANES or loop[LENGTH] != volume(loops, count, IN_C):
        return -1
    vectors = count == 1 and loop[IN_A] == loop[IN_B] == 1
    matrix = (loop[IN_A] == 0) != (loop[IN_B] == 0) and volume(loops, count, LENGTH) <= LANES**2
    return chosen if vectors or matrix else -1


@inner
def _table_span(loops: Pointer, count: int, products: int, side: int) -> int:
    """How many of the innermost loops fit a table kernel."""
    outputs = terms = 1
    for taken in range(count):
        loop = at(loops, (count - 1 - taken) * LOOP)
        if loop[IN_C] == 0:
            terms *= loop[LENGTH]
        else:
            outputs *= loop[LENGTH]
        if outputs * terms > products or max(outputs, terms) > side:
            return taken
    return count


@inner
def _tabulate(loops: Pointer, count: int, summed: bool, columns: int, rows: Pointer) -> int:
    """Write the offsets that the summed (or the other) loops visit, `columns` to a row. Returns the rows' number."""
    fill(rows, columns, 0)
    size = 1
    for i in range(count - 1, -1, -1):
        loop = at(loops, i * LOOP)
        if (loop[IN_C] == 0) == summed:
            for row in range(size, size * loop[LENGTH]):
                for column in range(columns):
                    rows[row * columns + column] = rows[(row - size) * columns + column] + loop[1 + column]
            size *= loop[LENGTH]
    return size


@inner
def _is_tiny(loops: Pointer, count: int) -> bool:
    """Whether no arrangement would save as much as finding it costs."""
    products = 1
    for i in range(count):
        products *= loops[i * LOOP] if loops[i * LOOP] < LANES // 2 else TINY_PRODUCTS + 1
        if products > TINY_PRODUCTS:
            return False
    return True


@linked
def arrange(loops: Ints, count: int, use_blas: bool, laned: bool, recipe: Ints) -> int:
    """Write the recipe for these loops, which it reorders, and return its length. Lanes are the last loop."""
    recipe[C_SIZE] = volume(loops, count, IN_C)
    recipe[TERMS] = volume(loops, count, LENGTH) // recipe[C_SIZE]
    start = HEADER
    if laned:
        count, start = count - 1, HEADER + 2
        copy(at(loops, count * LOOP + IN_A), at(recipe, HEADER), 2)
    kernel, contiguous, span = at(recipe, start), -1, count
    if not _is_tiny(loops, count):
        count = _sort_and_merge(loops, count)
        contiguous, span = _longest(loops, count, 1), _table_span(loops, count, TABLE_PRODUCTS, TABLE_SIDE)
    if laned:
        recipe[KIND], span = PACKED, _table_span(loops, count, PACKED_SIDE**2, PACKED_SIDE)
    elif use_blas and _take_matrix(loops, count):
        recipe[KIND], span = MATRIX, 3
    elif count > 0 and _short_loop(loops, count) >= 0:
        recipe[KIND], span, count = SHORT, 2, _take_panel(loops, count, _short_loop(loops, count))
    elif contiguous >= 0 and loops[contiguous * LOOP] >= SHORTEST_VECTOR:
        recipe[KIND] = DOTS if loops[contiguous * LOOP + IN_C] == 0 else COLUMNS
        span, count = 2, _take_panel(loops, count, contiguous)
    elif span < count and volume(at(loops, (count - span) * LOOP), span, LENGTH) < SMALLEST_TABLE:
        _move_to_end(loops, count, count - span - 1)
        recipe[KIND], span = STRIDED, 1
    else:
        recipe[KIND] = TABLE
    outer = count - span
    taken = at(loops, outer * LOOP)
    if recipe[KIND] == TABLE or laned:
        kernel[0] = _tabulate(taken, span, False, 3, at(kernel, 2))
        kernel[1] = _tabulate(taken, span, True, 2, at(kernel, 2 + 3 * kernel[0]))
        start += 2 + 3 * kernel[0] + 2 * kernel[1]
    else:
        copy(taken, kernel, span * LOOP)
        start += span * LOOP
    copy(loops, at(recipe, start), outer * LOOP)
    recipe[OUTER_COUNT], recipe[OUTER_START] = outer, start
    recipe[OVERWRITE] = volume(loops, outer, IN_C) == volume(loops, outer, LENGTH)
    return start + outer * LOOP
