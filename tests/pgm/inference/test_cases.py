"""A table of cases gives what enumeration gives for each case."""

from multiprocessing.reduction import ForkingPickler

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pgm
from pgm.inference.cases import plate, posteriors, query


def network(seed=0):
    rng, net = np.random.default_rng(seed), pgm.BayesNet()
    for n, width in enumerate([2, 3, 2, 4, 3, 1, 2]):
        parents = [f"v{p}" for p in rng.permutation(n)[: rng.integers(4)]]
        net.variable(f"v{n}", [f"s{state}" for state in range(width)], parents)
        table = rng.random([net[own].cardinality for own in parents] + [width]) ** 4
        table[..., 1:] *= rng.random(table[..., 1:].shape) > 0.2
        net.table(f"v{n}", table / table.sum(-1, keepdims=True))
    return net


def rows_for(net, count=43, seed=0):
    """v0 is always seen and v2 never. Some rows are impossible."""
    rng = np.random.default_rng(seed)
    return [
        {
            name: str(rng.choice(net[name].states))
            for name in net.nodes
            if name == "v0" or (name != "v2" and rng.random() < 0.5)
        }
        for _ in range(count)
    ]


def each(call, rows):
    for row in rows:
        try:
            yield call(row)
        except pgm.ImpossibleEvidence:
            yield None


@pytest.fixture(params=["in lanes", "one by one", "nothing kept"])
def way(request, monkeypatch):
    monkeypatch.setattr(plate, "FACTORS_PER_CALL", 100)  # several plates
    if request.param == "one by one":
        monkeypatch.setattr(plate, "PRODUCTS_PER_CASE", -np.inf)
        monkeypatch.setattr(query, "ROWS_AT_ONCE", 16)
    if request.param == "nothing kept":
        monkeypatch.setattr(posteriors, "KEPT_BYTES", 0)
    return request.param


@pytest.mark.parametrize("seed", range(3))
def test_marginals_and_log_z(way, seed):
    net = network(seed)
    rows = rows_for(net)
    post = pgm.infer(net, pd.DataFrame(rows))
    singles = list(each(lambda row: pgm.infer(net, row, method="enumerate"), rows))
    assert (post._query.plate is None) == (way == "one by one")
    assert 0 < post.possible.sum() < len(post) == len(rows)
    assert_allclose(post.log_z, [one.log_z if one else -np.inf for one in singles], atol=1e-12)
    family = net.family("v4")
    for keys, options in [
        *(([name], {}) for name in net.nodes),
        (["v6", "v2"], {}),
        ([family], {}),
        ([family], {"without": family}),
    ]:
        for found, one in zip(post.marginal(*keys, **options), singles, strict=True):
            assert_allclose(found, one.marginal(*keys, **options) if one else np.nan, atol=1e-12)


@pytest.mark.parametrize("chosen", [None, ["v2", "v3"], ["v0"]])
def test_decoding(way, chosen):
    net = network()
    rows = rows_for(net)

    def call(evidence):
        return pgm.marginal_map(net, chosen, evidence) if chosen else pgm.decode(net, evidence)

    best, singles = call(rows), list(each(call, rows))
    assert best.exact and list(best) == (chosen or list(net.nodes))
    assert_allclose(best.log_score, [one.log_score if one else -np.inf for one in singles], atol=1e-12)
    for name in best:
        assert best[name].tolist() == [one[name] if one else None for one in singles]


def test_samples_follow_each_case(way):
    net = network()
    rows = rows_for(net, 20)
    samples, post = pgm.sample(net, 3000, rows, seed=1), pgm.infer(net, rows)
    assert_array_equal(samples.possible, post.possible)
    assert_array_equal(samples["v3"].mask.all(1), ~post.possible)
    for name in net.nodes:
        shares = (samples[name].data[..., None] == np.array(net[name].states)).mean(1)
        assert_allclose(shares[post.possible], post.marginal(name)[post.possible], atol=0.035)
    with pgm.support.threads_limited_to(1):
        assert_array_equal(pgm.sample(net, 3000, rows, seed=1)["v2"], samples["v2"])


@pytest.mark.parametrize(
    "as_table",
    [
        lambda rows: pd.DataFrame(rows, dtype="category"),
        lambda rows: pd.DataFrame(rows, dtype="string", index=range(len(rows), 0, -1)),
        lambda rows: pd.DataFrame(rows, dtype="string").to_dict("records"),
        pl.DataFrame,
        lambda rows: pl.DataFrame(rows).cast(pl.Categorical).with_columns(v2=None),
        lambda rows: pgm.Cases({name: [row.get(name) for row in rows] for name in network().nodes} | {"id": range(43)}),
    ],
)
def test_every_kind_of_table_reads_alike(as_table):
    net = network()
    assert_allclose(pgm.infer(net, as_table(rows_for(net))).log_z, pgm.infer(net, rows_for(net)).log_z, atol=1e-12)


def emitting_chain(length):
    rng = np.random.default_rng(0)
    g = pgm.chain(length, [1, 2, 3], pgm.Potts(0.7))
    g.factor("x", g.variable("y", 4, length), log_table=300 * rng.normal(size=(length, 3, 4)))
    return g


@pytest.mark.parametrize(
    "options", [{}, {"method": "lbp"}, {"candidates": {"x": [0, 2]}}, {"likelihood": {"x": [1, 0, 2]}}]
)
def test_arrays_computed_potentials_and_options(options):
    g, rng = emitting_chain(5), np.random.default_rng(0)
    y = np.ma.masked_array(rng.integers(4, size=(11, 5)), rng.random((11, 5)) < 0.3)
    singles = [pgm.infer(g, {"y": own}, **options) for own in y]
    labelled = pd.DataFrame(y, columns=[f"y[{t}]" for t in range(5)])
    for table in (pgm.Cases({"y": y}), labelled, [{"y": own} for own in y], pl.DataFrame({"y": y.tolist()})):
        post = pgm.infer(g, table, **options)
        assert (post.exact, post.log_z_kind) == (singles[0].exact, singles[0].log_z_kind)
        assert_allclose(post.log_z, [one.log_z for one in singles])
        assert_allclose(post.marginal(g["x"][1:]), [one.marginal("x")[1:] for one in singles], atol=1e-9)
    assert_array_equal(
        pgm.decode(g, labelled, **options)["y"], [pgm.decode(g, {"y": own}, **options)["y"] for own in y]
    )


def test_a_result_does_not_see_later_edits(way):
    net = network()
    rows = rows_for(net)
    post, expected = pgm.infer(net, rows), pgm.infer(net, rows).log_z
    net.table("v0", [0.5, 0.5])
    assert_array_equal(post.log_z, expected)


def test_no_rows_and_no_columns():
    net = network()
    none = pd.DataFrame({"v0": []})
    assert pgm.infer(net, none).marginal("v1").shape == (0, 3)
    assert pgm.decode(net, none)["v1"].shape == pgm.marginal_map(net, "v1", none).log_score.shape == (0,)
    assert_allclose(pgm.infer(net, [{}, {}]).marginal("v3"), [pgm.infer(net).marginal("v3")] * 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"v0": ["s0", "s1", "s7"]}), "case 2: variable 'v0' has no state 's7'"),
        (pd.DataFrame({"V0": ["s0"]}), "no variable for 'V0'"),
        (pd.DataFrame([["s0", "s1"]], columns=["v0", "v0"]), "two columns are named 'v0'"),
        (pl.LazyFrame({"v0": ["s0"]}), r"LazyFrame; collect\(\) it first"),
        ([{"v0": ["s0", "s1"]}], "one state for each case in the column 'v0'"),
    ],
)
@pytest.mark.filterwarnings("ignore::polars.exceptions.PerformanceWarning")
def test_a_bad_table_is_refused_with_its_cause(table, message):
    with pytest.raises(pgm.ModelError, match=message):
        pgm.infer(network(), table)


def test_a_result_past_the_memory_limit_is_refused():
    net = network()
    with pytest.raises(pgm.TooLarge, match="fewer cases"):
        pgm.infer(net, rows_for(net) * 100, memory_limit=50_000).marginal("v3")


def test_sweeps_go_on_until_every_case_has_converged():
    g, rows = emitting_chain(5), [{"y[0]": 1}, {"x[2]": 0}]
    *earlier, last = pgm.sweeps(g, rows)
    assert last.converged.all() and not earlier[-1].converged.all()
    assert_array_equal(last.marginal("x"), pgm.infer(g, rows, method="lbp").marginal("x"))


def test_a_result_can_be_sent_to_another_process(way):
    net = network()
    post = pgm.infer(net, rows_for(net))
    assert post.possible.any()
    sent = ForkingPickler.loads(ForkingPickler.dumps(post))
    assert_array_equal(sent.marginal("v3"), post.marginal("v3"))


def test_weights_may_come_straight_from_a_file(tmp_path):
    g = pgm.FactorGraph()
    g.factor(g.variable("a", 2), potential=pgm.Linear("w"))
    np.savez(tmp_path / "weights.npz", w=[1.0, 2.0])
    with np.load(tmp_path / "weights.npz") as weights:
        post = pgm.infer(g, [{"a": 0}, {"a": 1}], weights=weights)
    assert_allclose(post.log_z, [1, 2])


@pytest.mark.parametrize(("candidates", "message"), [({"z": [0]}, "no variable 'z'"), (np.arange(2), "to be a dict")])
def test_bad_candidates_are_refused_by_the_call(candidates, message):
    with pytest.raises(pgm.ModelError, match=message):
        pgm.infer(emitting_chain(2), [{"y[0]": 1}], candidates=candidates)


def test_numbered_columns_meet_variables_named_by_number():
    g = pgm.FactorGraph()
    g.factor(g.variable("0", 2), g.variable("1", 2), table=[[1, 2], [3, 4]])
    assert_allclose(np.exp(pgm.infer(g, pd.DataFrame(np.array([[0, 1], [1, 0]]))).log_z), [2, 3])


def test_a_node_is_answered_though_its_descendants_are_too_wide():
    net = pgm.BayesNet()
    for n in range(30):
        net.table(net.variable(f"r{n}", 2), [0.25, 0.75])
        for m in range(n):
            net.table(net.variable(f"c{n}_{m}", 2, [f"r{n}", f"r{m}"]), np.full((2, 2, 2), 0.5))
    last = "r0"
    for name in net.nodes[1:]:
        net.table(net.variable(f"after {name}", 2, [last, name]), np.full((2, 2, 2), 0.5))
        last = f"after {name}"
    post = pgm.infer(net, [{"r0": 0}, {"r1": 0}], memory_limit=1e7)
    assert_allclose(post.marginal("r1"), [[0.25, 0.75], [1, 0]])
    with pytest.raises(pgm.TooLarge):
        post.marginal(last)


def test_a_graph_long_enough_for_stretches_is_not_copied(monkeypatch):
    monkeypatch.setattr(plate, "FEWEST_VARIABLES", 10)
    assert pgm.infer(emitting_chain(4), [{"y[0]": 1}])._query.plate
    assert not pgm.infer(emitting_chain(5), [{"y[0]": 1}])._query.plate
