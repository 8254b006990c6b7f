"""Reads beliefs out of a program with lanes, and hands each lane's to its own variable or factor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.lanes import level_logs, peaks_of
from pgm.algebra.scaling import LOG, Tensor, as_logs, extent, take_exps, take_logs
from pgm.compiling.machine import Pointer, at, copy, fill, like, limits, pointers, stack
from pgm.compiling.packs import LANES, Pack, pack, put, spread
from pgm.compiling.parts import inlined, inner
from pgm.compiling.tiers import kernel
from pgm.inference.exact.kernels.contraction import sum_product
from pgm.inference.exact.kernels.executor import (
    FORWARD,
    LEFT,
    Code,
    Memory,
    adjoint,
    adjoint_of,
    recipe_of,
    value_of,
)
from pgm.inference.exact.kernels.queries import Sites
from pgm.inference.exact.kernels.recipes import C_SIZE, HEADER
from pgm.inference.problem.kernels import Cut, add_slice_starts, slice_cells


class Members(NamedTuple):
    """Some of a program's factors, all of one group."""

    sites: NDArray[np.int64]
    factors: NDArray[np.int64]  # (sites, LANES): in the whole graph
    cells: NDArray[np.int64]  # room for `slice_cells`


@inlined
def _has_lanes(code: Code, site: int) -> bool:
    return recipe_of(code, site >> 1, FORWARD)[HEADER + (site & 1)] != 0


@inlined
def _total(values: Pointer, count: int) -> Pack:
    sums = pack(values)
    for i in range(LANES, count, LANES):
        sums = sums + pack(at(values, i))
    return sums


@inlined
def _scale(source: Pointer, target: Pointer, count: int, divisors: Pack) -> None:
    factors = spread(like(source, 1)) / divisors
    for i in range(0, count, LANES):
        put(at(target, i), pack(at(source, i)) * factors)


@inlined
def _scatter(values: Pointer, target: Pointer, starts: Pointer) -> None:
    for lane in range(LANES):
        target[starts[lane]] = values[lane]


@inner
def _exps_of_sum(x: Tensor, y: Tensor, count: int, product: Pointer, ledger: Pointer) -> None:
    first, second = as_logs(x, count, product), as_logs(y, count, at(product, count))
    for i in range(count):
        product[i] = first[i] + second[i]
    level_logs(product, count, ledger)
    take_exps(product, product, count, 0.0)


@inlined
def _rest(code: Code, memory: Memory, site: int) -> Tensor:
    maker = code.steps[3 * (site >> 1) + (site & 1)] - code.first_result
    return adjoint_of(memory, maker) if maker >= 0 else adjoint(code, memory, site >> 1, site & 1, memory.room)


@inlined
def _belief(code: Code, memory: Memory, site: int, count: int) -> Pointer:
    """The operand at a site times its adjoint, up to a constant in each lane. It is left in the scratch."""
    rest, product = _rest(code, memory, site), memory.scratch
    value = value_of(memory, code.steps[3 * (site >> 1) + (site & 1)])
    if not _has_lanes(code, site):
        for i in range(count // LANES):
            put(at(product, LANES * i), spread(value.values[i]))
        value = Tensor(product, value.peak)
    if value.peak == LOG or rest.peak == LOG:
        _exps_of_sum(value, rest, count, product, memory.ledgers)
    else:
        for i in range(0, count, LANES):
            put(at(product, i), pack(at(value.values, i)) * pack(at(rest.values, i)))
    return product


@kernel
def variable_beliefs(
    code: Code, memory: Memory, where: Sites, members: NDArray[np.int64], beliefs: NDArray[np.floating]
) -> None:
    """Write the marginals of the (variables, LANES) members."""
    code, memory, where = pointers(code), pointers(memory), pointers(where)
    origin, starts = where.state_starts[where.first], stack(LANES, np.int64)
    for variable in range(len(members)):
        site, lanes = where.sites[variable], at(members, LANES * variable)
        if not where.first <= lanes[0] < where.last:
            continue
        width = where.state_starts[lanes[0] + 1] - where.state_starts[lanes[0]]
        count, stride = recipe_of(code, site >> 1, site & 1)[C_SIZE], LANES * where.strides[variable]
        belief = _belief(code, memory, site, count)
        if count > LANES * width:
            product, belief = belief, memory.room
            for state in range(width):
                sums = spread(like(product, 0))
                for start in range(state * stride, count, width * stride):
                    sums = sums + _total(at(product, start), stride)
                put(at(belief, LANES * state), sums)
        _scale(belief, belief, LANES * width, _total(belief, LANES * width))
        for lane in range(LANES):
            starts[lane] = where.state_starts[lanes[lane]] - origin
        for state in range(width):
            _scatter(at(belief, LANES * state), at(beliefs, state), starts)


@inlined
def _factor_belief(code: Code, memory: Memory, site: int, count: int, leave_out: bool) -> Pointer:
    belief = memory.scratch
    if site < 0:
        fill(belief, LANES, 0 if leave_out else 1)
    elif not leave_out:
        _scale(_belief(code, memory, site, count), belief, count, _total(belief, count))
    else:
        values, peak = _rest(code, memory, site)
        if peak == LOG:
            copy(values, belief, count)
        else:
            _scale(values, belief, count, peaks_of(values, count))  # logs near 0 are the most precise
            take_logs(belief, belief, count, 0.0)
    return belief


@kernel
def factor_beliefs(
    code: Code,
    memory: Memory,
    cut: Cut,
    members: Members,
    rows: NDArray[np.int64],
    leave_out: bool,
    beliefs: NDArray[np.floating],
) -> None:
    """As `queries.factor_beliefs`. `rows` says where in `beliefs` each member's table goes."""
    code, memory, cut, members = pointers(code), pointers(memory), pointers(cut), pointers(members)
    starts = stack(LANES, np.int64)
    for i in range(len(rows)):
        factors = at(members.factors, LANES * i)
        whole, size = slice_cells(cut, factors[0], members.cells)
        belief = _factor_belief(code, memory, members.sites[i], LANES * size, leave_out)
        for lane in range(LANES):
            starts[lane] = at(rows, LANES * i)[lane] * whole
        if size < whole:
            for lane in range(LANES):
                fill(at(beliefs, starts[lane]), whole, -np.inf if leave_out else 0.0)
            add_slice_starts(cut, factors, starts)
        for entry in range(size):
            _scatter(at(belief, LANES * entry), at(beliefs, members.cells[entry]), starts)


@inlined
def _in_use(factors: Pointer) -> int:
    """How many lanes come before the repeats."""
    count = LANES
    while count > 1 and factors[count - 1] == factors[count - 2]:
        count -= 1
    return count


@inlined
def _add_adjoint(code: Code, memory: Memory, site: int, in_use: int, sums: Pointer) -> bool:
    """Add a shared table's adjoint over each lane's Z, which times the table is its marginal, if that is precise."""
    index, side = site >> 1, site & 1
    table, other = (
        value_of(memory, code.steps[3 * index + side]),
        value_of(memory, code.steps[3 * index + 1 - side]),
    )
    rest, forwards = adjoint_of(memory, index), recipe_of(code, index, FORWARD)
    if table.peak == LOG or other.peak == LOG or rest.peak == LOG:
        return False
    count, result, weights = forwards[C_SIZE], memory.scratch, memory.room
    left, right = (table, other) if side == LEFT else (other, table)
    sum_product(forwards, left.values, right.values, result, False)  # the stored result may have been rescaled
    _scale(rest.values, weights, count, peaks_of(rest.values, count))
    z = spread(like(result, 0))
    for i in range(0, count, LANES):
        z = z + pack(at(result, i)) * pack(at(weights, i))
    put(result, z)
    if extent(result, LANES, -1.0)[0] < limits(result)[0] * np.sqrt(limits(result)[0]):
        return False
    fill(at(result, in_use), LANES - in_use, np.inf)
    _scale(weights, weights, count, pack(result))
    sum_product(recipe_of(code, index, side), weights, other.values, sums, True)
    return True


@kernel
def add_factor_beliefs(
    code: Code, memory: Memory, cut: Cut, members: Members, total: NDArray[np.float64], adjoints: NDArray[np.floating]
) -> None:
    """Add the members' marginals to one flat table. If they may share a table, `adjoints` is a laned one of zeros."""
    count, shared, starts = len(members.sites), -1, stack(LANES, np.int64)
    code, memory, cut, members = pointers(code), pointers(memory), pointers(cut), pointers(members)
    for i in range(count):
        site, factors = members.sites[i], at(members.factors, LANES * i)
        in_use = _in_use(factors)
        if site >= 0 and not _has_lanes(code, site) and _add_adjoint(code, memory, site, in_use, at(adjoints, 0)):
            shared = code.steps[3 * (site >> 1) + (site & 1)]
            continue
        size = slice_cells(cut, factors[0], members.cells)[1]
        belief = _factor_belief(code, memory, site, LANES * size, False)
        fill(starts, LANES, 0)
        add_slice_starts(cut, factors, starts)
        for entry in range(size):
            cells, values = at(total, members.cells[entry]), at(belief, LANES * entry)
            for lane in range(LANES):
                cells[starts[lane]] += values[lane] if lane < in_use else 0
    for entry in range(len(total) if shared >= 0 else 0):
        weight = np.float64(value_of(memory, shared).values[entry])
        for lane in range(LANES if weight > 0 else 0):  # beside a zero, the adjoint may have overflowed
            total[entry] += weight * adjoints[LANES * entry + lane]
