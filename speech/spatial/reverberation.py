"""Choosing the window for a room. A long one holds more of the echoes, and a short one fewer talkers."""

import numpy as np

HOPS, DEEPEST_FALLS = (0.048, 0.032, 0.024), (9.0, 17.0)  # in seconds; and in dB, where the choice changes
LAG_FRAMES, BAND_BINS, HIGHEST_FREQUENCY = 3, 16, 4000
LOUD = 300.0  # over the noise, so that a fall has room to show
STEEP_SHARE, LEAST_FALLS = 0.03, 100
FALLS = np.linspace(-40, 60, 201)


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
        return HOPS[1 if self._counts.sum() < LEAST_FALLS else np.searchsorted(DEEPEST_FALLS, self.steep_fall())]
