"""Checks of an engine or a potential against enumeration, on seeded random graphs. They raise AssertionError."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.testing import assert_allclose

from pgm.errors import ImpossibleEvidence, ModelError
from pgm.inference.api import decode, infer, sample
from pgm.inference.engine import Engine
from pgm.inference.posterior import Posterior
from pgm.model.graph import FactorGraph
from pgm.model.variables import Key, Variable
from pgm.potentials.base import Floats, Potential, along

SAMPLES = 1000
SAMPLING_ERROR = 0.1  # by Hoeffding's bound, a right sampler misses a marginal by this once in 2e8


class Case(NamedTuple):
    graph: FactorGraph
    evidence: dict[Key, Any]


def random_case(seed: int, tree: bool = False, zeros: float = 0.1, spread: float = 1.0) -> Case:
    """A graph small enough to enumerate, with arrays, tied and per-factor tables, and evidence that may be impossible.

    `zeros` is the share of hard zeros, and `spread` the standard deviation of the log values.
    """
    rng, graph = np.random.default_rng(seed), FactorGraph()
    arrays = [
        graph.variable(f"v{n}", int(rng.choice([1, 2, 2, 3, 3, 4])), shape=int(rng.integers(1, 4)) if n < 2 else ())
        for n in range(rng.integers(1, 6))
    ]
    singles = [single for array in arrays for single in array.reshape(-1)]

    def add(*scope: Variable) -> None:
        group_shape = np.broadcast_shapes(*(variable.shape for variable in scope)) if rng.random() < 0.5 else ()
        logs = spread * rng.normal(size=group_shape + tuple(variable.cardinality for variable in scope))
        logs[rng.random(logs.shape) < zeros * (logs.size > 1)] = -np.inf
        if rng.random() < 0.5 and abs(logs[logs > -np.inf]).max(initial=0) < 700:
            graph.factor(*scope, table=np.exp(logs))
        else:
            graph.factor(*scope, log_table=logs)

    for array in arrays:
        if array.shape:
            add(array[:-1], array[1:])
        for _ in range(rng.integers(3)):
            add(array)
    if tree:
        joined, waiting = list(arrays[0]), arrays[1:]
        while waiting:
            new = waiting[: rng.integers(1, 3)]
            scope = [joined[rng.integers(len(joined))], *(array.reshape(-1)[0] for array in new)]
            add(*(scope[slot] for slot in rng.permutation(len(scope))))
            joined, waiting = joined + [single for array in new for single in array.reshape(-1)], waiting[len(new) :]
    else:
        for _ in range(rng.integers(7)):
            add(*(singles[n] for n in rng.permutation(len(singles))[: rng.integers(1, 5)]))
        if len(arrays) > 2:
            add(arrays[0], arrays[2])
    return Case(graph, {v: int(rng.integers(v.cardinality)) for v in singles if rng.random() < 0.15})


@contextmanager
def _noting(note: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(note)
        raise


def _require(holds: bool, claim: str) -> None:
    if not holds:
        raise AssertionError(f"expected that {claim}")


def check_engine(
    engine: Engine | str | Callable[[FactorGraph], Engine],
    exact_on: Literal["all", "trees", "none"] = "none",
    cases: int = 60,
    tolerance: float = 1e-9,
) -> None:
    """Check that an engine keeps the protocol's promises, and the ones that its results make.

    Marginals must be distributions that respect the evidence; bounds must bound; a result that calls itself exact must
    be so, as must all results on the graphs that `exact_on` names; and only impossible evidence may be called so.
    `engine` may be a function from a graph to an engine, for settings that hold handles.
    """
    if exact_on not in ("all", "trees", "none"):
        raise ModelError(f'expected exact_on= to be "all", "trees" or "none", got {exact_on!r}')
    if isinstance(engine, type):
        raise ModelError(f"expected an engine with its settings, such as {engine.__name__}(), got the class")
    if cases < 1:
        raise ModelError(f"expected at least 1 case, got {cases!r}")
    for seed in range(cases):
        options: dict[str, Any] = {
            "tree": seed % 2 == 1,
            "zeros": 0.1 * (seed % 3),
            "spread": 300 if seed % 5 == 4 else 1,
        }
        with _noting(f"in pgm.testing.random_case({seed}, **{options})"):
            case = random_case(seed, **options)
            must_be_exact = exact_on == "all" or (exact_on == "trees" and options["tree"])
            check_case(case, engine(case.graph) if callable(engine) else engine, must_be_exact, tolerance)


def check_case(case: Case, engine: Engine | str, exact: bool, tolerance: float = 1e-9, **keywords: Any) -> None:
    """`check_engine` on one graph. `keywords` go to `infer`, `decode` and `sample`."""
    graph, evidence = case
    try:
        truth = infer(graph, evidence, method="enumerate")
    except ImpossibleEvidence:
        truth = None
    try:
        post = infer(graph, evidence, method=engine, **keywords)
    except ImpossibleEvidence:
        _require(truth is None, "evidence called impossible is impossible")
        return
    exact = exact or post.exact
    _require(truth is not None or not exact, "impossible evidence raises ImpossibleEvidence")
    for variable in graph.variables:
        _check_distribution(post.marginal(variable), 1, tolerance)
    for key, state in evidence.items():
        assert_allclose(post.marginal(key)[state], 1, atol=tolerance, err_msg="an observed variable is one-hot")
    _require((post.log_z is None) == (post.log_z_kind is None), "log_z is None exactly when log_z_kind is")
    if truth is None:
        return
    _check_log_z(post, truth, exact, tolerance)
    queries: list[tuple[Any, Any]] = [(variable, None) for variable in graph.variables]
    for key, without in queries + [(group, without) for group in graph.groups for without in (None, group)]:
        try:
            marginal = post.marginal(key, without=without)
        except ModelError:  # an engine may decline a query on factors
            _require(not isinstance(key, Variable), "every variable has a marginal")
            continue
        _check_distribution(marginal, marginal.ndim - len(key.shape), tolerance)
        if exact:
            expected = truth.marginal(key, without=without)
            assert_allclose(marginal, expected, rtol=0, atol=tolerance, err_msg=f"{key}, without {without}")
    if type(post.engine).decode is not Engine.decode:
        _check_decoding(case, engine, exact, tolerance, keywords)
    if type(post.engine).sample is not Engine.sample:
        _check_sampling(case, engine, truth if exact else None, keywords)


def _check_distribution(marginal: Floats, arity: int, tolerance: float) -> None:
    _require(bool((marginal >= 0).all()), "marginals are numbers of at least 0")
    assert_allclose(marginal.sum(tuple(range(-arity, 0))), 1, rtol=0, atol=tolerance, err_msg="marginals sum to 1")


def _check_log_z(post: Posterior, truth: Posterior, exact: bool, tolerance: float) -> None:
    if post.log_z is not None and truth.log_z is not None:
        excess = (post.log_z - truth.log_z) / (1 + abs(truth.log_z))
        kind = "exact" if exact else post.log_z_kind
        holds = {"exact": abs(excess) <= tolerance, "lower": excess <= tolerance, "upper": excess >= -tolerance}
        claim = f"log Z, {post.log_z}, is {kind} beside the true {truth.log_z}"
        _require(bool(np.isfinite(excess) and holds.get(str(kind), True)), claim)


def _check_decoding(case: Case, engine: Engine | str, exact: bool, tolerance: float, keywords: dict[str, Any]) -> None:
    graph, evidence = case
    best, optimum = decode(graph, evidence, method=engine, **keywords), decode(graph, evidence, method="enumerate")
    _require(all(best[variable] == state for variable, state in evidence.items()), "decoding keeps the evidence")
    _require(best.log_score > -np.inf, "the decoded assignment is possible")
    score = decode(graph, dict(best), method="enumerate").log_score
    assert_allclose(best.log_score, score, rtol=tolerance, atol=tolerance, err_msg="log_score is the assignment's")
    if exact or best.exact:
        assert_allclose(score, optimum.log_score, rtol=tolerance, atol=tolerance, err_msg="the assignment is the best")


def _check_sampling(case: Case, engine: Engine | str, truth: Posterior | None, keywords: dict[str, Any]) -> None:
    graph, evidence = case
    samples = sample(graph, SAMPLES, evidence, seed=0, method=engine, **keywords)
    _require(all(np.all(samples[key] == state) for key, state in evidence.items()), "samples keep the evidence")
    last: dict[Key, Any] = {variable: samples[variable][-1] for variable in graph.variables}
    try:
        decode(graph, last, method="enumerate")
    except ImpossibleEvidence:
        _require(False, "every sample is possible")
    if truth is not None:
        for variable in graph.variables:
            shares = np.stack([(samples[variable] == state).mean(0) for state in variable.states], -1)
            assert_allclose(
                shares, truth.marginal(variable), rtol=0, atol=SAMPLING_ERROR, err_msg=f"samples of {variable}"
            )


def check_potential(
    potential: Potential,
    cardinalities: Sequence[int],
    factors: int | Sequence[int] = 1,
    seed: int = 0,
    tolerance: float = 1e-9,
) -> None:
    """Check a potential, for a group of `factors` factors or of that shape, against its own whole table.

    Its values must not depend on how they are batched, and its optional methods must agree with them, on subsets of
    the factors and states and with hard zeros among the inputs. Messages declared approximate are not compared.
    """
    if not isinstance(potential, Potential):
        raise ModelError(f"expected an instance of a subclass of pgm.Potential, got {potential!r:.80}")
    shape = tuple(factors) if isinstance(factors, Sequence) else (factors,)
    if (factors := math.prod(shape)) < 1:
        raise ModelError(f"expected at least 1 factor, got shape {shape}")
    rng, arity, everyone = np.random.default_rng(seed), len(cardinalities), np.arange(factors)
    potential.check(shape, tuple(cardinalities))
    whole = np.asarray(potential.log_values(everyone, [np.tile(np.arange(n), (factors, 1)) for n in cardinalities]))
    _require(whole.shape == (factors, *cardinalities), f"log_values is shaped {(factors, *cardinalities)}")
    _require(bool((whole < np.inf).all()), "log_values holds no NaN and no +inf")
    _require(not potential.tied or bool((whole == whole[0]).all()), "a tied potential is the same for every factor")

    def agree(found: Floats, expected: Floats, what: str) -> None:
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=what)

    for trial in range(12):
        rows = rng.permutation(factors)[: rng.integers(1, factors + 1)]
        states = [np.tile(np.arange(n), (len(rows), 1)) for n in cardinalities]
        if trial % 2:
            states = [rng.permuted(own, axis=1)[:, : rng.integers(1, own.shape[1] + 1)] for own in states]
        table = whole[(rows.reshape(-1, *(1,) * arity), *(along(own, slot, arity) for slot, own in enumerate(states)))]
        agree(potential.log_values(rows, states), table, "log_values on some factors and states")
        incoming = [rng.normal(size=own.shape) * (1, 5, 500)[trial % 3] for own in states]
        for logs in incoming:
            logs[:, 1:][rng.random(logs[:, 1:].shape) < 0.2] = -np.inf
            logs -= logs.max(1, keepdims=True)
        beliefs = [np.exp(logs) / np.exp(logs).sum(1, keepdims=True) for logs in incoming]
        if not potential.approximate_messages and (best := potential.top(rows, states, incoming, 1)) is not None:
            joint = table + sum(along(logs, slot, arity) for slot, logs in enumerate(incoming))
            flat, chosen = joint.reshape(len(rows), -1), joint[(np.arange(len(rows)), *best[0][:, 0].T)]
            agree(chosen, flat.max(1), "the joint states of top")
            agree(best[1][:, 0], np.exp(chosen - np.logaddexp.reduce(flat, 1)), "the probabilities of top")
        for slot in range(arity):
            others = [other for other in range(arity) if other != slot]
            axes = tuple(1 + other for other in others)
            terms = table + sum(along(incoming[other], other, arity) for other in others)
            for maximise, fold in ((False, np.logaddexp), (True, np.maximum)):
                messages = potential.messages(rows, states, [logs.copy() for logs in incoming], maximise)
                if messages is not None and not potential.approximate_messages:
                    agree(messages[slot], fold.reduce(terms, axes), f"messages to slot {slot}, maximise={maximise}")
            if (found := potential.expected_log(rows, states, beliefs, slot)) is not None:
                weights, possible = np.ones(table.shape), np.ones(table.shape, np.bool_)
                for other in others:
                    weights, possible = (
                        weights * along(beliefs[other], other, arity),
                        possible & along(beliefs[other] > 0, other, arity),
                    )
                finite = (weights * np.where(table > -np.inf, table, 0)).sum(axes)
                agree(
                    found,
                    np.where((possible & (table == -np.inf)).any(axes), -np.inf, finite),
                    f"expected_log of slot {slot}",
                )
