"""Loopy BP with the factors as vector lanes sends what it sends factor by factor."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pgm
from pgm.inference.propagation import tiling


def mixed(scale=1.0, coupling=0.4):
    """Several arities and widths, tied and not, in counts that leave each shape's last tile part empty."""
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    arrays = {width: g.variable(f"x{width}", width, shape=90) for width in (1, 2, 3, 5)}
    for width, x in arrays.items():
        g.factor(x, log_table=rng.normal(size=(90, width)))
    shapes = [((2, 2), 150, False), ((3, 2), 140, True), ((2, 1, 5), 60, False), ((2, 3, 2, 3), 50, False)]
    for widths, count, tied in [*shapes, ((2, 2), 1, True)]:
        ids = np.array([rng.choice(90, len(widths), replace=False) for _ in range(count)]).T
        logs = scale * rng.random(widths if tied else (count, *widths))
        g.factor(*(arrays[width][own] for width, own in zip(widths, ids, strict=True)), log_table=logs)
    g.factor(arrays[5][1:], arrays[5][:-1], potential=pgm.Potts(coupling * rng.normal(size=89)))
    return g


@pytest.fixture
def both_ways(monkeypatch):
    """A call's result as it is, with whether it swept in tiles, and its result without them."""

    def run(call):
        sweeps, sweep = [], tiling.sweep_tiles
        with monkeypatch.context() as patch:
            patch.setattr(tiling, "sweep_tiles", lambda *given: sweeps.append(1) or sweep(*given))
            first = call()
            patch.setattr(tiling, "MOST_ROWS", 0)
            return first, bool(sweeps), call()

    return run


def answers(g, engine, **options):
    changes = []
    post = pgm.infer(g, method=replace(engine, callback=lambda _, change: changes.append(change)), **options)
    return np.concatenate([changes, post.beliefs.marginals, post.marginal(g.groups[6]).ravel(), [post.beliefs.log_z()]])


@pytest.mark.parametrize("engine", [pgm.LoopyBP, pgm.TreeReweighted])
@pytest.mark.parametrize(
    ("scale", "coupling", "tiles"), [(1, 0.4, True), (60, 15, True), (90, 1, False), (1, 90, False)]
)
def test_every_sweep_changes_as_much_and_ends_alike(both_ways, engine, scale, coupling, tiles):
    g = mixed(scale, coupling)
    given = {"evidence": {g["x3"][:4]: [0, 1, 2, 1]}, "likelihood": {g["x5"][7]: [0, 1e-320, 1, 0, 1e300]}}
    tiled, used, plain = both_ways(lambda: answers(g, engine(damping=0.3, max_iterations=9, tolerance=0), **given))
    assert used == (tiles and (engine is pgm.LoopyBP or scale == 1))
    assert_allclose(tiled, plain, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("engine", [pgm.LoopyBP(max_iterations=8), pgm.TreeReweighted(max_iterations=8)])
@pytest.mark.parametrize("earlier_scale", [1, 1e18])
def test_a_warm_start_enters_the_tiles_unless_its_messages_would_cancel(both_ways, engine, earlier_scale):
    g, start = mixed(), pgm.infer(mixed(earlier_scale), method=replace(engine, max_iterations=2))
    tiled, used, plain = both_ways(lambda: answers(g, engine, start=start))
    assert used == (earlier_scale == 1)
    assert_allclose(tiled, plain, rtol=1e-9, atol=1e-13)


def test_max_product_decodes_alike(both_ways):
    tiled, used, plain = both_ways(lambda: pgm.decode(mixed(), method="lbp"))
    assert used and (tiled.iterations, tiled.log_score) == (plain.iterations, plain.log_score)
    assert_array_equal(tiled["x5"], plain["x5"])


def test_a_tree_converges_to_the_exact_answer_under_huge_unary_logs(both_ways):
    rng = np.random.default_rng(0)
    logs, moves = rng.integers(-3, 3, (70, 3)), rng.random((3, 3)) + 0.1
    post, used, _ = both_ways(lambda: pgm.infer(pgm.hmm([1, 1, 1], moves, logs + 2.0**40), method="lbp"))
    assert used and post.converged
    assert_allclose(post.marginal("x"), pgm.infer(pgm.hmm([1, 1, 1], moves, logs)).marginal("x"), atol=1e-3)


def test_evidence_that_leaves_a_variable_no_state_is_impossible():
    g = mixed()
    with pytest.raises(pgm.ImpossibleEvidence):
        pgm.infer(g, {g["x2"][3]: 0}, likelihood={g["x2"][3]: [0, 1]}, method="lbp")
