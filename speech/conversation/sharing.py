"""Sharing a recording out among talkers of whom at most two own each frame."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pgm.support import beside, in_threads
from speech.audio.level import runs_of
from speech.conversation.parting import CONTEXT_FRAMES, WINDOW_FRAMES, leanings, polished, voice_for_parting
from speech.speakers.speaker import Speaker

UNLIKELY = 0.001  # a second voice with less chance is ignored; to miss one costs more than a needless separation
# The more states a factorial HMM has, the more it is trusted beside the network.
STATES, HMM_WEIGHTS, NETWORK_WEIGHTS = np.log([60, 200, 1024]), (0.2, 0.4, 0.65), (0.95, 0.85, 0.72)
LEAST_MASK = 0.02
STRETCH_FRAMES, MARGIN_FRAMES = 360, 16  # the chains forget within the margin

Masker: TypeAlias = Callable[[np.ndarray, Sequence[Speaker], np.ndarray], np.ndarray]  # (frames, speakers, gains)


class _Window(NamedTuple):
    """What the networks are shown at once."""

    pair: np.ndarray
    shown: slice
    rows: np.ndarray  # the frames that they decide
    spectrum: np.ndarray  # at unit level
    voices: np.ndarray


class Sharing(NamedTuple):
    speakers: Sequence[Speaker]
    owners: np.ndarray  # (T, 2): each frame's two talkers, in ascending order, or one of them twice

    @classmethod
    def by_turns(cls, speakers: Sequence[Speaker], speaks: np.ndarray) -> "Sharing":
        """From (T, K) chances. A pause goes to whoever speaks nearest to it, so that no sound is lost."""
        from scipy.ndimage import distance_transform_edt

        is_pause = speaks.max(axis=1) <= 0.5
        nearest = distance_transform_edt(is_pause, return_distances=False, return_indices=True)[0]
        is_shared = ~is_pause & (np.sum(speaks > UNLIKELY, axis=1) > 1)
        owners = np.take_along_axis(np.argsort(-speaks[nearest]), np.outer(is_shared, [0, 1]), axis=1)
        return cls(speakers, np.sort(owners))

    @classmethod
    def throughout(cls, speakers: Sequence[Speaker], frames: int) -> "Sharing":
        return cls(speakers, np.broadcast_to([0, 1], (frames, 2)))

    def masks(
        self, first: int, frames: np.ndarray, heard: Sequence[Speaker], gains: np.ndarray, masker: Masker
    ) -> np.ndarray:
        """(K, T, F) for the frames from number `first` on: `masker` is given each frame's owners alone."""
        owners, masks = self.owners[first:][: len(frames)], np.zeros((len(heard), *frames.shape), np.float32)
        for pair in np.unique(owners, axis=0):
            rows, own = np.flatnonzero((owners == pair).all(axis=1)), np.unique(pair)
            masks[own[:, None], rows] = _in_stretches(masker, frames[rows], [heard[k] for k in own], gains[own])
        return masks

    def refined(
        self, first: int, spectrum: np.ndarray, gains: np.ndarray, modelled: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """The `modelled` masks made complex, with the networks' say in how two owners divide what they share."""
        windows = list(self._windows(first, spectrum, gains))
        masks, found = beside(modelled, lambda: [leanings(own.spectrum, own.voices) for own in windows])
        refined = masks.astype(np.complex64)
        for (pair, shown, rows, own, _), leaning in zip(windows, found, strict=True):
            divided = _divided(own, [self.speakers[k] for k in pair], leaning, masks[pair, shown])
            refined[pair[:, None], rows] = divided[:, rows - shown.start]
        return refined

    def _windows(self, first: int, spectrum: np.ndarray, gains: np.ndarray) -> Iterator[_Window]:
        owners = self.owners[first:][: len(spectrum)]
        for both in np.unique(owners[owners[:, 0] != owners[:, 1]], axis=0):
            # The networks are not quite symmetric, and the order in which the talkers were given must not matter.
            pair = np.array(sorted(both, key=lambda k: voice_for_parting(self.speakers[k]).sum()))
            voices = np.array([voice_for_parting(self.speakers[k]) for k in pair])
            scale = np.float32(1 / np.linalg.norm(np.exp(gains[pair])))
            for shown, rows in _windows_around((owners == both).all(axis=1)):
                yield _Window(pair, shown, rows, spectrum[shown] * scale, voices)


def _in_stretches(masker: Masker, frames: np.ndarray, speakers: Sequence[Speaker], gains: np.ndarray) -> np.ndarray:
    """A chain's passes use one core, so long chains are cut."""

    def masks_of(rows: np.ndarray) -> np.ndarray:
        start = max(rows[0] - MARGIN_FRAMES, 0)
        return masker(frames[start : rows[-1] + 1 + MARGIN_FRAMES], speakers, gains)[:, rows - start]

    if len(frames) <= STRETCH_FRAMES:
        return masker(frames, speakers, gains)
    stretches = np.array_split(np.arange(len(frames)), -(-len(frames) // STRETCH_FRAMES))
    return np.concatenate(in_threads(masks_of, stretches), axis=1)


def _divided(spectrum: np.ndarray, speakers: Sequence[Speaker], leaning: np.ndarray, masks: np.ndarray) -> np.ndarray:
    states = np.mean([np.log(own.states) for own in speakers])
    both = float(np.interp(states, STATES, NETWORK_WEIGHTS)) * leaning
    modelled = np.log((masks[0] + LEAST_MASK) / (masks[1] + LEAST_MASK)) / 2
    both[:, : masks.shape[2]] += np.interp(states, STATES, HMM_WEIGHTS) * modelled
    return polished(spectrum, both)[..., : masks.shape[2]] * masks.sum(axis=0).clip(max=1)


def _windows_around(wanted: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """The frames to show the networks, and the numbers of the flagged frames that they are to decide there."""
    from scipy.ndimage import maximum_filter1d

    for start, stop in runs_of(maximum_filter1d(wanted, 2 * CONTEXT_FRAMES + 1)):
        for own in np.array_split(np.arange(start, stop), -(-(stop - start) // WINDOW_FRAMES)):
            yield slice(max(own[0] - CONTEXT_FRAMES, start), min(own[-1] + 1 + CONTEXT_FRAMES, stop)), own[wanted[own]]
