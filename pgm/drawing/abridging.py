"""Which of a model's variables a picture shows."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.drawing.lattice import Lattice
from pgm.drawing.shapes import Point
from pgm.errors import TooLarge
from pgm.model.labels import Nodes, ids_in
from pgm.model.snapshot import Snapshot
from pgm.model.variables import Key
from pgm.structure.search import neighbours_in, parts_of, reached

MOST_NODES, MOST_LINKS = 1200, 10_000
WHOLE_GRAPH, PART_OF_A_GRAPH = 60, 40
WHOLE_GRAPH_EDGES, PART_OF_A_GRAPH_EDGES = 150, 70
WHOLE_AXIS, FIRST_OF_AN_AXIS, LAST_OF_AN_AXIS, LARGEST_LATTICE = 12, 4, 2, 200


class View(NamedTuple):
    """The options of `draw` that bear on one picture."""

    observed: Nodes | None
    variables: Nodes | None
    places: Mapping[Key, Point] | None
    abridge: bool


def require_few(count: int, most: int, things: str) -> None:
    if count > most:
        raise TooLarge(f"a picture takes up to {most:,} {things}, got {count:,}; choose fewer with variables=")


def chosen(
    model: Snapshot, view: View, lattice: Lattice | None, pairs: NDArray[np.integer], focus: list[int]
) -> list[int]:
    count = model.variable_count
    if view.variables is not None:
        return sorted(ids_in(model, view.variables))
    if not view.abridge or (lattice is None and count <= WHOLE_GRAPH and len(_distinct(pairs)) <= WHOLE_GRAPH_EDGES):
        require_few(count, MOST_NODES, "variables")
        return list(range(count))
    focus = focus[:WHOLE_GRAPH]
    return _part_of_graph(count, _distinct(pairs), focus) if lattice is None else _part_of_lattice(lattice, focus)


def _distinct(pairs: NDArray[np.integer]) -> list[tuple[int, int]]:
    return sorted(set(zip(pairs.min(1).tolist(), pairs.max(1).tolist(), strict=True)))


def _part_of_graph(count: int, edges: list[tuple[int, int]], focus: list[int]) -> list[int]:
    neighbours = neighbours_in(range(count), edges)
    everything = list(chain.from_iterable(parts_of(range(count), neighbours)))

    def around(starts: list[int]) -> set[int]:
        kept, links = set[int](), 0
        for node in chain(reached(starts, neighbours.__getitem__), everything):
            links += 0 if node in kept else len(kept.intersection(neighbours[node]))
            if len(kept) >= len(starts) and (len(kept) >= PART_OF_A_GRAPH or links > PART_OF_A_GRAPH_EDGES):
                break
            kept.add(node)
        return kept

    return sorted(usual if (usual := around([])).issuperset(focus) else around(focus))


def _part_of_lattice(lattice: Lattice, focus: list[int]) -> list[int]:
    """The first and last lines of each long axis, and the focus's."""

    def kept(indices: NDArray[np.int64], wanted: list[int]) -> NDArray[np.bool_]:
        length = indices.max() + 1
        ends = (indices < FIRST_OF_AN_AXIS) | (indices >= length - LAST_OF_AN_AXIS) | (length <= WHOLE_AXIS)
        return ends | np.isin(indices, indices[wanted])

    usual, wider = (np.logical_and.reduce([kept(indices, own) for indices in lattice]) for own in ([], focus))
    return np.flatnonzero(wider).tolist() if wider.sum() <= max(usual.sum(), LARGEST_LATTICE) else sorted(focus)
