"""The result of a separation, gathered in memory or written to a folder as it comes."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speech.audio.files import wav_writer, write_wav
from speech.outputs import PathLike, drafts_of, file_stems


class Grid(NamedTuple):
    times: np.ndarray
    frequencies: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """`sources` is float32 (talkers, samples), in the order of `names`, at the input's length, rate and level.

    After blind separation, `activity` is float32 (talkers, T, F): the probability that a talker owns the slot at
    `times` (seconds) and `frequencies` (Hz). What the talkers leave of 1 is the noise's. Otherwise these are None.
    """

    sources: np.ndarray
    sample_rate: int
    names: tuple[str, ...]
    activity: np.ndarray | None = None
    times: np.ndarray | None = None
    frequencies: np.ndarray | None = None

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write one float WAV file per talker, named after them. Files are replaced only with `overwrite=True`."""
        paths = output_paths(folder, self.names)
        with drafts_of(paths, overwrite) as drafts:
            for draft, source in zip(drafts, self.sources, strict=True):
                write_wav(draft, source, self.sample_rate)
        return paths

    def __repr__(self) -> str:
        seconds = self.sources.shape[1] / self.sample_rate
        return f"<Separation of {' and '.join(map(repr, self.names))}: {seconds:.1f} s at {self.sample_rate} Hz>"


def output_paths(folder: PathLike, names: Iterable[str]) -> list[Path]:
    return [Path(folder) / f"{stem}.wav" for stem in file_stems(names)]


Pieces = Iterable[tuple[np.ndarray, np.ndarray]]  # (K, samples) of the sources, and (K, T, F) of the activity


def gathered(pieces: Pieces, sample_rate: int, names: tuple[str, ...], grid: Grid) -> Separation:
    sources, activity = (np.concatenate(parts, axis=1) for parts in zip(*pieces, strict=True))
    return Separation(sources, sample_rate, names, activity, *grid)


def written(
    pieces: Pieces, length: int, sample_rate: int, names: tuple[str, ...], grid: Grid, folder: PathLike, overwrite: bool
) -> Separation:
    """The result is mapped from nameless files in the folder, so it holds no memory and outlives the named ones."""
    with drafts_of(output_paths(folder, names), overwrite) as drafts, ExitStack() as stack:
        files = [stack.enter_context(wav_writer(draft, length, sample_rate)) for draft in drafts]
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(2)]
        for piece in pieces:
            for file, source in zip(files, piece[0], strict=True):
                file.write(source)
            for spool, part in zip(spools, piece, strict=True):
                spool.write(part.swapaxes(0, 1).tobytes())
                spool.flush()
        shapes = (length, len(names)), (len(grid.times), len(names), len(grid.frequencies))
        sources, activity = (
            np.asarray(np.memmap(spool, np.float32, "r+", shape=shape)).swapaxes(0, 1)
            for spool, shape in zip(spools, shapes, strict=True)
        )
    return Separation(sources, sample_rate, names, activity, *grid)
