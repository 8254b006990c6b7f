"""Turning what a user gives, a file or an array, into checked samples."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pgm.support import FilePath
from speech.audio.decoding import PIECE_SAMPLES, read_pieces
from speech.audio.segments import Span
from speech.errors import AudioError
from speech.support.notices import tell

Audio: TypeAlias = FilePath | np.ndarray

LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 64
LARGEST_SAMPLE = 1e12  # far above any audio, and its square is still a float32
EXPECTED = "expected an audio file, or an array shaped (samples,) or (samples, channels)"


@dataclass(frozen=True)
class Source:
    """The D signals that a model hears of a recording's C channels. It is read again for each pass, and never held."""

    audio: Audio
    span: Span
    sample_rate: int
    length: int
    weights: np.ndarray  # (C, D): a downmix, or a choice of microphones
    offset: float | np.ndarray = 0.0  # the constants that cheap recorders add: inaudible, but they count as sound

    @property
    def channels(self) -> int:
        return self.weights.shape[1]

    def mixed(self, weights: np.ndarray) -> "Source":
        """These (D, N) mixes of its signals."""
        return replace(
            self, weights=self.weights @ weights, offset=np.broadcast_to(self.offset, self.channels) @ weights
        )

    def only(self, channels: Sequence[int]) -> "Source":
        return self.mixed(np.eye(self.channels, dtype=np.float32)[:, channels])

    def pieces(self) -> Iterator[np.ndarray]:
        """(samples, D), up to `length`."""
        left = self.length
        for piece, _ in pieces_of(self.audio, self.sample_rate, self.span, again=True):
            yield np.dot(piece[:left], self.weights) - np.float32(self.offset)
            if (left := left - len(piece)) <= 0:
                return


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


def pieces_of(
    audio: Audio, sample_rate: int | None, span: Span, again: bool = False
) -> Iterator[tuple[np.ndarray, int]]:
    """A span of a recording from start to end, in checked (samples, channels) pieces, each with the rate.

    `again` says that the user has been told of any flaws.
    """
    empty = True
    for (piece,), rate in parts_of(audio, sample_rate, [span], again):
        if len(piece):
            empty = False
            yield piece, rate
    if empty:
        raise AudioError(f"{span} of {label_of(audio)} holds no samples; choose a longer one")


def parts_of(
    audio: Audio, sample_rate: int | None, spans: Sequence[Span], again: bool = False
) -> Iterator[tuple[list[np.ndarray], int]]:
    """For each piece up to the last span's end, what lies within each span, and the rate."""
    label, position = label_of(audio), 0
    pieces: Iterable[tuple[np.ndarray, int]]
    if isinstance(audio, str | os.PathLike):
        pieces = read_pieces(Path(audio)) if again else read_pieces(Path(audio), tell)
    else:
        whole = as_channels(audio)
        if whole.shape[1] > min(max(len(whole), 2), MOST_CHANNELS):
            raise AudioError(f"{EXPECTED} with at most {MOST_CHANNELS} channels, got {whole.shape}; transpose it")
        rate = checked_rate(sample_rate, label)
        pieces = ((whole[start : start + PIECE_SAMPLES], rate) for start in range(0, len(whole), PIECE_SAMPLES))
    for piece, rate in pieces:
        if sample_rate not in (None, rate):
            raise AudioError(f"{label} is at {rate} Hz, not {sample_rate}; leave out sample_rate= for a file")
        piece = checked_samples(piece, label, position)
        # A view would hold on to the whole piece.
        yield [span.part_of(piece, position, rate).copy() for span in spans], checked_rate(rate, label)
        position += len(piece)
        if all(position >= span.end * rate for span in spans):
            return
    if not position:
        raise AudioError(f"{label} holds no samples; give a recording with sound in it")
    for span in spans:
        span.check_within(position / rate, label)


def check_audible(path: Path, spans: Sequence[Span]) -> None:
    """Refuse a file that cannot be read as far as these spans reach."""
    for _ in parts_of(path, None, spans, again=True):
        pass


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
