"""Parting two talkers who speak at once, by the network that needs only a sample of each voice, or none."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pgm.support import in_threads
from speech.networks.layers import FRAMES_PER_OUTPUT, FRONT_END, trained
from speech.networks.pitch import BINS
from speech.networks.polisher import REACH, polish, surroundings
from speech.networks.splitter import phase_slopes, split, voice_in
from speech.speakers.speaker import Speaker
from speech.support.talkers import MOST_TALKERS

WINDOW_FRAMES, CONTEXT_FRAMES = 400, 32
SILENT_FRAMES = 16  # at each end, where the network wraps round
SILENT_ENDS = ((SILENT_FRAMES, SILENT_FRAMES), (0, 0))
SIDES = np.array([1, -1], np.float32)[:, None, None]
ROUNDS = 3
POLISHED_FRAMES = 50  # at once, so that the layers stay in the cache


@lru_cache(MOST_TALKERS)
def voice_for_parting(speaker: Speaker) -> np.ndarray:
    return voice_in(trained("splitter"), speaker.means[None], speaker.prior[None])[0]


def leanings(spectrum: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """(T, F): half the log odds that the first of the (2, V) voices owns a feature, in a spectrum at unit level.

    The network is asked twice, with the talkers swapped and the frames shifted by one, and errs differently each time.
    """
    return (_asked(spectrum, voices, 0) - _asked(spectrum, voices[::-1], 1)) / 2


def shares_of(leanings: np.ndarray) -> np.ndarray:
    """(2, T, F)"""
    return (1 + SIDES * np.tanh(leanings)) / 2


def polished(spectrum: np.ndarray, leanings: np.ndarray) -> np.ndarray:
    """(2, T, F) complex masks that sum to 1."""
    padded, contrasts = np.pad(spectrum[:, : BINS + 1], SILENT_ENDS), np.pad(np.tanh(leanings), SILENT_ENDS)

    def change_in(rows: np.ndarray) -> np.ndarray:
        shown = slice(SILENT_FRAMES + rows[0] - REACH, SILENT_FRAMES + rows[-1] + 1 + REACH)
        inputs, taps = surroundings(padded[shown], contrasts[shown])
        weights = polish(trained("polisher"), inputs[None])[0].view(np.complex64)
        return np.sum(weights * taps, axis=-1)[REACH:-REACH]

    pieces = np.array_split(np.arange(len(spectrum)), -(-len(spectrum) // POLISHED_FRAMES))
    change, low = np.concatenate(in_threads(change_in, pieces)), spectrum[:, :BINS]
    masks = shares_of(leanings).astype(np.complex64)
    masks[..., : low.shape[1]] += SIDES * change * low.conj() / (2 * np.abs(low) ** 2 + 1e-12)
    return masks


def parted(spectra: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The (2, T, bins) parts of some windows of two unknown talkers, who must both speak in the first window.

    The network splits that window with no voices. From then on, the voices and the parts are estimated in turn.
    """
    untold = 0 * _voices_in([np.stack([spectra[0]] * 2)])
    parts = [_applied(_asked(spectra[0], untold, 0), spectra[0])]
    for number in range(ROUNDS):
        voices = _voices_in(parts)
        parts = [_applied(leanings(own, voices), own) for own in spectra[: None if number else 1]]
    return parts


def _asked(spectrum: np.ndarray, voices: np.ndarray, shift: int) -> np.ndarray:
    before = SILENT_FRAMES + shift
    padded = np.pad(spectrum, ((before, SILENT_FRAMES + -(before + len(spectrum)) % FRAMES_PER_OUTPUT), (0, 0)))
    logits = split(trained("splitter"), FRONT_END.features(padded)[None], phase_slopes(padded)[None], voices[None])
    return logits[0, before:][: len(spectrum)]


def _applied(leanings: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    widths = np.diff([*FRONT_END.band_edges[:-1], spectrum.shape[1]])
    return shares_of(leanings).repeat(widths, axis=2) * spectrum


def _voices_in(parts: Sequence[np.ndarray]) -> np.ndarray:
    frames = np.stack([FRONT_END.features(own * np.float32(2**0.5)) for own in np.concatenate(parts, axis=1)])
    return voice_in(trained("splitter"), frames, 1.0)
