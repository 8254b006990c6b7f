"""Gains, channels and noise, on the synthetic voices."""

from functools import partial

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, lfilter, sosfiltfilt
from scipy.special import logsumexp

import speech
from speech import demo
from speech.audio.level import active_level
from speech.audio.noise import Noise
from speech.speakers import adaptation
from speech.speakers.conditions import Conditions
from speech.speakers.heard import Heard
from speech.speakers.noise import as_source

RATE = 16000


@pytest.fixture(scope="module")
def unheard():
    """Half a minute of each voice that was not enrolled, at unit level."""
    paths = (demo.AUDIO / f"{voice}-enrolment.ogg" for voice in demo.VOICES)
    signals = [soundfile.read(path)[0][60 * RATE : 90 * RATE] for path in paths]
    return np.stack([own / active_level(own, RATE) for own in signals])


@pytest.fixture
def run(voices):
    return lambda audio, **options: speech.separate(audio, **({"sample_rate": RATE, "speakers": voices} | options))


def fan(length, seed=0):
    rush = lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=length))
    return rush / rush.std()


def test_the_slopes_are_those_of_the_likelihood(voices, mixture, monkeypatch):
    """By finite differences, far enough above the floor for the variances to stay put."""
    monkeypatch.setattr(adaptation, "JOINT_STATES", 48 * 48)
    frames = voices[0].front_end.analyse(mixture / mixture.std())[40:46, 20:24] + 6
    fitting = adaptation.Adaptation(voices, None, None, [frames])
    features = voices[0].means.shape[1]
    point = np.float64([[4.0], [6.0], [5.7]]) * np.ones(features)

    def conditions(values):
        return Conditions(values[1:], Noise(values[0], np.full(features, 0.4)))

    def log_likelihood(values):
        shifts, noise = conditions(values)
        talkers = [Heard.of(voice.coarse, own) for voice, own in zip(voices, shifts, strict=True)]
        sources = [as_source(noise, voices[0]), *talkers]
        states = [np.tile(np.arange(source.states), (len(frames), 1)) for source in sources]
        logs = speech.MixMax(frames, sources).log_values(np.arange(len(frames)), states)[:, 0].astype(float)
        return logsumexp(logs, axis=(1, 2), b=np.outer(talkers[0].prior, talkers[1].prior)).sum()

    slopes = fitting._derivatives(frames, conditions(point))[0][0] / adaptation.EVIDENCE_WEIGHT
    for source in range(3):
        step = np.zeros_like(point)
        step[source, 2] = 0.01
        expected = (log_likelihood(point + step) - log_likelihood(point - step)) / 0.02
        assert slopes[source, 2] == pytest.approx(expected, rel=0.03, abs=0.01)


def test_a_speaker_in_noise_has_the_means_of_noisy_speech(voices, voice_audio):
    front_end, clean = voices[0].front_end, voice_audio[0] / active_level(voice_audio[0], RATE)
    noise = 0.3 * fan(len(clean))
    shifts, model = np.full(front_end.feature_count, np.log(0.5)), Noise.of_frames(front_end.analyse(noise), front_end)
    heard = Heard.of(voices[0], shifts, 0.0, model)
    assert np.abs(heard.prior @ heard.means - front_end.analyse(0.5 * clean + noise).mean(axis=0)).mean() < 0.1


@pytest.mark.parametrize("db", [-9, 0, 9])
def test_gains_are_found(run, unheard, db):
    levels = run([1, 10 ** (db / 20)] @ unheard[:, : 6 * RATE] / 100).levels
    assert levels.shape == (2, 6)
    np.testing.assert_allclose(levels[:, 0], [-40, -40 + db], atol=2.5)


def test_given_gains_override(run, unheard):
    np.testing.assert_allclose(
        np.diff(run(unheard[:, : 12 * RATE].sum(0), gains=(5, -2)).levels, axis=0), -7, atol=1e-3
    )


@pytest.mark.slow
def test_a_gain_is_followed_and_holds_through_silence(run, unheard):
    seconds = np.arange(60 * RATE) / RATE
    true_db = np.stack([np.interp(seconds, [0, 60], [0, -15]), np.full_like(seconds, -6)])
    sources = np.tile(unheard, 2) * 10 ** (true_db / 20)
    sources[1, 19 * RATE : 51 * RATE] = 0
    levels = run(sources.sum(axis=0)).levels
    np.testing.assert_allclose(levels[:, 5::10], true_db[:, 5 * RATE :: 10 * RATE], atol=3)
    assert np.ptp(levels[1, 15:49]) < 0.5


@pytest.mark.parametrize("event", ["step down", "step up", "burst"])
@pytest.mark.slow
def test_a_sudden_change_spoils_no_more_than_its_block(run, unheard, mean_sdr, event):
    seconds = np.arange(50 * RATE) / RATE
    sources = np.tile(unheard, 2)[:, : len(seconds)] * (seconds // 4 % 2 == [[0], [1]])
    sources *= np.where(seconds > 24, {"step down": 0.1, "step up": 10, "burst": 1}[event], 1)
    estimates = run(sources.sum(axis=0) + 20 * fan(len(seconds)) * (abs(seconds - 24) < 1) * (event == "burst")).sources
    for part in (seconds < 19, seconds > 31):
        assert mean_sdr(sources[:, part], estimates[:, part]) > 15


@pytest.mark.parametrize("inference", ["exact", "lbp", "one-pass"])
def test_one_talker_may_leave_one_out(run, voices, unheard, inference):
    alone = unheard[0, : 2 * RATE]
    assert speech.sdr(alone, run(alone, speakers=voices[:1], leave_one_out=True, inference=inference).sources[0]) > 10


def tilted(sources, db_per_octave):
    octaves = np.log2(np.maximum(np.fft.rfftfreq(sources.shape[1], 1 / RATE), 100) / 1000)
    return np.fft.irfft(np.fft.rfft(sources) * 10 ** (db_per_octave * octaves / 20))


CHANNELS = {
    "bright": lambda sources: tilted(sources, 4),
    "dull": lambda sources: tilted(sources, -4),
    "telephone": lambda sources: sosfiltfilt(butter(5, [300, 3400], "band", fs=RATE, output="sos"), sources),
}


@pytest.mark.parametrize("channel", CHANNELS)
def test_another_channel(run, unheard, mean_sdr, channel):
    clean = unheard[:, : 5 * RATE]
    sources = CHANNELS[channel](clean)
    hmm = partial(run, reconstruction="blend")  # the networks need no adapting, and would hide what it does
    adapted, fixed = (mean_sdr(sources, hmm(sources.sum(0), adapt=adapt).sources) for adapt in (None, False))
    assert adapted > max(fixed + 1, mean_sdr(clean, hmm(clean.sum(0)).sources) - 2.5)
    assert mean_sdr(sources, run(sources.sum(0)).sources) > adapted


def test_enrolment_that_lacks_the_top_of_its_files_band(run, voice_audio, sources, mixture, mean_sdr):
    narrow = [soxr.resample(soxr.resample(audio, RATE, 8000), 8000, RATE) for audio in voice_audio]
    estimates = run(mixture, speakers=[speech.enroll(own, sample_rate=RATE, states=48) for own in narrow]).sources
    assert mean_sdr(sources, estimates) > mean_sdr(sources, run(mixture).sources) - 1.5


@pytest.mark.parametrize("given", ["nothing", "array", "file", "files", "speaker", "segment", "segments"])
@pytest.mark.parametrize("talkers", [1, 2])
def test_noise_is_removed(run, voices, unheard, mean_sdr, tmp_path, given, talkers):
    sources, alone = np.pad(unheard[:talkers, : 4 * RATE], ((0, 0), (RATE, 0))), fan(2 * RATE, seed=1) / 50
    noisy = sources.sum(axis=0) + 0.5 * fan(5 * RATE)
    soundfile.write(tmp_path / "fan.wav", soxr.resample(alone, RATE, 44100), 44100)
    noises = {"array": alone, "file": tmp_path / "fan.wav", "segment": (0, "0:00.9")}
    noises |= {"files": [str(tmp_path / "fan.wav")] * 2, "segments": [(0, 0.4), (0.5, 0.9)]}
    noise = speech.enroll(alone, sample_rate=RATE) if given == "speaker" else noises.get(given)
    estimates = run(noisy, speakers=voices[:talkers], noise=noise).sources
    unadapted = run(noisy, speakers=voices[:talkers], adapt=False, reconstruction="blend").sources
    assert mean_sdr(sources, estimates) > mean_sdr(sources, unadapted) + 2
    assert estimates[:, : RATE * 9 // 10].std() < 0.05


@pytest.mark.parametrize("reconstruction", ["mmse", "map", "soft-mask"])
def test_every_reconstruction_leaves_the_noise_out(run, unheard, reconstruction):
    noisy = np.pad(unheard[:, : 2 * RATE].sum(axis=0), (RATE, 0)) + 0.5 * fan(3 * RATE)
    assert run(noisy, reconstruction=reconstruction).sources[:, : RATE * 9 // 10].std() < 0.05


def test_a_noise_that_starts_midway(run, voices, unheard):
    noise = 0.4 * fan(30 * RATE) * (np.arange(30 * RATE) > 15 * RATE)
    errors = run(unheard[0] + noise, speakers=voices[:1]).sources[0] - unheard[0]
    assert errors[: 10 * RATE].std() < 0.1 and errors[21 * RATE :].std() < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": np.zeros(RATE)}, "too little sound"),
        ({"noise": np.arange(100.0)}, "at least 0.25 s"),
        ({"noise": "missing.wav"}, "missing.wav does not exist"),
        ({"noise": (5, 9)}, "lies outside"),
        ({"noise": fan(RATE), "adapt": False}, "leave one out"),
        ({"adapt": "yes"}, "True or False"),
        ({"speakers": None, "talkers": 2, "adapt": False}, "adapt needs enrolled speakers"),
    ],
)
def test_bad_options_are_explained(run, mixture, options, message):
    with pytest.raises(speech.Error, match=message):
        run(mixture, **options)
