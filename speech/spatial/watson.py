"""The slides' model of direction: one complex Watson distribution for each talker, over all frequencies."""

from collections import defaultdict

import numpy as np

import pgm
from speech.audio.blocks import Block
from speech.audio.level import power
from speech.spatial.levels import Levels
from speech.spatial.location import Locator
from speech.spatial.matrices import by_bins, scatter, unit_vectors
from speech.spatial.places import SPEED_OF_SOUND

CONCENTRATION = 20.0
START_SHARE, START_SLOTS, RESTARTS, START_ROUNDS = 0.1, 3000, 8, 10
LOWEST_START_FREQUENCY = 300.0
LEAST_SPACING = 0.005  # metres, where the spacing is estimated


def log_normaliser(channels: int, concentration: float) -> float:
    """log 1F1(1; D; kappa): the mean of exp(kappa |w^H y|^2) over the unit sphere."""
    from scipy.special import gammainc, gammaln

    rest = concentration - (channels - 1) * np.log(concentration) + np.log(gammainc(channels - 1, concentration))
    return float(gammaln(channels) + rest)


def normalised(spectrum: np.ndarray, frequencies: np.ndarray, spacing: float) -> np.ndarray:
    """Unit vectors, on axis 1, whose phases do not grow with frequency. That holds only where they do not wrap."""
    phases = np.angle(spectrum * spectrum[:, :1].conj()) / (4 * frequencies * spacing / SPEED_OF_SOUND)
    return unit_vectors(np.abs(spectrum), 1) * np.exp(1j * phases)


def _principal(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(matrices)[1][..., -1]


class Watsons:
    """Noise is uniform on the sphere. The first and last bins are real, and say nothing."""

    def __init__(self, locator: Locator, talkers: int, frequencies: np.ndarray, spacing: float | None) -> None:
        self._locator, self._talkers, self._frequencies, self._spacing = locator, talkers, frequencies[1:-1], spacing
        self._rng = np.random.default_rng(0)
        self._loud: list[np.ndarray] = []  # a random key, a frequency and a vector for each slot of the start
        self._start: np.ndarray | None = None
        self._sums: defaultdict[int, np.ndarray] = defaultdict(lambda: np.zeros(()))

    def _aperture(self) -> float:
        places = self._locator.places
        return self._spacing or max(0 if places is None else places.aperture(), LEAST_SPACING)

    def survey(self, block: Block, levels: Levels) -> None:
        """Look at a block for a start, before any is separated."""
        aliasing = SPEED_OF_SOUND / (2 * self._aperture())
        band = (self._frequencies >= min(LOWEST_START_FREQUENCY, aliasing / 4)) & (self._frequencies <= aliasing)
        loudness = levels.above_noise[1:-1][band, block.kept]
        bins, frames = np.nonzero(loudness >= np.quantile(loudness, 1 - START_SHARE))
        vectors = block.spectrum[1:-1][band, :, block.kept][bins, :, frames]
        slots = [self._rng.random(len(bins)), self._frequencies[band][bins], vectors]
        if self._loud:
            slots = [np.concatenate(pair) for pair in zip(self._loud, slots, strict=True)]
        drawn = np.argsort(slots[0])[:START_SLOTS]
        self._loud = [own[drawn] for own in slots]

    def _clustered(self) -> np.ndarray:
        """(K, D): the modes that the best of several runs of hard clustering finds among the loudest slots."""
        slots = normalised(self._loud[2], self._loud[1][:, None], self._aperture()).T

        def owners(modes: np.ndarray) -> np.ndarray:
            return power(modes.conj() @ slots).argmax(axis=0) == np.arange(self._talkers)[:, None]

        def modes_of(_: np.ndarray, owned: np.ndarray) -> np.ndarray:
            return _principal(scatter(slots[None], owned[None])[0])

        starts = (self._rng.choice(slots.T, self._talkers, slots.shape[1] < self._talkers) for _ in range(RESTARTS))
        runs = (pgm.alternate(start, owners, modes_of, rounds=START_ROUNDS).parameters for start in starts)
        return max(runs, key=lambda modes: power(modes.conj() @ slots).max(axis=0).mean())

    def begin(self, block: Block) -> np.ndarray:
        """The log-likelihoods of a new block."""
        frequencies, spacing, self._kept = self._frequencies[:, None, None], self._aperture(), block.kept
        self._directions = by_bins(lambda own, hz: normalised(own, hz, spacing), block.spectrum[1:-1], frequencies)
        self._start = self._clustered() if self._start is None else self._start
        return self._log_likelihood(self._start)

    def refit(self, posterior: np.ndarray, iteration: int) -> np.ndarray:
        sums = by_bins(scatter, self._directions[..., self._kept], posterior[1:-1, 1:, self._kept]).sum(axis=0)
        self._sums[iteration] = self._sums[iteration] + sums
        return self._log_likelihood(_principal(self._sums[iteration]))

    def _log_likelihood(self, modes: np.ndarray) -> np.ndarray:
        cosines = by_bins(lambda own: power(modes.conj() @ own), self._directions)
        return np.pad(CONCENTRATION * cosines - log_normaliser(modes.shape[1], CONCENTRATION), ((1, 1), (1, 0), (0, 0)))
