import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr

import speech
from speech.presets import PRESETS

torch = pytest.importorskip("torch")

RATE = 16000
STORED = Path(__file__).with_name("neural-crf-version-1.npz")


def train(audio, **options):
    return speech.train(audio, sample_rate=RATE, method="neural-crf", **{"states": 12, "mixtures": 64} | options)


@pytest.fixture(scope="module")
def model(voice_audio):
    return train([own[: 30 * RATE] for own in voice_audio], mixtures=1200)


@pytest.mark.slow
def test_it_beats_its_factorial_hmm_and_survives_its_file(model, sources, mixture, mean_sdr, tmp_path):
    def separated(**options):
        return speech.separate(mixture, sample_rate=RATE, **options).sources

    out = separated(model=model)
    assert mean_sdr(sources, out) > mean_sdr(sources, separated(speakers=model.speakers, reconstruction="blend")) + 0.5
    assert mean_sdr(sources, separated(model=model, reconstruction=model.reconstruction.plain)) > 4
    np.testing.assert_array_equal(separated(model=speech.load(model.save(tmp_path / "pair.npz"))), out)


@pytest.mark.slow
def test_other_rates_levels_and_lengths(model, sources, mixture, mean_sdr):
    narrow = soxr.resample(sources.T, RATE, 8000).T
    assert mean_sdr(narrow, speech.separate(1e-3 * narrow.sum(0), sample_rate=8000, model=model).sources) > 4
    assert np.isfinite(speech.separate(mixture[5000:5003], sample_rate=RATE, model=model).sources).all()
    assert not speech.separate(np.zeros(RATE), sample_rate=RATE, model=model).sources.any()


def test_three_talkers_on_any_number_of_workers(voice_audio):
    audio = [voice_audio[0][: 16 * RATE], voice_audio[1][: 16 * RATE], voice_audio[1][: -18 * RATE : -1]]
    first, second = (train(audio, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_equal(first.weights, second.weights)
    assert speech.separate(sum(own[:RATE] for own in audio), sample_rate=RATE, model=first).sources.shape == (3, RATE)


def test_the_grid_is_exact_on_a_single_row():
    from speech.neural.grid import ownership

    rng = np.random.default_rng(0)
    unary, couplings = rng.normal(size=(4, 3)), rng.normal(size=(4, 2))
    for axis, shape in enumerate([(1, 4, 1, -1), (1, 1, 4, -1)]):
        expected = np.zeros((4, 3))
        for path in itertools.product(range(3), repeat=4):
            expected[range(4), path] += np.exp(unary[range(4), path].sum() + couplings[1:, axis] @ (np.diff(path) == 0))
        found = ownership(*(torch.tensor(own).reshape(shape) for own in (unary, couplings)))
        np.testing.assert_allclose(found.reshape(4, 3), expected / expected[0].sum(), atol=1e-6)


def test_the_shares_of_tones_follow_the_talkers():
    from speech.neural.examples import Augmenter

    front_end, time = PRESETS["default"].front_end, np.arange(3 * RATE, dtype=np.float32) / RATE
    tones = [np.sin(2 * np.pi * hz * time) for hz in (300, 1000)]
    frames, shares = Augmenter(tones, front_end).examples(32, 8, np.random.default_rng(0))
    for k, band in enumerate([front_end.frequencies < 600, front_end.frequencies > 600]):
        peaks = np.where(band, frames[:, 4], -np.inf).argmax(axis=1)
        assert np.median(shares[range(32), 4, peaks, k]) > 0.98


def test_a_stored_model_of_version_1_separates(sources, mixture, mean_sdr):
    model = speech.load(STORED)
    assert mean_sdr(sources, speech.separate(mixture, sample_rate=RATE, model=model).sources) == pytest.approx(
        11.4, abs=0.3
    )


def test_errors_name_the_cause(voice_audio):
    model = speech.load(STORED)
    with pytest.raises(speech.AudioError, match="needs 15 s"):
        train([own[: 5 * RATE] for own in voice_audio])
    for option in ({"epochs": 3}, {"preset": "paper"}, {"inference": "lbp"}):
        with pytest.raises(speech.OptionError, match=f"{next(iter(option))} does not apply"):
            train(voice_audio, **option)
    with pytest.raises(speech.ModelError, match="do not fit"):
        replace(model, weights=model.weights | {"head.trust": np.ones(2)}, reconstruction=None)
