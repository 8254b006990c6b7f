"""A network's families, each a node with its parents and its table, taken all at once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from operator import floordiv
from typing import TypeVar

import numpy as np

from pgm.model.groups import FactorGroup
from pgm.model.scopes import Scopes, SingleScopes
from pgm.model.snapshot import NoTable, Snapshot
from pgm.model.unordered import Arrows
from pgm.model.variables import Variable
from pgm.potentials.base import Floats, Potential
from pgm.potentials.stored import ROW_TOLERANCE, Stored, within

Node = TypeVar("Node", bound=Hashable)
ROW_SLACK = ROW_TOLERANCE + 1e-12
ROUNDING = 5e-16  # a row that sums to 1 but for this keeps its digits


class Families(Snapshot):
    """Group n is the family of node n. Handles and potentials, which most queries never need, are made on request."""

    def __init__(
        self, variables: dict[str, Variable], parents: dict[str, tuple[str, ...]], tables: dict[str, Floats]
    ) -> None:
        self._number(variables, [1] * len(variables))
        self.parents, self.tables = parents, tables

    @cached_property
    def bare(self) -> "Families":
        return Families(self.variables, self.parents, {})

    @cached_property
    def arrows(self) -> tuple[tuple[str, str], ...]:
        return Arrows([(parent, child) for child, parents in self.parents.items() for parent in parents])

    @cached_property
    def neighbours(self) -> dict[str, list[tuple[str, bool]]]:
        """Each node's parents and children in the order of their numbers, with whether each is a child."""
        found: dict[str, list[tuple[str, bool]]] = {name: [] for name in self.parents}
        for parent, child in self.arrows:
            found[parent].append((child, True))
            found[child].append((parent, False))
        return {name: sorted(others, key=lambda other: self.first_id[other[0]]) for name, others in found.items()}

    @cached_property
    def ids_by_label(self) -> dict[str, int]:
        return self.first_id

    @cached_property
    def lone_spans(self) -> dict[str, slice]:
        starts = self.scopes.state_starts.tolist()
        return dict(zip(self.variables, map(slice, starts, starts[1:]), strict=True))

    @cached_property
    def groups(self) -> list[FactorGroup]:  # type: ignore[override]
        handle = self.variables.__getitem__
        return [
            FactorGroup(number, (*map(handle, parents), handle(name)), (), name)
            for number, (name, parents) in enumerate(self.parents.items())
        ]

    @cached_property
    def potentials(self) -> list[Potential]:  # type: ignore[override]
        return [
            Stored(self.tables[name][None], False) if name in self.tables else NoTable(name) for name in self.parents
        ]

    @cached_property
    def factors(self) -> dict[FactorGroup, Potential]:  # type: ignore[override]
        return dict(zip(self.groups, self.potentials, strict=True))

    @cached_property
    def scopes(self) -> Scopes:
        widths = np.array([variable.declaration.cardinality for variable in self._arrays], np.int32)
        names, starts = list[str](), [0]
        for name, parents in self.parents.items():
            names += parents
            names.append(name)
            starts.append(len(names))
        members = np.fromiter(map(self.first_id.__getitem__, names), np.int32, len(names))
        return SingleScopes(widths, members, np.array(starts)).shared()


def parents_first(parents: Mapping[Node, Sequence[Node]], wanted: Iterable[Node]) -> list[Node] | None:
    """The wanted nodes and their ancestors, each after its parents; None if they have a cycle."""
    order, placed, opened = list[Node](), set[Node](), set[Node]()
    waiting = list(wanted)[::-1]
    while waiting:
        if (node := waiting.pop()) in placed:
            continue
        if placed.issuperset(parents[node]):
            placed.add(node)
            order.append(node)
        elif node in opened:
            return None
        else:
            opened.add(node)
            waiting.append(node)
            waiting += parents[node]
    return order


def normalised(tables: Sequence[np.ndarray]) -> list[Floats] | None:
    """Read-only copies whose rows sum to 1; None unless all the rows were probabilities that nearly did."""
    flat, sizes = np.concatenate(tables, None, dtype=np.float64), [table.size for table in tables]
    if not within(flat, 0, 2):
        return None
    widths = [table.shape[-1] for table in tables]
    lengths = np.array(widths).repeat(list(map(floordiv, sizes, widths)))
    sums = np.add.reduceat(flat, np.add.accumulate(lengths) - lengths)
    if not within(sums, 1 - ROUNDING, 1 + ROUNDING):
        if not within(sums, 1 - ROW_SLACK, 1 + ROW_SLACK):
            return None
        sums[abs(sums - 1) < ROUNDING] = 1
        flat /= sums.repeat(lengths)
    flat.setflags(write=False)
    return [flat[end - own.size : end].reshape(own.shape) for own, end in zip(tables, accumulate(sizes), strict=True)]
