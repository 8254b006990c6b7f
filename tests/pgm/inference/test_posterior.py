import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pgm


@pytest.fixture
def fhmm():
    rng = np.random.default_rng(0)
    return pgm.factorial_hmm(
        [rng.random(3), rng.random(4)], [rng.random((3, 3)), rng.random((4, 4))], rng.normal(size=(4, 3, 4)), "ab"
    )


def test_a_scope_in_any_order_or_part(fhmm):
    a, b, mix = fhmm["a"], fhmm["b"], fhmm.group("observations")
    for method in ("exact", "lbp"):
        post = pgm.infer(fhmm, method=method)
        joint = post.marginal(mix)
        assert_allclose(post.marginal("a", "b"), joint)
        assert_allclose(post.marginal(b[[2, 2, 0]], a[[2, 2, 0]]), joint[[2, 2, 0]].transpose(0, 2, 1))
        assert_allclose(post.marginal(a[2], a[1]), post.marginal(fhmm.group("a.moves"))[1].T)
        assert_allclose(post.marginal(b, without=mix), post.marginal(mix, without=mix).sum(1))


def test_a_joint_that_no_factor_has(fhmm):
    a, b = fhmm["a"], fhmm["b"]
    post = pgm.infer(fhmm, {b[1]: 2})
    found = post.marginal(a[0], b[3], a[2])
    for states in np.ndindex(found.shape):
        clamped = pgm.infer(fhmm, {b[1]: 2} | dict(zip((a[0], b[3], a[2]), states, strict=True)), method="enumerate")
        assert found[states] == pytest.approx(np.exp(clamped.log_z - post.log_z))
    assert_allclose(post.marginal(a[0], b).sum(1), post.marginal(b))
    with pytest.raises(pgm.ModelError, match=r"no factor has a\[0\], b\[3\]: only an exact method"):
        pgm.infer(fhmm, method="lbp").marginal(a[0], b[3])


@pytest.mark.parametrize("leave_out", [False, True])
def test_top_is_the_head_of_the_sorted_marginal(fhmm, leave_out):
    mix, post = fhmm.group("observations"), pgm.infer(fhmm)
    without = mix if leave_out else None
    joint, (states, probabilities) = post.marginal(mix, without=without), post.top(mix, 5, without=without)
    assert_allclose(probabilities, -np.sort(-joint.reshape(4, -1))[:, :5])
    assert_allclose(joint[(np.arange(4)[:, None], *states)], probabilities)
    assert post.top(mix, 99).probabilities.shape == (4, 12)


def test_soft_evidence_is_one_more_factor(fhmm):
    weights, extended = np.random.default_rng(1).random((2, 3)), fhmm.without()
    extended.factor(fhmm["a"][1:3], table=weights)
    found, expected = pgm.infer(fhmm, likelihood={fhmm["a"][1:3]: weights}), pgm.infer(extended, method="enumerate")
    assert found.log_z == pytest.approx(expected.log_z)
    assert_allclose(found.marginal("b"), expected.marginal("b"))


@pytest.mark.parametrize("method", ["exact", "enumerate", "lbp", "turbo"])
@pytest.mark.parametrize("ragged", [False, True])
def test_candidates_are_hard_zeros_that_cost_nothing(fhmm, method, ragged):
    a, b, mix, moves = fhmm["a"], fhmm["b"], fhmm.group("observations"), fhmm.group("b.moves")
    chosen = np.array([[3, 0], [1, 2], [2, 0], [0, 1]])
    mask = (chosen[..., None] == np.arange(4)).any(1)
    mask[0, 1] = ragged
    post = pgm.infer(fhmm, {b[2]: 2}, candidates={b: mask if ragged else chosen}, method=method)
    masked = pgm.infer(fhmm, {b[2]: 2}, likelihood={b: mask}, method=method)
    assert not post.exact
    assert post.log_z_kind == ("lower" if masked.exact else "bethe")
    assert post.log_z == pytest.approx(masked.log_z)
    for query in (a, b, b[1], mix):
        assert_allclose(post.marginal(query), masked.marginal(query), atol=1e-7)
    assert_allclose(post.total(moves), masked.total(moves), atol=1e-7)
    assert_array_equal(post.top(mix, 3).states, masked.top(mix, 3).states)
    best = pgm.decode(fhmm, candidates={b: mask})
    assert_array_equal(best[b], pgm.decode(fhmm, likelihood={b: mask})[b])
    assert not best.exact


def test_an_observed_state_is_always_a_candidate(fhmm):
    post = pgm.infer(fhmm, {fhmm["b"][1]: 3}, candidates={"b": [0, 1]})
    assert_allclose(post.marginal("b")[:, 2:], [[0, 0], [0, 1], [0, 0], [0, 0]])


def test_candidates_that_leave_nothing_are_blamed():
    with pytest.raises(pgm.ImpossibleEvidence, match="among the candidates"):
        pgm.infer(pgm.chain(2, [1, 1], np.eye(2)), candidates={"x": [[0], [1]]})


def test_masked_evidence_is_unobserved(fhmm):
    a = fhmm["a"]
    masked = np.ma.masked_equal([2, -1, 0, -1], -1)
    assert_allclose(pgm.infer(fhmm, {a: masked}).marginal("b"), pgm.infer(fhmm, {a[0]: 2, a[2]: 0}).marginal("b"))


def test_a_result_is_not_changed_by_later_edits():
    table, g = np.array([1.0, 3.0]), pgm.FactorGraph()
    group = g.factor(g.variable("x", 2), table=table)
    table[0] = 99
    post = pgm.infer(g)
    g.replace(group, table=[1, 0])
    post.marginal("x")[:] = 0
    assert_allclose(post.marginal("x"), [0.25, 0.75])
    assert_allclose(pgm.infer(g).marginal("x"), [1, 0])


@pytest.mark.parametrize("method", ["exact", "enumerate", "lbp", "turbo", "smf"])
def test_a_result_can_come_back_from_a_worker(fhmm, method):
    post, mix = pgm.infer(fhmm, method=method), fhmm.group("observations")
    copied = pickle.loads(pickle.dumps(post))
    assert_allclose(copied.marginal(mix), post.marginal(mix))
    assert copied.log_z == post.log_z


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "bp"}, "unknown method 'bp'.*'exact'.*'lbp'"),
        ({"evidence": {"c": 0}}, "no variable 'c'; the variables are a, b"),
        ({"evidence": {"a": 3}}, "no state 3; its states are 0 to 2"),
        ({"evidence": {"a": [0, 1, -1, 0]}}, "no state -1"),
        ({"evidence": {"a": [0, 1, 0.5, 0]}}, "no state 0.5"),
        ({"evidence": {"a": [0, 1]}}, r"expected shape \(4,\), got \(2,\)"),
        ({"evidence": ["a"]}, "evidence= to be a dict"),
        ({"likelihood": {"a": [1, 2]}}, "the likelihood of a: expected a table of shape"),
        ({"candidates": {"a": np.zeros((3, 2), int)}}, "the candidates of a: expected"),
        ({"dtype": np.float16}, "float64 or float32"),
        ({"memory_limit": "1 GB"}, "a positive number of bytes"),
        ({"start": 3}, "start= to be a result"),
    ],
)
def test_bad_keywords_say_what_was_expected(fhmm, keywords, message):
    with pytest.raises(pgm.ModelError, match=message):
        pgm.infer(fhmm, **keywords)


def test_evidence_that_contradicts_itself(fhmm):
    with pytest.raises(pgm.ImpossibleEvidence, match=r"a\[1\] two different states"):
        pgm.infer(fhmm, {"a": 0, fhmm["a"][1]: 1})


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-3)])
@pytest.mark.parametrize("spread", [1, 30, 400])
@pytest.mark.parametrize("memory_limit", [None, 3e5])
def test_a_long_chains_total_equals_its_summed_marginals(spread, dtype, tolerance, memory_limit):
    rng = np.random.default_rng(0)
    g = pgm.FactorGraph()
    x, y = g.variable("x", 7, shape=500), g.variable("y", 3, shape=500)
    moves = g.factor(x[1:], x[:-1], table=rng.random((7, 7)) * (rng.random((7, 7)) < 0.6) + 1e-12 * np.eye(7))
    emits = g.factor(y, x, table=rng.random((3, 7)))
    g.factor(x, log_table=spread * rng.normal(size=(500, 7)))
    evidence = {y[::3]: 1, x[100]: 2}
    post = pgm.infer(g, evidence, dtype=dtype, memory_limit=memory_limit)
    for group in (moves, emits):
        np.testing.assert_allclose(post.total(group), pgm.infer(g, evidence).marginal(group).sum(0), atol=tolerance)


def test_a_whole_arrays_marginals_are_the_callers_to_overwrite():
    post = pgm.infer(pgm.chain(3, [1, 0], [[0.5, 0.5], [0, 1]]))
    for _ in range(3):
        np.testing.assert_allclose(found := post.marginal("x"), [[1, 0], [0.5, 0.5], [0.25, 0.75]])
        found[:] = 0
