"""A room's echoes: the window that suits them, and taking them out of a talker's track."""

import numpy as np

import pgm
from speech.audio.level import power
from speech.spatial.demixing import variances_of
from speech.spatial.matrices import adjoint, by_bins, delayed, solved
from speech.spatial.memory import Memory

HOPS, DEEPEST_FALLS = (0.048, 0.032, 0.024), (9.0, 17.0)  # in seconds; and in dB, where the choice changes
LAG_FRAMES, BAND_BINS, HIGHEST_FREQUENCY = 3, 16, 4000
LOUD = 300.0  # over the noise, so that a fall has room to show
STEEP_SHARE, LEAST_FALLS = 0.03, 100
FALLS = np.linspace(-40, 60, 201)

DELAY, PAST_INPUTS, MOST_PAST_FRAMES = 2, 24, 9  # the echoes within two frames are a part of the voice
LOADING, LEAST_VARIANCE, ITERATIONS = 1e-5, 0.01, 2


class Decays:
    """Speech stops abruptly now and then, so the steepest falls in its level are the room's."""

    def __init__(self) -> None:
        self._counts = np.zeros(len(FALLS) - 1, np.int64)

    def add(self, levels: np.ndarray, frequencies: np.ndarray) -> None:
        """From (F, T) levels over the noise."""
        own = levels[: np.sum(frequencies < HIGHEST_FREQUENCY) // BAND_BINS * BAND_BINS]
        bands = own.reshape(-1, BAND_BINS, own.shape[1]).mean(axis=1) + 1
        before, after = bands[:, :-LAG_FRAMES], bands[:, LAG_FRAMES:]
        self._counts += np.histogram(10 * np.log10(before / after)[before > LOUD], FALLS)[0]

    def steep_fall(self) -> float:
        return float(FALLS[np.searchsorted(self._counts.cumsum(), (1 - STEEP_SHARE) * self._counts.sum())])

    def hop_seconds(self) -> float:
        """A long window holds more of the echoes, and a short one fewer talkers."""
        return HOPS[1 if self._counts.sum() < LEAST_FALLS else np.searchsorted(DEEPEST_FALLS, self.steep_fall())]


def dereverberated(talkers: np.ndarray, spectrum: np.ndarray, kept: slice, memory: Memory) -> np.ndarray:
    """Each of the (F, K, T) talkers, less what earlier frames of theirs and of the (F, D, T) mixture predict.

    This is weighted prediction error (Nakatani and others, 2010).
    """
    (bins, channels, _), count = spectrum.shape, talkers.shape[1]
    lags = range(DELAY, DELAY + int(np.clip(PAST_INPUTS // channels, 2, MOST_PAST_FRAMES)))
    size = len(lags) * (channels + 1)
    loading = LOADING + (size / memory.frames) ** 6  # with few frames, it would predict the voice itself
    floors = LEAST_VARIANCE * memory.mean_power("wet", talkers[..., kept])
    carried = memory.sums("late echoes", bins, count, size, size + 1)
    latest = np.empty_like(carried)  # with this block's frames, under the last variances

    def dried(
        wet: np.ndarray, x: np.ndarray, variances: np.ndarray, earlier: np.ndarray, sums: np.ndarray
    ) -> np.ndarray:
        past = delayed(np.concatenate([x, wet], axis=1), lags)
        sums[:] = earlier + (past / variances)[..., kept] @ adjoint(np.concatenate([past, wet], axis=1)[..., kept])
        return wet - adjoint(solved(sums[..., :size], sums[..., size:], loading)) @ past

    def maximise(_: np.ndarray, variances: np.ndarray) -> np.ndarray:
        each = ((talkers[:, [k]], spectrum, variances[:, [k]], carried[:, k], latest[:, k]) for k in range(count))
        return np.hstack([by_bins(dried, *own) for own in each])

    dry = pgm.alternate(talkers, lambda own: variances_of(power(own), floors), maximise, rounds=ITERATIONS).parameters
    carried[:] = latest
    return dry
