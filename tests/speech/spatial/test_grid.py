"""The 2D-HMM's decoder, against enumeration and against the slides' recursions written out."""

from itertools import pairwise, product

import numpy as np
import pytest

import pgm
from speech.models import meeting, turns
from speech.models.hmm2d import two_dimensional_hmm
from speech.spatial.grid import BAND_FRAMES, INFERENCES, Transitions, Turns, decoder, in_cells

TRANSITIONS = Transitions.trained("paper", 2)


def likelihoods(bins, frames, seed=0):
    return np.random.default_rng(seed).normal(size=(bins, 3, frames)) * 2


def chain_by_enumeration(logs, moves):
    marginals = np.zeros_like(logs)
    for path in product(range(3), repeat=len(logs)):
        weight = TRANSITIONS.prior[path[0]] * np.prod([moves[step] for step in pairwise(path)])
        marginals[range(len(logs)), path] += weight * np.exp(logs[range(len(logs)), path].sum())
    return marginals / marginals.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("inference", ["turbo", "time"])
def test_a_single_row_is_a_markov_chain(inference):
    logs = likelihoods(1, 6)
    posterior = decoder(TRANSITIONS, inference, 1.0)(logs)
    np.testing.assert_allclose(posterior[0].T, chain_by_enumeration(logs[0].T, TRANSITIONS.time), atol=1e-12)


@pytest.mark.parametrize("inference", ["turbo", "frequency"])
def test_a_single_column_is_a_markov_chain(inference):
    logs = likelihoods(6, 1)
    posterior = decoder(TRANSITIONS, inference, 1.0)(logs)
    np.testing.assert_allclose(posterior[..., 0], chain_by_enumeration(logs[..., 0], TRANSITIONS.frequency), atol=1e-12)


def extrinsic(evidence, moves):
    pi, alpha, beta = TRANSITIONS.prior, np.empty_like(evidence), np.ones_like(evidence)
    alpha[0] = pi
    for n in range(1, len(evidence)):
        alpha[n] = moves.T @ (alpha[n - 1] * evidence[n - 1])
        alpha[n] /= alpha[n].sum()
    for n in reversed(range(len(evidence) - 1)):
        beta[n] = moves @ (beta[n + 1] * evidence[n + 1])
        beta[n] /= beta[n].sum()
    return alpha / pi * beta


def turbo_by_hand(sweeps, inference, scale):
    """The posterior after each sweep, each of which has likelihoods of its own, as in EM."""
    u_h = u_v = 1.0
    for logs in sweeps:
        o = np.exp(logs).swapaxes(1, 2)
        if inference in ("turbo", "time"):
            u_h = np.stack([extrinsic(row, TRANSITIONS.time) for row in o * u_v]) ** scale
        if inference in ("turbo", "frequency"):
            columns = (o * u_h).swapaxes(0, 1)
            u_v = np.stack([extrinsic(column, TRANSITIONS.frequency) for column in columns], axis=1) ** scale
        gamma = TRANSITIONS.prior * o * u_h * u_v
        yield (gamma / gamma.sum(axis=2, keepdims=True)).swapaxes(1, 2)


@pytest.mark.parametrize("inference", INFERENCES)
@pytest.mark.parametrize("scale", [1.0, 0.6])
@pytest.mark.parametrize("shape", [(2, 2), (5, 7)])
def test_sweeps_equal_the_written_out_recursions(inference, scale, shape):
    sweeps, sweep = [likelihoods(*shape, seed) for seed in range(4)], decoder(TRANSITIONS, inference, scale)
    for logs, expected in zip(sweeps, turbo_by_hand(sweeps, inference, scale), strict=True):
        np.testing.assert_allclose(sweep(logs), expected, atol=1e-12)


def test_a_long_grid_shows_no_seam_between_its_bands():
    sweeps, sweep = [likelihoods(4, 2 * BAND_FRAMES + 5, seed) for seed in range(2)], decoder(TRANSITIONS, "turbo", 1)
    for logs, expected in zip(sweeps, turbo_by_hand(sweeps, "turbo", 1), strict=True):
        np.testing.assert_allclose(sweep(logs), expected, atol=1e-4)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("talkers", range(1, 9))
def test_both_directions_keep_the_prior(preset, talkers):
    transitions = Transitions.trained(preset, talkers)
    for moves in (transitions.time, transitions.frequency):
        assert (moves > 0).all() and (moves.diagonal() > transitions.prior).all()
        np.testing.assert_allclose(moves.sum(axis=1), 1)
        np.testing.assert_allclose(transitions.prior @ moves, transitions.prior)


def test_the_graph_of_places_and_turns_equals_its_definition_by_enumeration():
    rng, prior = np.random.default_rng(0), TRANSITIONS.prior
    logs, loud = rng.normal(size=(2, 2, 3)), np.array([2, 1])
    evidence = np.hstack([np.log(rng.dirichlet([200] * 3, 2)), 0.01 * rng.normal(size=(2, 2))])
    weights = np.zeros((3,) * 4 + (2,) * 4)
    for states in np.ndindex(weights.shape):
        x, speaks = np.reshape(states[:4], (2, 2)), np.reshape(states[4:], (2, 2))
        counts, likeness = speaks.sum(axis=1), evidence[:, 3:]
        weight = np.prod(prior[x] * np.exp(np.take_along_axis(logs, x[..., None], axis=2)[..., 0]))
        weight *= np.prod(TRANSITIONS.time[*x] / prior[x[1]]) * np.prod(TRANSITIONS.frequency[*x.T] / prior[x[:, 1]])
        weight *= meeting.OUT_OF_TURN ** np.sum((x > 0) & (np.take_along_axis(speaks, x - 1, axis=1) == 0))
        voices = np.where(counts == 1, (likeness * speaks).sum(axis=1) - likeness.max(axis=1), 0)
        stays = np.where(speaks[0] == speaks[1], 1 - turns.SWITCH, turns.SWITCH)
        heard = evidence[[0, 1], counts].sum() + turns.VOICE_WEIGHT * voices.sum() + np.log(stays).sum()
        prices = np.interp(np.exp(evidence[:, 2]), [0, 1], [meeting.SHARING_COST, meeting.CROWDED_COST])
        weights[states] = weight * np.exp(meeting.TURN_WEIGHT * heard - (prices * loud) @ np.log(counts.clip(1)))
    posterior = pgm.infer(meeting.with_turns(two_dimensional_hmm(logs, *TRANSITIONS), evidence, loud))
    weights /= weights.sum()
    np.testing.assert_allclose(posterior.marginal("x")[0, 1], weights.sum(axis=(0, 2, 3, 4, 5, 6, 7)), atol=1e-6)
    np.testing.assert_allclose(posterior.marginal("speaks")[1, 0], weights.sum(axis=(0, 1, 2, 3, 4, 5, 7)), atol=1e-6)


@pytest.mark.parametrize("inference", INFERENCES)
def test_a_voice_decides_between_two_talkers_whose_places_are_alike(inference):
    logs, is_first = np.zeros((30, 3, 40)), np.arange(40) < 20
    logs[:, 0] = -10
    evidence = np.column_stack([np.tile(np.log([0.01, 0.98, 0.01]), (40, 1)), is_first, ~is_first])
    decode = decoder(TRANSITIONS, inference, 0.5, Turns(evidence, np.full(40, 30)))
    posterior = [decode(logs) for _ in range(2)][-1]
    assert np.where(is_first, posterior[:, 1], posterior[:, 2]).min() > 0.85


def test_cells_of_one_bin_change_nothing_and_wider_ones_keep_each_slots_own_evidence():
    logs, starts = likelihoods(6, 5), np.array([0, 1, 3])
    whole = decoder(TRANSITIONS, "turbo", 1)(logs)
    np.testing.assert_allclose(in_cells(decoder(TRANSITIONS, "turbo", 1), np.arange(6))(logs), whole, atol=1e-12)
    alone = np.exp(logs) * TRANSITIONS.prior[:, None]
    found = in_cells(decoder(TRANSITIONS, "prior", 1), starts)(logs)
    np.testing.assert_allclose(found, alone / alone.sum(axis=1, keepdims=True), atol=1e-12)
