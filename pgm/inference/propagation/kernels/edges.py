"""Belief propagation over flat arrays of log messages.

An *edge* joins a factor, or a block of factors, to a variable. It carries a *message* to the variable and a *cavity*
back: all that the variable hears from elsewhere. Both are logs whose largest entry is 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.scaling import take_exps
from pgm.compiling.machine import Pointer, at, larger, pointers
from pgm.compiling.parts import inlined, inner
from pgm.compiling.tiers import kernel

LOWEST = -1e100  # feedback can drive a message down without end; stopping here keeps -inf for true zeros
FINITE = np.finfo(np.float64).max


class Edges(NamedTuple):
    variables: NDArray[np.int32]  # (edges,)
    starts: NDArray[np.int64]  # (edges + 1,): where an edge lies in the flat arrays
    messages: NDArray[np.float64]
    cavities: NDArray[np.float64]
    state_starts: NDArray[np.int64]  # (variables + 1,)
    unary: NDArray[np.float64]
    around_starts: NDArray[np.int64]  # (variables + 1,)
    around: NDArray[np.int64]  # each variable's edges, as their `starts`


@inlined
def level(logs: Pointer, width: int) -> bool:
    """Make the largest entry 0. Returns False, and changes nothing, if all are -inf."""
    high = logs[0]
    for state in range(1, width):
        high = larger(high, logs[state])
    if high == -np.inf:
        return False
    for state in range(width):
        logs[state] -= high
    return True


@inlined
def _cavities_around(
    around: Pointer, degree: int, width: int, unary: Pointer, messages: Pointer, cavities: Pointer
) -> bool:
    # Sums from both ends leave each message out with no subtraction, which zeros and large logs would spoil.
    for state in range(width):
        running = unary[state]
        for i in range(degree):
            cavities[around[i] + state] = running
            running += messages[around[i] + state]
        running = 0.0
        for i in range(degree - 1, -1, -1):
            cavities[around[i] + state] += running
            running += messages[around[i] + state]
    possible = True
    for i in range(degree):
        possible &= level(at(cavities, around[i]), width)
    return possible


@inlined
def _binary_cavities(around: Pointer, degree: int, unary: Pointer, messages: Pointer, cavities: Pointer) -> bool:
    """`_cavities_around` for two states, which stay in registers."""
    first, second = unary[0], unary[1]
    for i in range(degree):
        cavity, message = at(cavities, around[i]), at(messages, around[i])
        cavity[0], cavity[1], first, second = first, second, first + message[0], second + message[1]
    first, second, possible = 0.0, 0.0, True
    for i in range(degree - 1, -1, -1):
        cavity, message = at(cavities, around[i]), at(messages, around[i])
        x, y, first, second = cavity[0] + first, cavity[1] + second, first + message[0], second + message[1]
        high = larger(larger(x, y), -FINITE)
        cavity[0], cavity[1] = x - high, y - high
        possible &= high > -FINITE
    return possible


@inlined
def _two_cavities(around: Pointer, width: int, unary: Pointer, messages: Pointer, cavities: Pointer) -> bool:
    """`_cavities_around` for two edges, as where two blocks cross: each hears the other."""
    first, second = at(cavities, around[0]), at(cavities, around[1])
    from_first, from_second = at(messages, around[0]), at(messages, around[1])
    for state in range(width):
        first[state], second[state] = unary[state] + from_second[state], unary[state] + from_first[state]
    return level(first, width) & level(second, width)


@inlined
def refresh_variable(edges: Edges, variable: int) -> bool:
    """Recompute the cavities around a variable. Returns False if it has no state left."""
    states, own = at(edges.state_starts, variable), at(edges.around_starts, variable)
    around, degree, unary = at(edges.around, own[0]), own[1] - own[0], at(edges.unary, states[0])
    messages, cavities = edges.messages, edges.cavities
    if states[1] - states[0] == 2:
        return _binary_cavities(around, degree, unary, messages, cavities)
    if degree == 2:
        return _two_cavities(around, states[1] - states[0], unary, messages, cavities)
    return _cavities_around(around, degree, states[1] - states[0], unary, messages, cavities)


@kernel
def update_cavities(edges: Edges, variables: NDArray[np.int32]) -> bool:
    edges, possible = pointers(edges), True
    for variable in variables:
        possible &= refresh_variable(edges, variable)
    return possible


@kernel
def log_beliefs(edges: Edges) -> NDArray[np.float64]:
    """Flat: each variable's unary logs plus all its messages."""
    beliefs = edges.unary.copy()
    for edge, variable in enumerate(edges.variables):
        belief, message = at(beliefs, edges.state_starts[variable]), at(edges.messages, edges.starts[edge])
        for state in range(edges.starts[edge + 1] - edges.starts[edge]):
            belief[state] += message[state]
    return beliefs


@inner
def _level_runs(logs: NDArray[np.float64], starts: NDArray[np.int64]) -> bool:
    possible = True
    for run in range(len(starts) - 1):
        possible &= level(at(logs, starts[run]), starts[run + 1] - starts[run])
    return possible


@kernel
def level_runs(logs: NDArray[np.float64], starts: NDArray[np.int64]) -> bool:
    """`level` each run of a flat array. Returns False if one is all -inf."""
    return _level_runs(logs, starts)


@kernel
def normalise(beliefs: NDArray[np.float64], starts: NDArray[np.int64]) -> bool:
    """Turn each variable's logs into probabilities. Returns False if one has no state left."""
    if not _level_runs(beliefs, starts):
        return False
    take_exps(at(beliefs, 0), at(beliefs, 0), len(beliefs), 0.0)
    for variable in range(len(starts) - 1):
        weights, width, total = at(beliefs, starts[variable]), starts[variable + 1] - starts[variable], 0.0
        for state in range(width):
            total += weights[state]
        for state in range(width):
            weights[state] /= total
    return True


@inner
def distance(old: Pointer, fresh: Pointer, count: int, power: float) -> float:
    """The largest change from the old messages to the fresh, levelled ones, before any damping.

    It is measured in the logs, where a message that still creeps shows even if no marginal moves yet.
    """
    change = 0.0
    for i in range(count):
        target = larger(power * fresh[i], LOWEST)
        step = abs(target - old[i]) / (1 - target) if fresh[i] > -np.inf else 1.0
        change = larger(change, step if old[i] > -np.inf else 0.0)
    return change


@inner
def blend(old: Pointer, fresh: Pointer, count: int, damping: float, power: float) -> None:
    for i in range(count):
        before, target = old[i], larger(power * fresh[i], LOWEST)
        old[i] = target + damping * (before - target) if (fresh[i] > -np.inf) & (before > -np.inf) else -np.inf


@kernel
def commit(edges: Edges, fresh: NDArray[np.float64], first: int, last: int, damping: float, power: float) -> float:
    """Take up the `fresh` messages of edges `first` up to `last`. Returns the change, or -1 if one is all zero."""
    starts = at(edges.starts, 0)
    for edge in range(first, last):
        message, width = at(fresh, starts[edge]), starts[edge + 1] - starts[edge]
        if not (level(message, 2) if width == 2 else level(message, width)):
            return -1.0
    old, new, count = at(edges.messages, starts[first]), at(fresh, starts[first]), starts[last] - starts[first]
    change = distance(old, new, count, power)
    blend(old, new, count, damping, power)
    return change
