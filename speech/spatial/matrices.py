"""Batches of small Hermitian matrices. Spectra are (F, D, T), and weights (F, S, T)."""

from collections.abc import Callable, Sequence

import numpy as np

from pgm.support import over_slices
from speech.audio.level import power

TINY = 1e-100  # stands for a power of 0 in a quotient; far below the square of any float32 sample
LEAST_POWER = 1e-12  # the same in single precision, for spectra at about unit level


def by_bins(work: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """`work` on arrays whose first axis is the bins, a few bins at a time so that they stay in the cache."""
    return np.concatenate(over_slices(lambda bins: work(*(array[bins] for array in arrays)), len(arrays[0]), 48))


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def unit_vectors(vectors: np.ndarray, axis: int) -> np.ndarray:
    squares = power(vectors).sum(axis, keepdims=True)
    return vectors * (squares + np.finfo(squares.dtype).tiny) ** -0.5


def mean_diagonal(matrices: np.ndarray) -> np.ndarray:
    """Shaped (..., 1, 1), and never 0."""
    return np.einsum("...ii", matrices).real[..., None, None].astype(np.float64) / matrices.shape[-1] + TINY


def loaded(matrices: np.ndarray, share: float) -> np.ndarray:
    """With this share of the mean diagonal added to the diagonal."""
    return matrices + share * mean_diagonal(matrices) * np.eye(matrices.shape[-1])


def solved(covariances: np.ndarray, targets: np.ndarray, loading: float) -> np.ndarray:
    """For spectra at about unit level, and in the covariances' precision."""
    diagonal = (loading * mean_diagonal(covariances) + LEAST_POWER) * np.eye(covariances.shape[-1])
    return np.linalg.solve(covariances + diagonal, targets).astype(covariances.dtype)


def delayed(spectrum: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """(F, lags * D, T): the vectors of these many frames ago, one lag after another."""
    reach, frames = max(map(abs, lags)), spectrum.shape[2]
    padded = np.pad(spectrum, ((0, 0), (0, 0), (reach, reach)))
    return np.concatenate([padded[..., reach - lag :][..., :frames] for lag in lags], axis=1)


def whitener(covariances: np.ndarray) -> np.ndarray:
    """Triangular matrices that turn vectors of these covariances into white ones."""
    return np.linalg.inv(np.linalg.cholesky(covariances))


def scatter(spectrum: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(F, S, D, D): the sum over frames of weight times x x^H."""
    bins, channels, frames = spectrum.shape
    weighted = (spectrum[:, None] * weights[:, :, None]).reshape(bins, weights.shape[1] * channels, frames)
    return (weighted @ adjoint(spectrum)).reshape(bins, -1, channels, channels)


def distances(spectrum: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """(F, S, T): x^H C^-1 x, for the (F, S, D, D) whiteners of covariances C."""
    bins, states, channels, _ = whiteners.shape
    white = whiteners.reshape(bins, -1, channels) @ spectrum
    return power(white).reshape(bins, states, channels, -1).sum(axis=2)
