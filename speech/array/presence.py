"""Who is speaking at all. Without it, a silent talker's state takes the echoes of whoever speaks."""

import numpy as np

from speech.array.noise import Levels

REACH_FRAMES = 14
FULL_SHARE = 0.25  # with this share of the leader's votes, a talker is surely present
STRENGTH = 3.0
FAINT_VOTE, LOUDEST_VOTE = 0.01, 1000.0


class Presence:
    """Each frame's onsets vote for their owners. A talker with few votes in all frames nearby becomes unlikely."""

    def __init__(self, talkers: int) -> None:
        self._earlier = self._latest = np.zeros((talkers, 0))

    def begin(self, levels: Levels, kept: slice) -> None:
        self._weights = (levels.rises > 1) + FAINT_VOTE * np.sqrt(np.minimum(levels.above_noise, LOUDEST_VOTE))
        self._earlier, self._kept = self._latest, kept

    def log_prior(self, posterior: np.ndarray) -> np.ndarray:
        """(K, T), at most 0."""
        from scipy.ndimage import maximum_filter1d, uniform_filter1d

        own = uniform_filter1d(np.einsum("fkt,ft->kt", posterior[:, 1:], self._weights), 3)
        votes = np.concatenate([self._earlier, own], axis=1)
        self._latest = np.concatenate([self._earlier, own[:, self._kept]], axis=1)[:, -REACH_FRAMES:]
        nearby = maximum_filter1d(votes, 2 * REACH_FRAMES + 1)[:, -own.shape[1] :] + 1e-3
        return STRENGTH * np.log(np.minimum(nearby / nearby.max(axis=0) / FULL_SHARE, 1))
