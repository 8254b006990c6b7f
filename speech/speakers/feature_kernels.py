"""Compiled loops of the CRFs' state features. Importing this module imports numba.

The features are the pdf and the cdf - 1/2 of each band under each state, and each of the two rows loses a share of its
mean. Computing one costs less than storing it, so they go straight into their sums. Weights are (S, 2, >= F).
Frames go two at a time, since one's chain of products would leave the processor waiting.
"""

import numpy as np

import pgm
from speech.speakers.kernels import States

# Minimax fits on [0, FARTHEST], highest power first, to the 8th root of the normal tail and to the pdf over that tail.
# The cdf is then within 1e-6, and the pdf within 3e-6.
ROOT_SERIES = tuple(
    map(
        np.float32,
        (
            3.3199458e-06,
            -3.7277892e-05,
            -2.9780653e-05,
            0.0016005461,
            -0.0007484674,
            -0.03189865,
            -0.09146177,
            0.9170041,
        ),
    )
)
HAZARD_SERIES = tuple(map(np.float32, (0.0018237709, -0.02059907, 0.10942016, 0.6366056, 0.7978817)))
FARTHEST, HALF = np.float32(5.5), np.float32(0.5)

NEGLIGIBLE = 2.0**-24  # a belief that float32 would lose beside the frame's others, which sum to 1


@pgm.jit(inline="always")
def standard_normal(z: np.float32) -> tuple[np.float32, np.float32]:
    """The pdf and cdf - 1/2, by arithmetic alone, which vectorises."""
    size, tail, hazard = min(abs(z), FARTHEST), ROOT_SERIES[0], HAZARD_SERIES[0]
    for coefficient in ROOT_SERIES[1:]:
        tail = tail * size + coefficient
    for coefficient in HAZARD_SERIES[1:]:
        hazard = hazard * size + coefficient
    for _ in range(3):
        tail *= tail
    return tail * hazard, np.copysign(HALF - tail, z)


@pgm.jit
def by_state(numbers: np.ndarray, beliefs: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each state's entries of the (N, C) `numbers` start, and their rows and columns. Unlikely ones stay out."""
    starts = np.zeros(count + 2, np.int64)
    for n in range(len(numbers)):
        for c in range(numbers.shape[1]):
            starts[numbers[n, c] + 2] += beliefs is None or abs(beliefs[n, c]) >= NEGLIGIBLE
    for state in range(count):
        starts[state + 2] += starts[state + 1]
    rows, columns = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint32)
    for n in range(len(numbers)):
        for c in range(numbers.shape[1]):
            if beliefs is None or abs(beliefs[n, c]) >= NEGLIGIBLE:
                place = starts[numbers[n, c] + 1]
                rows[place], columns[place], starts[numbers[n, c] + 1] = n, c, place + 1
    return starts, rows, columns


@pgm.jit(fastmath=True)
def centre(values: np.ndarray, common: float) -> None:
    for row in range(len(values)):
        total = 0.0
        for f in range(values.shape[1]):
            total += values[row, f]
        for f in range(values.shape[1]):
            values[row, f] -= np.float32(common * total / values.shape[1])


@pgm.jit(fastmath=True)
def weighted_sums(states: States, common: float, weights: np.ndarray) -> np.ndarray:
    """(N, C): the features times the weights of their state."""
    (frames, numbers, means, inverse_deviations), bands = states, states.frames.shape[1]
    starts, rows, columns = by_state(numbers, None, len(weights))
    out, own = np.empty(numbers.shape), np.empty((2, bands), np.float32)
    for s in range(len(weights)):
        if starts[s] == starts[s + 1]:
            continue
        # Centring and the pdf's scale are linear, so they can act on the weights, once for all the frames.
        for f in range(bands):
            own[0, f], own[1, f] = weights[s, 0, f], weights[s, 1, f]
        centre(own, common)
        for f in range(bands):
            own[0, f] *= inverse_deviations[s, f]
        for i in range(starts[s], starts[s + 1], 2):
            j = min(i + 1, starts[s + 1] - 1)
            m, n, first, second = rows[i], rows[j], np.float32(0), np.float32(0)
            for f in range(bands):
                at_m = standard_normal((frames[m, f] - means[s, f]) * inverse_deviations[s, f])
                at_n = standard_normal((frames[n, f] - means[s, f]) * inverse_deviations[s, f])
                first += at_m[0] * own[0, f] + at_m[1] * own[1, f]
                second += at_n[0] * own[0, f] + at_n[1] * own[1, f]
            out[n, columns[j]], out[m, columns[i]] = second, first
    return out


@pgm.jit(fastmath=True)
def add_expectations(states: States, common: float, beliefs: np.ndarray, gradient: np.ndarray) -> None:
    """Add to each state's `gradient` its features, times their (N, C) beliefs."""
    (frames, numbers, means, inverse_deviations), bands = states, states.frames.shape[1]
    starts, rows, columns = by_state(numbers, beliefs, len(gradient))
    sums = np.empty((2, bands), np.float32)
    for s in range(len(gradient)):
        if starts[s] == starts[s + 1]:
            continue
        for f in range(bands):
            sums[0, f] = sums[1, f] = 0
        for i in range(starts[s], starts[s + 1], 2):
            j = min(i + 1, starts[s + 1] - 1)
            m, n = rows[i], rows[j]
            first, second = np.float32(beliefs[m, columns[i]]), np.float32(beliefs[n, columns[j]] * (j > i))
            for f in range(bands):
                at_m = standard_normal((frames[m, f] - means[s, f]) * inverse_deviations[s, f])
                at_n = standard_normal((frames[n, f] - means[s, f]) * inverse_deviations[s, f])
                sums[0, f] += first * at_m[0] + second * at_n[0]
                sums[1, f] += first * at_m[1] + second * at_n[1]
        for f in range(bands):
            sums[0, f] *= inverse_deviations[s, f]
        centre(sums, common)
        for row in range(2):
            for f in range(bands):
                gradient[s, row, f] += sums[row, f]
