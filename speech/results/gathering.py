"""Joining the pieces of a result, in memory or in a folder as they come."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from pgm.support import FilePath
from speech.audio.blocks import Framing
from speech.audio.files import files_among, wav_writer
from speech.audio.recording import Source
from speech.results.separation import Separation, result_paths, title_of, write_turns
from speech.results.turns import SHORTEST_PAUSE, SHORTEST_PAUSE_IN_A_ROOM, Turn, TurnFinder
from speech.speakers.speaker import Speaker
from speech.support.outputs import Input, drafts_of


class Grid(NamedTuple):
    times: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def of(cls, framing: Framing, bins: slice = slice(None)) -> "Grid":
        return cls(
            framing.stft.frame_centres(framing.frame_count) / framing.stft.sample_rate, framing.frequencies[bins]
        )


class Cast(NamedTuple):
    """Who is in a recording."""

    names: tuple[str, ...]
    speakers: tuple[Speaker, ...] | None = None
    turns: tuple[Turn, ...] | None = None  # by default they are judged from the separated signals


class Piece(NamedTuple):
    """The next part of a result."""

    sources: np.ndarray  # (K, samples)
    activity: np.ndarray | None = None  # (K, T, F)
    levels: np.ndarray | None = None  # (K, T)


class Gathering:
    """Besides the signals, it keeps the parts of a result that are small enough to hold."""

    def __init__(self, source: Source, cast: Cast, grid: Grid | None, inputs: Iterable[Input]) -> None:
        self.source, self._cast, self._names, self._grid = source, cast, cast.names, grid
        self._title, self._inputs = title_of(source.audio), (*files_among(source.audio), *inputs)
        self._turns, self._levels = TurnFinder(cast.names, source.sample_rate), list[np.ndarray]()

    def held(self, pieces: Iterable[Piece]) -> Separation:
        talkers, grid = len(self._names), self._grid
        sources, samples, frames = np.empty((talkers, self.source.length), np.float32), 0, 0
        activity = None if grid is None else np.empty((talkers, len(grid.times), len(grid.frequencies)), np.float32)
        for piece in map(self._noted, pieces):
            sources[:, samples : (samples := samples + piece.sources.shape[1])] = piece.sources
            if activity is not None and piece.activity is not None:
                activity[:, frames : (frames := frames + piece.activity.shape[1])] = piece.activity
        return self._result(sources, activity)

    def written(self, pieces: Iterable[Piece], folder: FilePath, overwrite: bool, stamp: str) -> Separation:
        """The result is mapped from nameless files in the folder, so it holds no memory and outlives the named ones."""
        talkers, grid, length = len(self._names), self._grid, self.source.length
        shapes = [(length, talkers), *([(len(grid.times), talkers, len(grid.frequencies))] if grid else [])]
        with drafts_of(result_paths(folder, self._names, self._title), overwrite) as drafts, ExitStack() as stack:
            writers = (wav_writer(draft, length, self.source.sample_rate, stamp) for draft in drafts[:-1])
            files = list(map(stack.enter_context, writers))
            spools = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in shapes]
            for piece in map(self._noted, pieces):
                for file, signal in zip(files, piece.sources, strict=True):
                    file.write(signal)
                parts = [piece.sources] if piece.activity is None else [piece.sources, piece.activity]
                for spool, part in zip(spools, parts, strict=True):
                    spool.write(part.swapaxes(0, 1).tobytes())
                    spool.flush()
            maps = (np.memmap(spool, np.float32, "r+", shape=own) for spool, own in zip(spools, shapes, strict=True))
            result = self._result(*(np.asarray(own).swapaxes(0, 1) for own in maps)) if talkers else self.held([])
            write_turns(drafts[-1], result)
        return result

    def _noted(self, piece: Piece) -> Piece:
        self._turns.add(piece.sources)
        if piece.levels is not None:
            self._levels.append(piece.levels)
        return piece

    def _result(self, sources: np.ndarray, activity: np.ndarray | None = None) -> Separation:
        rate, length, levels = self.source.sample_rate, self.source.length, None
        if self._levels:  # those of the frame in the middle of each second
            levels, middles = np.hstack(self._levels), np.arange(0, length, rate) + rate // 2
            levels = levels.take(middles * levels.shape[1] // length, axis=1, mode="clip")
        (times, frequencies), (names, speakers, turns) = self._grid or (None, None), self._cast
        pause = SHORTEST_PAUSE if self._grid is None else SHORTEST_PAUSE_IN_A_ROOM
        turns = self._turns.turns(self.source.span.start, pause) if turns is None else turns
        return Separation(
            sources, rate, names, activity, times, frequencies, levels, turns, self._title, None, self._inputs, speakers
        )
