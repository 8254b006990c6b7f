"""Sums over frames that filters carry from block to block."""

import numpy as np

from speech.audio.blocks import Block
from speech.audio.level import power

MEMORY_SECONDS = 12.0


class Memory:
    """Named complex arrays, which start at 0 and fade with time. Their first axis is the bins."""

    def __init__(self, dtype: type = np.complex64) -> None:
        self._sums, self._dtype = dict[str, np.ndarray](), dtype
        self.frames = 0.0  # in the sums, with the present block and without digital silence
        self._backlog: list[list[np.ndarray]] = []

    def begin(self, block: Block) -> None:
        frames, stft = block.kept.stop - block.kept.start, block.framing.stft
        fading = float(np.exp(-frames * stft.hop / stft.sample_rate / MEMORY_SECONDS))
        self.frames = fading * self.frames + max(int(block.whole[block.kept].sum()), 1)
        for sums in self._sums.values():
            sums *= fading

    def sums(self, name: str, *shape: int) -> np.ndarray:
        if name not in self._sums:
            self._sums[name] = np.zeros(shape, self._dtype)
        return self._sums[name]

    def mean_power(self, name: str, spectra: np.ndarray) -> np.ndarray:
        """Over these frames, on the last axis, and all earlier ones."""
        sums = self.sums(name, *spectra.shape[:-1], 1)
        sums += power(spectra).sum(axis=-1, keepdims=True)
        return sums.real / self.frames

    def put_off(self, kept: slice, *spectra: np.ndarray) -> None:
        """Holds a block's frames, until there are enough to start a sum with."""
        self._backlog.append([own[..., kept.start if self._backlog else 0 : kept.stop] for own in spectra])

    def with_backlog(self, kept: slice, *spectra: np.ndarray) -> tuple[slice, list[np.ndarray]]:
        """The spectra, longer by the frames that were put off, and the frames among them that no sum has yet."""
        if not self._backlog:
            return kept, list(spectra)
        parts, self._backlog = [*self._backlog, [own[..., kept.start :] for own in spectra]], []
        joined = [np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)]
        return slice(kept.start, kept.stop + joined[0].shape[-1] - spectra[0].shape[-1]), joined
