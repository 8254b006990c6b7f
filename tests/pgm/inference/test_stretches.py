import numpy as np
import pytest
from numpy.testing import assert_allclose

import pgm
from pgm.inference.exact import cache, stretched
from pgm.testing import Case, check_case, check_engine


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    monkeypatch.setattr(stretched, "FEWEST_VARIABLES", 1)
    monkeypatch.setattr(cache, "STRETCH_VARIABLES", 2)
    pgm.clear_plans()
    yield
    pgm.clear_plans()


def beads(seed):
    """Triangles on a string, with a branch, a part on its own and a variable that no factor has."""
    rng, g = np.random.default_rng(seed), pgm.FactorGraph()
    x, y, z = g.variable("x", 3, 5), g.variable("y", 2, 4), g.variable("z", 2, 3)
    g.variable("alone", 2)
    for a, b in ((x[:-1], x[1:]), (x[:-1], y), (y, x[1:]), (z[:1], x[2:3]), (z[1:2], z[2:])):
        logs = 50 * rng.normal(size=(a.size, a.cardinality, b.cardinality)) ** 3 * rng.choice([0.01, 1])
        logs[:, 1, 1] = -np.inf
        g.factor(a, b, log_table=logs)
    return g


@pytest.mark.parametrize("seed", range(6))
def test_a_graph_in_stretches_agrees_with_enumeration(seed):
    g = beads(seed)
    evidence = {g["y"][1]: 0} if seed % 2 else {}
    assert isinstance(pgm.infer(g, evidence).beliefs, stretched.Stretched)
    check_case(Case(g, evidence), "exact", exact=True)


def test_it_passes_the_public_suite():
    check_engine("exact", exact_on="all", cases=40)


def test_samples_keep_the_links_between_stretches():
    g = pgm.hmm([1, 2, 3], np.eye(3) + np.eye(3, k=1) / 3, np.random.default_rng(0).normal(size=(9, 3)))
    x, expected = pgm.sample(g, 10_000, seed=0)["x"], pgm.infer(g, method="enumerate").marginal(g.group("x.moves"))
    shares = (3 * x[:, :-1, None] + x[:, 1:, None] == np.arange(9)).mean(0)
    assert_allclose(shares, expected.reshape(8, 9), atol=0.02)
    assert not shares[expected.reshape(8, 9) == 0].any()
