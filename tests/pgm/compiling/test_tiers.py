"""Kernels mean the same uncompiled, and a small problem never waits for the compiler."""

import os
import subprocess
import sys

import pytest

SMALL = """
import sys, pgm
net = pgm.BayesNet("A -> C <- B; C -> D; A -> D")
for node, table in zip("ABCD", ([0.8, 0.2], [0.6, 0.4], *[[[[1, 0], [0.1, 0.9]], [[0.2, 0.8], [0.5, 0.5]]]] * 2)):
    net.table(node, table)
for method in ("exact", "lbp", "turbo", "trw", "mean-field", "smf", pgm.Gibbs(sweeps=20, burn_in=5)):
    pgm.infer(net, {"D": 1}, method=method).marginal("A")
pgm.decode(net), pgm.sample(net, 10), pgm.plan(net), pgm.marginal_map(net, "A")
pgm.junction_tree(pgm.triangulate(pgm.moralize(net))).draw().svg()
print("numba" in sys.modules)
"""
TIERS = """
import sys, numpy as np, pgm
from pgm.compiling import tiers
sys.stderr.isatty = lambda: True
small = pgm.hmm([1, 1], [[1, 1], [1, 1]], np.zeros((3, 2)))
pgm.plan(small)
print("numba" in sys.modules)
from pgm.structure.kernels.ordering import peel
from pgm.model.scopes import running_total
peel(running_total([]), np.zeros(0, np.int32), np.ones(SIZE, bool))
print("numba" in sys.modules)
"""
CONFORMANCE = """
import sys, numpy as np, pgm
from pgm.testing import Case, check_case, check_engine, check_potential, random_case
check_engine("exact", exact_on="all", cases=15)
for engine in ("lbp", pgm.LoopyBP(schedule="residual"), "turbo", "smf"):
    check_engine(engine, exact_on="trees", cases=6)
check_engine(pgm.TreeReweighted(max_iterations=3, forests=2), cases=5)
check_engine(pgm.Gibbs(sweeps=4, burn_in=1, chains=1), cases=3)
check_case(random_case(4, spread=30), "exact", exact=True, tolerance=5e-4, dtype=np.float32)
check_potential(pgm.Potts(-5.0), (3, 3))
check_potential(pgm.Sparse([[0, 1], [1, 0]], [0.5, -1]), (2, 2))
for spread in (1, 300):  # vectors, panels and matrices, plain and in logs
    rng, g = np.random.default_rng(0), pgm.FactorGraph()
    x = g.variable("x", 13, shape=3)
    g.factor(x, x[[1, 2, 0]], log_table=spread * rng.normal(size=(3, 13, 13)))
    assert np.allclose(pgm.infer(g).marginal(x), pgm.infer(g, method="enumerate").marginal(x))
    assert np.isclose(pgm.decode(g).log_score, pgm.decode(g, method="enumerate").log_score)
g = pgm.FactorGraph()  # dot products that fill less than a pack
a, b = g.variable("a", 2), g.variable("b", 8)
g.factor(a, b, table=np.arange(16).reshape(2, 8)), g.factor(a, table=[1, 2]), g.factor(b, table=np.ones(8))
assert np.allclose(pgm.infer(g).marginal(g.groups[1]), np.array([28, 184]) / 212)
wide = pgm.FactorGraph()
x = wide.variable("x", 70_000, shape=4)
wide.factor(x[[0, 0, 0, 1, 1, 2]], x[[1, 2, 3, 2, 3, 3]], potential=pgm.Potts(1.0))
assert pgm.plan(wide).largest_table >= 70_000**3
print("numba" in sys.modules)
"""


@pytest.fixture
def run(tmp_path):
    """A new process, with a cache that is empty at first."""

    def run(code, **settings):
        environment = os.environ | {"PGM_COMPILE": "", "NUMBA_CACHE_DIR": str(tmp_path)} | settings
        done = subprocess.run(
            [sys.executable, "-W", "error", "-c", code], env=environment, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return done.stdout.split(), done.stderr

    return run


def test_small_problems_need_no_compiler(run):
    assert run(SMALL) == (["False"], "")


def test_a_large_problem_compiles_says_so_and_serves_small_ones_afterwards(run):
    answers, told = run(TIERS.replace("SIZE", "50_000"))
    assert answers == ["False", "True"] and told.count("compiling") == 1
    assert run(TIERS.replace("SIZE", "5")) == (["True", "True"], "")


def test_many_small_problems_make_compiling_pay(run):
    code = TIERS.replace("SIZE", "5").replace("from pgm.model.scopes", "tiers.PATIENCE = 0\nfrom pgm.model.scopes")
    assert run(code)[0] == ["False", "True"]


def test_every_engine_conforms_with_the_compiler_disabled(run):
    assert run(CONFORMANCE, NUMBA_DISABLE_JIT="1")[0] == ["False"]
