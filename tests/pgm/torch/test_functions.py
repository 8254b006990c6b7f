import itertools
import subprocess
import sys

import numpy as np
import pytest

import pgm

torch = pytest.importorskip("torch")


def tensor(*shape, seed=0):
    return torch.tensor(np.random.default_rng([seed, *shape]).normal(size=shape), requires_grad=True)


def ring():
    """A loop with a fixed potential, a group to replace, and tables that are tied, partly tied and not tied."""
    g = pgm.FactorGraph()
    x, switch = g.variable("x", 3, shape=(2, 2)), g.variable("switch", ["off", "on"])
    rows = g.factor(x[:, 0], x[:, 1], table=np.ones((3, 3)))
    g.factor(x[0], x[1], potential=pgm.Potts(0.7))
    return g, {"x": tensor(2, 2, 3), rows: tensor(3, 3), (switch, x): tensor(2, 1, 2, 3), switch: tensor(2)}


def by_enumeration(unary, rows, links, switch):
    scores = []
    for on, *flat in itertools.product(range(2), *[range(3)] * 4):
        x = np.reshape(flat, (2, 2))
        slots = sum(unary[i, j, x[i, j]] + links[i, 0, on, x[i, j]] for i in range(2) for j in range(2))
        scores.append(switch[on] + slots + rows[x[0, 0], x[0, 1]] + rows[x[1, 0], x[1, 1]] + 0.7 * np.sum(x[0] == x[1]))
    return torch.stack(scores).logsumexp(0)


def test_log_z_and_its_gradient_equal_enumeration():
    g, logs = ring()
    found, expected = pgm.torch.log_z(g, logs), by_enumeration(*logs.values())
    torch.testing.assert_close(found, expected)
    gradients = torch.autograd.grad(expected, list(logs.values()))
    torch.testing.assert_close(torch.autograd.grad(found, list(logs.values())), gradients)
    torch.testing.assert_close(tuple(pgm.torch.marginals(g, logs).values()), gradients)
    assert len(g.groups) == 2 and pgm.infer(g).marginal("x") == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"evidence": {"switch": "on"}},
        {"candidates": {"x": [[[0, 1], [1, 2]], [[0, 2], [0, 1]]]}},
        {"method": "enumerate"},
        {"method": pgm.LoopyBP(tolerance=1e-13)},
    ],
    ids=str,
)
def test_gradcheck(options):
    g, logs = ring()

    def log_z(*tensors):
        return pgm.torch.log_z(g, dict(zip(logs, tensors, strict=True)), **options)

    assert torch.autograd.gradcheck(log_z, tuple(logs.values()))
    assert torch.autograd.gradgradcheck(log_z, tuple(logs.values()), fast_mode=True)


def test_a_loss_on_marginals_passes_gradcheck():
    g, logs = ring()

    def shares(*tensors):
        return pgm.torch.marginals(g, dict(zip(logs, tensors, strict=True)))["x"]

    assert torch.autograd.gradcheck(shares, tuple(logs.values()))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_log_of_a_small_marginal_is_right_or_refused(dtype):
    g = pgm.FactorGraph()
    x = g.variable("x", 3, shape=2)

    def gradient(marginals, depth):
        logs = torch.tensor([[0, -depth, 1], [0, 1, 2]], dtype=torch.float64, requires_grad=True)
        return torch.autograd.grad(marginals(logs)[[0, 1], [1, 0]].log().sum(), logs)

    def ours(logs):
        return pgm.torch.marginals(g, {x: logs}, dtype=dtype)[x]

    torch.testing.assert_close(gradient(ours, 18), gradient(lambda logs: logs.softmax(1), 18), atol=1e-3, rtol=0)
    with pytest.raises(pgm.ModelError, match="take log_z with that state as evidence"):
        gradient(ours, 30)


def test_a_network_with_hard_zeros_in_float32():
    net = pgm.BayesNet("A -> B")
    net.table("A", [0.3, 0.7])
    net.table("B", [[1.0, 0.0], [0.5, 0.5]])
    logs = torch.tensor([-np.inf, 0.0], requires_grad=True)
    (value := pgm.torch.log_z(net, {"B": logs})).backward()
    assert value.dtype == torch.float32 and value.item() == pytest.approx(np.log(0.35))
    assert logs.grad.tolist() == [0, 1]


def test_errors_name_the_cause():
    g, logs = ring()
    with pytest.raises(pgm.ModelError, match="Gibbs gives no log Z"):
        pgm.torch.log_z(g, logs, method="gibbs")
    with pytest.raises(pgm.ModelError, match="expected a tensor of floats"):
        pgm.torch.log_z(g, {"x": np.zeros(3)})
    with pytest.raises(pgm.ModelError, match=r"expected a table of shape \(3,\)"):
        pgm.torch.log_z(g, {"x": tensor(4)})
    with pytest.raises(pgm.ModelError, match="finite"):
        pgm.torch.log_z(g, {"x": tensor(3) * np.nan})


def test_pytorch_loads_only_when_asked_for():
    code = "import sys; sys.modules['torch'] = None; import pgm, speech, speech.cli; print('loaded'); pgm.torch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout == "loaded\n" and "install pgm-speech with its `torch` extra" in done.stderr
