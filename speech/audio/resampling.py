"""Changing the sample rate."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

PASSBAND = 0.45  # of the lower of two rates


def bandwidth_between(from_rate: int, to_rate: int) -> float:
    """The highest frequency, in Hz, that resampling leaves intact."""
    return to_rate / 2 if from_rate == to_rate else PASSBAND * min(from_rate, to_rate)


def resample(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    return np.concatenate(list(resampled([samples[:, None]], 1, from_rate, to_rate)))[:, 0]


def resampled(pieces: Iterable[np.ndarray], channels: int, from_rate: float, to_rate: float) -> Iterator[np.ndarray]:
    """A stream of (samples, channels) at another rate, never covering less time than it did."""
    if from_rate == to_rate:
        yield from pieces
        return
    stream = soxr.ResampleStream(from_rate, to_rate, channels)
    for piece in pieces:
        yield stream.resample_chunk(np.ascontiguousarray(piece, np.float32))
    yield stream.resample_chunk(np.zeros((int(from_rate / to_rate) + 1, channels), np.float32), last=True)
