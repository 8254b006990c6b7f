"""Conversations: streaming, previews, and who spoke when."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

import speech
from speech.results.turns import TurnFinder

RATE = 16000
TURNS = [(0, 1.0, 5.0), (1, 6.0, 11.0), (0, 10.0, 14.0), (1, 15.0, 17.0)]


@pytest.fixture(scope="module")
def tracks(sources):
    tracks = np.zeros((2, 18 * RATE), np.float32)
    for talker, start, end in TURNS:
        speech_only = sources[talker, RATE // 4 : RATE * 7 // 4]
        tracks[talker, int(start * RATE) : int(end * RATE)] = np.resize(speech_only, int((end - start) * RATE))
    return tracks


@pytest.fixture(scope="module")
def talk(tracks, tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "my talk.flac"
    soundfile.write(path, soxr.resample(tracks.sum(axis=0), RATE, 44100), 44100)
    return path


@pytest.fixture(scope="module")
def whole(talk, voices):
    return speech.separate(talk, speakers=voices)


def test_turns_are_found_with_their_overlap(whole):
    assert [turn.name for turn in whole.turns] == [whole.names[talker] for talker, _, _ in TURNS]
    np.testing.assert_allclose([(own.talker, own.start, own.end) for own in whole.turns], TURNS, atol=0.3)


def test_a_silent_talker_is_20_db_down(whole):
    for talker, start, end in [(0, 1, 5), (1, 6, 10), (0, 11, 14), (1, 15, 17)]:
        part = whole.sources[:, start * 44100 : end * 44100]
        assert part[1 - talker].std() < 0.1 * part[talker].std()


def test_streaming_gives_what_memory_does(talk, voices, whole, tmp_path):
    streamed = speech.separate(talk, speakers=voices, output=tmp_path / "streamed")
    np.testing.assert_array_equal(streamed.sources, whole.sources)
    np.testing.assert_array_equal(streamed.levels, whole.levels)
    for path, source in zip(whole.save(tmp_path / "saved"), whole.sources, strict=True):
        np.testing.assert_array_equal(soundfile.read(tmp_path / "streamed" / path.name, dtype="float32")[0], source)
    texts = [(tmp_path / own / "my talk-john+ljspeech.rttm").read_text() for own in ("streamed", "saved")]
    assert texts[0] == texts[1] and texts[0].startswith("SPEAKER my_talk 1 ")


def test_rttm_has_ten_fields_whatever_the_names(tmp_path):
    turns = speech.Turn(0, "Ann Lee", 0.5, 2.0), speech.Turn(2, "Ann_Lee", 61.25, 62.0), speech.Turn(1, "Zoë\n", 70, 71)
    names = ("Ann Lee", "Zoë\n", "Ann_Lee")
    speech.Separation(np.zeros((3, 9), np.float32), RATE, names, turns=turns, recording="day\u00a01").save(tmp_path)
    assert next(tmp_path.glob("*.rttm")).read_bytes().decode().splitlines() == [
        "SPEAKER day_1 1 0.500 1.500 <NA> <NA> Ann_Lee <NA> <NA>",
        "SPEAKER day_1 1 61.250 0.750 <NA> <NA> Ann_Lee-2 <NA> <NA>",
        "SPEAKER day_1 1 70.000 1.000 <NA> <NA> Zoë_ <NA> <NA>",
    ]


def test_turns_do_not_depend_on_the_pieces_and_leaks_make_none(tracks):
    leaky = np.vstack([tracks, tracks.sum(axis=0) / 30])
    found = []
    for pieces in (1, 77):
        finder = TurnFinder("abc", RATE)
        for piece in np.array_split(leaky, pieces, axis=1):
            finder.add(piece)
        found.append(finder.turns(0))
    assert found[0] == found[1]
    np.testing.assert_allclose([(own.talker, own.start, own.end) for own in found[0]], TURNS, atol=0.15)


def test_an_earlier_rttm_is_kept(talk, voices, tmp_path):
    (tmp_path / "my talk-john+ljspeech.rttm").write_text("mended by hand")
    with pytest.raises(speech.OutputError, match=r"rttm already exists"):
        speech.separate(talk, speakers=voices, output=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mended by hand"]


def test_a_preview_is_the_part_alone_on_the_recordings_clock(talk, voices):
    preview = speech.separate(talk, speakers=voices, start="0:05.5", end=14.5)
    part = soundfile.read(talk, start=round(5.5 * 44100), stop=round(14.5 * 44100))[0]
    np.testing.assert_allclose(
        preview.sources, speech.separate(part, sample_rate=44100, speakers=voices).sources, atol=1e-4
    )
    np.testing.assert_allclose([(own.talker, own.start, own.end) for own in preview.turns], TURNS[1:3], atol=0.3)


def test_a_preview_of_an_array(tracks):
    channels = tracks.T @ [[0.9, 0.3], [0.4, 0.8]]
    preview = speech.separate(channels, sample_rate=RATE, talkers=2, start=9, end=13)
    cut = speech.separate(channels[9 * RATE : 13 * RATE], sample_rate=RATE, talkers=2)
    np.testing.assert_allclose(preview.sources, cut.sources, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 19}, r"segment 0:19.00-end lies outside .*my talk.flac; choose times up to 0:18.00"),
        ({"end": "1:00"}, "lies outside"),
        ({"start": 5, "end": 5}, "is empty"),
        ({"start": 5, "end": 5.000001}, "holds no samples"),
        ({"start": "soon"}, "cannot read the time"),
    ],
)
def test_bad_previews(talk, voices, options, message):
    with pytest.raises(speech.Error, match=message):
        speech.separate(talk, speakers=voices, **options)


def peak_memory(talk, folder, repeats, **options):
    soundfile.write(folder / "long.wav", np.tile(soundfile.read(talk)[0], repeats), 44100)
    tracemalloc.start()
    speaker = speech.enroll(folder / "long.wav", segments=[(18 * repeats - 3, 18 * repeats - 1)])
    speech.separate(folder / "long.wav", speakers=[speaker], output=folder / "out", overwrite=True, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.slow
def test_finding_the_turns_takes_no_more_memory_an_hour_than_the_manual_says(talk, tmp_path):
    # With no stranger, whose enrolment grows until it has three minutes.
    _, short, long = (peak_memory(talk, tmp_path, repeats, talkers=1) for repeats in (1, 10, 20))
    assert long - short < 0.3e9 * 10 * 18 / 3600


@pytest.mark.slow
def test_the_factorial_hmms_memory_does_not_grow_with_the_recording(talk, tmp_path):
    # The first also loads and compiles.
    peaks = [peak_memory(talk, tmp_path, repeats, reconstruction="blend") for repeats in (1, 2, 8)]
    assert peaks[2] < 1.2 * peaks[1]
