import shutil
from pathlib import Path

import numpy as np
import pytest

import pgm

torch = pytest.importorskip("torch")


def regression():
    """Noisy and badly scaled, so that the answer is that of least squares and not the true weights."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 20)) * np.logspace(0, -1, 20)
    y = x @ rng.normal(size=(20, 16)) * 0.2 + 0.5 + 0.1 * rng.normal(size=(400, 16))
    weights, bias = torch.zeros(20, 16, requires_grad=True), torch.zeros(16, requires_grad=True)
    inputs, targets = (torch.tensor(own, dtype=torch.float32).reshape(2, 200, -1) for own in (x, y))
    best = np.linalg.lstsq(np.column_stack([x, np.ones(400)]), y)[0]
    return (
        [weights, bias],
        lambda update, shard: (inputs[shard] @ weights + bias - targets[shard]).square().mean(),
        best,
    )


def test_it_reaches_the_least_squares_answer_on_any_number_of_threads():
    results = []
    for n_jobs in (1, 2):
        (weights, bias), loss, best = regression()
        losses = pgm.torch.descend([weights, bias], loss, 400, shards=2, n_jobs=n_jobs)
        results.append(torch.vstack([weights, bias]).detach().numpy())
        assert len(losses) == 400
    np.testing.assert_allclose(results[0], best, atol=0.01)
    np.testing.assert_array_equal(*results)


def test_an_interrupted_run_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("pgm.learning.checkpoint.SECONDS_BETWEEN_CHECKPOINTS", 0)
    expected, loss, _ = regression()
    pgm.torch.descend(expected, loss, 50, shards=2)
    parameters, loss, _ = regression()
    with pytest.raises(ZeroDivisionError):
        pgm.torch.descend(parameters, lambda n, k: loss(n, k) + 0 / (n - 23), 50, shards=2, checkpoint=tmp_path)
    (parameters, loss, _), seen = regression(), set()
    pgm.torch.descend(parameters, lambda n, k: seen.add(n) or loss(n, k), 50, shards=2, checkpoint=tmp_path)
    assert seen == {0, *range(23, 50)}
    torch.testing.assert_close(parameters, expected, rtol=0, atol=0)
    assert [own.grad for own in parameters] == [None, None]
    with pytest.raises(pgm.ModelError, match="other examples, weights or settings"):
        pgm.torch.descend(*regression()[:2], 60, shards=2, checkpoint=tmp_path)


def test_a_checkpoint_of_version_1_goes_on(tmp_path):
    shutil.copytree(Path(__file__).with_name("checkpoint-version-1"), tmp_path / "run")
    expected, loss, _ = regression()
    pgm.torch.descend(expected, loss, 50, shards=2)
    (parameters, loss, _), seen = regression(), set()
    pgm.torch.descend(parameters, lambda n, k: seen.add(n) or loss(n, k), 50, shards=2, checkpoint=tmp_path / "run")
    assert seen == {0, *range(23, 50)}
    torch.testing.assert_close(parameters, expected, rtol=0, atol=1e-3)


def test_a_loss_that_is_not_finite_is_an_error():
    parameters, loss, _ = regression()
    with pytest.raises(pgm.ModelError, match="not finite at update 0"):
        pgm.torch.descend(parameters, lambda n, k: loss(n, k) * np.nan, 5)


@pytest.mark.parametrize("size", [0, 1e-36, 1e-32, 1e-28, 1e-24])
def test_a_vanishing_gradient_makes_no_leap(size):
    """As when a layer has died."""
    weights = torch.zeros(20, 16, requires_grad=True)
    pulls = size * torch.randn(20, 16, generator=torch.Generator().manual_seed(0))
    pgm.torch.descend([weights], lambda update, shard: (weights * pulls).sum(), 10)
    assert weights.abs().max() < 1
