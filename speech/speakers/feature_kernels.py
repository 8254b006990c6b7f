"""Compiled loops of the CRFs' state features. Importing this module imports numba."""

import numpy as np

import pgm
from speech.speakers.kernels import States

EXP_SERIES = tuple(map(np.float32, (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1)))
TAIL_SERIES = tuple(map(np.float32, (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)))


@pgm.jit(fastmath=True)
def densities_and_distributions(states: States, common: float, out: np.ndarray) -> None:
    """Fill out (N, C, 2, >= F) with the pdf and cdf - 1/2 of the frames under the states.

    Each row loses the share `common` of its mean. Only arithmetic vectorises here: the exponential is a series raised
    to the power 64, and the cdf is formula 26.2.17 of Abramowitz and Stegun.
    """
    (frames, numbers, means, inverse_deviations), one = states, np.float32(1)
    for n in range(len(frames)):
        for c in range(numbers.shape[1]):
            frame, mean, inverse_deviation = frames[n], means[numbers[n, c]], inverse_deviations[numbers[n, c]]
            densities, distributions = out[n, c, 0], out[n, c, 1]
            for f in range(len(frame)):
                z = (frame[f] - mean[f]) * inverse_deviation[f]
                size = min(abs(z), np.float32(6))
                u, rise = size * size * np.float32(-1 / 128), np.float32(0)
                for coefficient in EXP_SERIES:
                    rise = (rise + coefficient) * u
                for _ in range(6):  # squaring 1 + rise, without the 1 that would round it
                    rise *= rise + np.float32(2)
                density = (one + rise) * np.float32(0.39894228)
                t, tail = one / (one + np.float32(0.2316419) * size), np.float32(0)
                for coefficient in TAIL_SERIES:
                    tail = (tail + coefficient) * t
                densities[f] = density * inverse_deviation[f]
                distributions[f] = (one if z > 0 else -one) * (np.float32(0.5) - density * tail)
            for row in range(2):
                values, total = out[n, c, row], np.float32(0)
                for f in range(len(frame)):
                    total += values[f]
                shift = np.float32(common * total / len(frame))
                for f in range(len(frame)):
                    values[f] -= shift
