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
LINE = 16  # ratios in a cache line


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
    """Fill out (M, C). Fetching the ratios takes longest, so two settings of one frame are joined to them at once."""
    (sums, ratios), (frames, others, start), count = terms, joints, out.shape[1]
    bins, first = ratios.shape[1], np.uint64(start)  # an unsigned index needs no test for wrapping round
    rest, rest_sums = np.empty((2, bins), np.float32), np.empty(2)
    mantissas, exponents = np.empty((2, count), np.float32), np.empty((2, count), np.int32)
    m = 0
    while m < len(out):
        n, together = np.uint64(frames[m]), 2 if m + 1 < len(out) and frames[m + 1] == frames[m] else 1
        for h in range(2):
            rest_sums[h] = 0
            for f in range(bins):
                rest[h, f] = 0
            for k in range(others.shape[1]):
                column = np.uint64(others[m + h % together, k])
                rest_sums[h] += sums[n, column]
                for f in range(bins):
                    rest[h, f] += ratios[n, f, column]
            for j in range(count):
                mantissas[h, j], exponents[h, j] = 1, 0
        for f in range(0, bins - bins % 4, 4):
            a0, a1, a2, a3 = rest[0, f], rest[0, f + 1], rest[0, f + 2], rest[0, f + 3]
            b0, b1, b2, b3 = rest[1, f], rest[1, f + 1], rest[1, f + 2], rest[1, f + 3]
            for j in range(count):
                c = first + np.uint64(j)
                r0, r1, r2, r3 = ratios[n, f, c], ratios[n, f + 1, c], ratios[n, f + 2, c], ratios[n, f + 3, c]
                mantissas[0, j], a = split_exponent(mantissas[0, j] * ((a0 + r0) * (a1 + r1) * ((a2 + r2) * (a3 + r3))))
                mantissas[1, j], b = split_exponent(mantissas[1, j] * ((b0 + r0) * (b1 + r1) * ((b2 + r2) * (b3 + r3))))
                exponents[0, j] += a
                exponents[1, j] += b
        for h in range(together):
            for f in range(bins - bins % 4, bins):
                own = rest[h, f]
                for j in range(count):
                    mantissas[h, j], a = split_exponent(mantissas[h, j] * (own + ratios[n, f, first + np.uint64(j)]))
                    exponents[h, j] += a
            row, rest_sum = np.uint64(m + h), rest_sums[h]
            for j in range(count):
                # The series of artanh vectorises, where a call of log would not.
                u = (mantissas[h, j] - ROOT_TWO) / (mantissas[h, j] + ROOT_TWO)
                log_mantissa = 2 * u * (1 + u * u * (1 / 3 + u * u * (1 / 5 + u * u * (1 / 7))))
                log_cdf = rest_sum + sums[n, first + np.uint64(j)]
                out[row, j] = weight * (log_cdf + log_mantissa + (exponents[h, j] + 0.5) * LOG_TWO)
        m += together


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
    # The widest source's columns start on a cache line. Rows are an odd number of lines, lest they share cache sets.
    width, widest = LINE * (-(-starts[-1] // LINE) | 1), starts[np.diff(starts).argmax()]
    room = np.empty(count * bins * width + LINE, np.float32)
    ratios = room[-(room.ctypes.data // 4 + widest) % LINE :][: len(room) - LINE].reshape(count, bins, width)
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
