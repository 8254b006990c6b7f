"""Reads beliefs out of a program that has run.

A *site* is an operand of a step: 2 * step + side.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.scaling import LOG, Tensor, as_logs, exponentiate, take_logs
from pgm.compiling.machine import Pointer, at, copy, fill, like, limits, pointers, total
from pgm.compiling.parts import inlined, inner
from pgm.compiling.tiers import kernel
from pgm.inference.exact.kernels.executor import (
    TEMPLATE,
    Code,
    Memory,
    adjoint,
    adjoint_of,
    recipe_of,
    value_of,
)
from pgm.inference.exact.kernels.recipes import C_SIZE
from pgm.inference.problem.kernels import ADD, PUT, Cut, move_slice, table_sizes


class Sites(NamedTuple):
    """Where each variable's marginal is read, and where it is written."""

    sites: NDArray[np.int64]
    strides: NDArray[np.int64]  # within the operand there
    state_starts: NDArray[np.int64]
    first: int  # only the variables from `first` up to `last` are written, from the start of the array
    last: int


@inner
def _product_of_logs(x: Tensor, y: Tensor, count: int, product: Pointer) -> None:
    """Only one of x and y may be linear: `product` holds its logs meanwhile."""
    first, second = as_logs(x, count, product), as_logs(y, count, product)
    for i in range(count):
        product[i] = first[i] + second[i]
    exponentiate(product, count)


@inlined
def _product(x: Tensor, y: Tensor, count: int, product: Pointer) -> None:
    """x times y in linear arithmetic, up to a constant."""
    if x.peak == LOG or y.peak == LOG:
        _product_of_logs(x, y, count, product)
    else:
        for i in range(count):
            product[i] = x.values[i] * y.values[i]


@inlined
def _normalise(values: Pointer, count: int) -> None:
    scale = 1 / total(values, count)
    for i in range(count):
        values[i] *= scale


@inlined
def _belief(value: Tensor, rest: Tensor, count: int, belief: Pointer) -> None:
    _product(value, rest, count, belief)
    _normalise(belief, count)


@kernel
def variable_beliefs(
    code: Code, memory: Memory, where: Sites, variables: NDArray[np.int64], beliefs: NDArray[np.floating]
) -> None:
    """Write the marginals of `variables`."""
    code, memory, where = pointers(code), pointers(memory), pointers(where)
    origin = where.state_starts[where.first]
    for position in range(len(variables)):
        variable, product = variables[position], memory.scratch
        if not where.first <= variable < where.last:
            continue
        site, stride, bounds = where.sites[variable], where.strides[variable], at(where.state_starts, variable)
        index, side, belief, width = site >> 1, site & 1, at(beliefs, bounds[0] - origin), bounds[1] - bounds[0]
        tensor, size = code.steps[3 * index + side], recipe_of(code, index, side)[C_SIZE]
        maker, value = tensor - code.first_result, value_of(memory, tensor)
        rest = adjoint_of(memory, maker) if maker >= 0 else adjoint(code, memory, index, side, memory.room)
        if size > width:
            _product(value, rest, size, product)
            _sum_to_axis(product, size, width, stride, belief)
            _normalise(belief, width)
        elif width == 2:  # a constant count unrolls
            _belief(value, rest, 2, belief)
        elif width == 4:
            _belief(value, rest, 4, belief)
        else:
            _belief(value, rest, width, belief)


@inner
def _sum_to_axis(values: Pointer, size: int, width: int, stride: int, sums: Pointer) -> None:
    fill(sums, width, 0)
    for start in range(0, size, width * stride):
        if stride == 1:
            for state in range(width):
                sums[state] += values[start + state]
        else:
            for state in range(width):
                sums[state] += total(at(values, start + state * stride), stride)


@inlined
def _factor_belief(code: Code, memory: Memory, site: int, size: int, leave_out: bool, belief: Pointer) -> None:
    if site < 0:
        belief[0] = 0 if leave_out else 1
        return
    rest = adjoint(code, memory, site >> 1, site & 1, memory.room)
    if not leave_out:
        _belief(value_of(memory, code.steps[3 * (site >> 1) + (site & 1)]), rest, size, belief)
    elif rest.peak == LOG:
        copy(rest.values, belief, size)
    else:
        scale = like(belief, 1 / rest.peak)  # logs near 0 are the most precise
        for i in range(size):
            rest.values[i] *= scale
        take_logs(rest.values, belief, size, 0.0)


@kernel
def factor_beliefs(
    code: Code,
    memory: Memory,
    cut: Cut,
    factors: NDArray[np.int64],
    sites: NDArray[np.int64],
    leave_out: bool,
    beliefs: NDArray[np.floating],
) -> None:
    """Write one row of `beliefs` per factor: its marginal, or with `leave_out` its log adjoint up to a constant."""
    code, memory, cut = pointers(code), pointers(memory), pointers(cut)
    for row in range(len(factors)):
        factor = at(factors, row)[0]
        whole, size = table_sizes(cut, factor)
        table = at(beliefs, row * whole)
        belief = table if size == whole else memory.scratch
        _factor_belief(code, memory, at(sites, factor)[0], size, leave_out, belief)
        if size < whole:
            fill(table, whole, -np.inf if leave_out else 0.0)
            move_slice(cut, factor, table, belief, PUT)


@kernel
def add_factor_beliefs(
    code: Code,
    memory: Memory,
    cut: Cut,
    factors: NDArray[np.int64],
    sites: NDArray[np.int64],
    sums: NDArray[np.float64],
) -> None:
    """Add each factor's marginal to one flat table. Under evidence, that costs only the factor's slice."""
    code, memory, cut, table = pointers(code), pointers(memory), pointers(cut), at(sums, 0)
    for factor in factors:
        whole, size = table_sizes(cut, factor)
        _factor_belief(code, memory, sites[factor], size, False, memory.scratch)
        if size < whole:
            move_slice(cut, factor, table, memory.scratch, ADD)
        else:
            for i in range(size):
                table[i] += memory.scratch[i]


@kernel
def outer_operands(
    code: Code, memory: Memory, sites: NDArray[np.int64], model: int, height: int, width: int
) -> tuple[NDArray[np.int64], NDArray[np.floating], NDArray[np.floating]]:
    """The sites that are like the site `model`, and for each the result's adjoint and the other operand.

    Those two are linear, and come with a peak of 1 and without their entries below the floor.
    """
    rows, count, dtype = np.empty(len(sites), np.int64), 0, memory.arena.dtype
    adjoints, operands = np.empty((len(sites), height), dtype), np.empty((len(sites), width), dtype)
    memory, side, wanted = pointers(memory), model & 1, at(code.steps, 3 * (model >> 1))
    for row, site in enumerate(sites):
        own = at(code.steps, 3 * (site >> 1))
        if site >= 0 and site & 1 == side and own[side] == wanted[side] and own[TEMPLATE] == wanted[TEMPLATE]:
            rest, other = adjoint_of(memory, site >> 1), value_of(memory, own[1 - side])
            if rest.peak != LOG and other.peak != LOG:
                _to_unit_peak(rest, height, at(adjoints, count * height))
                _to_unit_peak(other, width, at(operands, count * width))
                rows[count], count = row, count + 1
    return rows[:count], adjoints[:count], operands[:count]


@inlined
def _to_unit_peak(tensor: Tensor, count: int, scaled: Pointer) -> None:
    values, peak = tensor
    scale, least, zero = like(values, 1 / peak), like(values, peak * limits(values)[0]), like(values, 0)
    for i in range(count):
        scaled[i] = (values[i] if values[i] >= least else zero) * scale
