"""Filters over many frames, for no more talkers than there are microphones. Spectra are (F, D or K, T).

A filter that cancels a talker must cancel their echoes too. So each talker is first won dry, and their echoes are then
put back.
"""

from functools import partial

import numpy as np

import pgm
from speech.audio.level import power
from speech.spatial.matrices import LEAST_POWER, TINY, adjoint, by_bins, delayed, scatter, solved
from speech.spatial.memory import Memory

ITERATIONS = 2
PAST_INPUTS, MOST_PAST_FRAMES = 20, 9  # earlier frames times microphones; and earlier frames
ECHO_LAGS = range(-2, 10)
LOADING, ECHO_LOADING, STEERING_LOADING = 1e-5, 1e-4, 1e-9
SMOOTHING_BINS, LEAST_VARIANCE = 301, 5e-4  # against a bin's mean
NOISE_LEFT = 0.04  # of its power, in a dry talker
ECHO_WEIGHTING, ECHO_FLOOR = -0.8, 0.1  # a slot counts by its power, and this share of the mean, to that power


def past_lags(channels: int) -> range:
    return range(1, 1 + min(max(PAST_INPUTS // channels, 1), MOST_PAST_FRAMES))


def variances_of(powers: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """A slot's own power is too rough. That many bins share one variance also keeps them with one talker."""
    from scipy.ndimage import uniform_filter1d

    return np.abs(uniform_filter1d(powers + floors, SMOOTHING_BINS, axis=0)) + LEAST_POWER


def dry_talkers(
    spectrum: np.ndarray, start: np.ndarray, noise: np.ndarray, microphones: np.ndarray, kept: slice, memory: Memory
) -> np.ndarray:
    """The likeliest filters if each talker is Gaussian with a variance that changes, from a first guess at each.

    For each talker, weighted prediction error (Nakatani and others, 2010) takes out what earlier frames predict, and
    iterative projection (Ono, 2011; Scheibler and Ono, 2019) then takes out the other talkers.
    `noise` is the (F, K, 1) power of the noise at each talker's microphone.
    """
    (bins, channels, _), talkers = spectrum.shape, start.shape[1]
    lags = [0, *past_lags(channels)]
    size = len(lags) * channels
    carried = (
        memory.sums("weighted", bins, talkers, size, size),
        memory.sums("predicted", bins, channels, channels + talkers),
    )
    floors = LEAST_VARIANCE * memory.mean_power("talkers", start[..., kept]) + NOISE_LEFT * noise
    beams = np.zeros((bins, talkers, channels), np.complex128)
    latest = [np.empty_like(own) for own in carried]  # with this block's frames, under the last variances

    def demixed(
        is_first: bool, x: np.ndarray, guess: np.ndarray, variances: np.ndarray, beams: np.ndarray, *sums: np.ndarray
    ) -> np.ndarray:
        stacked = delayed(x, lags)
        weighted = np.add(sums[0], scatter(own := stacked[..., kept], 1 / variances[..., kept]), out=sums[2])
        columns = solved(weighted, np.eye(size, channels), LOADING)
        precisions = columns[:, :, :channels].astype(np.complex128)
        predictors = columns @ np.linalg.inv(precisions).astype(np.complex64)
        errors = adjoint(predictors.mean(axis=1)) @ own
        products = np.add(sums[1], errors @ adjoint(np.concatenate([errors, guess[..., kept]], axis=1)), out=sums[3])
        if is_first:
            beams[:] = (precisions @ products[..., channels:].swapaxes(1, 2)[..., None])[..., 0].conj()
        _project(beams, precisions, products[..., :channels], microphones)
        return (beams[:, :, None].astype(np.complex64) @ adjoint(predictors))[:, :, 0] @ stacked

    def expect(dry: np.ndarray) -> np.ndarray:
        powers = power(dry)
        powers *= powers / (powers.sum(axis=1, keepdims=True) + LEAST_POWER)  # under a louder talker, it is leakage
        return variances_of(powers, floors)

    def maximise(dry: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return by_bins(partial(demixed, dry is start), spectrum, dry, variances, beams, *carried, *latest)

    dry = pgm.alternate(start, expect, maximise, rounds=ITERATIONS).parameters
    carried[0][:], carried[1][:] = latest
    return dry


def _project(beams: np.ndarray, precisions: np.ndarray, covariance: np.ndarray, microphones: np.ndarray) -> None:
    """Moves the (F, K, D) beams to a better place, each in turn, and scales them to their microphones."""

    def steering() -> np.ndarray:
        """(F, K, D), if whatever else is heard is uncorrelated with the talkers."""
        beams[:] /= np.abs(beams).max(axis=2, keepdims=True) + TINY
        heard = beams @ covariance
        return solved(heard @ adjoint(beams), heard, STEERING_LOADING).conj()

    talkers = np.arange(beams.shape[1])
    for talker in talkers:
        beams[:, talker] = (precisions[:, talker] @ steering()[:, talker, :, None])[..., 0].conj()
    gains = steering()[:, talkers, microphones, None]
    beams *= gains


def with_echoes(dry: np.ndarray, heard: np.ndarray, kept: slice, memory: Memory) -> np.ndarray:
    """(F, M, K, T): the talkers, each filtered so that their sum comes nearest to each of M signals that were `heard`.

    This is forward convolutive prediction (Wang, Wichern and Le Roux, 2021).
    """
    bins, talkers, frames = dry.shape
    size, count = len(ECHO_LAGS) * talkers, heard.shape[1]

    def filtered(own: np.ndarray, x: np.ndarray, usual: np.ndarray, sums: np.ndarray) -> np.ndarray:
        stacked, powers = delayed(own, ECHO_LAGS), power(x[..., kept]).sum(axis=1, keepdims=True)
        weights = (powers + ECHO_FLOOR * usual + LEAST_POWER) ** ECHO_WEIGHTING
        sums += (stacked[..., kept] * weights) @ adjoint(np.concatenate([stacked, x], axis=1)[..., kept])
        taps = solved(sums[..., :size], sums[..., size:], ECHO_LOADING).conj().reshape(len(x), -1, talkers, count)
        by_talker = stacked.reshape(len(x), -1, talkers, frames).swapaxes(1, 2)
        return (taps.transpose(0, 2, 3, 1) @ by_talker).swapaxes(1, 2)

    usual = memory.mean_power("mixture", heard[..., kept]).sum(axis=1, keepdims=True)
    return by_bins(filtered, dry, heard, usual, memory.sums("echoes", bins, size, size + count))
