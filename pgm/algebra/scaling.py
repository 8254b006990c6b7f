"""How a tensor is stored, so that fast arithmetic never changes an answer.

A tensor is *linear* while its nonzero entries fit between the floor and the ceiling of `machine.limits`, and holds
logs otherwise. Nothing is ever flushed: a stored zero is a true zero. Its *peak* says which: the largest entry of a
linear tensor, or `LOG`. A constant factor taken out of a tensor is its *shift*; the shifts of a run add up to log Z.
"""

from typing import NamedTuple

import numpy as np

from pgm.compiling.machine import Pointer, Reals, at, copy, exp, larger, largest, like, limits, log, smaller, total
from pgm.compiling.packs import LANES, higher, highest, if_above, lower, lowest, pack, spread
from pgm.compiling.parts import inlined, inner

LOG = -1.0


class Tensor(NamedTuple):
    values: Reals
    peak: float


@inlined
def packed_extent(values: Pointer, count: int, zero: float) -> tuple[float, float]:
    """`extent` of at least `LANES` entries."""
    nothing, infinity = spread(like(values, zero)), spread(like(values, np.inf))
    lows, highs, start = infinity, nothing, 0
    while start < count:
        own, start = pack(at(values, min(start, count - LANES))), start + LANES
        lows, highs = lower(lows, if_above(own, nothing, own, infinity)), higher(highs, own)
    return np.float64(lowest(lows)), np.float64(highest(highs))


@inlined
def extent(values: Pointer, count: int, zero: float) -> tuple[float, float]:
    """The smallest entry above `zero`, and the largest entry."""
    if count >= LANES:
        return packed_extent(values, count, zero)
    nothing, infinity = like(values, zero), like(values, np.inf)
    low, high = infinity, nothing
    for i in range(count):
        low = smaller(low, values[i] if values[i] > nothing else infinity)
        high = larger(high, values[i])
    return np.float64(low), np.float64(high)


@inner
def take_logs(source: Pointer, target: Pointer, count: int, shift: float) -> None:
    typed = like(source, shift)
    for i in range(count):
        target[i] = log(source[i]) - typed


@inner
def take_exps(source: Pointer, target: Pointer, count: int, shift: float) -> None:
    typed = like(source, shift)
    for i in range(count):
        target[i] = exp(like(target, source[i] - typed))


@inner
def exponentiate(logs: Pointer, count: int) -> None:
    """Turn logs into weights whose largest is 1."""
    take_exps(logs, logs, count, np.float64(largest(logs, count)))


@inner
def draw(logs: Pointer, count: int, uniform: float) -> int:
    """A position drawn in proportion to exp(logs), which it overwrites."""
    exponentiate(logs, count)
    return pick(logs, count, uniform)


@inlined
def pick(weights: Pointer, count: int, uniform: float) -> int:
    """A position drawn in proportion to the weights."""
    left, chosen = uniform * total(weights, count), 0
    for position in range(count):
        if weights[position] > 0:
            left, chosen = left - weights[position], position
            if left < 0:
                break
    return chosen


@inlined
def as_logs(tensor: Tensor, count: int, scratch: Pointer) -> Pointer:
    """The tensor's logs: itself, or a copy in `scratch`."""
    if tensor.peak == LOG:
        return tensor.values
    take_logs(tensor.values, scratch, count, 0.0)
    return scratch


@inner
def settle_logs(source: Pointer, target: Pointer, count: int, keep_logs: bool) -> tuple[float, float]:
    """Store log values in `target`, which may be `source`. Returns the peak and the shift."""
    low, high = extent(source, count, -np.inf)
    floor, ceiling, _ = limits(target)
    if high == -np.inf:
        copy(source, target, count)
        return LOG, high
    if keep_logs or high - low > np.log(ceiling / floor) - 2:
        typed = like(source, high)
        for i in range(count):
            target[i] = source[i] - typed
        return LOG, high
    take_exps(source, target, count, high)
    lift = np.log(floor) + 1 + (high - low)
    if lift <= 0:
        return 1.0, high
    factor = like(target, np.exp(lift))
    for i in range(count):
        target[i] *= factor
    return np.float64(factor), high - np.log(np.float64(factor))


@inner
def rescale(
    source: Pointer, target: Pointer, count: int, low: float, high: float, to_logs: bool
) -> tuple[float, float]:
    """Store linear values that span `low` to `high` in `target`, which may be `source`. Returns peak and shift."""
    floor, ceiling, _ = limits(target)
    if high == 0:
        take_logs(source, target, count, 0.0)
        return LOG, -np.inf
    log_low, log_high = np.log(low), np.log(high)
    # Centred, a tensor drifts longest before it needs this again. A scalar becomes 1, which is also its adjoint.
    shift = log_high if count == 1 else (log_low + log_high - np.log(floor * ceiling)) / 2
    if to_logs or log_high - log_low > np.log(ceiling / floor) - 2 or abs(shift) > 700:
        shift = np.float64(like(source, log_high))
        take_logs(source, target, count, shift)
        return LOG, shift
    factor = np.exp(-shift)
    for i in range(count):
        target[i] = source[i] * factor
    return high * factor, shift


@inlined
def in_range(target: Pointer, count: int, low: float, high: float) -> bool:
    """Whether linear values from `low` to `high` can stay in `target` as they are."""
    floor, ceiling, _ = limits(target)
    return low >= floor and 0 < high <= ceiling and count > 1
