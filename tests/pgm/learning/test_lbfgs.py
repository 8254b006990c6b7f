"""The parts of L-BFGS, on functions whose answers are known."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der
from scipy.sparse import csr_array

import pgm
from pgm.learning.curvature import Curvature
from pgm.learning.line_search import DESCENT, FLATTENING, Point, search


def valley(vector):
    return Point(vector, rosen(vector), rosen_der(vector))


@pytest.mark.parametrize("length", [1e-9, 1e-3, 1, 1e3])
def test_a_search_meets_wolfes_conditions_from_any_first_step(length):
    for start in np.random.default_rng(0).normal(size=(20, 4)):
        origin = valley(start)
        found = search(valley, origin, -length * origin.gradient / np.linalg.norm(origin.gradient), 1e-16)
        step = found.point.vector - start
        assert found.succeeded and found.point.value <= origin.value + DESCENT * origin.gradient @ step
        assert abs(found.point.gradient @ step) <= -FLATTENING * origin.gradient @ step


def test_a_search_that_finds_nothing_lower_stays_at_its_origin():
    def backwards(vector):
        return Point(vector, vector @ vector, -2 * vector)

    found = search(backwards, origin := backwards(np.ones(2)), np.ones(2), 1e-16)
    assert found.point is origin and not found.succeeded and found.promised == 4


def test_conjugate_steps_on_a_quadratic_give_newtons_step():
    rng, curvature = np.random.default_rng(0), Curvature(5)
    root, gradient = rng.normal(size=(8, 5)), rng.normal(size=5)
    for step in np.linalg.eigh(hessian := root.T @ root)[1].T.copy():
        curvature.note(step, hessian @ step)
    np.testing.assert_allclose(curvature.direction(gradient), -np.linalg.solve(hessian, gradient))


def unpenalised(chains, change):
    """Each example also has its labels reversed, so that the optimum is finite."""
    ys = chains.ys + [{"y": y["y"][::-1]} for y in chains.ys]
    return pgm.CRF(chains.graph, l2=0).fit([change(x) for x in chains.xs * 2], ys)


def test_sparse_features_of_different_sizes_reach_the_same_likelihood(chains):
    plain, scaled = unpenalised(chains, np.array), unpenalised(chains, lambda x: csr_array(x * [0.03, 1, 10, 30]))
    assert scaled.report.converged and scaled.report.objective == pytest.approx(plain.report.objective, rel=1e-4)


def test_mixing_and_scaling_dense_features_costs_few_iterations(chains):
    mixing = (np.eye(4) + 10) * [0.01, 1, 10, 100]
    plain, mixed = unpenalised(chains, np.array).report, unpenalised(chains, lambda x: x @ mixing).report
    assert mixed.objective == pytest.approx(plain.objective, rel=1e-6) and mixed.iterations < 2 * plain.iterations


def test_with_no_penalty_an_absent_feature_gets_no_weight_and_twins_share_theirs(chains):
    weights = unpenalised(chains, lambda x: np.column_stack([x[:, 0], 0 * x[:, 0], x])).weights["emit"]
    odds = np.diff(weights)  # what a feature adds to every state alike has no effect
    np.testing.assert_allclose([odds[1], odds[0] - odds[2]], 0, atol=1e-9)


def test_a_start_with_no_gradient_has_converged():
    def coin(_):
        g = pgm.FactorGraph()
        g.factor(g.variable("y", 2), potential=pgm.Linear("w"))
        return g

    assert pgm.CRF(coin).fit([0, 1], [{"y": 0}, {"y": 1}]).report == (pytest.approx(np.log(4)), 0, "tolerance")
