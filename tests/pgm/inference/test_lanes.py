"""Alike components run as the lanes of one program. The readable tree, or enumeration of each one, checks them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

import pgm
from pgm.inference.exact import cache, laned, solving
from pgm.inference.exact.laned import LanedRun


@pytest.fixture(autouse=True)
def lanes_for_small_graphs(monkeypatch):
    monkeypatch.setattr(solving, "FEWEST_FACTORS", 0)


def copies(seed, spread, count=45):
    """Copies of a loopy graph with zeros. Returns it, evidence in three patterns, and each copy's joint in logs."""
    rng, g = np.random.default_rng(seed), pgm.FactorGraph()
    widths = rng.permutation([2, 3, 4, 1, 5])
    variables = [g.variable(f"v{n}", width, shape=count) for n, width in enumerate(widths)]
    g.variable("alone", 3, shape=2)
    terms = []
    for _ in range(8):
        axes = rng.permutation(5)[: rng.integers(1, 4)]
        logs = spread * rng.normal(size=(rng.choice([1, count]), *widths[axes]))
        logs.reshape(len(logs), -1)[:, 1:][rng.random((len(logs), logs[0].size - 1)) < 0.1] = -np.inf
        given = {"table": np.exp(logs)} if spread < 100 and rng.random() < 0.5 else {"log_table": logs}
        g.factor(*(variables[n] for n in axes), **given)
        spaced = logs.transpose(0, *1 + np.argsort(axes)).reshape(
            len(logs), *np.where(np.isin(range(5), axes), widths, 1)
        )
        terms.append(np.broadcast_to(spaced, (count, *widths)))
    best = np.unravel_index(sum(terms).reshape(count, -1).argmax(1), widths)
    evidence, allowed = {}, np.zeros((count, *widths))
    for n, rows in ((0, slice(0, 30)), (1, slice(17, 30)), (2, slice(17, 30))):
        evidence[variables[n][rows]] = best[n][rows]
        np.moveaxis(allowed, 1 + n, 1)[rows][np.arange(widths[n]) != best[n][rows, None]] = -np.inf
    return g, evidence, [*terms, allowed]


def marginal(logs, group):
    axes = [1 + int(variable.name[1]) for variable in group]
    joint = softmax(logs, (1, 2, 3, 4, 5))
    return np.einsum(joint, range(6), [0, *axes])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("spread", "dtype"), [(1, "f8"), (60, "f8"), (1000, "f8"), (1, "f4"), (8, "f4"), (100, "f4")])
def test_every_query_agrees_with_enumeration(seed, spread, dtype):
    g, evidence, terms = copies(seed, spread)
    logs, tolerance = sum(terms), 1e-9 if dtype == "f8" else 1e-5 + 5e-6 * spread
    post = pgm.infer(g, evidence, dtype=dtype)
    assert isinstance(post.beliefs, LanedRun)
    assert post.log_z == pytest.approx(logsumexp(logs, (1, 2, 3, 4, 5)).sum() + 2 * np.log(3), abs=45 * tolerance)
    for variable in g.variables[:5]:
        assert_allclose(post.marginal(variable), marginal(logs, [variable]), atol=tolerance)
    for number, group in enumerate(g.groups):
        rest = sum(terms[:number] + terms[number + 1 :])
        assert_allclose(post.marginal(group), marginal(logs, group.scope), atol=tolerance)
        assert_allclose(post.marginal(group, without=group), marginal(rest, group.scope), atol=tolerance)
        assert_allclose(post.total(group), marginal(logs, group.scope).sum(0), atol=10 * tolerance)
    best, scores = pgm.decode(g, evidence, dtype=dtype), logs.reshape(45, -1).max(1)
    assert best.log_score == pytest.approx(scores.sum(), abs=45 * tolerance)
    assert_allclose(logs[(range(45), *(best[f"v{n}"] for n in range(5)))], scores, atol=10 * tolerance)


def test_samples_follow_each_copy():
    g, evidence, terms = copies(0, 1)
    samples = pgm.sample(g, 4000, evidence, seed=0)
    assert np.isfinite(sum(terms)[(range(45), *(samples[f"v{n}"] for n in range(5)))]).all()
    for variable in g.variables[:5]:
        shares = (samples[variable][..., None] == np.arange(variable.cardinality)).mean(0)
        assert_allclose(shares, marginal(sum(terms), [variable]), atol=0.035)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("states", [3, 20])
def test_ragged_sequences_in_many_sheaves_equal_each_one_alone(monkeypatch, dtype, states):
    for module, name, value in ((cache, "SHEAF_STATES", 30_000), (laned, "KEPT_BYTES", 0), (laned, "CHUNK_ENTRIES", 0)):
        monkeypatch.setattr(module, name, value)
    rng, tolerance = np.random.default_rng(0), 1e-9 if dtype == np.float64 else 1e-4
    lengths, start = rng.choice([0, 1, 2, 90, 400], 60), rng.random(states)
    moves = rng.random((states, states)) * np.tri(states, k=1)
    frames = np.repeat(rng.uniform(0, 4, 60), lengths)[:, None] * rng.normal(size=(lengths.sum(), states))
    g, alone = pgm.hmm(start, moves, frames, length=lengths), np.split(frames, np.cumsum(lengths)[:-1])
    graphs = [pgm.hmm(start, moves, own) for own in alone]
    post, posts = pgm.infer(g, dtype=dtype), [pgm.infer(own) for own in graphs]
    assert isinstance(post.beliefs, LanedRun)
    assert post.log_z == pytest.approx(sum(own.log_z for own in posts), rel=tolerance)
    assert_allclose(post.marginal("x"), np.concatenate([own.marginal("x") for own in posts]), atol=tolerance)
    pairs = np.concatenate([own.marginal(graph.group("x.moves")) for own, graph in zip(posts, graphs, strict=True)])
    assert_allclose(post.marginal(g.group("x.moves")), pairs, atol=tolerance)
    assert_allclose(post.total(g.group("x.moves")), pairs.sum(0), rtol=tolerance, atol=tolerance)
    assert_array_equal(pgm.decode(g)["x"], np.concatenate([pgm.decode(own)["x"] for own in graphs]))


@pytest.mark.parametrize("call", [pgm.infer, pgm.decode])
def test_one_impossible_component_is_refused(call):
    g = pgm.chain([4] * 100, [1, 1], np.eye(2))
    evidence = {g["x"][::4]: np.zeros(100, int), g["x"][3::4]: (np.arange(100) == 37).astype(int)}
    with pytest.raises(pgm.ImpossibleEvidence):
        call(g, evidence)


@pytest.mark.parametrize("lengths", [[2, -1], [1.5], [[1, 2]]])
def test_lengths_must_be_counts(lengths):
    with pytest.raises(pgm.ModelError, match="expected a length"):
        pgm.chain(lengths, [1, 1], np.eye(2))


def test_a_result_does_not_see_later_changes_to_the_weights():
    g, weights = pgm.FactorGraph(), np.zeros((3, 3))
    x = g.variable("x", 3, (64, 10))
    g.factor(x[:, :-1], x[:, 1:], potential=pgm.Linear("w"))
    post = pgm.infer(g, weights={"w": weights})
    weights[0] += 2
    assert isinstance(post.beliefs, LanedRun)
    assert_allclose(post.log_z, x.size * np.log(3))
    assert_allclose(post.marginal(x), 1 / 3)


@pytest.mark.filterwarnings("error")
def test_decoding_tables_beside_a_shared_log_table_gives_no_warning():
    g = pgm.FactorGraph()
    x = g.variable("x", 2, (64, 5))
    g.factor(x[:, :-1], x[:, 1:], log_table=np.eye(2) - 1)
    g.factor(x, table=np.tile([1, 2], (1, 5, 1)))
    assert_array_equal(pgm.decode(g)["x"], 1)
