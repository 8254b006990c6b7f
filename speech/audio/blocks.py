"""The stretch of a recording that a model sees at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from speech.audio.stft import Stft, modelled_frequencies


class Framing(NamedTuple):
    """How a model wants a recording cut up."""

    stft: Stft
    frames: int  # that are a block's own
    context: int = 0  # frames before those, which are inferred and then dropped
    lookahead: int = 0  # and frames after them
    lead_in: int = 0  # samples of silence before the recording, which shift every frame
    centred: bool = False  # whether each block's spectra are taken without the channels' offsets
    frame_count: int = 0  # of the whole recording; 0 for a stream
    stride: int = 1  # the owners of slots are inferred in every so many bins, since neighbours say the same

    @property
    def frequencies(self) -> np.ndarray:
        """Those of the bins in `Block.spectrum`."""
        return modelled_frequencies(self.stft)[:: self.stride]


@dataclass(frozen=True, eq=False)
class Block:
    """T frames of D microphones."""

    samples: np.ndarray  # (samples, D) under the frames, with zeros beyond the recording's ends
    framing: Framing
    kept: slice  # the frames that are this block's own
    first: int  # the number of its first frame in the recording, which is negative at the start
    is_last: bool

    @cached_property
    def spectra(self) -> np.ndarray:
        """(D, T, bins)"""
        rows = self._centred() if self.framing.centred else self.samples.T
        return self.framing.stft.transform(rows).astype(np.complex64, copy=False)

    @cached_property
    def spectrum(self) -> np.ndarray:
        """(F, D, T): each bin's vectors, in the bins that the models of place cover."""
        bins = slice(0, len(modelled_frequencies(self.framing.stft)), self.framing.stride)
        return np.ascontiguousarray(self.spectra[..., bins].transpose(2, 0, 1), np.complex128)

    @cached_property
    def whole(self) -> np.ndarray:
        """(T,): whether a frame is clear of digital silence, and of the recording's ends."""
        stft = self.framing.stft
        return np.convolve(~self._sounding_hops, np.ones(stft.window_length // stft.hop), "valid") == 0

    @property
    def seconds(self) -> np.ndarray:
        """(T,): the middle of each frame, in the recording."""
        stft = self.framing.stft
        return (stft.frame_centres(len(self.whole)) + self.first * stft.hop - self.framing.lead_in) / stft.sample_rate

    @property
    def fresh(self) -> slice:
        """The frames that the block before did not reach."""
        return slice(self.kept.start + self.framing.lookahead, self.kept.stop + self.framing.lookahead)

    @cached_property
    def _sounding_hops(self) -> np.ndarray:
        hops = self.samples.reshape(-1, self.framing.stft.hop, self.samples.shape[1])
        return (hops != hops[:, :1]).any(axis=(1, 2))

    def _centred(self) -> np.ndarray:
        """(D, samples), less each channel's offset, which would make a click of every silence and of the ends."""
        rows = self.samples.T.astype(np.float64, order="C")
        recorded = self._sounding_hops.repeat(self.framing.stft.hop) & rows.any(axis=0)
        rows -= (rows @ recorded)[:, None] / max(recorded.sum(), 1)
        return (rows * recorded).astype(np.float32)
