"""A long graph cut, along an elimination order, where one variable or none links what has gone to what is left."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.model.scopes import Scopes
from pgm.structure.kernels.partitions import first_ranks

Ints = NDArray[np.int32]


class Stretch(NamedTuple):
    rows: list[Ints]
    """Its factors in each group."""
    variables: Ints
    """Theirs and the links, in ascending order."""
    before: Ints
    """The variable that links it to the last stretch, if any."""
    after: Ints


def stretches(scopes: Scopes, order: NDArray[np.int64], length: int) -> list[Stretch]:
    """Each but the last eliminates at least `length` variables."""
    ranks = np.full(len(scopes.widths), -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    factor_ranks, reached = first_ranks(scopes.starts, scopes.members, ranks, len(order))
    # With the first n variables gone, the links are those that have been reached, less those n.
    is_cut = (
        np.bincount(reached, minlength=len(order)).cumsum(dtype=np.int32) - np.arange(len(order), dtype=np.int32) <= 2
    )
    cuts, none = [0], np.empty(0, np.int32)
    while len(later := is_cut[cuts[-1] + length - 1 : -1]) and later.any():
        cuts.append(cuts[-1] + length + int(later.argmax()))
    links = [none, *(order[cut:][reached[cut:] < cut].astype(np.int32) for cut in cuts[1:]), none]
    rows = [_by_stretch(factor_ranks[first:last], cuts) for first, last in pairwise(scopes.group_starts)]
    found = []
    for (before, after), *own in zip(pairwise(links), *rows, strict=True):
        named = [before, after, *(group[chosen] for group, chosen in zip(scopes.groups, own, strict=True))]
        found.append(Stretch(own, _distinct(np.concatenate(named, None)), before, after))
    return found


def _by_stretch(ranks: Ints, cuts: list[int]) -> list[Ints]:
    numbers = np.searchsorted(cuts[1:], ranks, "right").astype(np.min_scalar_type(len(cuts)))
    counts = np.bincount(numbers, minlength=len(cuts))
    return np.split(np.argsort(numbers, stable=True).astype(np.int32), counts.cumsum()[:-1])


def _distinct(numbers: Ints) -> Ints:
    numbers.sort()  # which takes a tenth of the time of numpy's unique
    return numbers[np.diff(numbers, prepend=-1) != 0]
