import itertools
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import pgm
from pgm.testing import check_case, check_engine, random_case

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
cases = st.builds(
    random_case, st.integers(0, 10**6), st.booleans(), st.sampled_from([0, 0.1, 0.3]), st.sampled_from([1, 30, 1000])
)


def test_enumeration_agrees_with_loops_written_out():
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    a, b, c = g.variable("a", 2), g.variable("b", 3), g.variable("c", 4)
    f, h = rng.random((4, 2, 3)) * (rng.random((4, 2, 3)) > 0.2), rng.random((3, 2))
    first = g.factor(c, a, b, table=f)
    g.factor(b, a, table=h)
    joint, without = np.zeros((4, 2, 3)), np.zeros((4, 2, 3))
    for i, j in itertools.product(range(2), range(3)):
        joint[2, i, j], without[2, i, j] = f[2, i, j] * h[j, i], h[j, i]
    post = pgm.infer(g, {c: 2}, method="enumerate")
    assert post.log_z == pytest.approx(math.log(joint.sum()))
    assert_allclose(post.marginal(first), joint / joint.sum())
    assert_allclose(post.marginal(first, without=first), without / without.sum())
    assert_allclose(post.marginal(b), joint.sum((0, 1)) / joint.sum())
    best = pgm.decode(g, {c: 2}, method="enumerate")
    assert (best[c], best[a], best[b]) == np.unravel_index(joint.argmax(), joint.shape)


def test_it_passes_the_public_suite():
    check_engine("exact", exact_on="all", cases=200)


@seeded
@given(cases, st.randoms(use_true_random=False))
def test_any_elimination_order_gives_the_same_answer(case, random):
    moral = pgm.moralize(case.graph)
    tree = pgm.junction_tree(pgm.triangulate(moral, random.sample(moral.nodes, len(moral.nodes))))
    check_case(case, "exact", exact=True, tree=tree)


@seeded
@given(cases)
def test_float32_stays_close(case):
    check_case(case, "exact", exact=True, tolerance=5e-4, dtype=np.float32)


def forward_backward(starts, moves, log_likelihood):
    """log Z and the joint marginals of a factorial HMM, flattened to one chain and summed in logs."""
    with np.errstate(divide="ignore"):
        start, move = np.log(np.kron(*starts)), np.log(np.kron(*moves))
    frames = log_likelihood.reshape(len(log_likelihood), -1)
    before, after, best = [start], [np.zeros(len(start))], start + frames[0]
    for earlier, later, following in zip(frames[:-1], frames[:0:-1], frames[1:], strict=True):
        before.append(logsumexp((before[-1] + earlier)[:, None] + move, axis=0))
        after.append(logsumexp(move + later + after[-1], axis=1))
        best = (best[:, None] + move).max(0) + following
    rest = np.array(before) + after[::-1]
    joint, left_out = (softmax(logs, axis=1).reshape(log_likelihood.shape) for logs in (rest + frames, rest))
    return logsumexp(rest[0] + frames[0]), joint, left_out, best.max()


def random_fhmm(length, sizes, spread, banded=False):
    rng = np.random.default_rng(0)
    moves = [rng.random((n, n)) * (np.tri(n, k=2) * np.tri(n).T if banded else 1) for n in sizes]
    return [rng.random(n) for n in sizes], moves, spread * rng.normal(size=(length, *sizes))


@pytest.mark.parametrize("sizes", [(3, 5), (17, 14), (1, 70), (2, 33), (1, 4), (1, 7), (8, 9)])
@pytest.mark.parametrize("spread", [1, 100, 3000])
@pytest.mark.parametrize("banded", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_vector_and_matrix_kernels_at_any_range(sizes, spread, banded, dtype):
    tables = random_fhmm(6, sizes, spread, banded)
    g, tolerance = pgm.factorial_hmm(*tables), 1e-9 if dtype == np.float64 else 2e-5 + 2e-6 * spread
    log_z, joint, left_out, best = forward_backward(*tables)
    post, mix = pgm.infer(g, dtype=dtype), g.group("observations")
    assert post.log_z == pytest.approx(log_z, abs=10 * tolerance)
    assert post.marginal(mix).dtype == post.marginal("x0").dtype == dtype
    assert_allclose(post.marginal(mix), joint, atol=tolerance)
    assert_allclose(post.marginal(mix, without=mix), left_out, atol=tolerance)
    assert_allclose(post.marginal("x1"), joint.sum(1), atol=tolerance)
    assert pgm.decode(g, dtype=dtype).log_score == pytest.approx(best, abs=10 * tolerance)


@pytest.mark.parametrize("seed", range(25))
def test_irregular_networks_with_large_tables(seed):
    rng, g = np.random.default_rng(seed), pgm.FactorGraph()
    widths = rng.permutation([rng.integers(12, 20), rng.integers(8, 16), 5, 4, 3, 2, 2])
    variables = [g.variable(f"v{n}", width) for n, width in enumerate(widths)]
    for _ in range(6):
        scope = [variables[n] for n in rng.permutation(7)[: rng.integers(2, 5)]]
        logs = rng.normal(size=[variable.cardinality for variable in scope]) * rng.choice([1, 1, 400])
        g.factor(*scope, log_table=np.where(rng.random(logs.shape) < 0.1, -np.inf, logs))
    check_case(pgm.testing.Case(g, {}), "exact", exact=True)


@pytest.mark.parametrize("share", [0.8, 0.25])
@pytest.mark.parametrize("spread", [1, 1000])
def test_checkpoints_change_the_memory_and_no_answer(share, spread):
    tables = random_fhmm(150, (6, 7), spread)
    g = pgm.factorial_hmm(*tables)
    limit, mix = share * pgm.plan(g).bytes, g.group("observations")
    assert pgm.plan(g, memory_limit=limit).bytes <= limit
    log_z, joint, left_out, best = forward_backward(*tables)
    post = pgm.infer(g, memory_limit=limit)
    assert post.log_z == pytest.approx(log_z, rel=1e-12)
    assert_allclose(post.marginal(mix, without=mix), left_out, atol=1e-9)
    assert_allclose(post.marginal("x0"), joint.sum(2), atol=1e-9)
    assert_allclose(post.total(mix), joint.sum(0), atol=1e-9)
    path = pgm.decode(g, memory_limit=limit)
    assert path.log_score == pytest.approx(best, rel=1e-12)
    assert pgm.infer(g, path).log_z == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("query", [lambda g: pgm.infer(g).marginal("x0"), pgm.decode])
def test_a_factorial_hmm_needs_no_cubic_table(query):
    g = pgm.factorial_hmm(*random_fhmm(3, (200, 200), 1))
    assert (pgm.plan(g).width, pgm.plan(g).largest_table) == (2, 200**2)
    query(g)
    tracemalloc.start()
    query(g)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 200**3 / 4


def test_three_chains_cost_one_power_more():
    rng = np.random.default_rng(0)
    g = pgm.factorial_hmm(rng.random((3, 10)), rng.random((3, 10, 10)), rng.random((50, 10, 10, 10)))
    assert pgm.plan(g).largest_table == 10**3
    assert pgm.plan(g).flops < 7 * 50 * 3 * 10**4


def test_a_tied_table_over_a_batch_of_chains_has_its_gradient_in_total():
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    x, weights = g.variable("x", 3, shape=(4, 6)), rng.normal(size=(3, 3))
    g.factor(x, log_table=rng.normal(size=(4, 6, 3)))
    moves = g.factor(x[:, :-1], x[:, 1:], log_table=weights)
    evidence = {x[1, 2]: 0}

    def log_z(table):
        g.replace(moves, log_table=table)
        return pgm.infer(g, evidence).log_z

    gradient = pgm.infer(g, evidence).total(moves)
    differences = [(log_z(weights + step) - log_z(weights - step)) / 2e-6 for step in 1e-6 * np.eye(9).reshape(9, 3, 3)]
    assert_allclose(gradient.ravel(), differences, atol=1e-7)


@pytest.mark.parametrize("method", ["exact", "enumerate"])
def test_samples_follow_the_joint(method):
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    x, free = g.variable("x", 3, shape=4), g.variable("free", ["p", "q"])
    g.factor(x, x[[1, 2, 3, 0]], table=rng.random((4, 3, 3)) * (rng.random((4, 3, 3)) > 0.15))
    samples = pgm.sample(g, 20_000, {x[3]: 1}, seed=0, method=method)
    counts = np.zeros((3, 3, 3, 3))
    np.add.at(counts, tuple(samples[x].T), 1 / 20_000)
    joint = pgm.infer(g, {x[3]: 1}, method="enumerate").marginal(*x)
    assert_allclose(counts, joint, atol=0.012)
    assert not counts[joint == 0].any()
    assert (samples[free] == "p").mean() == pytest.approx(0.5, abs=0.02)
    assert_allclose(pgm.sample(g, 20_000, {x[3]: 1}, seed=0, method=method)[x], samples[x])


def test_threads_share_a_plan_and_a_result():
    g = pgm.factorial_hmm(*random_fhmm(150, (6, 7), 1))
    expected, mix = pgm.infer(g).marginal("x0"), g.group("observations")
    post = pgm.infer(g, memory_limit=0.25 * pgm.plan(g).bytes)
    with ThreadPoolExecutor(4) as pool:
        separate = list(pool.map(lambda _: pgm.infer(g).marginal("x0"), range(8)))
        shared = list(pool.map(lambda _: post.marginal(mix).sum(2), range(8)))
    for found in separate + shared:
        assert_allclose(found, expected, atol=1e-12)


def test_an_empty_graph():
    assert pgm.infer(pgm.FactorGraph()).log_z == 0
    g = pgm.hmm([1, 1], np.eye(2), np.empty((0, 2)))
    for method in ("exact", "enumerate", "lbp", "turbo", "smf"):
        post = pgm.infer(g, method=method)
        assert (post.log_z, post.marginal("x").shape, post.marginal(g.group("x.moves")).shape) == (0, (0, 2), (0, 2, 2))


@pytest.mark.parametrize("spread", [1, 1000])
def test_the_halves_of_a_long_chain_run_on_two_threads(spread):
    (start, _), (moves, _), frames = tables = random_fhmm(2500, (30, 1), spread)
    tables[0][1][:] = tables[1][1][:] = 1
    g, (log_z, joint, _, best) = pgm.hmm(start, moves, frames[..., 0]), forward_backward(*tables)
    post, steps = pgm.infer(g), g.group("x.moves")
    assert post.beliefs._halves
    assert (post.log_z, pgm.decode(g).log_score) == pytest.approx((log_z, best), rel=1e-12)
    assert_allclose(post.marginal("x"), joint[..., 0], atol=1e-7)
    assert_allclose(post.total(steps), post.marginal(steps).sum(0), atol=1e-9)
    with pgm.support.threads_limited_to(1):
        assert (pgm.infer(g).marginal("x") == post.marginal("x")).all()


def test_a_result_keeps_its_arena_while_later_runs_take_used_ones():
    rng = np.random.default_rng(0)
    graphs = [pgm.hmm(np.ones(8), rng.random((8, 8)), rng.normal(size=(900, 8))) for _ in range(3)]
    expected = [pgm.infer(g).marginal("x") for g in graphs]
    posts = [pgm.infer(g) for g in graphs]
    for post, own in zip(posts, expected, strict=True):
        pgm.decode(graphs[0])
        assert (post.marginal("x") == own).all()
