"""From the drafts to each talker's spectrum. Spectra are (K, T, F)."""

import numpy as np

from pgm.support import over_slices
from speech.networks.layers import trained
from speech.networks.refiner import CONTEXT_FRAMES, Drafts, bins_heard, habits_of, refine, surroundings
from speech.spatial.matrices import LEAST_POWER

FRAMES_AT_ONCE = 128
NOISE_MASK_POWER = 0.2
SPEAKING_SHARE, TURN_FRAMES = 0.3, 7  # of the slots of a seat's leader, over this many frames


def refined(drafts: Drafts, frequencies: np.ndarray, kept: slice) -> np.ndarray:
    """In the frames that are kept. Above the network's band, little overlaps, and only the noise is masked."""
    low = slice(bins_heard(frequencies))
    habits = habits_of(drafts.part(slice(None), low))

    def part(own: slice) -> np.ndarray:
        start, stop = kept.start + own.start, min(kept.start + own.stop, kept.stop)
        shown = slice(max(start - CONTEXT_FRAMES, 0), stop + CONTEXT_FRAMES)
        cells, steady, taps = surroundings(drafts.part(shown, low), habits, float(frequencies[1]))
        change = np.einsum("...i,...i", refine(trained("refiner"), cells, steady).view(np.complex64), taps)
        return change[:, start - shown.start : stop - shown.start]

    spectra, high = drafts.parted[:, kept].copy(), drafts.part(kept, slice(low.stop, None))
    spectra[..., low] += np.concatenate(over_slices(part, kept.stop - kept.start, FRAMES_AT_ONCE), axis=1)
    spectra[..., low.stop :] *= (1 - high.noise_shares).clip(0) ** NOISE_MASK_POWER
    return spectra


def by_turns(spectra: np.ndarray, activity: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """A filter may not tell apart two who share a seat. So what it gave to one who is silent goes to the other."""
    from scipy.ndimage import uniform_filter1d

    for sitters in (seats == seat for seat in np.flatnonzero(np.bincount(seats) > 1)):
        owned = np.abs(uniform_filter1d(activity[sitters].sum(axis=2), TURN_FRAMES))[..., None] + LEAST_POWER
        speaks = np.minimum(owned / (SPEAKING_SHARE * owned.max(axis=0)), 1) ** 2
        own = spectra[sitters]
        spectra[sitters] = speaks * own + speaks / speaks.sum(axis=0) * np.sum((1 - speaks) * own, axis=0)
    return spectra
