"""Places for the nodes of graphs that are no lattice, in units at which neighbours stand about 1 apart."""

from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from pgm.drawing.shapes import Point
from pgm.model.families import parents_first
from pgm.structure.search import neighbours_in, parts_of

Pairs: TypeAlias = list[tuple[int, int]]

SWEEPS = 12
LANE = 0.4  # the room that an edge takes in a row through which it passes


@lru_cache(maxsize=8)  # the panels of a picture often show one graph
def laid_out(nodes: tuple[int, ...], edges: tuple[tuple[int, int], ...], directed: bool) -> dict[int, Point]:
    parents: dict[int, list[int]] = {node: [] for node in nodes}
    for parent, child in edges:
        parents[child].append(parent)
    arrange = _layered if directed and parents_first(parents, nodes) is not None else _sprung
    parts = parts_of(nodes, neighbours_in(nodes, edges))
    return _side_by_side([arrange(sorted(part), [edge for edge in edges if edge[0] in part]) for part in parts])


def _side_by_side(parts: list[dict[int, Point]]) -> dict[int, Point]:
    boxes = [np.array(list(part.values())) for part in parts]
    widest = max([10.0, *(np.ptp(box[:, 0]) for box in boxes)])
    places, left, top, bottom = dict[int, Point](), 0.0, 0.0, 0.0
    for part, box in zip(parts, boxes, strict=True):
        width, height = np.ptp(box, axis=0)
        if left and left + width > widest:
            left, top = 0.0, bottom
        places |= dict(zip(part, map(tuple, (box - box.min(0) + (left, top)).tolist()), strict=True))
        left, bottom = left + width + 1, max(bottom, top + height + 1)
    return places


def _depths(nodes: list[int], arrows: Pairs) -> dict[int, int]:
    parents: dict[int, list[int]] = {node: [] for node in nodes}
    children: dict[int, list[int]] = {node: [] for node in nodes}
    for parent, child in arrows:
        parents[child].append(parent)
        children[parent].append(child)
    order, depths = list(TopologicalSorter(parents).static_order()), dict[int, int]()
    for node in order:
        depths[node] = max((depths[parent] + 1 for parent in parents[node]), default=0)
    for node in reversed(order):
        if len(children[node]) >= max(len(parents[node]), 1):  # sinking it then shortens its edges
            depths[node] = min(depths[child] for child in children[node]) - 1
    return depths


def _layered(nodes: list[int], arrows: Pairs) -> dict[int, Point]:
    """Parents above their children, with few crossings (Sugiyama, Tagawa and Toda, 1981)."""
    depths, short = _depths(nodes, arrows), Pairs()
    for parent, child in arrows:
        # Negative numbers stand for the points at which a long edge crosses a row.
        lanes = {-len(depths) - step: depth for step, depth in enumerate(range(depths[parent] + 1, depths[child]))}
        depths |= lanes
        short += pairwise([parent, *lanes, child])
    rows: list[list[int]] = [[] for _ in range(max(depths.values()) + 1)]
    for node in [*nodes, *(lane for lane in depths if lane < 0)]:
        rows[depths[node]].append(node)
    neighbours = neighbours_in(depths, short)
    xs = _straightened(_untangled([row for row in rows if row], neighbours), neighbours)
    return {node: (round(xs[node], 3), float(depths[node])) for node in nodes}


def _untangled(rows: list[list[int]], neighbours: dict[int, list[int]]) -> list[list[int]]:
    """Sort each row by where its neighbours lie in the row before, down and up, and keep the best of all sweeps."""

    def crossings(rows: list[list[int]]) -> int:
        total = 0
        for upper, lower in pairwise(rows):
            slots = {node: slot for slot, node in enumerate(lower)}
            ends = np.array([end for node in upper for end in sorted(slots[n] for n in neighbours[node] if n in slots)])
            total += int(np.triu(ends[:, None] > ends).sum())
        return total

    tried = [rows]
    for sweep in range(SWEEPS):
        rows = list(rows)
        for fixed, moved in pairwise(range(len(rows))[:: -1 if sweep % 2 else 1]):
            slots, keys = {node: (slot + 0.5) / len(rows[fixed]) for slot, node in enumerate(rows[fixed])}, {}
            for slot, node in enumerate(rows[moved]):
                own = [slots[other] for other in neighbours[node] if other in slots]
                keys[node] = round(sum(own) / len(own) if own else (slot + 0.5) / len(rows[moved]), 9)
            rows[moved] = sorted(rows[moved], key=keys.__getitem__)
        tried.append(rows)
    return min(tried, key=crossings)


def _straightened(rows: list[list[int]], neighbours: dict[int, list[int]]) -> dict[int, float]:
    """Move each node towards its neighbours' mean, as far as its row's order and spacing allow."""
    from scipy.optimize import isotonic_regression

    room = [np.where(np.array(row) < 0, LANE, 1.0) for row in rows]
    packed = [np.cumsum(own) - own / 2 - own.sum() / 2 for own in room]
    xs = {node: x for row, own in zip(rows, packed, strict=True) for node, x in zip(row, own.tolist(), strict=True)}
    for _ in range(2 * SWEEPS):
        for row, own in zip(rows, packed, strict=True):
            wanted = [sum(xs[n] for n in neighbours[node] or [node]) / (len(neighbours[node]) or 1) for node in row]
            pulls = [len(neighbours[node]) or 1 for node in row]
            xs |= dict(zip(row, (isotonic_regression(wanted - own, weights=pulls).x + own).tolist(), strict=True))
    return xs


def _sprung(nodes: list[int], edges: Pairs) -> dict[int, Point]:
    """Distances that follow those along the edges (Kamada and Kawai, 1989), with no two nodes too near."""
    import networkx
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist, pdist

    if not edges:
        return {nodes[0]: (0.0, 0.0)}
    graph = networkx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    found = networkx.kamada_kawai_layout(graph)
    points = np.array([found[node] for node in nodes])
    points *= 1.3 / max(np.median([np.linalg.norm(found[a] - found[b]) for a, b in edges]), 1e-3)
    if (nearest := pdist(points).min()) > 0.6:
        points /= min(nearest, 1)
    else:
        # Each node takes the nearest free cell of a honeycomb.
        points *= max(1, 0.7 * np.sqrt(len(nodes)) / abs(points).max())
        reach = int(abs(points).max()) + 2
        rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
        cells = np.stack([columns + rows % 2 / 2, rows], 1)
        points = cells[linear_sum_assignment(cdist(points, cells, "sqeuclidean"))[1]]
    return dict(zip(nodes, map(tuple, points.round(2).tolist()), strict=True))
