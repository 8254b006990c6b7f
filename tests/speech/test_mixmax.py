"""The model's mathematics, against scipy, simulation and enumeration."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

import pgm
import speech
from speech.speakers import feature_kernels, kernels

FRONT_END = speech.FrontEnd(16000, "hann", 1024, 256, 8000.0, 8000.0, -60.0)
GAINS = np.array([0.0, -0.4])


def random_speaker(random, states):
    shape = states, FRONT_END.feature_count
    return speech.Speaker(
        "random",
        random.normal(size=shape),
        random.uniform(0.5, 2, shape),
        random.dirichlet(np.full(states, 3)),
        random.dirichlet(np.ones(states), states),
        FRONT_END,
        8000.0,
    )


@pytest.fixture
def speakers():
    random = np.random.default_rng(0)
    return [random_speaker(random, 3), random_speaker(random, 4)]


def random_frames(count, bins):
    return np.random.default_rng(1).normal(0.5, 0.8, (count, bins)).astype(np.float32)


def equation_3_17(frames, speakers):
    """(T, S_a, S_b)"""
    y, bins = frames[:, None, None].astype(float), frames.shape[1]
    a, b = (
        norm(np.expand_dims(s.means[:, :bins] + gain, axis), np.expand_dims(s.variances[:, :bins] ** 0.5, axis))
        for s, gain, axis in zip(speakers, GAINS, (1, 0), strict=True)
    )
    return np.logaddexp(a.logpdf(y) + b.logcdf(y), a.logcdf(y) + b.logpdf(y)).sum(axis=-1)


def every_state(speakers, frames):
    return [np.broadcast_to(np.arange(speaker.states), (frames, speaker.states)) for speaker in speakers]


@pytest.mark.parametrize("bins", [1, 7, 256, 513])
def test_likelihood_is_equation_3_17(speakers, bins):
    frames, order = random_frames(5, bins), np.array([4, 0, 2])
    states = [np.array([[2, 0], [1, 2], [0, 1]]), np.array([[3, 1, 0], [0, 1, 2], [2, 3, 1]])]
    values = speech.MixMax(frames, speakers, GAINS, weight=0.5).log_values(order, states)
    expected = equation_3_17(frames, speakers)[order[:, None, None], states[0][:, :, None], states[1][:, None]]
    np.testing.assert_allclose(values, 0.5 * expected, rtol=2e-5, atol=1e-4)


def test_likelihood_integrates_to_one(speakers):
    y = np.linspace(-12, 12, 2001)
    values = speech.MixMax(y[:, None], speakers, GAINS).log_values(np.arange(len(y)), every_state(speakers, len(y)))
    np.testing.assert_allclose(np.trapezoid(np.exp(values), y, axis=0), 1, atol=1e-4)


def test_likelihood_is_finite_far_from_every_state(speakers):
    frames = np.float32([[-1e4], [1e4]]).repeat(513, axis=1)
    assert np.isfinite(speech.MixMax(frames, speakers).log_values(np.arange(2), every_state(speakers, 2))).all()


def test_gains_may_change_from_frame_to_frame(speakers):
    frames, gains = random_frames(2, 9), np.array([[0, 0], GAINS])
    values = speech.MixMax(frames, speakers, gains).log_values(np.arange(2), every_state(speakers, 2))
    np.testing.assert_allclose(values[1], equation_3_17(frames, speakers)[1], atol=1e-3)


def test_expectations_match_simulated_maxima(speakers):
    y, random = 0.3, np.random.default_rng(2)
    draws = np.stack(
        [
            random.normal(s.means[1, 0] + gain, s.variances[1, 0] ** 0.5, 3_000_000)
            for s, gain in zip(speakers, GAINS, strict=True)
        ]
    )
    draws = draws[:, np.abs(draws.max(axis=0) - y) < 0.02]
    dominance, log_mask = speech.MixMax(np.array([[y]]), speakers, GAINS).expectations(
        slice(None), [np.array([[1]])] * 2
    )
    assert dominance[1].item() == pytest.approx(draws.argmax(axis=0).mean(), abs=0.01)
    np.testing.assert_allclose(y + log_mask.ravel(), draws.mean(axis=1), atol=0.02)


def test_mixmax_refuses_a_group_that_it_does_not_fit(speakers):
    g = pgm.FactorGraph()
    with pytest.raises(pgm.ModelError, match=r"\(3, 4\) states"):
        g.factor(g.variable("a", 5, 2), g.variable("b", 4, 2), potential=speech.MixMax(random_frames(2, 3), speakers))


FRAMES = random_frames(3, 5)


def paths_of(speaker, moves=True):
    """Every path through three frames, and its probability."""
    paths = np.array(list(itertools.product(range(speaker.states), repeat=len(FRAMES))))
    steps = speaker.transitions[paths[:, :-1], paths[:, 1:]] if moves else speaker.prior[paths[:, 1:]]
    return paths, speaker.prior[paths[:, 0]] * steps.prod(axis=1)


def enumerated(speakers, moves=True, leave_out=None):
    """Both talkers' paths, and the posterior of each pair of them."""
    (a, p_a), (b, p_b) = (paths_of(speaker, moves) for speaker in speakers)
    joint, likelihood = np.outer(p_a, p_b).astype(float), np.exp(equation_3_17(FRAMES, speakers))
    for t in set(range(len(FRAMES))) - {leave_out}:
        joint *= likelihood[t][np.ix_(a[:, t], b[:, t])]
    return a, b, joint / joint.sum()


def pair_marginal(a, b, joint, t):
    return np.eye(3)[a[:, t]].T @ joint @ np.eye(4)[b[:, t]]


def beliefs_of(speakers, inference, leave_one_out=False):
    graph = speech.factorial_hmm(FRAMES, speakers, GAINS, weight=1)
    return speech.TalkerBeliefs(graph, [graph["talker0"], graph["talker1"]], inference, leave_one_out=leave_one_out)


def as_tables(beliefs):
    (a, b), weights = beliefs.likeliest(32)
    tables = np.zeros((len(FRAMES), 3, 4))
    tables[np.arange(len(FRAMES))[:, None], a, b] = weights
    return tables


@pytest.mark.parametrize(("inference", "leave_one_out"), [("exact", False), ("exact", True), ("prior", False)])
def test_posteriors_equal_enumeration(speakers, inference, leave_one_out):
    expected = [
        pair_marginal(*enumerated(speakers, inference != "prior", t if leave_one_out else None), t) for t in range(3)
    ]
    np.testing.assert_allclose(as_tables(beliefs_of(speakers, inference, leave_one_out)), expected, atol=1e-4)


def test_one_pass_is_algorithm_4_1(speakers):
    likelihood = np.exp(equation_3_17(FRAMES, speakers))
    marginals = []
    for speaker, averaged in zip(
        speakers, (likelihood @ speakers[1].prior, speakers[0].prior @ likelihood), strict=True
    ):
        paths, weights = paths_of(speaker)
        weights = weights * averaged[np.arange(3), paths].prod(axis=1)
        marginals.append(np.einsum("p,pts->ts", weights / weights.sum(), np.eye(speaker.states)[paths]))
    expected = marginals[0][:, :, None] * marginals[1][:, None]
    beliefs = beliefs_of(speakers, "one-pass")
    np.testing.assert_allclose(as_tables(beliefs), expected, atol=1e-4)
    two_largest = np.sort(expected.reshape(3, -1))[:, :-3:-1]
    np.testing.assert_allclose(beliefs.likeliest(2)[1], two_largest / two_largest.sum(1, keepdims=True), atol=1e-4)


def test_best_path_equals_enumeration(speakers):
    a, b, joint = enumerated(speakers)
    i, j = np.unravel_index(joint.argmax(), joint.shape)
    np.testing.assert_array_equal(beliefs_of(speakers, "exact").best_path(), [a[i], b[j]])


def test_soft_mask_is_equation_3_20(speakers):
    beliefs = beliefs_of(speakers, "exact")
    expected = np.zeros((2, *FRAMES.shape))
    for (t, i, j), weight in np.ndenumerate(as_tables(beliefs)):
        means = [speakers[0].means[i, :5] + GAINS[0], speakers[1].means[j, :5] + GAINS[1]]
        for k, state in enumerate((i, j)):
            variance = speakers[k].variances[state, :5]
            drawn = (variance * FRAMES[t] + 0.1 * means[k]) / (variance + 0.1)
            expected[k, t] += weight * np.where(means[k] > means[1 - k], drawn, means[k])
    masks = speech.RECONSTRUCTIONS["soft-mask"](FRAMES, speakers, GAINS, beliefs)
    np.testing.assert_allclose(np.log(masks) + FRAMES, expected, atol=1e-4)


def chain_without_own_frame(speaker, likelihood):
    """(T, S): forward times backward message of one chain, each row normalised."""
    forward, backward = [speaker.prior], [np.ones(speaker.states)]
    for earlier, later in zip(likelihood[:-1], likelihood[:0:-1], strict=True):
        forward.append((forward[-1] * earlier) @ speaker.transitions)
        backward.insert(0, speaker.transitions @ (backward[0] * later))
    return normalised(np.array(forward) * backward)


def normalised(tables):
    return tables / tables.sum(axis=tuple(range(1, tables.ndim)), keepdims=True)


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_lbp_is_equations_4_15_and_4_16(speakers, leave_one_out):
    likelihood, b = np.exp(equation_3_17(FRAMES, speakers)), np.ones((3, 4))
    for _ in range(100):
        a = chain_without_own_frame(speakers[0], np.einsum("tij,tj->ti", likelihood, b))
        b = chain_without_own_frame(speakers[1], np.einsum("tij,ti->tj", likelihood, a))
    expected = normalised(a[:, :, None] * b[:, None] * (1 if leave_one_out else likelihood))
    np.testing.assert_allclose(as_tables(beliefs_of(speakers, "lbp", leave_one_out)), expected, atol=1e-3)


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_smf_iterates_on_expected_log_likelihoods(speakers, leave_one_out):
    log_likelihood, b = equation_3_17(FRAMES, speakers), np.tile(speakers[1].prior, (3, 1))
    for _ in range(100):
        seen = np.exp(np.einsum("tij,tj->ti", log_likelihood, b))
        a = normalised((a_unseen := chain_without_own_frame(speakers[0], seen)) * seen)
        seen = np.exp(np.einsum("tij,ti->tj", log_likelihood, a))
        b = normalised((b_unseen := chain_without_own_frame(speakers[1], seen)) * seen)
    expected = np.einsum("ti,tj->tij", *((a_unseen, b_unseen) if leave_one_out else (a, b)))
    np.testing.assert_allclose(as_tables(beliefs_of(speakers, "smf", leave_one_out)), expected, atol=2e-3)


def test_one_pass_with_leave_one_out_drops_each_frames_averaged_likelihood(speakers):
    likelihood = np.exp(equation_3_17(FRAMES, speakers))
    a = chain_without_own_frame(speakers[0], likelihood @ speakers[1].prior)
    b = chain_without_own_frame(speakers[1], speakers[0].prior @ likelihood)
    np.testing.assert_allclose(as_tables(beliefs_of(speakers, "one-pass", True)), a[:, :, None] * b[:, None], atol=1e-4)


def equations_3_18_and_3_19(speakers):
    """Each talker's chance of dominating and expected log magnitude, both (K, T, S_a, S_b, F)."""
    y = FRAMES[:, None, None].astype(float)
    a, b = (
        norm(np.expand_dims(s.means[:, :5] + gain, axis), np.expand_dims(s.variances[:, :5] ** 0.5, axis))
        for s, gain, axis in zip(speakers, GAINS, (1, 0), strict=True)
    )
    dominance = np.stack([a.pdf(y) * b.cdf(y), a.cdf(y) * b.pdf(y)])
    dominance /= dominance.sum(axis=0)
    masked = np.stack(np.broadcast_arrays(*(x.mean() - x.var() * x.pdf(y) / x.cdf(y) for x in (a, b))))
    return dominance, dominance * y + (1 - dominance) * masked


@pytest.mark.parametrize("name", ["mmse", "blend", "map"])
def test_reconstructions_are_equations_3_3_and_3_4(speakers, name):
    a, b, joint = enumerated(speakers)
    weights = [pair_marginal(a, b, 1.0 * (joint == joint.max()) if name == "map" else joint, t) for t in range(3)]
    dominance, estimate = np.einsum("tij,nktijf->nktf", weights, equations_3_18_and_3_19(speakers))
    expected = (np.exp(estimate - FRAMES) + dominance) / 2 if name == "blend" else np.exp(estimate - FRAMES)
    masks = speech.RECONSTRUCTIONS[name](FRAMES, speakers, GAINS, beliefs_of(speakers, "exact"))
    np.testing.assert_allclose(masks, expected, atol=1e-4)


def test_the_kernels_mean_the_same_uncompiled(speakers, monkeypatch):
    def results():
        potential, states = speech.MixMax(FRAMES, (speakers * 2)[:3]), every_state((speakers * 2)[:3], 3)
        (features,) = speech.state_features("trans", FRAMES, speakers, GAINS, 0)
        weights = {features.name: np.ones(features.weight_shape((3,)))}
        g = pgm.FactorGraph()
        g.factor(g.variable("a", 3, shape=3), potential=features)
        messages = potential.messages(np.arange(3), states, [np.zeros(own.shape) for own in states], False)
        return [*messages, potential.log_values(np.arange(3), states), pgm.infer(g, weights=weights).marginal("a")]

    compiled = results()
    for module in (kernels, feature_kernels):
        for name, own in list(vars(module).items()):
            monkeypatch.setattr(module, name, getattr(own, "py_func", own))
    for plain, expected in zip(results(), compiled, strict=True):
        np.testing.assert_allclose(plain, expected, atol=1e-4)
