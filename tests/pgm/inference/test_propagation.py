"""Loopy and tree-reweighted belief propagation, and turbo decoding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pgm
from pgm.testing import check_engine


def random_grid(shape=(5, 6), states=3, seed=0):
    rng = np.random.default_rng(seed)
    return pgm.grid(rng.normal(size=(*shape, states)), *rng.random((2, states, states)) + 0.3)


def rows_and_columns(g, **settings):
    return pgm.Turbo([g.group("rows"), g.group("columns")], **settings)


@pytest.mark.parametrize(
    "engine",
    [
        pgm.LoopyBP(),
        pgm.LoopyBP(damping=0.3, tolerance=1e-13),
        pgm.LoopyBP(schedule="sequential"),
        pgm.LoopyBP(schedule="residual", damping=0.1, tolerance=1e-13, max_iterations=500),
        pgm.TreeReweighted(damping=0),
        pgm.Turbo(),
        lambda g: pgm.Turbo([g.groups[:2], *g.groups[2:4]]),
    ],
)
def test_exact_on_trees(engine):
    check_engine(engine, exact_on="trees")


def test_one_block_of_everything_is_exact():
    check_engine(lambda g: pgm.Turbo([g.groups]), exact_on="all")


def test_parallel_sweeps_equal_the_equations_written_out():
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    widths, scopes = [2, 3, 4, 2], [(0, 1, 2), (2, 3), (3, 0), (1, 3, 0, 2)]
    variables = [g.variable(str(n), width) for n, width in enumerate(widths)]
    tables = [rng.random([widths[v] for v in scope]) for scope in scopes]
    for scope, table in zip(scopes, tables, strict=True):
        g.factor(*(variables[v] for v in scope), table=table)
    messages = {(f, v): np.ones(widths[v]) for f, scope in enumerate(scopes) for v in scope}

    def heard(v, skip=None):
        return np.prod([m for (f, u), m in messages.items() if u == v and f != skip], axis=0)

    def sent(f, v):
        return np.einsum(tables[f], scopes[f], *(x for u in scopes[f] if u != v for x in (heard(u, f), [u])), [v])

    for _ in range(3):
        messages = {edge: old**0.25 * sent(*edge) ** 0.75 for edge, old in messages.items()}
    post = pgm.infer(g, method=pgm.LoopyBP(damping=0.25, max_iterations=3, tolerance=0))
    assert (post.iterations, post.converged, post.exact) == (3, False, False)
    for v, variable in enumerate(variables):
        assert_allclose(post.marginal(variable), heard(v) / heard(v).sum())


def test_log_z_is_the_bethe_free_energy():
    g = random_grid()
    post = pgm.infer(g, method=pgm.LoopyBP(tolerance=1e-13))
    singles = post.marginal("x")
    expected = (singles * (g.potential(g.group("unary")).values.reshape(singles.shape) - np.log(singles))).sum()
    for group in (g.group("rows"), g.group("columns")):
        pairs = post.marginal(group)
        independent = pairs.sum(-1, keepdims=True) * pairs.sum(-2, keepdims=True)
        expected += (pairs * np.log(g.potential(group).values[0] * independent / pairs)).sum()
    assert (post.log_z, post.log_z_kind) == (pytest.approx(expected), "bethe")


def test_turbo_reaches_the_fixed_point_of_loopy_bp_sooner():
    g = random_grid()
    evidence, rows = {g["x"][2, 2]: 1}, g.group("rows")
    loopy, turbo = pgm.infer(g, evidence, method="lbp"), pgm.infer(g, evidence, method=rows_and_columns(g))
    assert loopy.converged and turbo.converged and turbo.iterations < loopy.iterations
    assert turbo.log_z == pytest.approx(loopy.log_z)
    assert_allclose(turbo.marginal("x"), loopy.marginal("x"), atol=1e-7)
    assert_allclose(turbo.marginal(rows, without=rows), loopy.marginal(rows, without=rows), atol=1e-7)


def test_scaled_turbo_equals_chain_passes_written_out():
    g, scale = random_grid(), 0.6
    unary = np.exp(g.potential(g.group("unary")).values.reshape(5, 6, 3))

    def extrinsic(evidence, name):
        moves, before, after = g.potential(g.group(name)).values[0], np.ones_like(evidence), np.ones_like(evidence)
        for n in range(1, evidence.shape[1]):
            before[:, n] = (before[:, n - 1] * evidence[:, n - 1]) @ moves
            after[:, -1 - n] = (after[:, -n] * evidence[:, -n]) @ moves.T
        return (before * after) ** scale

    vertical = 1
    for _ in range(2):
        horizontal = extrinsic(unary * vertical, "rows")
        vertical = extrinsic((unary * horizontal).swapaxes(0, 1), "columns").swapaxes(0, 1)
    beliefs = unary * horizontal * vertical
    post = pgm.infer(g, method=rows_and_columns(g, extrinsic_scale=scale, max_iterations=2))
    assert_allclose(post.marginal("x"), beliefs / beliefs.sum(-1, keepdims=True))
    assert post.log_z is None


@pytest.mark.parametrize("engine", [lambda g, **settings: pgm.LoopyBP(**settings), rows_and_columns])
def test_a_warm_start_goes_on_where_the_last_run_stopped(engine):
    g, post = random_grid(), None
    for _ in range(3):
        first, post = post, pgm.infer(g, method=engine(g, max_iterations=1), start=post)
    assert_allclose(post.marginal("x"), pgm.infer(g, method=engine(g, max_iterations=3)).marginal("x"))
    assert_allclose(first.marginal("x"), pgm.infer(g, method=engine(g, max_iterations=2)).marginal("x"))


def test_a_warm_start_forgets_the_zeros_of_other_evidence():
    g = pgm.chain(4, [1, 1], np.eye(2))
    earlier = pgm.infer(g, {g["x"][0]: 0}, method="lbp")
    assert_allclose(pgm.infer(g, {g["x"][0]: 1}, method="lbp", start=earlier).marginal("x")[:, 1], 1)


def test_a_warm_start_from_elsewhere_is_refused():
    g = random_grid()
    with pytest.raises(pgm.ModelError, match="other variables"):
        pgm.infer(g, method="lbp", start=pgm.infer(random_grid((2, 2)), method="lbp"))
    with pytest.raises(pgm.ModelError, match="same factors and blocks"):
        pgm.infer(g, method="lbp", start=pgm.infer(g))


def test_a_plateau_is_not_convergence():
    # Heavy damping moves the marginals very little, and the messages are still far from home.
    post = pgm.infer(random_grid(), method=pgm.LoopyBP(damping=1 - 1e-9, tolerance=1e-6, max_iterations=5))
    assert not post.converged


def test_bad_settings():
    g = random_grid()
    with pytest.raises(pgm.ModelError, match=r"'rows' .* is listed twice"):
        pgm.infer(g, method=pgm.Turbo([g.group("rows"), [g.group("rows"), g.group("columns")]]))
    with pytest.raises(pgm.ModelError, match="a list of factor groups"):
        pgm.infer(g, method=pgm.Turbo([g["x"]]))
    for settings in ({"damping": 1}, {"max_iterations": 0}, {"tolerance": -1}, {"extrinsic_scale": 0}):
        with pytest.raises(pgm.ModelError, match=f"expected {next(iter(settings))}="):
            pgm.Turbo(**settings)


@pytest.mark.parametrize("engine", [pgm.LoopyBP(schedule="sequential"), pgm.LoopyBP(schedule="residual"), "turbo"])
def test_every_schedule_has_the_same_fixed_point_and_crosses_a_chain_quickly(engine):
    g = random_grid()
    post, parallel = pgm.infer(g, method=engine), pgm.infer(g, method="lbp")
    assert post.converged
    assert_allclose(post.marginal(g.group("columns")), parallel.marginal(g.group("columns")), atol=1e-7)
    chain = pgm.chain(300, [1, 1], np.eye(2))
    post = pgm.infer(chain, {chain["x"][-1]: 1}, method=engine)
    assert post.iterations <= 2
    assert_allclose(post.marginal("x")[:, 1], 1)


@pytest.mark.parametrize("method", ["lbp", "turbo"])
def test_max_product_does_not_mix_two_best_assignments(method):
    g = pgm.chain(9, [1, 1], [[1, 5], [5, 1]])
    best = pgm.decode(g, method=method)
    assert best.log_score == pytest.approx(8 * np.log(5))
    assert not best.exact


def test_messages_are_open_to_inspection():
    g = pgm.hmm([1, 3], [[1, 2], [3, 4]], np.log([[1, 1], [5, 1]]))
    post, moves = pgm.infer(g, method="lbp"), g.group("x.moves")
    assert_allclose(post.messages(moves, towards="factors"), [[[1 / 4, 3 / 4]], [[5 / 6, 1 / 6]]])
    assert_allclose(post.messages(moves), [[[7 / 26, 19 / 26]], [[10 / 24, 14 / 24]]])
    with pytest.raises(pgm.ModelError, match="belief propagation"):
        pgm.infer(g).messages(moves)


@pytest.mark.parametrize("sweeps", [1, 3, 200])
def test_the_reweighted_bound_holds_before_convergence_too(sweeps):
    check_engine(pgm.TreeReweighted(max_iterations=sweeps), cases=40)


def test_the_reweighted_bound_on_a_cycle_is_its_closed_form():
    # Each edge of a 4-cycle is in 3 of the 4 spanning trees, where it has 4 / 3 of its coupling.
    g = pgm.FactorGraph()
    x = g.variable("x", 2, shape=4)
    g.factor(x, x[[1, 2, 3, 0]], log_table=[[0.9, 0], [0, 0.9]])
    post = pgm.infer(g, method="trw")
    assert (post.log_z, post.log_z_kind) == (pytest.approx(np.log(2 * (1 + np.exp(1.2)) ** 3)), "upper")


def test_reweighted_marginals_are_the_gradient_of_the_bound():
    g, engine = random_grid((3, 3)), pgm.TreeReweighted(tolerance=1e-12, max_iterations=2000)
    x = g["x"][1, 1]
    up, down = (pgm.infer(g, likelihood={x: [np.exp(step), 1, 1]}, method=engine).log_z for step in (1e-5, -1e-5))
    post = pgm.infer(g, likelihood={x: [1, 1, 1]}, method=engine)
    assert post.marginal(x)[0] == pytest.approx((up - down) / 2e-5, abs=1e-7)


@pytest.mark.parametrize(("unary_scale", "table_scale"), [(1, 1), (300, 1), (300, 60), (1, 1000)])
def test_a_large_tied_table_acts_as_its_copies_do(unary_scale, table_scale):
    rng = np.random.default_rng(0)
    table, unary = table_scale * rng.normal(size=(30, 40)), unary_scale * rng.normal(size=(6, 70))

    def answers(logs):
        g = pgm.FactorGraph()
        a, b = g.variable("a", 30, shape=6), g.variable("b", 40, shape=6)
        g.factor(a, log_table=unary[:, :30])
        g.factor(b, log_table=unary[:, 30:])
        pairs = g.factor(a, b, log_table=logs)
        post = pgm.infer(g, method="lbp")
        return post.log_z, post.total(pairs), post.marginal("a"), post.marginal("b")

    for tied, copied in zip(answers(table), answers(np.tile(table, (6, 1, 1))), strict=True):
        assert_allclose(tied, copied, rtol=1e-9, atol=1e-250)
