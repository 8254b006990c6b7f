"""Compiled loops of the MIXMAX model. Importing this module imports numba.

With r = pdf / cdf, the log-likelihood of one state for each source k is

    sum_k sum_f log cdf_kf + sum_f log sum_k r_kf.

Only the last term couples the sources, and it needs one log per joint state, not one per bin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

import pgm

# A product of four sums of ratios must stay a normal float32. The lower bound also caps what one stray bin can cost.
SMALLEST_RATIO, LARGEST_RATIO = np.float32(1e-9), np.float32(1e6)

LOWEST_Z, HIGHEST_Z, STEPS_PER_UNIT = -64, 8, 128
ROOT_TWO, LOG_TWO = np.float32(np.sqrt(2)), np.log(2)
ROW_PADDING = 16  # rows a power of two apart would share cache sets


def normal_table() -> np.ndarray:
    """Rows of (log cdf, its step, pdf / cdf, its step) for the standard normal, to interpolate between."""
    z = np.arange(LOWEST_Z * STEPS_PER_UNIT, HIGHEST_Z * STEPS_PER_UNIT + 2) / STEPS_PER_UNIT
    log_cdf = log_ndtr(z)
    ratio = np.exp(-0.5 * z**2 - 0.5 * np.log(2 * np.pi) - log_cdf)
    return np.stack([log_cdf[:-1], np.diff(log_cdf), ratio[:-1], np.diff(ratio)], axis=1).astype(np.float32)


NORMAL_TABLE = normal_table()


class States(NamedTuple):
    """Some states of one source in each of N frames. No kernel checks their bounds."""

    frames: np.ndarray  # (N, F)
    numbers: np.ndarray  # (N, C) int32
    means: np.ndarray  # (S, >= F)
    inverse_deviations: np.ndarray  # (S, >= F)


class Terms(NamedTuple):
    """A column for each state. The sources' lie end to end."""

    log_cdf_sums: np.ndarray  # (N, columns)
    ratios: np.ndarray  # (N, F, >= columns)


class Joints(NamedTuple):
    """M settings of all the sources but one, each to be joined to that one's C states."""

    frames: np.ndarray  # (M,)
    others: np.ndarray  # (M, K - 1) columns of the terms
    start: int  # the first of the C columns


@pgm.jit(fastmath=True)
def fill_terms(states: States, table: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Fill the (N, F, C) `ratios` of the states' `Terms`, and return their (N, C) `log_cdf_sums`."""
    frames, numbers, means, inverse_deviations = states
    sums = np.empty(numbers.shape)
    lines, fractions = np.empty(frames.shape[1], np.uint32), np.empty(frames.shape[1], np.float32)
    for n in range(len(frames)):
        for c in range(numbers.shape[1]):
            state, total = np.uint32(numbers[n, c]), 0.0
            for f in range(len(lines)):
                z = (frames[n, f] - means[state, f]) * inverse_deviations[state, f]
                z = min(max(z, np.float32(LOWEST_Z)), np.float32(HIGHEST_Z))
                position = (z - np.float32(LOWEST_Z)) * np.float32(STEPS_PER_UNIT)
                lines[f] = np.int32(position)
                fractions[f] = position - np.floor(position)
            for f in range(len(lines)):
                line, fraction = lines[f], fractions[f]
                total += table[line, 0] + fraction * table[line, 1]
                ratio = (table[line, 2] + fraction * table[line, 3]) * inverse_deviations[state, f]
                ratios[n, f, c] = min(max(ratio, SMALLEST_RATIO), LARGEST_RATIO)
            sums[n, c] = total
    return sums


@pgm.jit(inline="always")
def split_exponent(value: np.float32) -> tuple[np.float32, np.int32]:
    """The mantissa in [1, 2) and the base-2 exponent of a positive float32."""
    bits = np.float32(value).view(np.int32)
    return np.int32((bits & 0x007FFFFF) | 0x3F800000).view(np.float32), np.int32((bits >> 23) - 127)


@pgm.jit
def log_likelihoods(terms: Terms, joints: Joints, weight: float, out: np.ndarray) -> None:
    """Fill out (M, C)."""
    (sums, ratios), (frames, others, start), count = terms, joints, out.shape[1]
    bins, first = ratios.shape[1], np.uint64(start)  # an unsigned index needs no test for wrapping round
    rest, mantissas, exponents = np.empty(bins, np.float32), np.empty(count, np.float32), np.empty(count, np.int32)
    for m in range(len(out)):
        n, rest_sum = np.uint64(frames[m]), 0.0
        for f in range(bins):
            rest[f] = 0
        for k in range(others.shape[1]):
            column = np.uint64(others[m, k])
            rest_sum += sums[n, column]
            for f in range(bins):
                rest[f] += ratios[n, f, column]
        for j in range(count):
            mantissas[j], exponents[j] = 1, 0
        for f in range(0, bins - bins % 4, 4):
            a0, a1, a2, a3 = rest[f], rest[f + 1], rest[f + 2], rest[f + 3]
            for j in range(count):
                c = first + np.uint64(j)
                run = (a0 + ratios[n, f, c]) * (a1 + ratios[n, f + 1, c])
                run *= (a2 + ratios[n, f + 2, c]) * (a3 + ratios[n, f + 3, c])
                mantissas[j], exponent = split_exponent(mantissas[j] * run)
                exponents[j] += exponent
        for f in range(bins - bins % 4, bins):
            for j in range(count):
                mantissas[j], exponent = split_exponent(mantissas[j] * (rest[f] + ratios[n, f, first + np.uint64(j)]))
                exponents[j] += exponent
        for j in range(count):
            # The series of artanh vectorises, where a call of log would not.
            u = (mantissas[j] - ROOT_TWO) / (mantissas[j] + ROOT_TWO)
            log_mantissa = 2 * u * (1 + u * u * (1 / 3 + u * u * (1 / 5 + u * u / 7)))
            log_cdf = rest_sum + sums[n, first + np.uint64(j)]
            out[m, j] = weight * (log_cdf + log_mantissa + (exponents[j] + 0.5) * LOG_TWO)


@pgm.jit(fastmath=True)
def add_moments(states: States, weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Add to `first` and `second` (N, F) the moments of the states, which have these (N, C) weights."""
    _, numbers, means, inverse_deviations = states
    for n in range(len(numbers)):
        for c in range(numbers.shape[1]):
            state, weight = np.uint32(numbers[n, c]), weights[n, c]
            if weight < 1e-7:
                continue
            for f in range(first.shape[1]):
                mean, inverse = means[state, f], inverse_deviations[state, f]
                first[n, f] += weight * mean
                second[n, f] += weight * (mean * mean + np.float32(1) / (inverse * inverse))


def terms_of(sources: Sequence[States]) -> tuple[Terms, np.ndarray]:
    """Also the column at which each source's begin, and that at which the last one's end."""
    (count, bins), starts = sources[0].frames.shape, np.cumsum([0, *(source.numbers.shape[1] for source in sources)])
    ratios = np.empty((count, bins, starts[-1] + ROW_PADDING), np.float32)
    parts = zip(sources, map(slice, starts, starts[1:]), strict=True)
    sums = [fill_terms(source, NORMAL_TABLE, ratios[:, :, own]) for source, own in parts]
    return Terms(np.hstack(sums), ratios), starts


def merged(source: States, logs: np.ndarray) -> States:
    """One state for each frame, with the moments of these under their log weights."""
    weights = np.exp(np.maximum(logs, -60), dtype=np.float32, order="C")
    means, squares = np.zeros((2, *source.frames.shape), np.float32)
    add_moments(source, weights / weights.sum(axis=1, keepdims=True), means, squares)
    numbers = np.arange(len(means), dtype=np.int32)[:, None]
    return States(source.frames, numbers, means, np.maximum(squares - means**2, 1e-4) ** -0.5)
