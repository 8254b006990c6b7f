"""`speech.separate`, on the synthetic voices."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import soundfile
import soxr

import pgm
import speech
from speech.pipeline import voices as voice_cue

RATE = 16000


@pytest.fixture
def run(voices):
    return lambda audio, **options: (
        speech.separate(audio, **({"sample_rate": RATE, "speakers": voices} | options)).sources
    )


@pytest.fixture(scope="module")
def paper_voices(voice_audio):
    return [speech.enroll(audio, sample_rate=RATE, states=32, preset="paper") for audio in voice_audio]


@pytest.mark.parametrize(
    "options",
    [
        {},
        *({"inference": name} for name in ("lbp", "smf", "one-pass", "prior")),
        *({"inference": name, "leave_one_out": True} for name in ("exact", "lbp", "smf", "one-pass")),
        *({"reconstruction": name} for name in ("mmse", "map", "soft-mask")),
        {"inference": pgm.LoopyBP(max_iterations=5)},
        {"candidates": 24},
        {"candidates": 24, "inference": "one-pass"},
        {"candidates": 24, "reconstruction": "map"},
        {"preset": "paper"},
    ],
    ids=str,
)
def test_every_option_separates(run, sources, mixture, mean_sdr, options):
    assert mean_sdr(sources, run(mixture, **options)) > 4


def test_the_speakers_preset_is_the_default(run, paper_voices, sources, mixture, mean_sdr):
    estimates = run(mixture, speakers=paper_voices)
    published = {
        "inference": "one-pass",
        "reconstruction": "mmse",
        "candidates": "all",
        "likelihood_weight": 1,
        "adapt": False,
    }
    np.testing.assert_array_equal(estimates, run(mixture, speakers=paper_voices, preset="default", **published))
    assert mean_sdr(sources, estimates) > 3


def test_speakers_must_share_a_front_end(run, voices, paper_voices, mixture):
    with pytest.raises(speech.ModelError, match="enrol both with the same preset"):
        run(mixture, speakers=[voices[0], paper_voices[1]])


def test_outputs_follow_the_order_of_the_speakers(run, voices, mixture):
    np.testing.assert_allclose(run(mixture, speakers=voices[::-1])[::-1], run(mixture), atol=1e-4)


def test_true_gains_help_and_only_their_difference_matters(run, sources, mean_sdr):
    unequal = sources * [[1], [0.25]]
    run = partial(run, reconstruction="blend")
    told = run(unequal.sum(axis=0), gains=(0, -12))
    assert mean_sdr(unequal, told) > mean_sdr(unequal, run(unequal.sum(axis=0), gains=(-12, 0))) + 2
    np.testing.assert_array_equal(run(unequal.sum(axis=0), gains=np.array([6, -6])), told)


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_blocks_leave_no_seams(run, mixture, monkeypatch, rate):
    audio = soxr.resample(mixture, RATE, rate)
    run = partial(run, reconstruction="blend")  # the splitter looks at all of a block
    whole = run(audio, sample_rate=rate, adapt=False)
    monkeypatch.setattr(voice_cue, "MOST_BLOCK_FRAMES", 25)
    assert np.std(run(audio, sample_rate=rate, adapt=False) - whole) < 1e-3 * np.std(whole)


def test_a_constant_offset_changes_nothing(run, mixture):
    np.testing.assert_allclose(run(mixture + 0.1), run(mixture), atol=1e-4)


def test_offsets_of_opposite_sign_change_nothing(run, mixture, voice_audio):
    quiet = 0.07 * mixture[:, None]
    np.testing.assert_allclose(run(quiet + np.float32([0.01, -0.01])), run(quiet), atol=1e-5)
    speech_and_silence = np.pad(0.07 * voice_audio[0][: 4 * RATE], (RATE, 0))[:, None]
    plain, *shifted = (
        speech.enroll(speech_and_silence + offsets, sample_rate=RATE, states=8)
        for offsets in ([0], [0.01, -0.01], [0.3])
    )
    for own in shifted:
        np.testing.assert_allclose(own.prior @ own.means, plain.prior @ plain.means, atol=0.1)


def test_speakers_enrolled_at_8_khz_separate_wider_audio(run, voice_audio, sources, mixture, mean_sdr):
    narrow = [speech.enroll(soxr.resample(audio, RATE, 8000), sample_rate=8000, states=48) for audio in voice_audio]
    assert mean_sdr(sources, run(mixture, speakers=narrow)) > mean_sdr(sources, run(mixture)) - 1.5


def test_silence_gives_silence_and_nan_is_refused(run, mixture):
    np.testing.assert_array_equal(run(np.zeros(RATE)), np.zeros((2, RATE)))
    with pytest.raises(speech.AudioError, match=r"NaN.* at sample 700"):
        run(np.insert(mixture, 700, np.nan))


def test_what_lies_above_8_khz_is_shared_out(run, sources):
    def top_band(signal):
        return np.fft.rfft(signal)[..., 9000 * len(signal.T) // 48000 :]

    hiss = 0.002 * np.random.default_rng(0).normal(size=3 * sources.shape[1]) * np.hanning(3 * sources.shape[1])
    wide = soxr.resample(sources.sum(axis=0), RATE, 48000) + hiss
    estimates = top_band(run(wide, sample_rate=48000))
    assert np.linalg.norm(estimates.sum(axis=0) - top_band(wide)) < 0.01 * np.linalg.norm(top_band(wide))
    assert np.linalg.norm(estimates, axis=1).min() > 0.1 * np.linalg.norm(top_band(wide))


def test_shapes_and_types_of_arrays_separate_alike(run, mixture):
    whole_numbers = np.round(mixture * 32768).astype(np.int16)
    mono = whole_numbers / 32768
    for audio in (mono[:, None], np.stack([mono, mono], 1), np.stack([mono, -mono], 1), whole_numbers, list(mono)):
        np.testing.assert_allclose(run(audio), run(mono), atol=1e-6)


@pytest.mark.parametrize(
    ("audio", "options", "message"),
    [
        (np.ones((2, 999)), {}, r"\(samples, channels\).*transpose it"),
        (np.ones((9, 2, 2)), {}, r"\(samples, channels\)"),
        (None, {}, "expected an audio file"),
        (np.ones(999, complex), {}, "float, int16"),
        (np.ones(999), {"sample_rate": None}, "pass sample_rate="),
        (np.ones(999), {"sample_rate": 16}, "from 4000 to"),
        (np.ones(0), {}, "holds no samples"),
    ],
)
def test_unusable_arrays_are_explained(run, audio, options, message):
    with pytest.raises(speech.AudioError, match=message):
        run(audio, **options)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("length", [1, 100, 255, 16001])
def test_outputs_have_the_inputs_length(run, mixture, length, rate):
    estimates = run(mixture[8000 : 8000 + length], sample_rate=rate)
    assert estimates.shape == (2, length)
    assert np.isfinite(estimates).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inference": "viterbi"}, "exact, lbp, smf, one-pass, prior"),
        ({"inference": pgm.LoopyBP}, "unknown inference"),
        ({"reconstruction": "wiener"}, "blend, mmse, map, soft-mask"),
        ({"reconstruction": "map", "inference": "lbp"}, "exact joint path"),
        ({"inference": "prior", "leave_one_out": True}, "would ignore the audio"),
        ({"candidates": 0}, "whole number"),
        ({"gains": (0, float("nan"))}, "2 levels"),
        ({"gains": 6}, "2 levels"),
        ({"likelihood_weight": -1}, "above 0"),
        ({"speakers": None, "talkers": 3}, "one channel.*speech.enroll"),
        ({"latency": 1}, "latency is for blind separation"),
        ({"speakers": ["a.npz", "b.npz"]}, "speech.load"),
        ({"speakers": None, "model": "fhmm"}, "takes a speech.Model"),
        ({"talkers": 1}, "does not match"),
    ],
    ids=str,
)
def test_bad_options_are_explained(run, mixture, options, message):
    with pytest.raises(speech.Error, match=message):
        run(mixture, **options)


@pytest.mark.parametrize("count", [0, 9])
def test_the_number_of_speakers_is_limited(run, voices, mixture, count):
    with pytest.raises(speech.ModelError, match=f"from 1 to 8 speakers, got {count}"):
        run(mixture, speakers=(voices * 5)[:count])


def test_a_model_typed_by_hand_equals_the_built_in_one(run, voices, mixture):
    def by_hand(frames, speakers, gains):
        g = pgm.FactorGraph()
        a, b = (g.variable(f"talker{k}", speakers[k].states, shape=len(frames)) for k in range(2))
        for talker, speaker in zip((a, b), speakers, strict=True):
            g.factor(talker[0], table=speaker.prior)
            g.factor(talker[:-1], talker[1:], table=speaker.transitions)
        g.factor(b, a, potential=speech.MixMax(frames, speakers[::-1], gains[::-1], weight=0.1))
        return g

    own = run(mixture, speakers=None, model=speech.Model(voices, by_hand), gains=(0, -2))
    np.testing.assert_allclose(own, run(mixture, likelihood_weight=0.1, gains=(0, -2)), atol=1e-4)


def test_a_model_may_have_its_own_states_and_reconstruction(run, voices, mixture):
    def talking_or_not(frames, speakers, gains):
        g = pgm.FactorGraph()
        for k, chance in enumerate((0.25, 0.75)):
            g.factor(g.variable(f"talker{k}", 2, shape=len(frames)), table=[1 - chance, chance])
        return g

    def by_chance(frames, speakers, gains, beliefs):
        return [beliefs.posterior.marginal(talker)[:, 1:] * np.ones_like(frames) for talker in beliefs.talkers]

    estimates = run(mixture, speakers=None, model=speech.Model(voices, talking_or_not, by_chance))
    np.testing.assert_allclose(estimates, np.outer([0.25, 0.75], mixture - mixture.mean()), atol=1e-5)
    with pytest.raises(speech.ModelError, match="needs its own reconstruction"):
        run(mixture, speakers=None, model=speech.Model(voices, talking_or_not))
    with pytest.raises(speech.ModelError, match="named talker0 and talker1"):
        run(mixture, speakers=None, model=speech.Model(voices, lambda *_: pgm.FactorGraph()))


def test_hard_zeros_that_the_candidates_cannot_meet_are_explained(run, voices, mixture):
    stuck = [replace(voice, transitions=np.roll(np.eye(voice.states), 1, axis=1)) for voice in voices]
    with pytest.raises(speech.ModelError, match=r'hard zeros .* candidates="all"'):
        run(mixture, speakers=stuck, candidates=2)
    assert run(mixture, speakers=stuck, candidates="all").shape == (2, len(mixture))


def result(*names, peak=1.5):
    return speech.Separation(np.float32([np.linspace(-peak, peak, 100)] * len(names)), RATE, names)


def test_peaks_above_one_survive_saving(tmp_path):
    for path in result("a", "b").save(tmp_path):
        np.testing.assert_array_equal(soundfile.read(path, dtype="float32")[0], result("a").sources[0])


def test_names_become_distinct_files_inside_the_folder(tmp_path):
    paths = result("../Ann", "Zoë", "zoë", "..", "NUL", "é" * 300).save(tmp_path)
    assert [path.stem for path in paths] == ["_Ann", "Zoë", "zoë-2", "speaker", "_NUL", "é" * 60]
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_nothing_is_replaced_unless_asked(tmp_path, run, mixture):
    earlier = tmp_path / "ljspeech.wav"
    earlier.write_text("an earlier result")
    with pytest.raises(speech.OutputError, match=r"ljspeech.wav already exists"):
        run(mixture, output=tmp_path)
    with pytest.raises(speech.OutputError, match="not a writable folder"):
        run(mixture, output=earlier)
    assert (list(tmp_path.iterdir()), earlier.read_text()) == ([earlier], "an earlier result")
    estimates = run(mixture, output=tmp_path, overwrite=True)
    np.testing.assert_array_equal(soundfile.read(earlier, dtype="float32")[0], estimates[1])


@pytest.mark.parametrize(("failure", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, speech.OutputError)])
def test_an_interrupted_write_leaves_the_earlier_result(tmp_path, monkeypatch, failure, seen):
    before = {path: path.read_bytes() for path in result("a", "b").save(tmp_path)}
    written = []

    def fail_on_the_second(file, samples):
        written.append(file)
        if len(written) == 2:
            raise failure

    monkeypatch.setattr(soundfile.SoundFile, "write", fail_on_the_second)
    with pytest.raises(seen):
        result("a", "b", peak=0.5).save(tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
