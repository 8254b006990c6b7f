"""Alike components of a graph, gathered `LANES` at a time into bundles that are planned and run as one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.packs import LANES
from pgm.model.scopes import Scopes, running_total
from pgm.structure.kernels.alike import Components, Graph, alike_components
from pgm.structure.kernels.partitions import components
from pgm.structure.order import RUNNABLE_BITS, best_order

Ints = NDArray[np.int64]
LEAST_FILL = 0.4  # the share of lanes in use at which bundles take as long as the components one by one


class Sheaf(NamedTuple):
    """Some bundles as a graph of their own, in which a factor or a variable stands for one in each lane.

    A bundle that is short of components repeats its last.
    """

    scopes: Scopes
    """It has the whole graph's groups. Its last variable stands for all that are not free."""
    factors: Ints
    """(factors, LANES): their numbers in the whole graph."""
    variables: Ints
    """(free variables, LANES), bundle by bundle."""
    factor_bundles: Ints
    variable_bundles: Ints
    originals: Ints
    """(free variables,): the variable in the same place in the first bundle of its kind."""
    components: Ints
    """(bundles, LANES): each lane's first factor."""

    def order(self) -> Ints:
        """An elimination order, searched for once for each kind."""
        count = len(self.originals)
        found = best_order(self.scopes, np.append(self.originals == np.arange(count), False), RUNNABLE_BITS)
        ranks = np.empty(count, np.int64)
        ranks[found] = np.arange(len(found))
        return np.argsort(self.variable_bundles * count + ranks[self.originals], stable=True)


def is_first(members: Ints) -> NDArray[np.bool_]:
    """Which of (N, LANES) members are no repeats."""
    return np.diff(members, prepend=-1) != 0


def sheaves(scopes: Scopes, free: NDArray[np.bool_], entries: int) -> Iterator[Sheaf]:
    """The whole graph in sheaves whose variables have about so many states in all; nothing if too few are alike."""
    owners = components(scopes.starts, scopes.members, free)
    middle = owners[len(owners) // 2]
    if middle >= 0 and len(owners) < LEAST_FILL * LANES * np.count_nonzero(owners == middle):
        return
    places = np.full(len(free), -1, np.int32)
    found = alike_components(Graph(scopes.starts, scopes.members, scopes.group_of, free, places), owners)
    bundles = _bundles(found.kinds)
    sizes = np.diff(found.factor_starts)[bundles[:, 0]]
    if len(owners) < LEAST_FILL * LANES * sizes.sum():
        return
    states = np.diff(running_total(scopes.widths[found.variables[: found.variable_starts[-1]]])[found.variable_starts])
    ends = np.cumsum(LANES * (states[bundles[:, 0]] + sizes))
    count = -(-ends[-1] // entries)
    count += count % 2 * (count > 1)  # which shares out evenly between two threads
    for own in np.split(bundles, np.unique(np.searchsorted(ends, np.arange(1, count) * ends[-1] / count, "right"))):
        if len(own):
            yield _sheaf(scopes, found, places, own)


def _bundles(kinds: Ints) -> Ints:
    """(bundles, LANES) components, kind by kind."""
    order = np.argsort(kinds, stable=True)
    bounds = np.flatnonzero(np.diff(kinds[order], prepend=-1, append=-1))
    kind, turn = _runs(-(-np.diff(bounds) // LANES))
    return order[np.minimum((bounds[kind] + LANES * turn)[:, None] + np.arange(LANES), bounds[kind + 1, None] - 1)]


def _runs(lengths: Ints) -> tuple[Ints, Ints]:
    """For each item of runs of these lengths, its run and its place in it."""
    runs = np.repeat(np.arange(len(lengths)), lengths)
    return runs, np.arange(len(runs)) - running_total(lengths)[runs]


def _sheaf(scopes: Scopes, found: Components, places: NDArray[np.int32], bundles: Ints) -> Sheaf:
    leaders = bundles[:, 0]
    counts = found.variable_starts[leaders + 1] - found.variable_starts[leaders]
    variable_bundles, place = _runs(counts)
    variables = found.variables.take(found.variable_starts[bundles].take(variable_bundles, 0) + place[:, None])
    firsts, kinds = running_total(counts), found.kinds[leaders]
    originals = firsts[np.searchsorted(kinds, kinds)][variable_bundles] + place

    factor_bundles, place = _runs(found.factor_starts[leaders + 1] - found.factor_starts[leaders])
    groups = scopes.group_of[found.factors[found.factor_starts[leaders][factor_bundles] + place]]
    by_group = np.argsort(groups, stable=True)
    factor_bundles, bounds = factor_bundles[by_group], running_total(np.bincount(groups, minlength=len(scopes.groups)))
    factors = found.factors.take(found.factor_starts[bundles].take(factor_bundles, 0) + place[by_group, None])

    slot_factors, slot = _runs(arities := scopes.arities[groups[by_group]])
    own = places[scopes.members[scopes.starts[factors[slot_factors, 0]] + slot]]
    members = np.where(own < 0, len(variables), firsts[factor_bundles[slot_factors]] + own).astype(np.int32)
    pieces = zip(np.split(members, running_total(arities)[bounds[1:-1]]), scopes.arities.tolist(), strict=True)
    widths = np.append(scopes.widths[variables[:, 0]], np.int32(2))
    local = Scopes(widths, [piece.reshape(-1, arity) for piece, arity in pieces], scopes.tied.tolist())
    first_factors = found.factors[found.factor_starts[bundles]]
    return Sheaf(local, factors, variables, factor_bundles, variable_bundles, originals, first_factors)
