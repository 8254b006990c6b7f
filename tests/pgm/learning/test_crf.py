import gc
import json
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pycrfsuite
import pytest
from scipy import sparse

import pgm
from pgm.learning import examples

OPTIMIZERS = [pgm.LBFGS(max_iterations=12), pgm.ASGD(epochs=3, batch_size=3, step=0.1, adaptive=True)]


class Lazy:
    def __init__(self, items, fail_after=np.inf):
        self.items, self.reads, self.fail_after = items, 0, fail_after

    def __len__(self):
        return len(self.items)

    def __getitem__(self, number):
        self.reads += 1
        if self.reads > self.fail_after:
            raise KeyboardInterrupt
        return self.items[number].copy()


def assert_same(first, second, tolerance=0.0):
    assert first.weights.keys() == second.weights.keys()
    for name, own in first.weights.items():
        np.testing.assert_allclose(
            *(w.toarray() if sparse.issparse(w) else w for w in (own, second.weights[name])), 0, tolerance
        )


@pytest.mark.parametrize("support", ["all", "seen"])
def test_the_optimum_is_crfsuites(chains, support, tmp_path):
    xs = [np.where(x > 1.2, x, 0) for x in chains.xs]
    trainer = pycrfsuite.Trainer(verbose=False)
    for x, y in zip(xs, chains.ys, strict=True):
        trainer.append([{str(f): value for f, value in enumerate(row) if value} for row in x], list(map(str, y["y"])))
    every = {f"feature.possible_{kind}": support == "all" for kind in ("states", "transitions")}
    trainer.set_params({"c2": 0.5, "epsilon": 1e-9, "delta": 1e-12, **every})
    trainer.train(str(tmp_path / "model"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "model"))
    expected = {"emit": np.zeros((4, 3)), "move": np.zeros((3, 3))}
    for name, theirs in (("emit", tagger.info().state_features), ("move", tagger.info().transitions)):
        for (row, column), weight in theirs.items():
            expected[name][int(row), int(column)] = weight
    assert (expected["emit"] == 0).any() == (support == "seen")
    for form in (np.asarray, sparse.csr_array, sparse.coo_matrix):
        crf = pgm.CRF(chains.graph, l2=0.5, support=support)
        crf.fit(list(map(form, xs)), chains.ys, optimizer=pgm.LBFGS(tolerance=1e-14))
        assert sparse.issparse(crf.weights["emit"]) == (support == "seen" and form is not np.asarray)
        assert_same(crf, pgm.CRF(chains.graph, weights=expected), 1e-5)


def test_asgd_follows_its_formulas(chains):
    l2, first_step, count = 0.7, 0.2, len(chains.xs)
    crf = pgm.CRF(chains.graph, l2=l2).fit(chains.xs, chains.ys, optimizer=pgm.ASGD(epochs=2, step=first_step), seed=5)
    plain = pgm.CRF(chains.graph, l2=0, weights={"emit": np.zeros((4, 3)), "move": np.zeros((3, 3))})
    order, iterates = np.concatenate([np.random.default_rng([5, epoch]).permutation(count) for epoch in range(2)]), []
    for m, number in enumerate(order, 1):
        step = first_step / (1 + l2 * m * first_step / count) ** 0.75
        for name, gradient in plain.objective([chains.xs[number]], [chains.ys[number]])[1].items():
            plain.weights[name] = (plain.weights[name] - step * gradient) / (1 + 2 * step * l2 / count)
        iterates.append(plain.weights["emit"])
    np.testing.assert_allclose(crf.weights["emit"], np.mean(iterates, axis=0), atol=1e-12)


@pytest.mark.parametrize("adaptive", [False, True])
def test_asgd_nears_the_optimum(chains, adaptive):
    optimizer = pgm.ASGD(epochs=100, step=1.0 if adaptive else 0.2, batch_size=4, adaptive=adaptive, patience=100)
    best, found = (pgm.CRF(chains.graph).fit(chains.xs, chains.ys, optimizer=own) for own in ("lbfgs", optimizer))
    assert found.objective(chains.xs, chains.ys)[0] == pytest.approx(best.history[-1].loss, rel=0.003)


def test_each_graph_is_built_once_and_all_run_as_one(chains):
    built, runs = [], []
    crf = pgm.CRF(lambda x: built.append(x) or chains.graph(x), method=lambda g: runs.append(g["y"].size) or "exact")
    crf.fit(chains.xs, chains.ys)
    assert (len(built), runs) == (len(chains.xs), [sum(map(len, chains.xs))])


def test_examples_of_one_size_share_a_batch(chains, monkeypatch):
    monkeypatch.setattr(examples, "BATCH_ENTRIES", 80)
    data = examples.Examples(chains.graph, [np.ones((n, 4)) for n in (4, 2, 4, 2, 2, 2, 2)], [{}] * 7)
    list(data.survey())
    assert data.batches() == [(1, 3, 4, 5, 6), (0, 2)]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_workers_and_laziness_change_nothing(chains, optimizer, monkeypatch):
    monkeypatch.setattr(examples, "BATCH_ENTRIES", 60)
    alive, most = weakref.WeakSet(), []

    def watched(x):
        gc.collect(0)
        alive.add(graph := chains.graph(x))
        most.append(len(alive))
        return graph

    plain = pgm.CRF(chains.graph).fit(chains.xs, chains.ys, optimizer=optimizer)
    assert_same(plain, pgm.CRF(chains.graph).fit(chains.xs, chains.ys, optimizer=optimizer, n_jobs=2))
    assert_same(plain, pgm.CRF(watched).fit(Lazy(chains.xs), chains.ys, optimizer=optimizer))
    assert max(most) <= 3


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_interrupted_run_resumes_to_the_same_weights(chains, optimizer, tmp_path, monkeypatch):
    monkeypatch.setattr("pgm.learning.checkpoint.SECONDS_BETWEEN_CHECKPOINTS", 0)
    options = {"optimizer": optimizer, "held_out": (chains.xs[:3], chains.ys[:3]), "checkpoint": tmp_path / "run"}
    whole, resumed = Lazy(chains.xs), Lazy(chains.xs)
    expected = pgm.CRF(chains.graph).fit(whole, chains.ys, **options)
    with pytest.raises(KeyboardInterrupt):
        pgm.CRF(chains.graph).fit(Lazy(chains.xs, whole.reads - 4), chains.ys, **options)
    for graph, xs, l2 in [(chains.graph, chains.xs, 2.0), (chains.graph, [2 * x for x in chains.xs], 1.0)]:
        with pytest.raises(pgm.ModelError, match="other examples, weights or settings"):
            pgm.CRF(graph, l2=l2).fit(xs, chains.ys, **options)
    found = pgm.CRF(chains.graph).fit(resumed, chains.ys, **options)
    assert_same(expected, found)
    assert found.history == expected.history
    assert resumed.reads <= 3 * len(chains.xs) < whole.reads
    assert not (tmp_path / "run").exists()


KILLED = """
import os, signal, sys
import numpy as np
import pgm

def graph(x):
    if (reads.append(x) or len(reads)) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    g = pgm.FactorGraph()
    g.factor(g.variable("y", 3), potential=pgm.Linear("w", [1, np.sin(x)]))
    return g

reads = []
crf = pgm.CRF(graph).fit(range(9), [{"y": n % 4 % 3} for n in range(9)], optimizer=pgm.ASGD(epochs=4), checkpoint="run")
print(len(reads), crf.weights["w"].tobytes().hex())
"""


def test_a_killed_process_resumes(tmp_path):
    runs = [
        subprocess.run([sys.executable, "-c", KILLED, stop], cwd=tmp_path, capture_output=True)
        for stop in ("0", "42", "0")
    ]
    (all_reads, expected), (reads, found) = runs[0].stdout.split(), runs[2].stdout.split()
    assert runs[1].returncode < 0 and found == expected and int(reads) < int(all_reads)


@pytest.mark.parametrize("optimizer", [pgm.LBFGS(patience=2), pgm.ASGD(step=0.5, patience=2)])
def test_early_stopping_keeps_the_best_held_out_weights(chains, optimizer):
    held_out = chains.xs[4:], chains.ys[4:]
    crf = pgm.CRF(chains.graph, l2=0).fit(chains.xs[:4], chains.ys[:4], optimizer=optimizer, held_out=held_out)
    losses = [sum(map(len, held_out[0])) * np.log(3), *(own.held_out for own in crf.history)]
    assert np.argmin(losses) == len(losses) - 3
    assert crf.objective(*held_out)[0] == pytest.approx(min(losses))


def test_weights_can_be_set_and_frozen(chains):
    moves = np.eye(3)
    crf = pgm.CRF(chains.graph, weights={"move": moves}, frozen=["move"]).fit(chains.xs, chains.ys)

    def fixed(x):
        g = pgm.chain(len(x), np.ones(3), np.exp(moves), name="y")
        g.factor("y", potential=pgm.Linear("emit", x))
        return g

    np.testing.assert_array_equal(crf.weights["move"], np.eye(3))
    np.testing.assert_allclose(crf.weights["emit"], pgm.CRF(fixed).fit(chains.xs, chains.ys).weights["emit"], atol=1e-6)
    x = chains.xs[3]
    truth = pgm.hmm(np.ones(3), np.exp(moves), x @ crf.weights["emit"], name="y")
    np.testing.assert_allclose(crf.infer(x).marginal("y"), pgm.infer(truth).marginal("y"))
    np.testing.assert_array_equal(crf.predict(x)["y"], pgm.decode(truth)["y"])


def test_save_and_load(chains, tmp_path):
    xs, path = [sparse.csr_array(np.where(x > 0.8, x, 0)) for x in chains.xs], tmp_path / "crf.npz"
    crf = pgm.CRF(chains.graph, l2=0.25, margin=1, support="seen", method=pgm.LoopyBP()).fit(xs, chains.ys)
    crf.weights["../a name/with signs"] = np.array(2.0)
    crf.frozen.add("../a name/with signs")
    crf.save(path)
    with pytest.raises(pgm.ModelError, match="code for method="):
        pgm.CRF.load(path, chains.graph)
    loaded = pgm.CRF.load(path, chains.graph, method="lbp")
    assert_same(crf, loaded)
    assert loaded.objective(xs, chains.ys)[0] == crf.objective(xs, chains.ys)[0]
    with pytest.raises(pgm.FormatError, match="holds 'pgm CRF'"):
        pgm.TiedTables.load(path, chains.graph)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(pgm.FormatError, match="damaged"):
        pgm.CRF.load(path, chains.graph)
    np.savez(path, header=np.array({"format": "pgm CRF"}, object))
    with pytest.raises(pgm.FormatError, match="damaged"):
        pgm.CRF.load(path, chains.graph)


def test_load_takes_weights_and_refuses_altered_settings(chains, tmp_path):
    pgm.CRF(chains.graph, weights={"emit": np.ones((4, 3)), "move": np.ones((3, 3))}).save(path := tmp_path / "crf.npz")
    loaded = pgm.CRF.load(path, chains.graph, weights={"move": np.eye(3)})
    assert_same(loaded, pgm.CRF(chains.graph, weights={"emit": np.ones((4, 3)), "move": np.eye(3)}))
    with np.load(path) as archive:
        arrays, header = dict(archive), json.loads(archive["header"].item())
    for change in ({"l1": 1}, {"l2": -1}, {"frozen": 3}):
        np.savez(path, **arrays | {"header": json.dumps(header | {"settings": header["settings"] | change})})
        with pytest.raises(pgm.FormatError, match="damaged"):
            pgm.CRF.load(path, chains.graph)


@pytest.mark.parametrize("sparse_at", [0, 3])
def test_sparse_and_dense_features_share_the_seen_weights(chains, sparse_at):
    xs = [np.where(x > 0.8, x, 0) for x in chains.xs]
    mixed = [sparse.csr_array(x) if number == sparse_at else x for number, x in enumerate(xs)]
    assert_same(*(pgm.CRF(chains.graph, support="seen").fit(own, chains.ys) for own in (xs, mixed)), 1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "weights",
    [
        sparse.csr_array(([1.0], [3], [0, 1, 1, 1, 1]), (4, 3)),
        sparse.csr_array(([1.0], [-1], [0, 1, 1, 1, 1]), (4, 3)),
        sparse.csr_array(([1.0], [0], [0, 9, 1, 1, 1]), (4, 3)),
        sparse.csc_array(([1.0], [9], [0, 1, 1, 1]), (4, 3)),
        sparse.csr_array(np.eye(4, 3) * 1j),
        sparse.csr_array(np.eye(4, 3) * np.nan),
    ],
)
def test_malformed_sparse_weights_are_refused(chains, form, weights):
    crf, x = pgm.CRF(chains.graph, weights={"emit": weights, "move": np.eye(3)}), form(chains.xs[1])
    for call in (lambda: crf.predict(x), lambda: crf.fit([x], chains.ys[1:2])):
        with pytest.raises(pgm.ModelError, match="the weights 'emit'"):
            call()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_empty_sequences_and_no_features_add_nothing(chains, form):
    def loss(xs, ys):
        return pgm.CRF(chains.graph).fit(list(map(form, xs)), ys).history[-1].loss

    xs, ys = chains.xs, chains.ys
    assert loss([np.zeros((0, 4)), *xs], [{"y": []}, *ys]) == pytest.approx(loss(xs, ys))
    assert loss([x[:, :0] for x in xs], ys) == pytest.approx(loss([0 * x for x in xs], ys))


def test_a_pandas_series_is_read_by_position(chains):
    shuffled = pd.Series(chains.xs, index=range(len(chains.xs))[::-1])
    assert_same(*(pgm.CRF(chains.graph).fit(xs, chains.ys) for xs in (chains.xs, shuffled)))


def test_a_file_of_format_version_1_still_opens(chains):
    crf = pgm.CRF.load(Path(__file__).with_name("crf-version-1.npz"), chains.graph)
    assert (crf.l2, crf.margin, crf.support, crf.frozen) == (0.25, 1.0, "seen", {"move"})
    np.testing.assert_array_equal(crf.weights["emit"].toarray(), np.eye(4, 3) * 2)
    np.testing.assert_array_equal(crf.weights["move"], np.arange(9).reshape(3, 3) / 8)


def test_bad_input_names_its_cause(chains):
    crf, xs, ys = pgm.CRF(chains.graph), chains.xs, chains.ys

    def forbidding(x):
        g = chains.graph(x)
        g.factor("y", table=[1, 1, len(x) != 6])
        return g

    for message, call in {
        "needs the weights 'emit'": lambda: crf.predict(xs[0]),
        "as many labels": lambda: crf.fit(xs, ys[1:]),
        "as a sequence": lambda: crf.fit(iter(xs), ys),
        "example 1: .*no state 7": lambda: crf.fit(xs[:2], [ys[0], {"y": [0, 1, 2, 7]}]),
        r"example 1: .*shape \(4, 3\).*shape \(2, 3\)": lambda: crf.fit([xs[0], xs[1][:, :2]], ys[:2]),
        "example 0: the features of 'emit'.*nan": lambda: crf.fit([xs[0] * np.nan], ys[:1]),
        "example 3: .*rule out its labels": lambda: pgm.CRF(forbidding).fit(xs, ys),
        "example 0: expected its labels as a dict": lambda: crf.fit(xs, [y["y"] for y in ys]),
        "held-out example has a label": lambda: crf.fit(xs, ys, held_out=(xs[:1], [{}])),
        "checkpoint= to be a folder": lambda: crf.fit(xs, ys, checkpoint=__file__),
        r"write LoopyBP\(\)": lambda: pgm.CRF(chains.graph, method=pgm.LoopyBP),
        "frozen=": lambda: pgm.CRF(chains.graph, frozen=None),
        "real numbers": lambda: pgm.Linear("emit", sparse.csr_array(1j * xs[0])),
        "has a label": lambda: crf.fit(xs[:1], [{}]),
        "cannot freeze 'moves'": lambda: pgm.CRF(chains.graph, frozen="moves").fit(xs, ys),
        "no potential has the weights 'moves'": lambda: pgm.CRF(chains.graph, weights={"moves": np.eye(3)}).fit(xs, ys),
        r"'move': expected shape \(3, 3\)": lambda: pgm.CRF(chains.graph, weights={"move": [1]}).fit(xs, ys),
        "gives log Z": lambda: pgm.CRF(chains.graph, method="gibbs").fit(xs, ys),
        "optimizer=": lambda: crf.fit(xs, ys, optimizer="adam"),
        "l2=": lambda: pgm.CRF(chains.graph, l2=-1),
    }.items():
        with pytest.raises(pgm.Error, match=message):
            call()
    assert not crf.weights
