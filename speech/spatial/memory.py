"""Sums over frames that filters carry from block to block."""

import numpy as np

from speech.audio.blocks import Block

MEMORY_SECONDS = 12.0


class Memory:
    """Named complex arrays, which start at 0 and fade with time. Their first axis is the bins."""

    def __init__(self, dtype: type = np.complex64) -> None:
        self._sums, self._dtype = dict[str, np.ndarray](), dtype
        self.frames = 0.0  # that the sums are over, once the present block is in them

    def begin(self, block: Block) -> None:
        frames, stft = block.kept.stop - block.kept.start, block.framing.stft
        fading = float(np.exp(-frames * stft.hop / stft.sample_rate / MEMORY_SECONDS))
        self.frames = fading * self.frames + frames
        for sums in self._sums.values():
            sums *= fading

    def sums(self, name: str, *shape: int) -> np.ndarray:
        if name not in self._sums:
            self._sums[name] = np.zeros(shape, self._dtype)
        return self._sums[name]
