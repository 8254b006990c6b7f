"""Who spoke when, judged from the separated signals, and the RTTM format."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speech.audio.level import level_of_powers, runs_of
from speech.support.outputs import file_stems

STEP_SECONDS = 0.02
SMOOTHING_STEPS, SHARE_STEPS = 5, 25
QUIETEST_SPEECH = 10 ** (-25 / 10)  # against the talker's active power
QUIETEST_TALKER = 10 ** (-25 / 10)  # against the active power of all
LEAST_SHARE = 0.1  # of what all say around that time, unless the talker is as loud as they usually are
USUAL_POWER = 10 ** (-6 / 10)
SHORTEST_PAUSE, SHORTEST_TURN = 0.4, 0.2
SHORTEST_PAUSE_IN_A_ROOM = 0.2  # its echoes fill the rest


class Turn(NamedTuple):
    """A stretch in which one talker speaks.

    Attributes:
        talker: Their index in the result's `sources`.
        name: Their name.
        start: In seconds from the start of the whole recording.
        end: On the same clock.
    """

    talker: int
    name: str
    start: float
    end: float


class TurnFinder:
    """Takes the separated signals piece by piece, and keeps only their powers."""

    def __init__(self, names: Sequence[str], sample_rate: int) -> None:
        self._names, self._sample_rate, self._step = names, sample_rate, round(STEP_SECONDS * sample_rate)
        self._waiting, self._powers = np.empty((len(names), 0), np.float32), [np.empty((len(names), 0))]

    def add(self, sources: np.ndarray) -> None:
        waiting = np.hstack([self._waiting, sources])
        steps = waiting.shape[1] // self._step
        spans = waiting[:, : steps * self._step].reshape(len(waiting), steps, self._step)
        self._powers.append(np.einsum("kns,kns->kn", spans, spans, dtype=np.float64) / self._step)
        self._waiting = waiting[:, steps * self._step :]

    def turns(self, first_second: float, shortest_pause: float = SHORTEST_PAUSE) -> tuple[Turn, ...]:
        """In the order in which they start."""
        powers, step = np.hstack(self._powers), self._step / self._sample_rate
        if not powers.any():
            return ()
        times = first_second + step * np.arange(powers.shape[1] + 1)
        return turns_of(_speaking(powers), self._names, times, shortest_pause / step, SHORTEST_TURN / step)


def turns_of(
    speaking: np.ndarray, names: Sequence[str], times: np.ndarray, shortest_gap: float = 0, shortest_run: float = 0
) -> tuple[Turn, ...]:
    """From (K, N) flags and the N + 1 times that bound them."""
    found = [
        Turn(k, names[k], round(start, 3), round(stop, 3))
        for k, flags in enumerate(speaking)
        for start, stop in times[_runs(flags, shortest_gap, shortest_run)].tolist()
        if start < stop
    ]
    return tuple(sorted(found, key=lambda turn: turn.start))


def _speaking(powers: np.ndarray) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    smooth, around = (uniform_filter1d(powers, steps) for steps in (SMOOTHING_STEPS, SHARE_STEPS))
    leads = around >= LEAST_SHARE * around.sum(axis=0)
    usual = np.array([[level_of_powers(own) ** 2] for own in powers * leads])
    least = QUIETEST_TALKER * level_of_powers(powers.sum(axis=0)) ** 2
    heard = leads | ((around > USUAL_POWER * usual) & (usual > least))
    return heard & (smooth > QUIETEST_SPEECH * np.maximum(usual, least))


def _runs(flags: np.ndarray, shortest_gap: float, shortest_run: float) -> np.ndarray:
    """(N, 2) starts and stops."""
    edges = runs_of(flags).ravel()
    gaps = edges[1:-1].reshape(-1, 2)
    runs = np.concatenate([edges[:1], gaps[np.diff(gaps)[:, 0] >= shortest_gap].ravel(), edges[-1:]]).reshape(-1, 2)
    return runs[np.diff(runs)[:, 0] >= shortest_run]


def rttm(turns: Sequence[Turn], names: Sequence[str], recording: str) -> str:
    """NIST's Rich Transcription Time Marked format, in which spaces part the fields."""
    title, *words = (re.sub(r"\s", "_", text) for text in (recording, *names))
    speakers, (title,) = file_stems(words), file_stems([title])
    return "".join(
        f"SPEAKER {title} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speakers[talker]} <NA> <NA>\n"
        for talker, _, start, end in turns
    )
