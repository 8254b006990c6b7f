"""Turning what a user gives, a file or an array, into checked samples."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soxr

from speech.audio.files import PIECE_SAMPLES, read_pieces
from speech.errors import AudioError
from speech.outputs import PathLike

Audio: TypeAlias = PathLike | np.ndarray

LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 64
LARGEST_SAMPLE = 1e12  # far above any audio, and its square is still a float32
RESAMPLER_PASSBAND = 0.45  # of the lower of two rates
EXPECTED = "expected an audio file, or an array shaped (samples,) or (samples, channels)"


@dataclass(frozen=True)
class Recording:
    """One channel of finite float32 samples. `label` names it in errors."""

    samples: np.ndarray
    sample_rate: int
    label: str

    def bandwidth_at(self, sample_rate: int) -> float:
        """The highest frequency, in Hz, that resampling to this rate leaves intact."""
        if sample_rate == self.sample_rate:
            return sample_rate / 2
        return RESAMPLER_PASSBAND * min(sample_rate, self.sample_rate)


def resample(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """The samples at another rate, never covering less time than they did."""
    if from_rate == to_rate:
        return samples
    return soxr.resample(np.pad(samples, (0, int(from_rate / to_rate) + 1)), from_rate, to_rate)


def label_of(audio: Audio) -> str:
    return os.fspath(audio) if isinstance(audio, str | os.PathLike) else "the array"


def checked_rate(rate: object, label: str) -> int:
    if rate is None:
        raise AudioError("an array needs its rate; pass sample_rate=, such as sample_rate=16000")
    if not isinstance(rate, Real) or not LOWEST_RATE <= float(rate) <= HIGHEST_RATE or float(rate) % 1:
        raise AudioError(f"{label} has a rate of {rate!r}; expected whole Hz from {LOWEST_RATE} to {HIGHEST_RATE}")
    return round(float(rate))


def checked_samples(samples: np.ndarray, label: str, position: int) -> np.ndarray:
    """These (samples, channels) as finite float32. `position` is that of the first one in the recording."""
    if samples.size and not -LARGEST_SAMPLE < samples.min() <= samples.max() < LARGEST_SAMPLE:
        first = position + np.argmin((np.abs(samples) < LARGEST_SAMPLE).all(axis=1))
        raise AudioError(f"{label} has a NaN, infinite or absurd value at sample {first}; repair or remove it")
    return samples.astype(np.float32, copy=False)


def pieces_of(audio: Audio, sample_rate: int | None) -> Iterator[tuple[np.ndarray, int]]:
    """A recording from start to end, in checked (samples, channels) pieces, each with the rate."""
    label, position = label_of(audio), 0
    pieces: Iterable[tuple[np.ndarray, int]]
    if isinstance(audio, str | os.PathLike):
        pieces = read_pieces(Path(audio))
    else:
        whole = as_channels(audio)
        if whole.shape[1] > min(max(len(whole), 2), MOST_CHANNELS):
            raise AudioError(f"{EXPECTED} with at most {MOST_CHANNELS} channels, got {whole.shape}; transpose it")
        rate = checked_rate(sample_rate, label)
        pieces = ((whole[start : start + PIECE_SAMPLES], rate) for start in range(0, len(whole), PIECE_SAMPLES))
    for piece, rate in pieces:
        if sample_rate not in (None, rate):
            raise AudioError(f"{label} is at {rate} Hz, not {sample_rate}; leave out sample_rate= for a file")
        yield checked_samples(piece, label, position), checked_rate(rate, label)
        position += len(piece)
    if not position:
        raise AudioError(f"{label} holds no samples; give a recording with sound in it")


def open_recording(audio: Audio, sample_rate: int | None) -> Recording:
    pieces, rates = zip(*pieces_of(audio, sample_rate), strict=True)
    return Recording(_one_channel(pieces), rates[0], label_of(audio))


def as_channels(audio: object) -> np.ndarray:
    """Floats shaped (samples, channels), with integers scaled as an audio file's are."""
    try:
        samples = np.asarray(audio)
    except ValueError:
        raise AudioError(f"{EXPECTED}, got rows of unequal length") from None
    if samples.ndim == 1:
        samples = samples[:, None]
    if samples.ndim != 2 or not samples.shape[1]:
        raise AudioError(f"{EXPECTED}, got {type(audio).__name__} of shape {samples.shape}")
    if samples.dtype.kind == "f":
        return samples if samples.itemsize >= 4 else samples.astype(np.float32)
    if samples.dtype.kind == "i" and samples.itemsize <= 4:
        return samples.astype(np.float32) / -np.iinfo(samples.dtype).min
    if samples.dtype == np.uint8:
        return samples.astype(np.float32) / 128 - 1
    raise AudioError(f"expected samples of type float, int16, int32, int8 or uint8, got {samples.dtype}")


def _one_channel(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of the channels, after turning over any that would cancel the loudest."""
    products = np.sum([piece.T @ piece for piece in pieces], axis=0)
    sizes = np.sqrt(products.diagonal())
    loudest = sizes.argmax()
    signs = np.where(products[loudest] < -0.5 * sizes * sizes[loudest], -1, 1)
    signs *= signs[0]
    return np.concatenate([np.dot(piece, (signs / len(signs)).astype(np.float32)) for piece in pieces])
