"""The one path from samples to talkers: resample, cut, ask a cue for each block, share out the top band, and join."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from pgm.support import progress_bar
from speech.audio.blocks import Block, Framing
from speech.audio.framing import Cutter, Joiner, Queue
from speech.audio.recording import Source
from speech.audio.resampling import Resampler
from speech.results.gathering import Cast, Grid, Piece

TOP_BAND = 0.7  # from this fraction of the modelled band up, a talker's share stands for all that lies above it

Passes: TypeAlias = Callable[[str], Iterable[Block]]  # a pass over the recording, under a title


class Estimate(NamedTuple):
    """What a cue makes of a block's own T frames."""

    spectra: np.ndarray  # (K, T, F): each talker, in the lowest bins
    top_shares: np.ndarray  # (K, T, 1): their share of all that lies above those
    microphones: np.ndarray  # (K,): at which each is heard
    activity: np.ndarray | None = None  # (K, T, F): the probability that they own a slot
    levels: np.ndarray | None = None  # (K, T), in dB


def top_power(powers: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """The mean of (..., F) powers over the top of the band."""
    return powers[..., frequencies >= TOP_BAND * frequencies[-1]].mean(axis=-1)


class Cue(Protocol):
    """What tells the talkers apart: their voices, their turns, or their places."""

    cast: Cast  # once it has surveyed
    framing: Framing
    grid: Grid | None  # that of the activity, if it gives one

    def survey(self, passes: Passes) -> None:
        """Look at the whole recording, as often as need be. A stream has no survey."""

    def estimate(self, block: Block) -> Estimate:
        """Blocks come in order."""


class Separator:
    """Takes (samples, channels) as they come, and gives a piece of the result for each block.

    `only` is a short recording's one block, whose spectra serve every pass.
    """

    def __init__(self, cue: Cue, channels: int, sample_rate: int, only: Sequence[Block] = ()) -> None:
        stft = cue.framing.stft
        self._cue, self._cutter = cue, Cutter(cue.framing, channels, sample_rate)
        self._is_resampled = sample_rate != stft.sample_rate
        talkers = len(cue.cast.names)
        signals = 2 * talkers + channels if self._is_resampled else talkers
        self._joiner = Joiner(stft, signals, cue.framing.lead_in)
        self._mixture, self._resampler = Queue(), Resampler(signals, stft.sample_rate, sample_rate)
        self._only = only

    def push(self, samples: np.ndarray) -> Iterator[Piece]:
        if self._is_resampled:
            self._mixture.put(samples)
        return map(self._piece, self._cutter.push(samples))

    def finish(self) -> Iterator[Piece]:
        return (self._piece(self._only[0] if self._only else block) for block in self._cutter.finish())

    def _piece(self, block: Block) -> Piece:
        low, shares, microphones, activity, levels = self._cue.estimate(block)
        mixture, stft = block.spectra[:, block.kept], block.framing.stft
        spectra = np.dstack([low, shares * mixture[microphones, :, low.shape[2] :]])
        if not self._is_resampled:
            return Piece(self._joiner.add(spectra, self._cutter.length), activity, levels)
        # Resampling has lost a band. The shares and the mixture travel back as signals too, and so stay in step.
        steady = stft.transform(np.ones(stft.window_length, np.float32))
        signals = self._joiner.add(np.vstack([spectra, shares * steady, mixture]), self._cutter.length).T
        signals = np.vstack([self._resampler.push(signals), *([self._resampler.finish()] if block.is_last else [])])
        original = self._mixture.take(len(signals))
        sources, shares, modelled = np.split(signals[: len(original)], [len(low), 2 * len(low)], axis=1)
        return Piece((sources + shares * (original - modelled)[:, microphones]).T, activity, levels)


def passes_over(source: Source, framing: Framing, progress: bool, only: list[Block] | None = None) -> Passes:
    """A recording of one block is read once, and that block is left in `only`."""
    count, only = _block_count(framing), [] if only is None else only

    def passes(title: str) -> Iterable[Block]:
        blocks = Cutter(framing, source.channels, source.sample_rate).whole(source.pieces())
        if count == 1 and not only:
            only.extend(blocks)
        return progress_bar(only or blocks, title, "blocks", progress, total=count)

    return passes


def surveyed(cue: Cue, source: Source, progress: bool) -> Iterator[Piece]:
    """Lets the cue look at the whole recording at once, and then separates it as the pieces are asked for."""
    only = list[Block]()

    def pieces() -> Iterator[Piece]:
        separator = Separator(cue, source.channels, source.sample_rate, only)
        for samples in source.pieces():
            yield from separator.push(samples)
        yield from separator.finish()

    cue.survey(passes_over(source, cue.framing, progress, only))
    return iter(progress_bar(pieces(), "Separating", "blocks", progress, total=_block_count(cue.framing)))


def _block_count(framing: Framing) -> int:
    return -(-framing.frame_count // framing.frames)
