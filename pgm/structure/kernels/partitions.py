"""Splits a graph's factors or variables into parts that have no loops."""

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.parts import inner
from pgm.compiling.tiers import kernel


@inner
def _root(parents: NDArray[np.int64], item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@inner
def _join_if_apart(parents: NDArray[np.int64], items: NDArray[np.int64], seen: NDArray[np.bool_]) -> bool:
    """Put the items in one tree, unless two of them already share one. `items` is overwritten with their roots."""
    apart = True
    for i in range(len(items)):
        items[i] = _root(parents, items[i])
        apart &= not seen[items[i]]
        seen[items[i]] = True
    for root in items:
        seen[root], parents[root] = False, items[0] if apart else root
    return apart


@kernel
def forest(
    scope_starts: NDArray[np.int64], scopes: NDArray[np.int32], links: NDArray[np.bool_], factors: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Which of `factors`, taken in turn, close no loop. Only the variables that `links` marks can be on a loop."""
    parents, seen, items = np.arange(len(links)), np.zeros(len(links), np.bool_), np.empty(len(links), np.int64)
    taken = np.empty(len(factors), np.bool_)
    for turn, factor in enumerate(factors):
        count = 0
        for variable in scopes[scope_starts[factor] : scope_starts[factor + 1]]:
            if links[variable]:
                items[count], count = variable, count + 1
        taken[turn] = _join_if_apart(parents, items[:count], seen)
    return taken


@kernel
def components(
    scope_starts: NDArray[np.int64], scopes: NDArray[np.int32], links: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """For each factor, a variable that stands for its component among those that `links` marks; -1 if it has none."""
    parents, owners = np.arange(len(links)), np.full(len(scope_starts) - 1, -1)
    for factor in range(len(owners)):
        for variable in scopes[scope_starts[factor] : scope_starts[factor + 1]]:
            if links[variable]:
                if owners[factor] >= 0:
                    parents[_root(parents, np.int64(variable))] = _root(parents, owners[factor])
                owners[factor] = variable
    for factor in range(len(owners)):
        if owners[factor] >= 0:
            owners[factor] = _root(parents, owners[factor])
    return owners


@kernel
def variable_blocks(
    scope_starts: NDArray[np.int64],
    scopes: NDArray[np.int32],
    around_starts: NDArray[np.int64],
    around: NDArray[np.int64],
    forests: bool,
) -> NDArray[np.int64]:
    """A block for each variable, greedily: within a block no factor joins two, or with `forests` none closes a loop."""
    count = len(around_starts) - 1
    block_of, parents, seen = np.full(count, -1), np.arange(count), np.zeros(count, np.bool_)
    items = np.empty(len(around) + 1, np.int64)
    for variable in range(count):
        # Staying in the last variable's block keeps chains and rows whole.
        block, following = (block_of[variable - 1], 0) if forests and variable else (0, 1)
        while True:
            items[0], found = variable, 1
            for factor in around[around_starts[variable] : around_starts[variable + 1]]:
                for other in scopes[scope_starts[factor] : scope_starts[factor + 1]]:
                    if block_of[other] == block:
                        items[found], found = other, found + 1
                        break
            if found == 1 or (forests and _join_if_apart(parents, items[:found], seen)):
                break
            block, following = following, following + 1
        block_of[variable] = block
    return block_of


@kernel
def first_ranks(
    scope_starts: NDArray[np.int64], scopes: NDArray[np.int32], ranks: NDArray[np.int32], count: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """When elimination first reaches each factor, and each of the `count` ranked variables, by rank. -1 is no rank."""
    factors, variables = np.empty(len(scope_starts) - 1, np.int32), np.arange(count).astype(np.int32)
    for factor in range(len(factors)):
        first = count
        for slot in range(scope_starts[factor], scope_starts[factor + 1]):
            first = min(first, ranks[scopes[slot]]) if ranks[scopes[slot]] >= 0 else first
        for slot in range(scope_starts[factor], scope_starts[factor + 1]):
            if ranks[scopes[slot]] >= 0:
                variables[ranks[scopes[slot]]] = min(variables[ranks[scopes[slot]]], first)
        factors[factor] = first
    return factors, variables
