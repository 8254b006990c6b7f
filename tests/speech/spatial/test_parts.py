"""The observation models, the locator and the beamformers, each against an answer known otherwise."""

import numpy as np
import pytest
from scipy import linalg, special, stats

from speech.audio.blocks import Framing
from speech.audio.framing import Cutter, Joiner
from speech.audio.stft import stft_for
from speech.spatial import beamformers, demixing, watson
from speech.spatial.levels import TALKER_SNR, LevelMeter, talker_log_ratio
from speech.spatial.location import Locator
from speech.spatial.memory import Memory

STFT = stft_for(16000, 0.032, 4)


def blocks_of(samples, frames, stft=STFT, **settings):
    cutter = Cutter(Framing(stft, frames, 4, 2, **{"centred": True} | settings), samples.shape[1], stft.sample_rate)
    return list(cutter.whole(np.array_split(samples, 7)))


def gaussian(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


@pytest.mark.parametrize("length", [1, 799, 800, 12345])
@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("lead_in", [0, 700])
def test_joining_inverts_cutting(length, rate, lead_in):
    samples, stft = np.random.default_rng(0).normal(size=(length, 2)), stft_for(rate, 0.05, 3)
    joiner, blocks = Joiner(stft, 2, lead_in), blocks_of(samples, 3, stft, lead_in=lead_in, centred=False)
    parts = [joiner.add(block.spectra[:, block.kept], lead_in + length) for block in blocks]
    np.testing.assert_allclose(np.concatenate(parts, axis=1), samples.T, atol=1e-5)
    assert [block for block in blocks if block.is_last] == blocks[-1:]


@pytest.mark.parametrize("channels", [2, 6])
def test_the_level_model_is_a_ratio_of_gamma_densities(channels):
    levels = np.array([0.1, 1, 3, 20])
    talker, noise = (stats.gamma.logpdf(levels, channels, scale=mean / channels) for mean in (1 + TALKER_SNR, 1))
    np.testing.assert_allclose(talker_log_ratio(levels, channels), talker - noise)


@pytest.mark.parametrize("channels", [2, 4, 16])
def test_the_watson_normaliser_is_kummers_function(channels):
    assert watson.log_normaliser(channels, 20.0) == pytest.approx(np.log(special.hyp1f1(1, channels, 20.0)))


def test_a_plane_wave_has_one_normalised_direction_at_all_frequencies():
    frequencies, spacing = np.array([[100.0], [1000], [8000]]), 0.02
    directions = watson.normalised(np.exp(-2j * np.pi * frequencies * [0, spacing / 343]), frequencies, spacing)
    np.testing.assert_allclose(directions, np.tile([1, -1j], (3, 1)) / np.sqrt(2), atol=1e-12)


def test_the_noise_is_found_under_speech_and_digital_silence(talk):
    noise = np.random.default_rng(0).normal(size=(8 * 16000, 2)) * 0.01 @ [[1, 0.8], [0, 0.6]]
    (block,) = blocks_of(np.pad(noise + talk(1, 8).T * 0.1, ((32000, 0), (0, 0))), 1000, stride=2)
    # Quiet slots understate the noise.
    np.testing.assert_allclose(
        np.median(LevelMeter(STFT).measure(block).noise.covariance.real, 0) * 1e4, [[1, 0.8], [0.8, 1]], rtol=0.5
    )


@pytest.mark.parametrize(("diameter", "tolerance"), [(0.02, 0.1), (0.2, 0.2), (1.5, 0.2)])
def test_the_talkers_delays_are_found_however_the_phases_wrap(talk, record, matched, diameter, tolerance):
    mixture, _, delays = record(talk(3, 4), 4, diameter)
    (block,) = blocks_of(mixture, 1000, stride=2)
    locator = Locator(3, block.framing.frequencies, None, online=False)
    locator.observe(block, LevelMeter(STFT).measure(block))
    expected, found = (16000 * (own - own[:, :1]) for own in (delays, locator.places.delays))
    np.testing.assert_allclose(matched(expected, found), expected, atol=tolerance)


def test_gev_is_the_principal_generalised_eigenvector_scaled_to_the_microphone(monkeypatch):
    monkeypatch.setattr(beamformers, "LEAST_GAIN", 1.0)
    rng = np.random.default_rng(0)
    x, shares = gaussian(rng, 3, 50), rng.dirichlet(np.ones(3), 50).T
    outputs = beamformers.gev(x[None], shares[None], np.array([0, 2]), np.zeros((1, 3, 3, 3), complex))[0]
    for output, share, microphone in zip(outputs, shares[1:], (0, 2), strict=True):
        own, rest = (x * share) @ x.conj().T, (x * (1 - share)) @ x.conj().T
        v = linalg.eigh(own, rest)[1][:, -1]
        w = v * (rest @ v)[microphone].conj() / (v.conj() @ rest @ v)
        np.testing.assert_allclose(output, w.conj() @ x, atol=1e-4)


def test_the_wiener_filter_recovers_talkers_who_take_turns():
    rng = np.random.default_rng(0)
    shares = np.eye(3)[rng.integers(1, 3, 200)].T
    signals, steering = gaussian(rng, 2, 200) * shares[1:], gaussian(rng, 3, 2)
    outputs, masks = beamformers.wiener(
        (steering @ signals)[None], shares[None], np.array([0, 0]), slice(200), Memory()
    )
    np.testing.assert_allclose((outputs * masks)[0], steering[0, :, None] * signals, atol=1e-2)


def test_the_filter_for_each_slot_is_the_gaussian_posterior_mean(monkeypatch):
    monkeypatch.setattr(beamformers, "VARYING_LOADING", 0.0)
    rng, microphones = np.random.default_rng(0), [0, 2, 0, 1]
    x, powers, roots = gaussian(rng, 3, 20), rng.uniform(1, 5, (4, 20)), gaussian(rng, 4, 3, 3)
    shapes, noise = roots @ roots.conj().swapaxes(1, 2), np.eye(3) + 0j
    found = beamformers.varying_wiener(
        x[None], powers[None], noise[None], np.array(microphones), slice(0), 1e9 * shapes[None]
    )
    shapes /= shapes[range(4), microphones, microphones][:, None, None]
    for frame in range(20):
        own = powers[:, frame, None, None] * shapes
        means = own @ np.linalg.solve(own.sum(axis=0) + noise, x[:, frame])
        np.testing.assert_allclose(found[0, :, frame], means[range(4), microphones], atol=2e-3)


def test_demixing_undoes_a_mixture_with_echoes_from_a_poor_guess():
    rng, kept, memory = np.random.default_rng(0), slice(0, 600), Memory()
    memory.frames = 600
    sources = gaussian(rng, 8, 2, 600) * rng.lognormal(0, 1.5, (2, 600))
    taps = gaussian(rng, 8, 3, 2, 4) * [1, 0.4, 0.2, 0.1]
    images = sum(
        taps[..., lag, None] * np.pad(sources, ((0, 0), (0, 0), (lag, 0)))[:, None, :, :600] for lag in range(4)
    )
    x, truth = images.sum(axis=2).astype(np.complex64), images[:, 0]
    guess = (truth + 0.3 * truth[:, ::-1]).astype(np.complex64)
    dry = demixing.dry_talkers(x, guess, np.zeros((8, 2, 1), np.float32), np.zeros(2, int), kept, memory)
    found = demixing.with_echoes(dry, x[:, :1], kept, memory)[:, 0]
    assert np.linalg.norm(found - truth) < 0.15 * np.linalg.norm(guess - truth)
