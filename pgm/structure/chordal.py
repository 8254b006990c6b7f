"""Triangulation by elimination."""

from dataclasses import dataclass
from functools import cached_property

from pgm.errors import listing
from pgm.model.unordered import Unordered
from pgm.structure.elimination import Elimination, Strategy, checked_order, eliminated
from pgm.structure.moral import Clique, Edge, UndirectedGraph, braces, edge_listing


@dataclass(frozen=True, eq=False, repr=False)
class ChordalGraph(UndirectedGraph):
    """A graph with the edges that one elimination order adds. It lacks the observed nodes that the order left out."""

    steps: Elimination
    """Each node's turn, with its fill-in and cost."""

    @property
    def order(self) -> tuple[str, ...]:
        """The elimination order."""
        return self.steps.order

    @property
    def fill_in(self) -> tuple[Edge, ...]:
        """The added edges, in the order of their making."""
        return self.steps.fill_in

    @property
    def eliminated(self) -> tuple[Clique, ...]:
        """For each node of `order`, itself and the neighbours that it has when its turn comes."""
        return self.steps.cliques

    @property
    def cost(self) -> int:
        """The entries of the tables over `eliminated`."""
        return self.steps.cost

    @property
    def width(self) -> int:
        """The nodes of the widest clique, less one."""
        return self.steps.width

    @property
    def cliques(self) -> tuple[Clique, ...]:
        """The maximal cliques."""
        return Unordered(map(self.eliminated.__getitem__, sorted(set(self.hosts()))))

    def followers(self) -> list[int | None]:
        """For each turn, the turn of the first of its node's remaining neighbours: the elimination tree."""
        return list(self._followers)

    @cached_property
    def _followers(self) -> list[int | None]:
        turn_of = {node: turn for turn, node in enumerate(self.order)}.__getitem__
        return [sorted(map(turn_of, clique))[1] if len(clique) > 1 else None for clique in self.eliminated]

    def hosts(self) -> list[int]:
        """For each turn, the turn whose maximal clique holds this turn's clique."""
        hosts, sizes = list(range(len(self.order))), list(map(len, self.eliminated))
        for turn, follower in enumerate(self._followers):
            if follower is not None and sizes[follower] < sizes[turn]:
                hosts[follower] = hosts[turn]
        return hosts

    def __repr__(self) -> str:
        return self._report(
            f"Chordal graph of width {self.width}",
            order=listing(self.order, 20),
            fill_in=edge_listing(self.fill_in),
            cliques=listing(map(braces, self.cliques), 20),
        )


def triangulate(graph: UndirectedGraph, order: Strategy = "weighted-min-fill") -> ChordalGraph:
    """`eliminate` every node, and keep the edges that this adds.

    `order` lists every unobserved node once, by name or as variables, or is a strategy of `elimination_order`.
    """
    steps = eliminated(graph, checked_order(graph, order, complete=True))
    kept = set(steps.order)
    states = {node: count for node, count in zip(graph.nodes, graph.cardinalities, strict=True) if node in kept}
    edges = Unordered([*filter(kept.issuperset, graph.edges), *steps.fill_in])
    observed = Unordered(node for node in graph.observed if node in kept)
    return ChordalGraph(tuple(states), tuple(states.values()), edges, steps, observed=observed, origin=graph.origin)
