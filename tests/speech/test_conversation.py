"""A recording and nothing else. The voices are synthetic, and the networks have never heard them."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import soundfile
import soxr

import pgm
import speech
from speech.conversation import naming, pyannote
from speech.conversation.sharing import Sharing
from speech.models import turns

RATE = 16_000
SECONDS = np.arange(40 * RATE) / RATE
SPEAKING = np.array([SECONDS % 10 < 5.5, (SECONDS % 10 > 4.5) & (SECONDS % 10 < 9.5)])


@pytest.fixture(scope="module")
def tracks(voice_audio):
    """Turns of 5 s, of which every second one interrupts."""
    return np.array([0.05 * own[: len(SECONDS)] / own.std() for own in voice_audio]) * SPEAKING


@pytest.fixture(scope="module")
def out(tracks):
    return speech.separate(tracks.sum(axis=0), sample_rate=RATE)


def snr(truth, estimate):
    return 10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2))


def test_each_talker_gets_a_track_in_the_order_of_first_speech(out, tracks):
    assert out.names == ("talker1", "talker2")
    assert min(map(snr, tracks, out.sources)) > 12
    both = SPEAKING.all(axis=0)
    assert snr(tracks[:, both], out.sources[:, both]) > 5  # halving the mixture gives 3


def test_a_talker_alone_is_left_as_recorded_and_the_other_track_is_silent(out, tracks):
    middle = (SECONDS % 10 > 1) & (SECONDS % 10 < 4)
    assert snr(tracks[0, middle], out.sources[0, middle]) > 25
    assert np.median(np.abs(out.sources[1, middle])) < 1e-12


def test_the_turns_are_the_talkers_own(out):
    found = np.zeros_like(SPEAKING)
    for turn in out.turns:
        found[turn.talker] |= (turn.start <= SECONDS) & (turn.end > SECONDS)
    assert (found & ~SPEAKING).sum() < 0.03 * SPEAKING.sum()
    assert found.sum() > 0.75 * SPEAKING.sum()  # the rest is their pauses


def test_the_voices_serve_the_next_recording(out, sources, tmp_path, mean_sdr):
    paths = [own.named(name).save(tmp_path / f"{name}.npz") for own, name in zip(out.speakers, "ab", strict=True)]
    later = speech.separate(sources.sum(axis=0), sample_rate=RATE, speakers=list(map(speech.load, paths)))
    assert later.names == ("a", "b") == tuple(own.name for own in later.speakers)
    assert mean_sdr(sources, later.sources) > 5


def test_an_enrolled_talker_comes_first_and_the_other_is_learned(tracks, voices, voice_audio):
    mixed = speech.separate(tracks.sum(axis=0), sample_rate=RATE, speakers=voices[1:])
    assert mixed.names == ("ljspeech", "talker2")
    assert snr(tracks[::-1], mixed.sources) > 12
    assert speech.separate(tracks.sum(axis=0), sample_rate=RATE, speakers=voices[1:], talkers=1).names == ("ljspeech",)
    with pytest.raises(speech.AudioError, match="nobody sounds like 'john'"):
        speech.separate(voice_audio[1][: 30 * RATE], sample_rate=RATE, speakers=voices[:1], talkers=2)
    with pytest.raises(speech.OptionError, match="gains needs every talker enrolled"):
        speech.separate(tracks[0], sample_rate=RATE, speakers=voices[1:], talkers=2, gains=[0])


def test_a_copy_of_a_speaker_shares_their_voice_and_a_changed_one_does_not(voices):
    voice = naming.voice_of(voices[0])
    assert naming.voice_of(replace(voices[0])) is voice
    assert naming.voice_of(replace(voices[0], means=voices[0].means[:, ::-1])) @ voice < 0.99


def test_masks_made_in_stretches_have_their_neighbours_at_the_seams(voices):
    def masker(frames, *_):
        return np.stack([np.roll(frames, 10, 0), np.roll(frames, -10, 0)])

    frames = np.arange(2000, dtype=np.float32).reshape(1000, 2)
    masks = Sharing.throughout(voices, 1000).masks(0, frames, voices, np.zeros(2), masker)
    np.testing.assert_array_equal(masks[:, 10:-10], masker(frames)[:, 10:-10])


def test_a_count_is_obeyed_and_panned_stereo_is_one_microphone(tracks):
    panned = tracks.sum(axis=0)[:, None] * [1, 0.5]
    assert speech.separate(panned, sample_rate=RATE, talkers=1).names == ("talker1",)
    assert snr(0.75 * tracks, speech.separate(panned, sample_rate=RATE, talkers=2).sources) > 12


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_other_rates_and_a_later_start(tracks, rate):
    resampled = soxr.resample(tracks.T, RATE, rate).T
    part = speech.separate(resampled.sum(axis=0), sample_rate=rate, start=10)
    assert snr(resampled[:, 10 * rate :], part.sources) > 12
    assert 10 <= part.turns[0].start < 11


@pytest.mark.slow
def test_pyannote_finds_the_same_turns_from_the_hub_and_from_a_folder(tracks, tmp_path):
    pytest.importorskip("onnxruntime")
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(pyannote.REPOSITORY, pyannote.FILE, local_dir=tmp_path)
    except OSError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")
    hub, own = (speech.separate(tracks.sum(axis=0), sample_rate=RATE, detector=own) for own in ("pyannote", tmp_path))
    assert hub.turns == own.turns and snr(tracks, hub.sources) > 12
    assert any(turn.talker == 1 and abs(turn.start - 34.5) < 0.3 for turn in hub.turns)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "silero"}, "a folder that holds"),
        ({"detector": 3}, "a name or"),
        ({"detector": "pyannote", "latency": 1}, "does not go"),
    ],
)
def test_a_bad_detector_is_explained(options, message):
    with pytest.raises(speech.OptionError, match=message):
        speech.separate(np.zeros(RATE), sample_rate=RATE, **options)


def test_a_loud_hum_is_no_talker(tracks):
    hum = 0.03 * sum(np.sin(2 * np.pi * 50 * order * SECONDS) / order for order in (1, 2, 3))
    humming = speech.separate(tracks.sum(axis=0) + hum, sample_rate=RATE)
    assert humming.names == ("talker1", "talker2")
    assert not any(turn.start < 17 < turn.end for turn in humming.turns if turn.talker == 0)


def test_one_talker_gets_one_whole_track(voice_audio):
    alone = voice_audio[1][: 20 * RATE]
    (track,) = speech.separate(alone, sample_rate=RATE).sources
    assert snr(alone, track) > 25


@pytest.mark.parametrize(
    "sound",
    [np.zeros(10), np.zeros(3 * RATE), np.random.default_rng(0).normal(size=5 * RATE), np.sin(2765 * SECONDS[:80_000])],
    ids=["a moment", "silence", "hiss", "a tone"],
)
def test_what_is_not_speech_has_no_talker(sound, tmp_path):
    with pytest.warns(speech.AudioWarning, match="has no talker"):
        nobody = speech.separate(sound, sample_rate=RATE, output=tmp_path, report=True)
    assert (nobody.sources.shape, nobody.turns, nobody.speakers) == ((0, len(sound)), (), ())
    assert not list(tmp_path.glob("*.wav"))


@pytest.fixture(scope="module")
def at_once(voice_audio):
    return np.array([0.05 * own[30 * RATE : 45 * RATE] / own.std() for own in voice_audio])


@pytest.mark.parametrize("talkers", [None, 2])
def test_two_who_are_never_alone_are_parted_and_each_stays_on_a_track(at_once, talkers):
    both = speech.separate(at_once.sum(axis=0), sample_rate=RATE, talkers=talkers)
    tracks = max(both.sources, both.sources[::-1], key=lambda own: snr(at_once, own))
    assert min(map(snr, np.split(at_once, 5, axis=1), np.split(tracks, 5, axis=1))) > 8
    assert snr(at_once.sum(axis=0), both.sources.sum(axis=0)) > 30  # all but the offset
    assert [own.name for own in both.speakers] == ["talker1", "talker2"]


def test_one_of_two_who_are_never_alone_may_be_named(at_once, voices):
    for named, order in (voices[:1], [0, 1]), (voices[1:], [1, 0]):
        assert snr(at_once[order], speech.separate(at_once.sum(axis=0), sample_rate=RATE, speakers=named).sources) > 8


def test_three_who_are_never_alone_are_refused_with_the_remedy(at_once):
    with pytest.raises(speech.AudioError, match=r"of the 3 talkers can be heard alone.*speech\.enroll"):
        speech.separate(at_once[:, : 4 * RATE].sum(axis=0), sample_rate=RATE, talkers=3)


def test_the_networks_improve_on_the_factorial_hmm_across_blocks(at_once, voices):
    default, hmm = (
        speech.separate(at_once.sum(axis=0), sample_rate=RATE, speakers=voices, reconstruction=own).sources
        for own in (None, "blend")
    )
    assert snr(at_once, default) > snr(at_once, hmm) + 2


def test_enrolled_talkers_who_take_turns_are_silent_between_them(tracks, voices):
    hiss = 0.005 * np.random.default_rng(0).normal(size=len(SECONDS))
    named = speech.separate(tracks.sum(axis=0) + hiss, sample_rate=RATE, speakers=voices[::-1])
    assert named.names == ("ljspeech", "john") and named.levels.shape == (2, 40)
    assert snr(tracks[::-1], named.sources) > 14
    assert np.median(np.abs(named.sources[0, (SECONDS % 10 > 1) & (SECONDS % 10 < 4)])) < 1e-12
    assert named.sources[:, (SECONDS % 10 > 9.6) & (SECONDS % 10 < 9.9)].sum(axis=0).std() < hiss.std() / 2


def test_a_noise_that_starts_on_the_way_is_no_new_talker(tracks):
    hiss = 0.01 * np.random.default_rng(0).normal(size=len(SECONDS)) * (SECONDS > 20)
    assert speech.separate(tracks.sum(axis=0) + hiss, sample_rate=RATE).names == ("talker1", "talker2")


def test_a_track_that_only_the_count_reveals_replaces_no_file(tracks, voices, tmp_path):
    soundfile.write(tmp_path / "talk.flac", tracks.sum(axis=0), RATE)
    (earlier := tmp_path / "talk" / "talker2.wav").parent.mkdir()
    earlier.write_text("an earlier result")
    with pytest.raises(speech.OutputError, match=r"talker2\.wav already exists"):
        speech.separate(tmp_path / "talk.flac", speakers=voices[:1], output=earlier.parent)
    with pytest.raises(speech.OutputError, match=r"talker2\.wav already exists"):
        speech.separate_all([tmp_path / "talk.flac"], speakers=voices[:1], output=tmp_path, n_jobs=1)
    assert list(earlier.parent.iterdir()) == [earlier] and earlier.read_text() == "an earlier result"


@pytest.fixture(scope="module")
def absent(voice_audio):
    return speech.enroll(voice_audio[1][: 20 * RATE], sample_rate=24_000, name="child")


def test_a_named_talker_who_is_absent_gets_silence_and_a_stranger_still_a_track(tracks, voices, absent):
    with pytest.warns(speech.AudioWarning, match="sounds like 'child', so that track is silent"):
        some = speech.separate(tracks.sum(axis=0), sample_rate=RATE, speakers=[absent, voices[1]])
    assert some.names == ("child", "ljspeech", "talker3")
    assert np.abs(some.sources[0]).max() < 1e-12 and snr(tracks[::-1], some.sources[1:]) > 12


def test_a_batch_spares_the_turns_and_outlives_a_track_of_another_count(tracks, tmp_path):
    soundfile.write(tmp_path / "talk.flac", tracks.sum(axis=0), RATE)
    run = partial(speech.separate_all, [tmp_path / "talk.flac"], output=tmp_path, n_jobs=1)
    (edited := tmp_path / "talk" / "talk-talker1+talker2.rttm").parent.mkdir()
    edited.write_text("edited")
    with pytest.raises(speech.OutputError, match=r"rttm already exists"):
        run()
    soundfile.write(edited.with_name("talker3.wav"), tracks[0], RATE)
    with pytest.warns(speech.AudioWarning, match=r"left from another are .*talker3\.wav"):
        run(overwrite=True)
    assert run() == [edited.parent]


def test_a_batch_of_uncounted_recordings_is_not_done_twice(tracks, tmp_path):
    soundfile.write(tmp_path / "talk.flac", tracks.sum(axis=0), RATE)
    times = []
    for _ in range(2):
        (folder,) = speech.separate_all([tmp_path / "talk.flac"], output=tmp_path / "out", n_jobs=1)
        times.append({path.name: path.stat().st_mtime_ns for path in folder.iterdir()})
    assert times[0] == times[1] and sorted(times[0]) == ["talk-talker1+talker2.rttm", "talker1.wav", "talker2.wav"]


def test_the_graph_weighs_each_sequence_of_casts_as_the_manual_says():
    evidence = np.random.default_rng(0).normal(size=(3, 3 + 2))
    total = 0.0
    for casts in itertools.product([(), (0,), (1,), (0, 1)], repeat=3):
        log = sum(row[len(cast)] + turns.CROWDING[len(cast)] for row, cast in zip(evidence, casts, strict=True))
        solos = [(row[3:], cast[0]) for row, cast in zip(evidence, casts, strict=True) if len(cast) == 1]
        log += turns.VOICE_WEIGHT * sum(likeness[k] - likeness.max() for likeness, k in solos)
        switches = sum(len({*a} ^ {*b}) for a, b in itertools.pairwise(casts))
        total += np.exp(log) * turns.SWITCH**switches * (1 - turns.SWITCH) ** (4 - switches)
    assert pgm.infer(turns.turn_taking(evidence)).log_z == pytest.approx(np.log(total), abs=1e-5)
