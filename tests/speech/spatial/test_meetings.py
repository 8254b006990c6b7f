"""An array that is told nothing, or told the voices."""

import numpy as np
import pytest
import soxr
from scipy.signal import fftconvolve

import speech
from speech.pipeline import places

RATE = 16000


def in_turns(tracks, turns, seconds=3):
    """Each talker goes on from where they stopped, after a pause."""
    spoken = np.zeros((len(tracks), len(turns) * seconds * RATE))
    for talker, track in enumerate(tracks):
        own = np.repeat(np.equal(turns, talker), seconds * RATE)
        own &= np.arange(len(own)) % (seconds * RATE) > RATE // 3
        spoken[talker, own] = track[: own.sum()]
    return spoken


def snr(reference, output):
    return 10 * np.log10(np.square(reference).sum(axis=-1) / np.square(reference - output).sum(axis=-1))


@pytest.fixture(scope="module")
def speakers(talk):
    voices = talk(2, 40)[:, 20 * RATE :]
    return [speech.enroll(own, sample_rate=RATE, name=name) for own, name in zip(voices, "AB", strict=True)]


@pytest.mark.parametrize(("talkers", "microphones", "least"), [(1, 2, 25), (2, 2, 18), (3, 2, 6), (3, 4, 15)])
def test_talkers_who_speak_at_once_are_counted(talk, record, blind, worst_snr, talkers, microphones, least):
    mixture, images, _ = record(talk(talkers, 8), microphones)
    out = blind(mixture, None)
    assert len(out.names) == talkers and worst_snr(images, out.sources) > least


def test_a_conversation_gets_its_turns_in_the_order_of_speaking(talk, record, blind):
    mixture, images, _ = record(in_turns(talk(2, 6), [1, 0, 1, 0]))
    out = blind(mixture, None)
    assert snr(images[::-1], out.sources).min() > 20
    for turn in out.turns:
        assert (turn.start + turn.end) / 2 // 3 % 2 == turn.talker
    assert sum(turn.end - turn.start for turn in out.turns) > 8


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_enrolled_speakers_name_the_arrays_tracks(scene, speakers, order):
    out = speech.separate(scene[0], sample_rate=RATE, speakers=[speakers[k] for k in order])
    assert out.names == tuple("AB"[k] for k in order) and out.activity is not None
    assert snr(scene[1][order], out.sources).min() > 18
    np.testing.assert_allclose(out.levels.mean(axis=1), 20 * np.log10(scene[1][order].std(axis=1)), atol=2)


def test_a_stranger_comes_after_the_enrolled(scene, speakers):
    out = speech.separate(scene[0], sample_rate=RATE, speakers=speakers[1:])
    assert out.names == ("B", "talker2") and snr(scene[1][::-1], out.sources).min() > 18


def test_an_absent_speaker_gets_a_silent_track(talk, record, speakers):
    mixture, images, _ = record(talk(1, 6))
    with pytest.warns(speech.AudioWarning, match="sounds like 'B'"):
        out = speech.separate(mixture, sample_rate=RATE, speakers=speakers)
    assert snr(images[0], out.sources[0]) > 20 and not out.sources[1].any()


def test_an_option_of_the_speakers_models_mixes_the_channels_down(scene, speakers):
    assert speech.separate(scene[0][:RATE], sample_rate=RATE, speakers=speakers, adapt=False).activity is None
    with pytest.raises(speech.OptionError, match="dereverberate is for an array"):
        speech.separate(scene[0], sample_rate=RATE, speakers=speakers, adapt=False, dereverberate=True)


@pytest.mark.parametrize("talkers", [None, 2])
def test_a_talker_who_changes_seat_keeps_their_track(talk, record, blind, talkers):
    first, second = in_turns(talk(2, 12), [0, 1, 0, 1, 0, 1, 0, 1])
    has_moved = np.arange(len(first)) >= 12 * RATE
    mixture, images, _ = record(np.stack([first * ~has_moved, second, first * has_moved]))
    out = blind(mixture, talkers)
    assert len(out.names) == 2 and snr(np.stack([images[0] + images[2], images[1]]), out.sources).min() > 20


def test_voices_tell_apart_two_people_in_one_place(talk, record, blind):
    first, second = in_turns(talk(2, 12), [0, 1, 0, 1, 0, 1, 0, 1])
    apart = np.pad(soxr.resample(talk(3, 8)[2], 4, 3), (len(first), 0))  # a higher voice
    shared = np.pad([first, second], ((0, 0), (0, 6 * RATE)))
    mixture = record(np.stack([shared.sum(axis=0), apart]))[0]
    images = np.stack([record(own[None])[1][0] for own in shared])
    out = blind(mixture, None)
    assert len(out.names) == 3 and out.activity is not None
    assert snr(images, out.sources[:2]).min() > 10


@pytest.mark.parametrize("talkers", [None, 2])
@pytest.mark.parametrize("kind", ["delayed", "reverberated"])
def test_stereo_without_places_is_separated_by_voice(talk, record, blind, kind, talkers):
    mono = in_turns(talk(2, 9), [0, 1, 0, 1, 0, 1]).sum(axis=0)
    stereo = 0.05 * np.column_stack([mono, np.roll(mono, 7)]) if kind == "delayed" else record(mono[None], 2, 0.2)[0]
    out = blind(stereo, talkers)
    assert out.activity is None and len(out.speakers) == 2


@pytest.mark.parametrize("options", [{}, {"dereverberate": True}], ids=str)
@pytest.mark.parametrize("kind", ["hiss", "knocks"])
def test_an_array_without_speech_has_no_talker(record, blind, tmp_path, kind, options):
    noise = np.random.default_rng(0).normal(size=(3 * RATE, 3))
    knocks = record(noise.T[:1] * np.exp(-(np.arange(3 * RATE) % 7000) / 200))[0]
    with pytest.warns(speech.AudioWarning, match="no talker"):
        out = blind(noise if kind == "hiss" else knocks, None, output=tmp_path, report=True, **options)
    assert out.names == () and out.report


def test_a_block_of_digital_silence_spoils_nothing(scene, blind, worst_snr, monkeypatch):
    monkeypatch.setattr(places, "BLOCK_SECONDS", 5.5)
    out = blind(np.pad(scene[0], ((6 * RATE, 0), (0, 0))), None)
    assert not out.sources[:, : 5 * RATE].any() and worst_snr(scene[1], out.sources[:, 6 * RATE :]) > 15


@pytest.mark.parametrize("leakage", [0, 0.1])
def test_a_stream_with_a_microphone_for_each_talker_gives_each_their_own(talk, blind, worst_snr, leakage):
    tracks = 0.05 * in_turns(talk(2, 6), [0, 1, 0, 1])
    sources = blind((tracks + leakage * np.roll(tracks[::-1], 40, axis=1)).T, latency=1).sources
    assert np.abs(sources).max() < 1.5 * np.abs(tracks).max() and worst_snr(tracks, sources) > 8


def test_more_talkers_than_channels_each_at_their_own_channel(talk, blind, worst_snr):
    tracks, panning = 0.05 * talk(3, 6), np.array([[1, 0], [0, 1], [0.7, 0.7]])
    assert worst_snr(tracks * [[1], [1], [0.7]], blind(tracks.T @ panning, 3).sources) > 8


@pytest.fixture(scope="module")
def hall(talk):
    """Two talkers at four microphones with an RT60 of 0.6 s: the mixture, the images, and what they said."""
    rng, tracks, taps = np.random.default_rng(0), 0.05 * talk(2, 10), np.arange(8000)
    responses = 0.04 * rng.normal(size=(2, 4, len(taps))) * 10 ** (-3 * taps / (0.6 * RATE)) * (taps > 80)
    responses[0, range(4), [10, 13, 16, 12]] = responses[1, range(4), [10, 6, 9, 14]] = 1
    images = fftconvolve(tracks[:, None], responses, axes=2)[..., : 10 * RATE]
    return images.sum(axis=0).T + 1e-3 * rng.normal(size=(10 * RATE, 4)), images[:, 0], tracks


@pytest.mark.parametrize("options", [{}, {"latency": 2}], ids=str)
def test_tracks_are_dry_only_when_asked(hall, blind, matched, worst_snr, options):
    (mixture, images, tracks), later = hall, np.s_[:, 4 * RATE :]
    assert worst_snr(images[later], blind(mixture, **options).sources[later]) > 13
    dry = matched(images, blind(mixture, dereverberate=True, **options).sources)
    for said, wet, output in zip(tracks[later], images[later], dry[later], strict=True):
        # The SDR forgives any filter of 32 ms, and so counts the later echoes as error.
        assert speech.sdr(said, output) > speech.sdr(said, wet) + 3


def test_the_window_is_longer_in_a_hall(hall, blind, usual):
    assert np.diff(blind(hall[0]).times)[0] > np.diff(usual.times)[0] + 0.005


def test_what_needs_an_array_or_a_count_says_so(scene, blind):
    with pytest.raises(speech.AudioError, match="one channel"):
        blind(scene[0][:, 0], None, dereverberate=True)
    with pytest.raises(speech.OptionError, match="True or False"):
        blind(scene[0], dereverberate="yes")
    for options in {"latency": 1}, {"preset": "paper"}:
        with pytest.raises(speech.OptionError, match="give talkers="):
            blind(scene[0], None, **options)
