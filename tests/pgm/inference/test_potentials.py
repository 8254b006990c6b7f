"""Potentials written outside the package."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pgm
from pgm.testing import check_potential


class Spring(pgm.Potential):
    """log f = -stiffness[n] (i - j)^2"""

    def __init__(self, stiffness):
        self.stiffness, self.computed = stiffness, 0

    def log_values(self, factors, states):
        values = -self.stiffness[factors, None, None] * (states[0][:, :, None] - states[1][:, None]) ** 2
        self.computed += values.size
        return values


class SpringWithMessages(Spring):
    def messages(self, factors, states, incoming, maximise):
        table, fold = Spring(self.stiffness).log_values(factors, states), np.maximum if maximise else np.logaddexp
        return [fold.reduce(table + incoming[1][:, None], 2), fold.reduce(table + incoming[0][:, :, None], 1)]

    def expected_log(self, factors, states, beliefs, slot):
        other, weights = states[1 - slot], beliefs[1 - slot]
        mean, square = (weights * other).sum(1, keepdims=True), (weights * other**2).sum(1, keepdims=True)
        return -self.stiffness[factors, None] * (states[slot] ** 2 - 2 * states[slot] * mean + square)


STIFFNESS = np.linspace(0.1, 1, 5)


def ladder(states=4, **coupling):
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    a, b = g.variable("a", states, shape=5), g.variable("b", states, shape=5)
    for x in (a, b):
        g.factor(x[:-1], x[1:], table=rng.random((states, states)), name=x.name)
    g.factor(a, b, name="springs", **coupling)
    return g


def engines(g):
    return [
        "exact",
        "lbp",
        pgm.Turbo([g.group("a"), g.group("b")]),
        pgm.Turbo([g.group("springs")]),
        pgm.StructuredMeanField(["a", "b"]),
    ]


@pytest.mark.parametrize("kind", [Spring, SpringWithMessages])
@pytest.mark.parametrize("engine", range(5))
@pytest.mark.parametrize("candidates", [None, {"a": [[0, 1], [3, 1], [2, 3], [0, 3], [1, 2]]}])
def test_a_potential_equals_its_table_and_is_computed_once(kind, engine, candidates):
    potential = kind(STIFFNESS)
    g, stored = (
        ladder(potential=potential),
        ladder(log_table=-STIFFNESS[:, None, None] * np.subtract.outer(range(4), range(4)) ** 2),
    )
    found, expected = (
        pgm.infer(own, {g["b"][2]: 1}, method=engines(own)[engine], candidates=candidates) for own in (g, stored)
    )
    assert found.log_z == pytest.approx(expected.log_z, abs=1e-7)
    assert_allclose(found.marginal("a", "b"), expected.marginal("a", "b"), atol=1e-7)
    found.top(g.group("springs"), 2)
    assert potential.computed in (0, 5 * 4 * (2 if candidates else 4))


@pytest.mark.parametrize("engine", [1, 2, 4])
def test_its_own_messages_spare_the_table(engine):
    potential = SpringWithMessages(STIFFNESS)
    g = ladder(potential=potential)
    post = pgm.infer(g, method=engines(g)[engine])
    assert np.isfinite(post.log_z)
    assert_allclose(post.marginal("a").sum(1), 1)
    assert potential.computed == 0


def test_values_that_do_not_fit_are_computed_again():
    potential, g = Spring(np.full(400, 0.01)), pgm.FactorGraph()
    g.factor(g.variable("a", 30, shape=400), g.variable("b", 30, shape=400), potential=potential)
    expected = pgm.infer(g).marginal("a")
    for method in ("exact", "lbp"):
        potential.computed = 0
        assert_allclose(pgm.infer(g, method=method, memory_limit=1e6).marginal("a"), expected)
        assert potential.computed > 400 * 30 * 30


def test_approximate_messages_give_no_log_z():
    potential = SpringWithMessages(STIFFNESS)
    potential.approximate_messages = True
    post = pgm.infer(ladder(potential=potential), method="lbp")
    assert (post.log_z, post.log_z_kind) == (None, None)


class SpringWithTop(SpringWithMessages):
    shift = 0

    def top(self, factors, states, incoming, count):
        self.asked = True
        joint = np.exp(self.log_values(factors, states) + incoming[0][:, :, None] + incoming[1][:, None])
        flat = joint.reshape(len(joint), -1)
        cells = np.argsort(-flat, axis=1)[:, :count]
        positions = np.stack(np.unravel_index(cells, joint.shape[1:]), -1)
        return positions + self.shift, np.take_along_axis(flat, cells, 1) / flat.sum(1, keepdims=True)


def test_belief_propagation_asks_a_potential_for_its_top():
    def top(potential):
        graph = ladder(potential=potential)
        group = next(own for own in graph.groups if graph.potential(own) is potential)
        return pgm.infer(graph, method="lbp").top(group, 2)

    found, expected = top(potential := SpringWithTop(STIFFNESS)), top(Spring(STIFFNESS))
    assert potential.asked
    assert_allclose(found.states, expected.states)
    assert_allclose(found.probabilities, expected.probabilities)
    potential.shift = 99
    with pytest.raises(pgm.ModelError, match="expected top to give"):
        top(potential)


@pytest.mark.parametrize(
    ("spoil", "message"), [(lambda x: x * np.nan, "got nan"), (lambda x: x[:, 0], "expected shape")]
)
def test_bad_values_name_the_potential(spoil, message):
    class Spoilt(Spring):
        def log_values(self, factors, states):
            return spoil(super().log_values(factors, states))

    with pytest.raises(pgm.ModelError, match=rf"factor 'springs' on \(a, b\): from Spoilt.log_values, .*{message}"):
        pgm.infer(ladder(potential=Spoilt(STIFFNESS)))


def test_the_public_check_passes_a_right_potential_and_catches_wrong_ones():
    class IgnoresCandidates(Spring):
        def log_values(self, factors, states):
            return super().log_values(factors, [np.sort(own) for own in states])

    class AlwaysSums(SpringWithMessages):
        def messages(self, factors, states, incoming, maximise):
            return super().messages(factors, states, incoming, False)

    check_potential(SpringWithMessages(STIFFNESS), (3, 4), factors=5)
    for wrong, message in [(IgnoresCandidates, "log_values on some"), (AlwaysSums, "maximise=True")]:
        with pytest.raises(AssertionError, match=message):
            check_potential(wrong(STIFFNESS), (3, 4), factors=5)
