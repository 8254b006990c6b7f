"""The result of a separation, gathered in memory or written to a folder as it comes."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speech.audio.files import wav_writer, write_wav
from speech.audio.recording import Audio
from speech.outputs import PathLike, check_free, drafts_of, file_stems
from speech.turns import Turn, TurnFinder, rttm


class Grid(NamedTuple):
    times: np.ndarray
    frequencies: np.ndarray


class Piece(NamedTuple):
    """The next part of a result."""

    sources: np.ndarray  # (K, samples)
    activity: np.ndarray | None = None  # (K, T, F)
    levels: np.ndarray | None = None  # (K, seconds)


class Outline(NamedTuple):
    """What is known of a result before the work."""

    names: tuple[str, ...]
    sample_rate: int
    length: int
    recording: str
    first_second: float
    grid: Grid | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """`sources` is float32 (talkers, samples), in the order of `names`, at the input's length, rate and level.

    `turns` says who spoke when in the recording that is called `recording`.

    With enrolled speakers, `levels` is (talkers, seconds): the level in dB of full scale at which each was taken to
    speak. After blind separation, `activity` is float32 (talkers, T, F): the probability that a talker owns the slot
    at `times` (seconds) and `frequencies` (Hz). What the talkers leave of 1 is the noise's. Otherwise these are None.
    """

    sources: np.ndarray
    sample_rate: int
    names: tuple[str, ...]
    activity: np.ndarray | None = None
    times: np.ndarray | None = None
    frequencies: np.ndarray | None = None
    levels: np.ndarray | None = None
    turns: tuple[Turn, ...] | None = None
    recording: str = "recording"

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write a float WAV file named after each talker, and the turns as RTTM. Returns the WAV files' paths.

        Files are replaced only with `overwrite=True`.
        """
        paths = output_paths(folder, self.names)
        turns = [] if self.turns is None else [turns_path(folder, self.names, self.recording)]
        with drafts_of(paths + turns, overwrite) as drafts:
            for draft, source in zip(drafts[: len(paths)], self.sources, strict=True):
                write_wav(draft, source, self.sample_rate)
            if turns:
                _write_turns(drafts[-1], self)
        return paths

    def __repr__(self) -> str:
        seconds = self.sources.shape[1] / self.sample_rate
        return f"<Separation of {' and '.join(map(repr, self.names))}: {seconds:.1f} s at {self.sample_rate} Hz>"


def output_paths(folder: PathLike, names: Iterable[str]) -> list[Path]:
    return [Path(folder) / f"{stem}.wav" for stem in file_stems(names)]


def turns_path(folder: PathLike, names: Iterable[str], recording: str) -> Path:
    return Path(folder) / f"{file_stems([recording + '-' + '+'.join(names)])[0]}.rttm"


def _all_paths(folder: PathLike, names: Sequence[str], recording: str) -> list[Path]:
    return [*output_paths(folder, names), turns_path(folder, names, recording)]


def title_of(audio: Audio) -> str:
    return Path(audio).stem if isinstance(audio, str | os.PathLike) else Separation.recording


def check_writable(folder: PathLike | None, names: Sequence[str], audio: Audio, overwrite: bool) -> None:
    """Refuse, before any work, a folder in which the result could not be saved."""
    if folder is not None:
        check_free(_all_paths(folder, names, title_of(audio)), overwrite)


def _write_turns(path: Path, result: Separation) -> None:
    path.write_text(rttm(result.turns or (), result.names, result.recording), "utf-8", newline="\n")


class _Notes:
    """The parts of a result that are small enough to hold."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._turns = outline, TurnFinder(outline.names, outline.sample_rate)
        self._levels: list[np.ndarray] = []

    def add(self, piece: Piece) -> None:
        self._turns.add(piece.sources)
        if piece.levels is not None:
            self._levels.append(piece.levels)

    def result(self, sources: np.ndarray, activity: np.ndarray | None) -> Separation:
        names, sample_rate, _, recording, first_second, grid = self._outline
        times, frequencies = grid or (None, None)
        levels, turns = np.hstack(self._levels) if self._levels else None, self._turns.turns(first_second)
        return Separation(sources, sample_rate, names, activity, times, frequencies, levels, turns, recording)


def gathered(pieces: Iterable[Piece], outline: Outline) -> Separation:
    notes, sources, done = _Notes(outline), np.empty((len(outline.names), outline.length), np.float32), 0
    activity = []
    for piece in pieces:
        notes.add(piece)
        sources[:, done:][:, : piece.sources.shape[1]] = piece.sources
        done += piece.sources.shape[1]
        activity += [] if piece.activity is None else [piece.activity]
    return notes.result(sources, np.concatenate(activity, axis=1) if activity else None)


def written(pieces: Iterable[Piece], outline: Outline, folder: PathLike, overwrite: bool) -> Separation:
    """The result is mapped from nameless files in the folder, so it holds no memory and outlives the named ones."""
    notes, talkers, grid = _Notes(outline), len(outline.names), outline.grid
    shapes = [(outline.length, talkers), *([(len(grid.times), talkers, len(grid.frequencies))] if grid else [])]
    paths = _all_paths(folder, outline.names, outline.recording)
    with drafts_of(paths, overwrite) as drafts, ExitStack() as stack:
        files = [stack.enter_context(wav_writer(draft, outline.length, outline.sample_rate)) for draft in drafts[:-1]]
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in shapes]
        for piece in pieces:
            notes.add(piece)
            for file, source in zip(files, piece.sources, strict=True):
                file.write(source)
            parts = [piece.sources] if piece.activity is None else [piece.sources, piece.activity]
            for spool, part in zip(spools, parts, strict=True):
                spool.write(part.swapaxes(0, 1).tobytes())
                spool.flush()
        mapped = [
            np.asarray(np.memmap(spool, np.float32, "r+", shape=shape)).swapaxes(0, 1)
            for spool, shape in zip(spools, shapes, strict=True)
        ]
        result = notes.result(mapped[0], mapped[1] if grid else None)
        _write_turns(drafts[-1], result)
    return result
