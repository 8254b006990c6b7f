import weakref

import numpy as np
import pytest

import pgm
from pgm.inference.exact import pruning
from pgm.inference.exact.cache import Plans


def random_net(rng, count=8):
    states = {f"n{i}": int(rng.integers(1, 4)) for i in rng.permutation(count)}
    parents = {f"n{i}": [f"n{j}" for j in rng.permutation(i)[: rng.integers(3)]] for i in range(count)}
    tables = {
        name: rng.dirichlet(np.ones(states[name]), [states[parent] for parent in own]) for name, own in parents.items()
    }
    return pgm.BayesNet.from_tables(states, parents, tables)


def diagnosis_net(rng, causes=80, findings=600):
    """Two layers whose moral graph joins nearly all the causes."""
    states = {f"cause{i}": 2 for i in range(causes)} | {f"finding{i}": 2 for i in range(findings)}
    parents = {f"finding{i}": [f"cause{j}" for j in rng.permutation(causes)[:3]] for i in range(findings)}
    tables = {name: rng.dirichlet(np.ones(2), (2,) * len(parents.get(name, ()))) for name in states}
    return pgm.BayesNet.from_tables(states, parents, tables)


@pytest.fixture
def always_prune(monkeypatch):
    monkeypatch.setattr(Plans, "rough_cost", np.inf)


@pytest.mark.parametrize("seed", range(40))
def test_every_query_meets_enumeration(always_prune, seed):
    rng = np.random.default_rng(seed)
    net = random_net(rng)
    seen, soft, restricted, first, second = rng.permutation(net.nodes)[:5].tolist()
    options = [
        {"evidence": {seen: 0}},
        {"likelihood": {soft: rng.random(net[soft].cardinality)}},
        {"candidates": {restricted: list({0, net[restricted].cardinality - 1})}},
    ]
    given = {key: value for option in options if rng.random() < 0.6 for key, value in option.items()}
    post, truth = pgm.infer(net, **given), pgm.infer(net, method="enumerate", **given)
    np.testing.assert_allclose(post.beliefs.variables(), truth.beliefs.variables(), atol=1e-12)
    np.testing.assert_allclose(post.marginal(first, second), truth.marginal(first, second), atol=1e-12)
    for node in net.nodes:
        family = net.family(node)
        for query in ({}, {"without": family}):
            np.testing.assert_allclose(post.marginal(family, **query), truth.marginal(family, **query), atol=1e-12)
        np.testing.assert_allclose(post.marginal(node), truth.marginal(node), atol=1e-12)
        assert post.log_z == pytest.approx(truth.log_z, abs=1e-12)
    best = pgm.marginal_map(net, [first, second], **given)
    assert best.log_score == pytest.approx(truth.log_z + np.log(truth.marginal(first, second).max()))


@pytest.mark.parametrize("many", [1, np.inf])
@pytest.mark.parametrize("seed", range(5))
def test_barren_nodes_are_sampled_given_their_parents(always_prune, monkeypatch, seed, many):
    monkeypatch.setattr(pruning, "MANY_SAMPLES", many)
    net = random_net(np.random.default_rng(seed))
    samples, truth = pgm.sample(net, 20_000, {"n3": 0}, seed=0), pgm.infer(net, {"n3": 0}, method="enumerate")
    for node in net.nodes:
        expected = truth.marginal(net.family(node))
        counts = np.zeros_like(expected)
        np.add.at(counts, tuple(samples[member] for member in (*net.parents(node), node)), 1)
        np.testing.assert_allclose(counts / 20_000, expected, atol=0.015)


def test_sampling_forwards_never_draws_a_state_of_probability_zero():
    rows = np.array([[0, 0.5, 0, 0.25, 0.25, 0], [0.1, 0, 0, 0, 0, 0.9], [0, 0, 1, 0, 0, 0]])
    net = pgm.BayesNet.from_tables({"b": 6, "a": 3}, {"b": ["a"]}, {"a": [0.5, 0.5, 0], "b": rows})
    samples, counts = pgm.sample(net, 20_000, seed=0), np.zeros((3, 6))
    np.add.at(counts, (samples["a"], samples["b"]), 1)
    np.testing.assert_allclose(counts / 20_000, rows * [[0.5], [0.5], [0]], rtol=0.1)


def test_a_network_is_freed_after_a_query():
    net = random_net(np.random.default_rng(0))
    pgm.infer(net).marginal(net.family("n1"))
    snapshot = weakref.ref(net.snapshot())
    del net
    assert snapshot() is None


def test_a_network_too_large_as_a_whole_answers_local_queries():
    net = diagnosis_net(np.random.default_rng(0))
    with pytest.raises(pgm.TooLarge):
        pgm.decode(net)
    causes = net.parents("finding0")
    joint = np.einsum("a,b,c,abc->abc", *(net.tables[cause] for cause in causes), net.tables["finding0"][..., 1])
    post = pgm.infer(net, {"finding0": 1})
    assert post.exact and post.log_z == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(post.marginal(*causes), joint / joint.sum())
    draws = pgm.sample(net, 20_000, {"finding0": 1}, seed=0)
    for node in ("cause5", "finding7", "finding599"):
        assert draws[node].mean() == pytest.approx(post.marginal(node)[1], abs=0.015)


def test_a_network_without_nodes():
    assert pgm.infer(pgm.BayesNet()).log_z == 0
