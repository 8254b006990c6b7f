import math
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import pgm


def edge_set(edges):
    return set(map(frozenset, edges))


def test_the_worked_example():
    moral = pgm.moralize(pgm.BayesNet("A -> C <- B; C -> D"))
    assert moral.married == (("A", "B"),)
    tree = pgm.junction_tree(pgm.triangulate(moral, order=["D", "A", "B", "C"]))
    assert (edge_set(tree.cliques), tree.separators) == (edge_set(["CD", "ABC"]), (("C",),))
    bad = pgm.triangulate(moral, order=["C", "A", "B", "D"])
    assert (bad.fill_in, bad.width) == ((("A", "D"), ("B", "D")), 3)
    assert "married  A - B" in str(moral) and "A - D, B - D" in str(bad) and "-[C]-" in str(tree)


@pytest.mark.parametrize("seed", range(30))
def test_each_step_against_networkx(seed, random_net):
    net = random_net(seed)
    directed = nx.DiGraph(net.edges)
    moral = pgm.moralize(net)
    assert edge_set(moral.edges) == edge_set(nx.moral_graph(directed).edges)
    assert edge_set(moral.married) == edge_set(moral.edges) - edge_set(net.edges)
    chordal = pgm.triangulate(moral, np.random.default_rng(seed).permutation(moral.nodes).tolist())
    assert nx.is_chordal(chordal.to_networkx())
    assert sorted(map(sorted, chordal.cliques)) == sorted(map(sorted, nx.find_cliques(chordal.to_networkx())))
    tree = pgm.junction_tree(chordal).to_networkx()
    assert nx.is_forest(tree)
    for node in net.nodes:
        assert nx.is_connected(tree.subgraph(clique for clique in tree if node in clique))


@pytest.mark.parametrize("heuristic", ["min-fill", "weighted-min-fill", "min-degree", "min-size"])
@pytest.mark.parametrize("seed", range(8))
def test_each_choice_of_a_heuristic_is_a_best_one(heuristic, seed, random_net):
    moral = pgm.moralize(random_net(seed, 25))
    graph, states = moral.to_networkx(), dict(zip(moral.nodes, moral.cardinalities, strict=True))

    def score(node):
        missing = [pair for pair in combinations(graph[node], 2) if not graph.has_edge(*pair)]
        return {
            "min-fill": len(missing),
            "weighted-min-fill": sum(states[a] * states[b] for a, b in missing),
            "min-degree": len(graph[node]),
            "min-size": math.prod(states[other] for other in (node, *graph[node])),
        }[heuristic]

    for node in pgm.elimination_order(moral, heuristic):
        assert score(node) == min(map(score, graph))
        graph.add_edges_from(combinations(list(graph[node]), 2))
        graph.remove_node(node)
    assert not graph


def test_a_bad_order_says_what_is_wrong():
    moral = pgm.moralize(pgm.BayesNet("A -> B -> C"))
    with pytest.raises(pgm.ModelError, match="unknown: Z; repeated: A; missing: C"):
        pgm.triangulate(moral, ["A", "A", "B", "Z"])
    with pytest.raises(pgm.ModelError, match="the heuristics are min-fill"):
        pgm.triangulate(moral, "best")


def test_inference_and_plans_use_exactly_the_tree_given():
    g = pgm.chain(5, [1, 2], [[1, 2], [3, 4]])
    x = g["x"]
    tree = pgm.junction_tree(pgm.triangulate(pgm.moralize(g), order=[x[[2, 1, 3]], x[0], "x[4]"]))
    assert (pgm.plan(g).width, pgm.plan(g, tree=tree).width) == (1, 2)
    assert pgm.plan(g, tree=tree).order == tree.order
    g.factor(x[2], x[4], table=np.ones((2, 2)))
    with pytest.raises(pgm.ModelError, match=r"no clique of the tree holds x\[2\], x\[4\]"):
        pgm.infer(g, tree=tree)


def test_a_plan_needs_no_tables_and_counts_the_evidence():
    net = pgm.BayesNet("A -> B -> D; A -> C -> D")
    assert (pgm.plan(net).width, pgm.plan(net, observed=["B"]).width) == (2, 1)
    assert all(word in str(pgm.plan(net)) for word in ("width", "largest clique", "flops", "bytes"))


def test_a_plan_reports_what_could_never_run(monkeypatch):
    monkeypatch.setattr("pgm.structure.order.MOST_RESTARTS", 3)
    plan = pgm.plan(pgm.grid(np.zeros((40, 40, 2)), np.ones((2, 2))))
    assert plan.width == 40
    assert plan.bytes > 8 * 2**40


def test_plans_are_cached_on_structure_and_the_cache_is_bounded(monkeypatch):
    from pgm.inference.exact import cache

    monkeypatch.setattr(cache, "CACHED_PROGRAMS", 3)
    pgm.clear_plans()
    for state in range(2):
        g = pgm.chain(6, [1, 1 + state], np.ones((2, 2)))
        pgm.infer(g, {g["x"][2]: state})
    assert len(cache._cache) == 1
    for observed in g["x"]:
        pgm.infer(g, {observed: 0})
    assert len(cache._cache) == 3


@pytest.mark.parametrize("order", [None, 3, [["A"], "B"]])
def test_an_order_of_something_other_than_nodes(order):
    with pytest.raises(pgm.ModelError, match="expected order= to be a heuristic or a list"):
        pgm.triangulate(pgm.moralize(pgm.BayesNet("A -> B")), order)
