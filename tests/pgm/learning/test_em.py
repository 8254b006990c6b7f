import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgm


def hmm(length, states=3, symbols=4):
    g = pgm.FactorGraph()
    z, y = g.variable("z", states, length), g.variable("y", symbols, length)
    g.factor(z[0], potential=pgm.Conditional("start"))
    g.factor(z[:-1], z[1:], potential=pgm.Conditional("moves"))
    g.factor(z, y, potential=pgm.Conditional("emit"))
    return g


def factorial(length):
    g = pgm.FactorGraph()
    a, b, y = g.variable("a", 2, length), g.variable("b", 2, length), g.variable("y", 3, length)
    for chain in (a, b):
        g.factor(chain[0], potential=pgm.Conditional("start"))
        g.factor(chain[:-1], chain[1:], potential=pgm.Conditional("moves"))
    g.factor(a, b, y, potential=pgm.Conditional("emit"))
    return g


def rows(counts):
    return counts / counts.sum(-1, keepdims=True)


def test_one_step_on_unequal_sequences_with_a_gap_equals_enumeration():
    rng = np.random.default_rng(0)
    w = {"start": rows(rng.random(2)), "moves": rows(rng.random((2, 2))), "emit": rows(rng.random((2, 2, 3)))}
    sequences, counts, loss = [[0, -1, 2], [1], [2, 1]], {name: np.zeros_like(own) for name, own in w.items()}, 0
    for seen in sequences:
        paths = list(itertools.product(range(2), repeat=len(seen)))
        filled = list(itertools.product(*([symbol] if symbol >= 0 else range(3) for symbol in seen)))
        uses = [
            [("start", a[0]), ("start", b[0]), *(("moves", pair) for c in (a, b) for pair in itertools.pairwise(c))]
            + [("emit", cell) for cell in zip(a, b, y, strict=True)]
            for a, b, y in itertools.product(paths, paths, filled)
        ]
        joint = np.array([np.prod([w[name][cell] for name, cell in own]) for own in uses])
        loss -= np.log(joint.sum())
        for own, share in zip(uses, joint / joint.sum(), strict=True):
            for name, cell in own:
                counts[name][cell] += share
    ys = [{"y": np.ma.masked_less(own, 0)} for own in sequences]
    with pytest.warns(pgm.ConvergenceWarning):
        model = pgm.TiedTables(factorial, weights=w).fit([3, 1, 2], ys, max_iterations=1)
    assert model.history[0].loss == pytest.approx(loss)
    for name, own in counts.items():
        np.testing.assert_allclose(model.weights[name], rows(own))


@pytest.mark.parametrize("pseudocount", [0, 0.5])
def test_em_never_worsens_and_beats_the_true_tables(pseudocount):
    truth = {"start": np.eye(3)[0], "moves": rows(np.eye(3) * 8 + 1), "emit": rows(np.eye(3, 4) * 12 + 1)}
    ys = [{"y": own} for own in pgm.sample(hmm(60), 20, weights=truth, seed=0)["y"]]
    model = pgm.TiedTables(hmm, pseudocount=pseudocount).fit([60] * 20, ys)
    assert (np.diff([own.loss for own in model.history]) < 1e-9).all()
    assert sum(model.infer(60, y).log_z - pgm.infer(hmm(60), y, weights=truth).log_z for y in ys) > 0


def test_spare_states_get_valid_rows_and_structural_zeros_stay():
    left_to_right = rows(np.eye(4) + np.eye(4, k=1))
    ys = [{"y": [0, 0, 0, 1, 1]}, {"y": [0, 1]}, {"y": [1]}]
    for start, pseudocount in itertools.product([{}, {"moves": left_to_right, "start": np.eye(4)[0]}], [0, 1]):
        model = pgm.TiedTables(lambda n: hmm(n, 4, 5), weights=start, pseudocount=pseudocount).fit([5, 2, 1], ys)
        for name, table in model.weights.items():
            assert np.isfinite(table).all()
            np.testing.assert_allclose(table.sum(-1), 1)
            assert name not in start or not table[start[name] == 0].any()


def test_a_saved_model_samples_the_same(tmp_path):
    model = pgm.TiedTables(hmm, pseudocount=1).fit([3], [{"z": [0, 0, 1], "y": [3, 2, 2]}])
    np.testing.assert_allclose(model.weights["moves"], [[0.4, 0.4, 0.2], [1 / 3] * 3, [1 / 3] * 3])
    model.save(tmp_path / "hmm.npz")
    loaded = pgm.TiedTables.load(tmp_path / "hmm.npz", hmm)
    np.testing.assert_array_equal(*(own.sample(9, 5, seed=1)["y"] for own in (model, loaded)))


def test_a_file_of_format_version_1_still_opens():
    model = pgm.TiedTables.load(Path(__file__).with_name("tied-tables-version-1.npz"), hmm)
    assert model.pseudocount == 1
    np.testing.assert_allclose(model.weights["start"], [0.5, 0.25, 0.25])
    np.testing.assert_allclose(model.weights["moves"], rows(np.array([[2, 2, 1], [1, 1, 1], [1, 1, 1]])))
    np.testing.assert_allclose(model.weights["emit"], rows(np.array([[1, 1, 2, 2], [1, 1, 2, 1], [1, 1, 1, 1]])))


CASES = {"Level": ["Low", "High", "Low", "Medium", "Low"], "Alarm": [0, 1, 1, 0, 0]}


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda own: pd.DataFrame(own).to_dict("records")])
def test_counting_keeps_the_order_of_states(form, tmp_path):
    net = pgm.BayesNet("Level -> Alarm")
    net.variable("Level", ["High", "Medium", "Low"])
    pgm.write(pgm.fit_network(net, form(CASES | {"note": list("abcde")})), tmp_path / "net.bif")
    fitted = pgm.read(tmp_path / "net.bif")
    assert fitted["Level"].states == ("High", "Medium", "Low") and not net.tables
    np.testing.assert_allclose(fitted.tables["Level"], [0.2, 0.2, 0.6])
    np.testing.assert_allclose(fitted.tables["Alarm"], [[0, 1], [1, 0], [2 / 3, 1 / 3]])


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda own: pd.DataFrame(own).convert_dtypes()])
def test_missing_children_leave_the_closed_form(form):
    cases = {"Level": [*CASES["Level"], "High", "Low"], "Alarm": [*CASES["Alarm"], None, np.nan]}
    fitted = pgm.fit_network(pgm.BayesNet("Level -> Alarm"), form(cases), tolerance=1e-12)
    assert (fitted["Level"].states, fitted["Alarm"].states) == (("High", "Low", "Medium"), (0, 1))
    np.testing.assert_allclose(fitted.tables["Level"], np.array([2, 4, 1]) / 7)
    np.testing.assert_allclose(fitted.tables["Alarm"], [[0, 1], [2 / 3, 1 / 3], [1, 0]], atol=1e-6)


def test_pandas_columns_with_gaps_and_another_method():
    net, cases = pgm.BayesNet("A -> B"), {"A": [1, None, 0, 1, 0], "B": ["x", "y", None, "y", "x"]}
    nullable = {"A": pd.Series(cases["A"], dtype="Int64"), "B": pd.Series(cases["B"], dtype="string")}
    sweeps = []
    found = pgm.fit_network(net, nullable, method=pgm.LoopyBP(callback=lambda *sweep: sweeps.append(sweep)))
    np.testing.assert_allclose(found.tables["B"], pgm.fit_network(net, cases).tables["B"], atol=1e-6)
    assert sweeps


def test_bad_cases_are_named():
    net = pgm.BayesNet("Level -> Alarm")
    fitted = pgm.fit_network(net, CASES)
    for message, (model, cases) in {
        "no column for 'Alarm' and no node for 'alarm'": (net, {"Level": ["Low"], "alarm": [0]}),
        "one state for each case in the column 'Level'": (net, {"Level": np.eye(2), "Alarm": [0, 1]}),
        "one length": (net, {"Level": ["Low"], "Alarm": [0, 1]}),
        "'Alarm' is never observed": (net, {"Level": ["Low"]}),
        "no state 'Lowest'": (fitted, {"Level": ["Lowest"], "Alarm": [0]}),
        "case 1 has probability 0": (fitted, {"Level": ["Low", "High", None], "Alarm": [0, 0, 1]}),
    }.items():
        with pytest.raises(pgm.Error, match=message):
            pgm.fit_network(model, cases)
