"""Block-online separation."""

import numpy as np
import pytest

import speech

RATE = 16000


def stream_of(channels=3, **options):
    return speech.Stream(talkers=2, channels=channels, **{"sample_rate": RATE} | options)


@pytest.mark.parametrize(("latency", "rate"), [(1.0, RATE), (0.25, RATE), (0.25, 11025), (0.6, 44100)])
def test_no_sample_waits_longer_than_the_latency(scene, latency, rate):
    stream, given, returned = stream_of(latency=latency, sample_rate=rate), 0, 0
    for piece in np.array_split(scene[0][: 2 * rate], 997):
        given += len(piece)
        assert given - returned <= latency * rate + len(piece)
        returned += stream.push(piece).shape[1]
        assert given - returned <= latency * rate
    assert returned + stream.finish().shape[1] == given


def test_pieces_of_any_size_give_what_separate_gives(scene, blind):
    stream, buffer, parts = stream_of(), np.empty((1000, 3), np.float32), []
    for piece in np.split(scene[0], len(scene[0]) // 1000):
        buffer[:] = piece
        parts += [stream.push(buffer), stream.push(buffer[:0])]
    np.testing.assert_array_equal(np.hstack([*parts, stream.finish()]), blind(scene[0], latency=1).sources)


@pytest.mark.slow
def test_online_improves_as_it_hears_the_room(talk, record, blind, worst_snr):
    mixture, images, _ = record(talk(2, 24))
    online, later = blind(mixture, latency=1).sources, np.s_[:, 12 * RATE :]
    assert worst_snr(images, online) > 15 and worst_snr(images[later], online[later]) > 22


@pytest.mark.slow
def test_talkers_take_the_outputs_as_they_come_and_keep_them_through_silence(talk, record, blind):
    turns = np.repeat([[0, 1, 0, 0, 0, 1], [0, 0, 1, 1, 0, 1], [0, 0, 0, 1, 1, 0]], 3 * RATE, axis=1)
    mixture, images, _ = record(talk(3, 18) * turns, 4)
    sources = blind(mixture, 3, latency=1).sources
    assert (np.square(images - sources).sum(axis=1) < 0.1 * np.square(images).sum(axis=1)).all()
    assert np.square(sources[1:, : 6 * RATE]).sum() < 1e-3 * np.square(sources[0, : 6 * RATE]).sum()


@pytest.mark.parametrize("extra", [0, 1])
def test_a_stream_survives_a_silent_or_copied_first_channel(scene, worst_snr, extra):
    stream = stream_of(4)
    sources = np.hstack([stream.push(np.column_stack([extra * scene[0][:, 0], scene[0]])), stream.finish()])
    assert worst_snr(scene[1], sources) > 9


def test_bad_input_is_refused_and_the_stream_goes_on(scene):
    stream = stream_of()
    with pytest.raises(speech.AudioError, match=r"\(samples, 3\)"):
        stream.push(scene[0].T)
    with pytest.raises(speech.AudioError, match="NaN"):
        stream.push(np.full((5, 3), np.nan))
    assert stream.push(scene[0][:100]).shape[1] + stream.finish().shape[1] == 100
    with pytest.raises(speech.AudioError, match="finished"):
        stream.push(scene[0])
    with pytest.raises(speech.AudioError, match="two or more"):
        stream_of(1)
