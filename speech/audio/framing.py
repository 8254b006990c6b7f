"""Cutting a stream of samples into blocks of frames, and joining the separated frames again."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from speech.audio.stft import Stft


class Cut(NamedTuple):
    samples: np.ndarray  # (samples, channels) under the frames, with zeros beyond the recording's ends
    kept: slice  # the frames that are this block's own


class Cutter:
    """Gives a block of `frames` frames, after `context` earlier ones, as soon as `lookahead` more have come."""

    def __init__(self, stft: Stft, channels: int, frames: int, lookahead: int, context: int) -> None:
        self._stft, self._frames, self._lookahead, self._context = stft, frames, lookahead, context
        self._waiting = [np.zeros((self._span(context), channels), np.float32)]
        self._frames_done = self.length = 0

    def _span(self, frames: int) -> int:
        return self._stft.window_length + (frames - 1) * self._stft.hop

    def push(self, samples: np.ndarray) -> Iterator[Cut]:
        self._waiting.append(samples.copy())  # a caller may fill the same buffer again
        self.length += len(samples)
        while self.length >= (self._frames_done + self._frames + self._lookahead) * self._stft.hop:
            yield self._cut(self._frames)

    def finish(self) -> Iterator[Cut]:
        self._waiting.append(np.zeros((self._span(self._lookahead + 2), self._waiting[0].shape[1]), np.float32))
        while left := self._stft.frame_count(self.length) - self._frames_done:
            yield self._cut(min(left, self._frames))

    def whole(self, pieces: Iterable[np.ndarray]) -> Iterator[Cut]:
        for piece in pieces:
            yield from self.push(piece)
        yield from self.finish()

    def _cut(self, frames: int) -> Cut:
        waiting = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting = [waiting[frames * self._stft.hop :]]
        self._frames_done += frames
        covered = waiting[: self._span(self._context + frames + self._lookahead)]
        return Cut(covered, slice(self._context, self._context + frames))


class Joiner:
    """Overlaps and adds the frames of K signals, and gives out each sample once it is complete."""

    def __init__(self, stft: Stft, count: int) -> None:
        self._stft, self._tail = stft, np.zeros((count, stft.window_length - stft.hop), np.float32)
        self._position = stft.hop - stft.window_length

    def add(self, spectra: np.ndarray, length: int) -> np.ndarray:
        """The samples that these (K, T, bins) frames complete, within a recording of this length."""
        complete = spectra.shape[1] * self._stft.hop
        signals = self._stft.overlap_add(spectra)
        signals[:, : self._tail.shape[1]] += self._tail
        first, self._position, self._tail = self._position, self._position + complete, signals[:, complete:]
        return signals[:, max(-first, 0) : min(complete, length - first)]


def even_block(total: int, most: int) -> int:
    """The length of the fewest equal blocks that cover `total` frames."""
    return -(-total // -(-total // most))


class Queue:
    """Hands out a stream of (samples, channels) pieces in any lengths."""

    def __init__(self, pieces: Iterable[np.ndarray]) -> None:
        self._pieces = iter(pieces)
        self._waiting: list[np.ndarray] = []

    def take(self, count: int) -> np.ndarray:
        """The next `count` samples, or as many as are left."""
        while sum(map(len, self._waiting)) < max(count, 1) and (piece := next(self._pieces, None)) is not None:
            self._waiting.append(piece)
        waiting = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting = [waiting[count:]]
        return waiting[:count]

    def in_lengths_of(self, count: int) -> Iterator[np.ndarray]:
        while len(piece := self.take(count)):
            yield piece
