"""Sparse features and weights against the same numbers held densely."""

import numpy as np
import pytest
from scipy import sparse

import pgm
from pgm.potentials.sparse_features import MostlyZeros


@pytest.mark.parametrize("states", [3, 8, 11, 16, 22])
def test_products_and_gradients_equal_dense_ones(states):
    rng = np.random.default_rng(states)
    x = rng.normal(size=(30, 40)) * (rng.random((30, 40)) < rng.random(40) ** 3)
    w = rng.normal(size=(40, states)) * (rng.random((40, states)) < rng.random((40, 1)))
    potential, weights, tables = pgm.Linear("w", sparse.csr_array(x)), sparse.csr_array(w), rng.random((30, states))
    rows, every = np.arange(30), [np.tile(np.arange(states), (30, 1))]
    np.testing.assert_allclose(potential.bind(weights, (states,)).log_values(rows, every), x @ w, atol=1e-12)
    potential.add_gradient(weights, pgm.FactorBeliefs(rows, every, (states,), tables), gradient := weights.copy())
    np.testing.assert_allclose(gradient.toarray(), w + (x.T @ tables) * (w != 0), atol=1e-12)


@pytest.mark.parametrize("cardinalities", [(2,), (8,), (3, 7)])
def test_a_dense_array_of_mostly_zeros_gives_the_plain_products(cardinalities):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(700, 100)) * (rng.random((700, 100)) < 0.02), rng.normal(size=(100, *cardinalities))
    assert MostlyZeros.suits(x, w[0].size)
    potential, rows, tables = pgm.Linear("w", x), np.arange(5, 700, 2), rng.random((348, *cardinalities))
    every = [np.tile(np.arange(count), (len(rows), 1)) for count in cardinalities]
    logs = potential.bind(w, cardinalities).log_values(rows, every)
    np.testing.assert_allclose(logs, np.tensordot(x[rows], w, 1), atol=1e-12)
    potential.add_gradient(w, pgm.FactorBeliefs(rows, every, cardinalities, tables), gradient := w.copy())
    np.testing.assert_allclose(gradient, w + np.tensordot(x[rows].T, tables, 1), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_weight_that_is_not_finite_is_refused(chains, form, bad):
    crf = pgm.CRF(chains.graph, weights={"emit": form(np.diag([bad, 1, 1, 1])[:, :3]), "move": np.eye(3)})
    with pytest.raises(pgm.ModelError, match=r"the weights 'emit'.*finite"):
        crf.predict(sparse.csr_array(chains.xs[1]))
    with pytest.raises(pgm.ModelError, match=r"the weights 'emit'.*finite"):
        crf.fit([sparse.csr_array(chains.xs[1] * [0, 1, 1, 1])], chains.ys[1:2])  # where no example uses it
