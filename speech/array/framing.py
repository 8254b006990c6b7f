"""Cutting a stream of samples into blocks of frames, and joining the separated frames again."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from speech.audio.stft import Stft

HIGHEST_FREQUENCY = 8000  # the model stops here, with speech
CONTEXT_FRAMES = 4  # decoded before a block, and at most as many after it, and then dropped


@dataclass(frozen=True)
class Block:
    spectrum: np.ndarray  # (F, D, T), in the modelled band
    above: np.ndarray  # (D, T, bins): the bins above that band
    kept: slice  # the frames that are this block's own
    whole: np.ndarray  # (T,): whether a frame is clear of digital silence, and of the recording's ends

    @property
    def fresh(self) -> slice:
        """The frames that the block before did not reach."""
        return slice(len(self.whole) - (self.kept.stop - self.kept.start), len(self.whole))


def stft_for(sample_rate: int, hop_seconds: float, overlap: int) -> Stft:
    """Frames of about the same duration at any rate, so that the grid and its transitions keep their meaning."""
    from scipy.fft import next_fast_len

    hop = next_fast_len(round(hop_seconds * sample_rate), real=True)
    return Stft(sample_rate, "hann", overlap * hop, hop)


def modelled_frequencies(stft: Stft) -> np.ndarray:
    frequencies = np.arange(stft.window_length // 2 + 1) * stft.sample_rate / stft.window_length
    return frequencies[frequencies <= HIGHEST_FREQUENCY]


class Cutter:
    """Gives a block of `frames` frames as soon as its samples and those of `lookahead` more frames have come."""

    def __init__(self, stft: Stft, channels: int, frames: int, lookahead: int) -> None:
        self._stft, self._frames, self._lookahead = stft, frames, lookahead
        self._waiting = [np.zeros((self._span(CONTEXT_FRAMES), channels), np.float32)]
        self._frames_done = self.length = 0

    def _span(self, frames: int) -> int:
        return self._stft.window_length + (frames - 1) * self._stft.hop

    def push(self, samples: np.ndarray) -> Iterator[Block]:
        self._waiting.append(samples.copy())  # a caller may fill the same buffer again
        self.length += len(samples)
        while self.length >= (self._frames_done + self._frames + self._lookahead) * self._stft.hop:
            yield self._cut(self._frames)

    def finish(self) -> Iterator[Block]:
        self._waiting.append(np.zeros((self._span(self._lookahead + 2), self._waiting[0].shape[1]), np.float32))
        while left := self._stft.frame_count(self.length) - self._frames_done:
            yield self._cut(min(left, self._frames))

    def _cut(self, frames: int) -> Block:
        stft, waiting = self._stft, np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting = [waiting[frames * stft.hop :]]
        self._frames_done += frames
        covered = waiting[: self._span(CONTEXT_FRAMES + frames + self._lookahead)]
        sounding = covered.reshape(len(covered) // stft.hop, -1).any(axis=1)
        whole = np.convolve(~sounding, np.ones(stft.window_length // stft.hop), "valid") == 0
        spectrum, bins = stft.transform(covered.T.astype(np.float64, order="C")), len(modelled_frequencies(stft))
        modelled = np.ascontiguousarray(spectrum[..., :bins].transpose(2, 0, 1))
        above = spectrum[..., bins:].astype(np.complex64)
        return Block(modelled, above, slice(CONTEXT_FRAMES, CONTEXT_FRAMES + frames), whole)


class Joiner:
    """Overlaps and adds the frames of K signals, and gives out each sample once it is complete."""

    def __init__(self, stft: Stft, count: int) -> None:
        self._stft, self._tail = stft, np.zeros((count, stft.window_length - stft.hop), np.float32)
        self._position = stft.hop - stft.window_length

    def add(self, spectra: np.ndarray, length: int) -> np.ndarray:
        """The samples that these (K, T, bins) frames complete, within a recording of this length."""
        stft, complete = self._stft, spectra.shape[1] * self._stft.hop
        signals = np.pad(self._tail, ((0, 0), (0, complete)))
        for signal, spectrum in zip(signals, spectra, strict=True):
            stft.overlap_add(spectrum, stft.window_length // stft.hop - 1, signal)
        first, self._position, self._tail = self._position, self._position + complete, signals[:, complete:]
        return signals[:, max(-first, 0) : min(complete, length - first)]
