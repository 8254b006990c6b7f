"""A recording as one channel: whole in memory, or read again whenever it is needed."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speech.audio.recording import Audio, Source, parts_of, pieces_of
from speech.audio.segments import Span


class Recording(NamedTuple):
    """Finite float32 samples."""

    samples: np.ndarray
    sample_rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate


def open_recording(audio: Audio, sample_rate: int | None) -> Recording:
    return open_spans(audio, sample_rate, [Span()])[0]


def open_either(audio: Audio, array_rate: int | None) -> Recording:
    """For a list that may hold both files and arrays: a file keeps its own rate."""
    return open_recording(audio, None if isinstance(audio, str | os.PathLike) else array_rate)


def open_spans(audio: Audio, sample_rate: int | None, spans: Sequence[Span]) -> list[Recording]:
    """Only these parts are held."""
    parts, rates = zip(*parts_of(audio, sample_rate, spans), strict=True)
    wholes = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
    return [Recording(np.dot(whole, _weights(_scatter(whole))), rates[0]) for whole in wholes]


def downmixed(audio: Audio, sample_rate: int | None, span: Span) -> Source:
    """Reads the recording through once, so that any fault in it shows before the work starts."""
    scatter, sums, length = np.zeros(()), np.zeros(()), 0
    for piece, rate in pieces_of(audio, sample_rate, span):  # noqa: B007
        scatter, sums = scatter + _scatter(piece), sums + piece.sum(axis=0, dtype=np.float64)
        length += len(piece)
    return mean_of(Source(audio, span, rate, length, np.eye(len(sums), dtype=np.float32), sums / length), scatter)


def mean_of(source: Source, scatter: np.ndarray) -> Source:
    """From all of a recording's channels, and the sums of their products."""
    return source.mixed(_weights(scatter)[:, None])


def _scatter(samples: np.ndarray) -> np.ndarray:
    """About the channels' means, since offsets of opposite sign would pass for inverted wiring."""
    centred = samples - samples.sum(axis=0, dtype=np.float64) / max(len(samples), 1)
    return centred.T @ centred


def _weights(products: np.ndarray) -> np.ndarray:
    """Those of the channels' mean, after turning over any that would cancel the loudest."""
    sizes = np.sqrt(products.diagonal())
    loudest = sizes.argmax()
    signs = np.where(products[loudest] < -0.5 * sizes * sizes[loudest], -1, 1)
    return (signs * signs[0] / len(signs)).astype(np.float32)
