"""`speech.separate` with `talkers=`."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import resample_poly

import speech
from speech.audio.segments import Span
from speech.pipeline import places
from speech.spatial.channels import microphones_of

RATE = 16000


# Each bin learns its filters from the recording's own frames, so 3 s come out up to 3 dB below 8 s.
# Two microphones cannot cancel two other talkers, and 16 need more frames than either length has.
@pytest.mark.parametrize(
    ("talkers", "microphones", "diameter", "seconds", "least"),
    [
        (2, 2, 0.1, 8, 12),
        (2, 2, 0.1, 3, 11),
        (3, 2, 0.1, 3, 4.5),
        (3, 4, 0.02, 8, 9),
        (3, 4, 1.0, 8, 10),
        (1, 2, 0.1, 3, 25),
        (2, 24, 0.2, 3, 9),
    ],
)
@pytest.mark.filterwarnings("ignore:.*beyond the 16")
def test_any_array_separates(talk, record, blind, worst_snr, talkers, microphones, diameter, seconds, least):
    mixture, images, _ = record(talk(talkers, seconds), microphones, diameter)
    out = blind(mixture, talkers)
    assert out.sources.shape == images.shape and out.sources.dtype == np.float32
    assert worst_snr(images, out.sources) > least


@pytest.mark.parametrize("spacing", [0.02, None])
def test_the_paper_preset_separates_a_small_array(talk, record, blind, worst_snr, spacing):
    mixture, images, _ = record(talk(3, 3), 4, 0.02)
    assert worst_snr(images, blind(mixture, 3, preset="paper", mic_spacing=spacing).sources) > 8


def test_each_inference_gives_its_own_good_answer(scene, blind, worst_snr):
    turbo = blind(scene[0], mic_spacing=0.1)
    for inference in ("time", "frequency", "prior"):
        out = blind(scene[0], mic_spacing=0.1, inference=inference)
        assert worst_snr(scene[1], out.sources) > 12
        assert np.abs(out.activity - turbo.activity).max() > 0.1


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("rate", [4000, 11025, 48000])
def test_any_rate(talk, record, blind, worst_snr, rate, preset):
    mixture, images, _ = record(talk(2, 3), 3, 0.02 if preset == "paper" else 0.1)
    out = blind(soxr.resample(mixture, RATE, rate), sample_rate=rate, preset=preset)
    assert out.sample_rate == rate
    assert worst_snr(soxr.resample(images.T, RATE, rate).T, out.sources) > 9


def test_the_band_above_the_model_goes_to_whoever_speaks(talk, record, blind, matched):
    mixture, images, _ = record(talk(2, 4) * (np.arange(4 * RATE) // (2 * RATE) == [[0], [1]]))

    def widened(signals):
        """At twice the rate: the signals, and their treble mirrored about 8 kHz."""
        treble = resample_poly(np.diff(signals, 6, prepend=np.zeros((len(signals), 6))), 2, 1, axis=1) / 64
        return resample_poly(signals, 2, 1, axis=1), treble * (-1) ** np.arange(treble.shape[1])

    sources = matched(sum(widened(images)), blind(sum(widened(mixture.T)).T, sample_rate=2 * RATE).sources)
    expected, found = (np.fft.rfft(own)[:, 4 * 8100 :] for own in (widened(images)[1], sources))
    assert np.linalg.norm(found - expected) < 0.3 * np.linalg.norm(expected)


@pytest.mark.parametrize("scale", [1e-20, 1e10])
def test_the_level_changes_nothing(scene, blind, usual, scale):
    np.testing.assert_allclose(blind(scene[0] * scale).sources / scale, usual.sources, atol=1e-4)


def test_activity_says_who_speaks_when_and_at_what_frequency(talk, record, blind):
    tracks = talk(2, 4) * (np.arange(4 * RATE) // (2 * RATE) == [[0], [1]])
    out = blind(record(tracks)[0])
    assert out.activity.shape == (2, len(out.times), len(out.frequencies))
    assert out.frequencies[-1] == 8000 and out.activity.min() >= 0 and out.activity.sum(axis=0).max() < 1 + 1e-6
    voiced = out.activity[..., (out.frequencies > 200) & (out.frequencies < 800)].mean(axis=2)
    early, late = voiced[:, out.times < 1.9].mean(axis=1), voiced[:, out.times > 2.3].mean(axis=1)
    assert early.argmax() != late.argmax() and min(early.max(), late.max()) > 0.4 > 0.05 > max(early.min(), late.min())
    assert (np.square(out.sources[:, :RATE]).sum(axis=1)).argmax() == early.argmax()


def spoiled_channels(mixture):
    hiss = np.random.default_rng(1).normal(size=len(mixture)) * 0.01
    return {
        "silent": np.zeros(len(mixture)),
        "constant": np.full(len(mixture), 0.25),
        "hiss": hiss,
        "hiss that fades in and clicks": hiss * np.minimum(np.arange(len(hiss)) / 3200, 1) + (hiss == hiss.max()),
        "hum": 0.1 * np.sin(np.arange(len(mixture)) * 2 * np.pi * 50 / RATE),
        "copy": mixture[:, 0],
        "inverted quieter copy": -0.5 * mixture[:, 1],
        "dies": np.roll(mixture[:, 1], 1) * (np.arange(len(mixture)) < RATE),
    }


@pytest.mark.parametrize("kind", spoiled_channels(np.zeros((1, 2))))
def test_a_dead_or_duplicated_channel_is_named_and_left_out(scene, blind, usual, kind):
    spoiled = np.insert(scene[0], 2 if "inverted" in kind else 0, spoiled_channels(scene[0])[kind], axis=1)
    number = 3 if "inverted" in kind else 2 if kind == "copy" else 1
    with pytest.warns(speech.AudioWarning, match=f"without 1 of its channels, counted from 1: channel {number} "):
        np.testing.assert_allclose(blind(spoiled).sources, usual.sources, atol=1e-6)


@pytest.mark.parametrize("kind", [None, "silent", "hiss", "copy"])
def test_one_microphone_separates_by_voice_and_refuses_an_arrays_options(scene, blind, kind):
    mono = scene[0][:, 0] if kind is None else np.column_stack([scene[0][:, 0], spoiled_channels(scene[0])[kind]])
    assert len(blind(mono).speakers) == 2
    with pytest.raises(speech.AudioError, match=r"one (live )?channel"):
        blind(mono, mic_spacing=0.1)


def test_a_track_for_each_talker_loses_nobody_in_their_pauses(talk, blind, worst_snr):
    tracks = 0.05 * talk(3, 4)
    tracks[0, :RATE] = 0
    assert worst_snr(tracks, blind(tracks.T, 3).sources) > 8


def test_too_short_a_recording_is_refused(scene, blind):
    with pytest.raises(speech.AudioError, match=r"shorter than 0\.5 s"):
        blind(scene[0][:7999])


def test_a_microphone_may_be_inverted_or_louder(scene, blind, usual, worst_snr):
    assert worst_snr(scene[1], blind(scene[0] * [1, -1, 3]).sources) > worst_snr(scene[1], usual.sources) - 1


@pytest.mark.parametrize("panning", [[[0.9, 0.3], [0.4, 0.8]], [[1, 0], [0, 1]]])
def test_talkers_who_differ_only_in_panning_are_both_kept(talk, blind, worst_snr, panning):
    tracks = 0.05 * talk(2, 8)
    heard = tracks * [[first or second] for first, second in panning]
    assert worst_snr(heard, blind(tracks.T @ panning).sources) > 12


def test_talkers_who_are_panned_close_together_are_not_mono(talk, blind, worst_snr):
    tracks = 0.05 * talk(2, 4)
    assert worst_snr(tracks * [[1], [0.85]], blind(tracks.T @ [[1, 0.85], [0.85, 1]]).sources) > 8


CODECS = pytest.mark.parametrize(("container", "codec"), [("ipod", "aac"), ("mp3", "libmp3lame"), ("wav", "pcm_u8")])


@CODECS
@pytest.mark.parametrize("panning", [[0.9, 0.3], [0.6, -0.8]])
def test_mono_that_was_panned_and_coded_is_separated_by_voice(talk, encode, tmp_path, container, codec, panning):
    encode(tmp_path / "panned", 0.05 * talk(2, 4).sum(axis=0)[:, None] * panning, RATE, container, codec)
    assert len(speech.separate(tmp_path / "panned", talkers=2).speakers) == 2


@CODECS
def test_a_coded_pair_a_centimetre_apart_is_an_array(talk, record, encode, tmp_path, container, codec):
    encode(tmp_path / "pair", record(talk(2, 4), 2, 0.01)[0], RATE, container, codec)
    assert microphones_of(tmp_path / "pair", None, Span(), talkers=2).channels == 2


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}, {"latency": 0.5}], ids=str)
def test_offsets_change_nothing(scene, blind, options):
    mixture = scene[0][: 2 * RATE]
    shifted = blind(mixture + np.array([0.3, -0.3, 0.01]), **options).sources
    np.testing.assert_allclose(shifted, blind(mixture, **options).sources, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}, {"latency": 0.5}], ids=str)
@pytest.mark.parametrize("length", [8000, 20001])
@pytest.mark.parametrize("kind", ["silence", "noise", "click"])
@pytest.mark.filterwarnings("ignore:.*no talker")
def test_recordings_without_speech_give_quiet_finite_outputs(blind, kind, length, options):
    mixture = np.random.default_rng(0).normal(size=(length, 2)) * (kind != "silence")
    mixture[3:] *= kind != "click"
    if kind == "click":
        mixture[:3] = [[1, 0], [0, 1], [0, -1]]
    sources = blind(mixture, **options).sources
    assert sources.shape == (2, length) and np.square(sources).sum() <= 2 * np.square(mixture).sum()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_long_recording_keeps_each_talker_in_one_output(talk, record, blind, worst_snr, monkeypatch, preset):
    monkeypatch.setattr(places, "BLOCK_SECONDS", 2.0)
    turns = np.repeat([[1, 1, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1]], 2 * RATE, axis=1)
    mixture, images, _ = record(talk(2, 12) * turns, 3, 0.02)
    mixture[int(4.5 * RATE) : 6 * RATE] = 0
    assert worst_snr(images, blind(mixture, preset=preset).sources) > 12


def test_a_file_goes_from_disk_to_disk(scene, blind, usual, tmp_path):
    soundfile.write(tmp_path / "array.wav", scene[0], RATE, "FLOAT")
    out, expected = speech.separate(tmp_path / "array.wav", talkers=2, output=tmp_path / "out"), usual
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "array-talker1+talker2.rttm",
        "talker1.wav",
        "talker2.wav",
    ]
    np.testing.assert_array_equal(soundfile.read(tmp_path / "out/talker2.wav")[0], expected.sources[1])
    with pytest.raises(speech.OutputError, match="already exists"):
        speech.separate(tmp_path / "array.wav", talkers=2, output=tmp_path / "out")
    blind(scene[0][RATE:], output=tmp_path / "out", overwrite=True)
    np.testing.assert_array_equal(out.sources, expected.sources)
    np.testing.assert_array_equal(out.activity, expected.activity)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording(talk, record, tmp_path, monkeypatch):
    monkeypatch.setattr(places, "BLOCK_SECONDS", 2.0)
    mixture, peaks = record(talk(2, 12), 2)[0], []
    speech.separate(mixture[:RATE], sample_rate=RATE, talkers=2, inference="prior")  # loads and compiles
    for name, copies in [("short", 1), ("long", 3)]:
        soundfile.write(tmp_path / "array.wav", np.tile(mixture, (copies, 1)), RATE)
        tracemalloc.start()
        speech.separate(tmp_path / "array.wav", talkers=2, inference="prior", output=tmp_path / name)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"talkers": 0}, "from 1 to 8"),
        ({"talkers": 2.5}, "whole number"),
        ({"inference": "exact"}, "turbo, time, frequency, prior"),
        ({"preset": "best"}, "default, paper"),
        ({"mic_spacing": 20}, "metres"),
        ({"mic_spacing": float("nan")}, "metres"),
        ({"latency": 0.1}, "seconds"),
        ({"latency": 1, "preset": "paper"}, "whole recording"),
        ({"gains": (0, 6)}, "gains needs enrolled speakers"),
    ],
    ids=str,
)
def test_bad_options_are_explained(scene, blind, options, message):
    with pytest.raises(speech.OptionError, match=message):
        blind(scene[0], **options)


def test_a_late_fault_in_the_file_writes_nothing(scene, blind, tmp_path):
    mixture = np.tile(scene[0], (2, 1))
    mixture[100_000, 1] = np.nan
    with pytest.raises(speech.AudioError, match="sample 100000"):
        blind(mixture, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "least"), [("tetra_rt400_0", 8), ("wide_rt600_0", 6)])
def test_real_talkers_in_a_simulated_room(real_speech, matched, name, least):
    folder = real_speech.parent / "scenes" / name
    images = np.stack([soundfile.read(path)[0] for path in sorted(folder.glob("src*.flac"))])
    before = soundfile.read(folder / "mix.flac")[0][:, 0]
    after = matched(images, speech.separate(folder / "mix.flac", talkers=len(images)).sources)
    assert np.mean([speech.sdr(x, y) - speech.sdr(x, before) for x, y in zip(images, after, strict=True)]) > least
