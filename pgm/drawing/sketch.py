"""Where a picture puts a model's variables.

That follows from the model's structure and the view alone, so a node keeps its place from one step to the next.
"""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm.drawing.abridging import MOST_LINKS, MOST_NODES, View, chosen, require_few
from pgm.drawing.lattice import Lattice, lattice_of
from pgm.drawing.layout import laid_out
from pgm.drawing.shapes import Point, shortened, text_width
from pgm.errors import ModelError, listing
from pgm.model.families import Families
from pgm.model.labels import ids_in
from pgm.model.snapshot import Snapshot
from pgm.model.variables import Key

WIDEST_CLIQUE = 6  # a wider factor pulls its variables together as a ring, not pair by pair
ROW_HEIGHT = 80  # in pixels, roughly
LAYER_SHIFT = (0.95, 0.8)


class Gap(NamedTuple):
    """A mark for the variables that are left out of a lattice."""

    place: Point
    glyph: str
    neighbours: list[int]


def arrows_of(model: Snapshot) -> list[tuple[int, int]] | None:
    """A network's edges, which its factor graph still shows by naming each factor after the last of its variables."""
    if isinstance(model, Families):
        return [(model.first_id[parent], model.first_id[child]) for parent, child in model.arrows]
    if model.variable_count != len(model.variables) or any(group.shape for group in model.groups):
        return None
    if [(group.name, group.scope[-1].name) for group in model.groups] != [(name, name) for name in model.variables]:
        return None
    families = [[model.first_id[variable.name] for variable in group.scope] for group in model.groups]
    return [(parent, child) for *parents, child in families for parent in parents]


class Sketch:
    """`focus` holds variables that an abridged picture must not leave out."""

    def __init__(self, model: Snapshot, view: View, focus: Iterable[int] = ()) -> None:
        self.model, self.arrows = model, arrows_of(model)
        pairs = _neighbours(model) if self.arrows is None else np.array(self.arrows, np.int64).reshape(-1, 2)
        lattice = None
        if view.places is None and model.variable_count:
            lattice = lattice_of(model, pairs, self.arrows is not None)
        self.shown = chosen(model, view, lattice, pairs, list(focus))
        require_few(len(self.shown), MOST_NODES, "variables")
        self.is_shown = np.zeros(model.variable_count, np.bool_)
        self.is_shown[self.shown] = True
        self.labels = {variable: model.label(variable) for variable in self.shown}
        inside = self.is_shown[pairs]
        leaving = np.concatenate([pairs[inside[:, 0] > inside[:, 1]], pairs[inside[:, 0] < inside[:, 1], ::-1]])
        self.gaps: list[Gap] = []
        self.on_lattice = lattice is not None
        if lattice is not None:
            self.places, self.gaps = _on_lattice(lattice, self.shown, leaving, marked=view.variables is None)
        elif view.places is not None:
            self.places = _given(model, view.places, self.shown)
        else:
            edges = tuple(map(tuple, np.unique(pairs[inside.all(1)], axis=0).tolist()))
            require_few(len(edges), MOST_LINKS, "edges")
            places = laid_out(tuple(self.shown), edges, directed=self.arrows is not None)
            self.places = _upright(places, self.labels.values())
        self.continuing = set(leaving[:, 0].tolist()) - {own for gap in self.gaps for own in gap.neighbours}

    @property
    def note(self) -> str:
        count = self.model.variable_count
        return f"Showing {len(self.shown):,} of {count:,} variables" if len(self.shown) < count else ""


def _upright(places: dict[int, Point], labels: Iterable[str]) -> dict[int, Point]:
    """A row of many long names becomes a column, or the edges into it would lie flat."""
    columns, rows = np.ptp([(0, 0), *places.values()], axis=0) + 1
    wide = max((text_width(shortened(label)) for label in labels), default=0) / ROW_HEIGHT + 1
    return {own: (1.3 * y, x) for own, (x, y) in places.items()} if columns * wide > 5 * max(rows, 5) else places


def _neighbours(model: Snapshot) -> NDArray[np.integer]:
    pairs = [np.empty((0, 2), np.int32)]
    for scopes in model.scopes.groups:
        slots = range(arity := scopes.shape[1])
        joined = combinations(slots, 2) if arity <= WIDEST_CLIQUE else ((slot - 1, slot) for slot in slots)
        pairs += [scopes[:, list(pair)] for pair in joined]
    return np.concatenate(pairs)


def _closed_up(indices: NDArray[np.int64], shown: list[int]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each variable's line once every run of hidden lines has become one, and whether it lies in such a run."""
    kept = np.zeros(indices.max() + 1, np.bool_)
    kept[indices[shown]] = True
    return (np.cumsum(kept | np.append(True, kept[:-1])) - 1)[indices], ~kept[indices]


def _on_lattice(
    lattice: Lattice, shown: list[int], leaving: NDArray[np.integer], marked: bool
) -> tuple[dict[int, Point], list[Gap]]:
    (rows, row_hidden), (columns, column_hidden) = _closed_up(lattice.rows, shown), _closed_up(lattice.columns, shown)
    layers, layer_hidden = _closed_up(lattice.layers, shown)
    depth = int(layers[shown].max(initial=0))

    def place(variable: int) -> Point:
        (right, down), layer = LAYER_SHIFT, int(layers[variable])
        x, y = int(columns[variable]) * (1 + right * depth), int(rows[variable]) * (1 + down * depth)
        return x + right * layer, y + down * layer

    hidden = np.flatnonzero((row_hidden | column_hidden) & ~layer_hidden & marked)
    cells = np.ravel_multi_index((rows, columns, layers), (rows.max() + 1, columns.max() + 1, layers.max() + 1))
    gaps = {}
    for variable in hidden[np.unique(cells[hidden], return_index=True)[1]].tolist():
        glyph = "⋯" if not row_hidden[variable] else "⋱" if column_hidden[variable] else "⋮"
        gaps[cells[variable]] = Gap(place(variable), glyph, [])
    near = np.maximum(abs(np.diff(rows[leaving])), abs(np.diff(columns[leaving]))).ravel() <= 1
    for inner, cell in np.unique(np.stack([leaving[near, 0], cells[leaving[near, 1]]], 1), axis=0).tolist():
        if cell in gaps:
            gaps[cell].neighbours.append(inner)
    return {variable: place(variable) for variable in shown}, list(gaps.values())


def _given(model: Snapshot, places: Mapping[Key, Point], shown: list[int]) -> dict[int, Point]:
    if not isinstance(places, Mapping):
        raise ModelError(f"expected places= to be a dict of (column, row) by variable, got {places!r:.80}")
    found: dict[int, Point] = {}
    for key, place in places.items():
        ids = ids_in(model, key)
        try:
            points = np.asarray(place, float).reshape(len(ids), 2)
            if not (abs(points) <= MOST_NODES).all():
                raise ValueError
        except (TypeError, ValueError):
            expected = f"a (column, row) within {MOST_NODES:,} of 0 for each variable of {key}"
            raise ModelError(f"expected {expected}, got {place!r:.80}") from None
        found |= dict(zip(ids, map(tuple, points.tolist()), strict=True))
    if missing := [variable for variable in shown if variable not in found]:
        raise ModelError(f"places= lacks {listing(map(model.label, missing))}")
    return {variable: found[variable] for variable in shown}
