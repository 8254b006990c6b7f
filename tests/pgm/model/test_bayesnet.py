import numpy as np
import pytest
from numpy.testing import assert_allclose

import pgm


def test_the_structure_is_read_with_the_parents_in_order():
    net = pgm.BayesNet("B -> C <- A; C -> D, E\n lone")
    assert net.nodes == ("B", "C", "A", "D", "E", "lone")
    assert (net.parents("C"), net.parents("E")) == (("B", "A"), ("C",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A -> B -> A", "cycle"),
        ("A -> A", "cycle"),
        ("A ->", "cannot read"),
        ("A --> B", "cannot read"),
        ("A <-> B", "cannot read"),
    ],
)
def test_bad_structures(text, message):
    with pytest.raises(pgm.ModelError, match=message):
        pgm.BayesNet(text)


@pytest.mark.parametrize("method", ["exact", "enumerate"])
def test_the_burglary_network_gives_its_textbook_answer(method):
    """Russell and Norvig, Artificial Intelligence: A Modern Approach, after Pearl."""
    net = pgm.BayesNet("Burglary -> Alarm <- Earthquake; Alarm -> John, Mary")
    true = {
        "Burglary": 0.001,
        "Earthquake": 0.002,
        "Alarm": [[0.95, 0.94], [0.29, 0.001]],
        "John": [0.9, 0.05],
        "Mary": [0.7, 0.01],
    }
    for node, probabilities in true.items():
        net.variable(node, ["yes", "no"])
        net.table(node, np.stack([probabilities, 1 - np.array(probabilities)], -1))
    post = pgm.infer(net, {"John": "yes", "Mary": "yes"}, method=method)
    assert_allclose(post.marginal("Burglary"), [0.284, 0.716], atol=5e-4)
    assert np.exp(post.log_z) == pytest.approx(0.00059224 + 0.0014919, rel=1e-4)
    assert_allclose(post.marginal(net.family("Alarm")).sum((1, 2)), post.marginal("Burglary"))


def test_tables_give_the_numbers_of_states():
    net = pgm.BayesNet("A -> B")
    net.table("B", np.full((3, 4), 0.25))
    with pytest.raises(pgm.ModelError, match="no table has been set for A"):
        pgm.infer(net)
    with pytest.raises(pgm.ModelError, match=r"the table of 'A': expected axes \(A: 3\), got shape \(2,\)"):
        net.table("A", [0.5, 0.5])
    assert (net["A"].cardinality, net["B"].cardinality) == (3, 4)


def test_rows_near_one_are_renormalised_and_others_refused():
    net = pgm.BayesNet("A")
    net.table("A", [0.333, 0.333, 0.3335])
    assert pgm.infer(net).log_z == pytest.approx(0, abs=1e-15)
    with pytest.raises(pgm.ModelError, match=r"sum to 1, got 0\.99"):
        net.table("A", [0.33, 0.33, 0.33])


def test_a_whole_network_has_the_tables_and_handles_of_one_built_node_by_node():
    rng = np.random.default_rng(0)
    states, parents = {"c": 20, "a": 2, "b": 2, "d": 2}, {"c": ["b", "a"], "b": ["a"], "d": ["b"]}
    moves = rng.dirichlet([1, 1], 2) * 1.0005
    tables = {"a": [1, 0], "b": moves, "c": rng.dirichlet(np.ones(20), (2, 2)).transpose(1, 0, 2), "d": moves}
    whole, slow = pgm.BayesNet.from_tables(states, parents, tables), pgm.BayesNet()
    for name in "abcd":
        slow.variable(name, states[name], parents.get(name, ()))
        slow.table(name, tables[name])
        np.testing.assert_allclose(whole.tables[name], tables[name] / np.sum(tables[name], -1, keepdims=True))
        assert not whole.tables[name].flags.writeable
        assert whole.family(name) == whole.factor_graph().group(name)
    assert whole == slow


@pytest.mark.parametrize(
    ("row", "cause"), [([0.5, 0.6], "sum to 1, got 1.1"), ([1e308, 1e308], "got inf"), ([2, -1], "at least 0")]
)
def test_a_fault_among_many_tables_names_its_node(row, cause):
    tables = {"a": [0.5, 0.5], "b": row, "c": [1, -0.0]}
    with pytest.raises(pgm.ModelError, match=f"the table of 'b': .*{cause}"):
        pgm.BayesNet.from_tables(dict.fromkeys("abc", 2), {}, tables)


def test_a_row_that_sums_to_one_but_for_rounding_keeps_its_digits():
    rows = [[0.7, 0.29, 0.009999, 1e-06], [0.1, 0.2, 0.3, 0.4005]]
    net = pgm.BayesNet.from_tables({"a": 2, "b": 4}, {"b": ["a"]}, {"b": rows})
    assert net.tables["b"][0].tolist() == rows[0]
    assert net.tables["b"][1].sum() == pytest.approx(1, abs=1e-15)
