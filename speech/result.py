"""The result of a separation, gathered in memory or written to a folder as it comes."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speech.audio.files import read_pieces, wav_writer, write_wav
from speech.outputs import PathLike, drafts_of, file_stems


class Grid(NamedTuple):
    times: np.ndarray
    frequencies: np.ndarray


class Separation:
    """`sources` is float32 (talkers, samples), in the order of `names`, at the input's length, rate and level.

    After blind separation, `activity` is float32 (talkers, T, F): the probability that a talker owns the slot at
    `times` (seconds) and `frequencies` (Hz). What the talkers leave of 1 is the noise's. Otherwise these are None.
    """

    def __init__(
        self,
        sources: np.ndarray | Sequence[Path],
        sample_rate: int,
        names: tuple[str, ...],
        activity: np.ndarray | None = None,
        grid: Grid | None = None,
    ) -> None:
        self._sources, self.sample_rate, self.names, self.activity = sources, sample_rate, names, activity
        self.times = grid.times if grid else None
        self.frequencies = grid.frequencies if grid else None

    @cached_property
    def sources(self) -> np.ndarray:
        if isinstance(self._sources, np.ndarray):
            return self._sources
        return np.stack([np.concatenate([piece[:, 0] for piece, _ in read_pieces(path)]) for path in self._sources])

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write one float WAV file per talker, named after them. Files are replaced only with `overwrite=True`."""
        paths = output_paths(folder, self.names)
        with drafts_of(paths, overwrite) as drafts:
            for draft, source in zip(drafts, self.sources, strict=True):
                write_wav(draft, source, self.sample_rate)
        return paths

    def __repr__(self) -> str:
        names = " and ".join(map(repr, self.names))
        if not isinstance(self._sources, np.ndarray):
            return f"<Separation of {names} in {self._sources[0].parent}>"
        return f"<Separation of {names}: {self.sources.shape[1] / self.sample_rate:.1f} s at {self.sample_rate} Hz>"


def output_paths(folder: PathLike, names: Iterable[str]) -> list[Path]:
    return [Path(folder) / f"{stem}.wav" for stem in file_stems(names)]


Pieces = Iterable[tuple[np.ndarray, np.ndarray]]  # (K, samples) of the sources, and (K, T, F) of the activity


def gathered(pieces: Pieces, sample_rate: int, names: tuple[str, ...], grid: Grid) -> Separation:
    sources, activity = (np.concatenate(parts, axis=1) for parts in zip(*pieces, strict=True))
    return Separation(sources, sample_rate, names, activity, grid)


def written(
    pieces: Pieces, length: int, sample_rate: int, names: tuple[str, ...], grid: Grid, folder: PathLike, overwrite: bool
) -> Separation:
    """The sources go to their files. The activity goes to a nameless file beside them, which lasts while it is used."""
    paths = output_paths(folder, names)
    with drafts_of(paths, overwrite) as drafts, ExitStack() as stack:
        files = [stack.enter_context(wav_writer(draft, length, sample_rate)) for draft in drafts]
        spool = stack.enter_context(tempfile.TemporaryFile(dir=folder))
        for sources, activity in pieces:
            for file, source in zip(files, sources, strict=True):
                file.write(source)
            spool.write(activity.swapaxes(0, 1).tobytes())
        spool.flush()
        frames = np.memmap(spool, np.float32, "r", shape=(len(grid.times), len(names), len(grid.frequencies)))
    return Separation([path.absolute() for path in paths], sample_rate, names, frames.swapaxes(0, 1), grid)
