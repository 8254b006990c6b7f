"""Filters within a frame or three, for any number of talkers. Spectra are (F, D or K, T), and shares (F, S, T).

Each talker comes out as heard at their one of `microphones`. The filters are fitted on the frames that are `kept`.
"""

import numpy as np

from speech.audio.level import power
from speech.spatial.matrices import LEAST_POWER, TINY, adjoint, by_bins, delayed, loaded, scatter, solved, whitener
from speech.spatial.memory import Memory

WIENER_LOADING, GEV_LOADING, VARYING_LOADING = 1e-5, 1e-6, 1e-3
MASK_POWER = 0.2
CLARITY = 6  # a slot counts toward a talker's covariance by their share of its power, to this power
LOUDNESS_WEIGHTING = -0.7  # and by its loudness to this one
POWER_FLOOR, LOUDNESS_FLOOR = 1e-4, 1e-2  # shares of a bin's mean, added to a talker's power and to the loudness
RESIDUAL_STEP, LEAST_GAIN = 0.3, 0.1


def wiener(
    spectrum: np.ndarray, shares: np.ndarray, microphones: np.ndarray, kept: slice, memory: Memory
) -> tuple[np.ndarray, np.ndarray]:
    """The filter over all channels of three frames that is closest to the masked microphone, and a mask for after."""
    size, heard_at = 3 * spectrum.shape[1], [microphones[0], *microphones]

    def filtered(x: np.ndarray, own: np.ndarray, sums: np.ndarray) -> np.ndarray:
        stacked = delayed(x, (-1, 0, 1))
        sums += stacked[..., kept] @ adjoint(np.concatenate([stacked, own * x[:, heard_at]], axis=1)[..., kept])
        return adjoint(solved(sums[..., :size], sums[..., size:], WIENER_LOADING)) @ stacked

    outputs = by_bins(filtered, spectrum, shares, memory.sums("wiener", len(shares), size, size + len(heard_at)))
    powers = power(outputs)
    return outputs[:, 1:], (shares * powers / (powers.sum(axis=1, keepdims=True) + LEAST_POWER))[:, 1:] ** MASK_POWER


def varying_wiener(
    spectrum: np.ndarray, powers: np.ndarray, noise: np.ndarray, microphones: np.ndarray, kept: slice, sums: np.ndarray
) -> np.ndarray:
    """A filter for each slot, which spends its few nulls on whoever is loud there (Duong, Vincent and Gribonval, 2010).

    Each talker is Gaussian, with these (F, K, T) powers and a full covariance between the microphones, toward which the
    (F, K, D, D) `sums` grow. `noise` is an (F, D, D) covariance.
    """
    talkers = np.arange(len(microphones))

    def filtered(x: np.ndarray, own: np.ndarray, steady: np.ndarray, sums: np.ndarray) -> np.ndarray:
        own = own + POWER_FLOOR * own.mean(axis=(1, 2), keepdims=True) + LEAST_POWER
        total = own.sum(axis=1, keepdims=True)
        loudness = power(x).sum(axis=1, keepdims=True) + LOUDNESS_FLOOR * total.mean(axis=2, keepdims=True)
        sums += scatter(x[..., kept], ((own / total) ** CLARITY * loudness**LOUDNESS_WEIGHTING)[..., kept])
        shapes = loaded(sums, VARYING_LOADING)
        shapes = (shapes / shapes[:, talkers, microphones, microphones, None, None]).astype(np.complex64)
        covariances = shapes.reshape(*own.shape[:2], -1).swapaxes(1, 2) @ own + steady.reshape(len(x), -1, 1)
        return own * (shapes[:, talkers, microphones] @ _solved_in_each_slot(covariances, x))

    return by_bins(filtered, spectrum, powers, noise, sums)


def _solved_in_each_slot(covariances: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Gauss's elimination on (F, D * D, T) matrices, all slots at once. LAPACK would be called for each."""
    bins, channels, frames = spectrum.shape
    rows = np.concatenate([covariances.reshape(bins, channels, channels, frames), spectrum[:, :, None]], axis=2)
    for pivot in range(channels):
        rows[:, pivot, pivot + 1 :] *= 1 / rows[:, pivot, pivot, None].real
        rows[:, pivot + 1 :, pivot + 1 :] -= rows[:, pivot + 1 :, pivot, None] * rows[:, pivot, None, pivot + 1 :]
    solution = rows[:, :, -1]
    for pivot in range(channels - 1, 0, -1):
        solution[:, :pivot] -= rows[:, :pivot, pivot] * solution[:, pivot, None]
    return solution


def gev(spectrum: np.ndarray, shares: np.ndarray, microphones: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The generalised eigenvector with the largest SNR, then a Wiener post-filter. The `sums` are (F, S, D, D)."""

    def steered(x: np.ndarray, own: np.ndarray, sums: np.ndarray) -> np.ndarray:
        sums += scatter(x, own)
        others = np.einsum("ks,fsij->fkij", 1 - np.eye(sums.shape[1])[1:], sums)
        white = whitener(rest := loaded(others, GEV_LOADING))
        vectors = adjoint(white) @ np.linalg.eigh(white @ sums[:, 1:] @ adjoint(white))[1][..., -1:]
        gains = (rest @ vectors)[:, range(len(microphones)), microphones]  # v^H rest v is 1
        return gains * (vectors[..., 0].conj() @ x)

    outputs = by_bins(steered, spectrum, shares, sums)
    return outputs * _post_filter(power(outputs), shares[:, 1:])


def _post_filter(powers: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Wiener gains against the residual, whose power is tracked while the talker is absent."""
    residual = ((1 - shares) * powers).sum(axis=2) / ((1 - shares).sum(axis=2) + TINY)
    residuals = np.empty_like(powers)
    for frame in range(powers.shape[2]):
        residual += RESIDUAL_STEP * (1 - shares[..., frame]) * (powers[..., frame] - residual)
        residuals[..., frame] = residual
    return np.maximum(shares * powers / (shares * powers + residuals + TINY), LEAST_GAIN)
