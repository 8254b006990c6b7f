"""What the direction of a slot says about its owner: the protocol, and the default model."""

from collections.abc import Callable
from itertools import count
from typing import Protocol

import numpy as np

import pgm
from speech.audio.blocks import Block
from speech.audio.level import power
from speech.audio.noise import Noise
from speech.spatial.matrices import TINY, by_bins, distances, loaded, mean_diagonal, scatter, whitener
from speech.spatial.places import Seating

CONCENTRATION = 20.0  # the power of a talker's direct sound over the field, before anything is learned
FIELD_LOADING = 4e-3
LOADING = 1e-7
PRIOR_SLOTS = 1.0
NEWCOMER_FADING = 0.1
REMEMBERED_SLOTS = 150.0  # of each state in each bin: a silent talker is not forgotten, and one who shifts is followed


class Observations(Protocol):
    """Learns block by block. Arrays over states are (F, S, T).

    Each EM iteration carries its own sums over the earlier blocks. The fit is thus never more than a few steps from
    the start, however long the recording, and an early mistake cannot feed on itself.
    """

    def refit(self, posterior: np.ndarray, iteration: int) -> np.ndarray:
        """The M-step, and the log-likelihoods after it."""


def owners_by_em(
    observations: Observations,
    start: np.ndarray,
    level_logs: np.ndarray,
    decode: Callable[[np.ndarray], np.ndarray],
    rounds: int,
) -> np.ndarray:
    """A block's posterior, from the log-likelihoods of its directions at the `start`, and of its (F, T) levels."""
    iterations = count()

    def with_levels(logs: np.ndarray) -> np.ndarray:
        logs[:, 1:] += level_logs[:, None]
        return logs

    def refitted(_: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        return with_levels(observations.refit(posterior, next(iterations)))

    return decode(pgm.alternate(with_levels(start), decode, refitted, rounds=rounds).parameters)


class AngularGaussians:
    """A complex angular central Gaussian for each state in each bin (Ito, Araki and Nakatani, 2016).

    Its full matrix holds the talker's echoes too. It starts from the talker's place, which ties the bins together.
    """

    def __init__(self, sitters: int, bins: int, channels: int, iterations: int) -> None:
        self._sums = np.zeros((iterations, bins, sitters + 1, channels, channels), np.complex128)
        self._counts = np.zeros((iterations, bins, sitters + 1, 1, 1))

    def begin(self, block: Block, noise: Noise, seating: Seating) -> np.ndarray:
        """The log-likelihoods of a new block, with a state for each sitter who is there."""
        if seating.newcomer:  # until now, their slots went to the others
            self._sums *= NEWCOMER_FADING
            self._counts *= NEWCOMER_FADING
        field, steering = loaded(seating.field, FIELD_LOADING), seating.places.steering(block.framing.frequencies)
        steering = (steering / np.sqrt(power(whitener(field) @ steering).sum(axis=1, keepdims=True))).swapaxes(1, 2)
        direct = steering[..., None] * steering[..., None, :].conj()
        matrices = np.concatenate([noise.covariance[:, None], field[:, None] + CONCENTRATION * direct], axis=1)
        self._block, self._heard = block, np.append(0, 1 + seating.taken)
        self._prior = PRIOR_SLOTS * matrices / mean_diagonal(matrices)
        self._distances = np.empty((len(matrices), len(self._heard), block.spectrum.shape[2]))
        return self._log_likelihood(matrices)

    def refit(self, posterior: np.ndarray, iteration: int) -> np.ndarray:
        kept, spectrum = self._block.kept, self._block.spectrum
        heard, sums, counts = self._heard, self._sums[iteration], self._counts[iteration]
        fading = REMEMBERED_SLOTS / np.maximum(counts, REMEMBERED_SLOTS)
        sums *= fading
        counts *= fading
        shares = posterior[..., kept]
        sums[:, heard] += by_bins(scatter, spectrum[..., kept], spectrum.shape[1] * shares / self._distances[..., kept])
        counts[:, heard] += shares.sum(axis=2)[..., None, None]
        return self._log_likelihood(sums[:, heard] + self._prior)

    def _log_likelihood(self, matrices: np.ndarray) -> np.ndarray:
        """log p(direction) = -D log(x^H B^-1 x) - log det B, up to a constant."""

        def evaluate(spectrum: np.ndarray, own: np.ndarray, found: np.ndarray) -> np.ndarray:
            white = whitener(loaded(own / mean_diagonal(own), LOADING))
            found[:] = distances(spectrum, white) + TINY
            log_determinants = -2 * np.log(np.einsum("...ii->...i", white).real).sum(axis=2, keepdims=True)
            return np.where(found > TINY, -spectrum.shape[1] * np.log(found) - log_determinants, 0).astype(np.float32)

        return by_bins(evaluate, self._block.spectrum, matrices, self._distances)
