"""The networks that ship with the package, and the scripts that train them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speech.conversation import parting
from speech.networks import listener, pitch, polisher, splitter
from speech.networks.layers import FRONT_END, file_of, trained

RATE = 16_000
SCRIPTS = Path(__file__).parents[2] / "scripts"
NETWORKS = ("listener", "splitter", "polisher")


@pytest.fixture(scope="module")
def spectra(voice_audio):
    """(2, T, bins), at unit level together."""
    return np.array([FRONT_END.spectrum(0.7 * own / own.std(), range(2000, 2240)) for own in voice_audio])


def test_together_they_take_at_most_15_mb():
    assert sum(file_of(own).stat().st_size for own in NETWORKS) <= 15e6


def test_the_listener_needs_only_its_context(spectra):
    frames, edge = FRONT_END.features(spectra[0])[None], listener.CONTEXT_FRAMES // 2
    whole, part = (listener.listen(trained("listener"), own)[1][0] for own in (frames, frames[:, 40:200]))
    np.testing.assert_allclose(part[edge:-edge], whole[20:100][edge:-edge], atol=1e-4)


def test_a_buzz_is_loudest_on_the_harmonics_of_its_pitch():
    buzz = sum(np.cos(2 * np.pi * 150 * order * np.arange(RATE) / RATE) for order in range(1, 10))
    levels = pitch.levels_of(trained("splitter"), FRONT_END.analyse(buzz)[30])
    best = (levels[:, 1::2] - levels[:, ::2]).sum(axis=1).argmax()
    assert np.geomspace(70, 400, pitch.PITCHES)[best] == pytest.approx(150, rel=0.02)


def test_the_phase_slopes_place_a_tone_between_two_bins():
    tone = np.sin(2 * np.pi * 40.3 * np.arange(RATE) / FRONT_END.window_length)
    turn = splitter.phase_slopes(FRONT_END.spectrum(tone, range(20, 30)))[5, 40]
    assert np.arctan2(turn[1], turn[0]) / (2 * np.pi) * FRONT_END.window_length / FRONT_END.hop == pytest.approx(
        0.3, 1e-2
    )


def test_polishing_lowers_the_error_and_keeps_the_sum(spectra):
    voices = splitter.voice_in(trained("splitter"), np.array(list(map(FRONT_END.features, spectra))), 1.0)
    leanings, low = parting.leanings(spectra.sum(axis=0), voices), spectra[..., : pitch.BINS]
    plain, polished = parting.shares_of(leanings), parting.polished(spectra.sum(axis=0), leanings)
    errors = (FRONT_END.overlap_add(own[..., : pitch.BINS] * low.sum(axis=0) - low) for own in (plain, polished))
    assert np.log10(next(errors).var() / next(errors).var()) > 0.05
    np.testing.assert_allclose(polished.sum(axis=0), 1, atol=1e-3)


def test_numpy_and_torch_agree(spectra, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(SCRIPTS)
    from training import Learning

    mixed = spectra.sum(axis=0)[None]
    frames, slopes = FRONT_END.features(mixed[0])[None], splitter.phase_slopes(mixed)
    calls = {
        "listener": lambda net: net.joined(*listener.listen(net, net.constant(frames))),
        "splitter": lambda net: splitter.split(
            net,
            *map(net.constant, (frames, slopes)),
            splitter.voice_in(net, net.constant(frames.reshape(2, 120, -1)), 1.0)[None],
        ),
        "polisher": lambda net: polisher.polish(net, net.constant(polisher.surroundings(mixed, np.tanh(frames))[0])),
    }
    for name, call in calls.items():
        learning = Learning(bfloat16=False)
        learning.weights = {key: torch.tensor(own) for key, own in trained(name).weights.items()}
        np.testing.assert_allclose(call(learning), call(trained(name)), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("network", NETWORKS)
def test_a_script_trains_weights_of_the_shipped_shapes(network, voice_audio, tmp_path):
    pytest.importorskip("torch")
    for number, speech in enumerate(part for own in voice_audio for part in np.split(own, 5)):
        (tmp_path / "talkers" / str(number)).mkdir(parents=True)
        soundfile.write(tmp_path / "talkers" / str(number) / "speech.flac", speech, RATE)
    options = ["talkers", "--checkpoint", "checkpoint", "--updates", "1", "--output", "weights.npz"]
    subprocess.run([sys.executable, SCRIPTS / f"train_{network}.py", *options], cwd=tmp_path, check=True)
    with np.load(tmp_path / "weights.npz") as made:
        assert {name: own.shape for name, own in made.items()} == {
            name: own.shape for name, own in trained(network).weights.items()
        }


def test_polishing_in_pieces_leaves_no_seam(spectra, monkeypatch):
    mixed = spectra.sum(axis=0)
    leanings = (FRONT_END.features(spectra[0]) - FRONT_END.features(spectra[1])) / 2
    in_pieces = parting.polished(mixed, leanings)
    monkeypatch.setattr(parting, "POLISHED_FRAMES", len(mixed))
    np.testing.assert_allclose(in_pieces, parting.polished(mixed, leanings), atol=1e-3)
