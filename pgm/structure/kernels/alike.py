"""Finds the components of a graph that have the same structure."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.machine import pointers
from pgm.compiling.parts import inlined
from pgm.compiling.tiers import kernel


class Components(NamedTuple):
    """Each component's factors in ascending order, and its free variables in the order in which those name them."""

    factor_starts: NDArray[np.int64]  # (components + 1,)
    factors: NDArray[np.int64]
    variable_starts: NDArray[np.int64]  # (components + 1,)
    variables: NDArray[np.int64]
    kinds: NDArray[np.int64]  # (components,): the first component that is like each


class Graph(NamedTuple):
    scope_starts: NDArray[np.int64]
    scopes: NDArray[np.int32]
    group_of: NDArray[np.int64]
    free: NDArray[np.bool_]
    places: NDArray[np.int32]  # (variables,): -1 at first, and then each free one's place in its component


@inlined
def _are_alike(graph: Graph, found: Components, one: int, other: int) -> bool:
    first, second = found.factor_starts[one], found.factor_starts[other]
    count = found.factor_starts[one + 1] - first
    if count != found.factor_starts[other + 1] - second:
        return False
    for i in range(count):
        a, b = found.factors[first + i], found.factors[second + i]
        if graph.group_of[a] != graph.group_of[b]:
            return False
        shift = graph.scope_starts[b] - graph.scope_starts[a]
        for slot in range(graph.scope_starts[a], graph.scope_starts[a + 1]):
            if graph.places[graph.scopes[slot]] != graph.places[graph.scopes[slot + shift]]:
                return False
    return True


@kernel
def alike_components(graph: Graph, owners: NDArray[np.int64]) -> Components:
    """Two are alike if their factors, in order, come from the same groups and join variables in the same places.

    `owners` is what `partitions.components` gives, and is overwritten. A factor with no free variable is a component.
    """
    number_of, starts, count = np.full(len(graph.free), -1), np.zeros(len(owners) + 2, np.int64), 0
    for factor in range(len(owners)):
        owner = owners[factor]
        if owner >= 0 and number_of[owner] >= 0:
            owners[factor] = number_of[owner]
        else:
            owners[factor], count = count, count + 1
            if owner >= 0:
                number_of[owner] = count - 1
        starts[owners[factor] + 2] += 1
    for component in range(count):
        starts[component + 2] += starts[component + 1]
    factors = np.empty(len(owners), np.int64)
    for factor in range(len(owners)):
        factors[starts[owners[factor] + 1]] = factor
        starts[owners[factor] + 1] += 1
    whole = Components(
        starts[: count + 1], factors, np.zeros(count + 1, np.int64), number_of, np.empty(count, np.int64)
    )
    known = np.full(2 ** int(np.log2(count + 1) + 2), -1)  # the first of each kind, as a hash set
    graph, found, end = pointers(graph), pointers(whole), 0
    for component in range(count):
        digest = np.int64(0)
        for i in range(found.factor_starts[component], found.factor_starts[component + 1]):
            factor, code = found.factors[i], graph.group_of[found.factors[i]]
            for slot in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
                variable = graph.scopes[slot]
                if graph.free[variable] and graph.places[variable] < 0:
                    graph.places[variable], found.variables[end] = end - found.variable_starts[component], variable
                    end += 1
                code = 31 * code + graph.places[variable] + 2
            digest = (digest + code) * 6364136223846793005
        found.variable_starts[component + 1], place = end, (digest >> 32) & (len(known) - 1)
        while known[place] >= 0 and not _are_alike(graph, found, known[place], component):
            place = (place + 1) & (len(known) - 1)
        if known[place] < 0:
            known[place] = component
        found.kinds[component] = known[place]
    return whole
