"""Who may speak in each block of an array's recording, and from where."""

from typing import NamedTuple, Protocol

import numpy as np

from speech.audio.blocks import Block, Framing
from speech.conversation.hearing import STEPS_A_SECOND
from speech.spatial.levels import Levels
from speech.spatial.location import Locator
from speech.spatial.places import FAINT_GAIN, Places, Seating
from speech.support.talkers import MOST_TALKERS

LEAST_VOTES, REACH_STEPS = 6.0, 16  # for a seat to be taken, in a block and this far around it
USUAL_SHARE = 0.2  # of its usual votes will also do, as on a small array


class Usher(Protocol):
    @property
    def tracks(self) -> np.ndarray:
        """The output of each sitter: a talker in a seat."""

    def seating(self, block: Block, levels: Levels) -> Seating | None:
        """Blocks come in order. None if nobody has been heard."""


class Nobody:
    tracks = np.zeros(0, np.int64)

    def seating(self, block: Block, levels: Levels) -> None:
        return None


class LiveUsher:
    """Seats the talkers as they come, and knows no voices."""

    def __init__(self, talkers: int, framing: Framing, spacing: float | None) -> None:
        self.tracks, self._locator = np.arange(talkers), Locator(talkers, framing.frequencies, spacing, online=True)
        self._microphones = dict[int, int]()

    def seating(self, block: Block, levels: Levels) -> Seating | None:
        self._locator.observe(block, levels)
        if (places := self._locator.places) is None:
            return None
        taken, is_new, found = self._locator.taken, self._locator.newcomer, places.microphones()
        # A change of microphone is a jump in the level, so one is kept unless it is too faint.
        for seat, loudness in enumerate(places.loudness()):
            if seat not in self._microphones or loudness[self._microphones[seat]] < FAINT_GAIN:
                self._microphones[seat] = found[seat]
        microphones, unknown = np.array([*self._microphones.values()]), np.zeros((len(block.whole), 3 + len(taken)))
        return Seating(taken, taken, places[taken], microphones[taken], self._locator.field, unknown, is_new)


class Plan(NamedTuple):
    """What a survey has found of N sitters, over the listener's T steps."""

    tracks: np.ndarray
    seats: np.ndarray  # (N,)
    places: Places  # of the seats
    field: np.ndarray
    votes: np.ndarray  # (seats, T)
    evidence: np.ndarray  # (T, 3 + N)

    def seating(self, block: Block, levels: Levels) -> Seating | None:
        steps = (block.seconds * STEPS_A_SECOND).astype(int).clip(0, len(self.evidence) - 1)
        votes = self.votes[self.seats, max(steps[0] - REACH_STEPS, 0) : steps[-1] + REACH_STEPS].sum(axis=1)
        usual = self.votes.mean(axis=1)[self.seats] * (steps[-1] - steps[0])
        is_taken = votes >= np.minimum(LEAST_VOTES, USUAL_SHARE * usual)
        is_taken |= not is_taken.any()  # a sound without onsets may be speech still, and then it may be anyone's
        taken = np.flatnonzero(is_taken)
        taken = np.sort(taken[np.argsort(-votes[taken], kind="stable")[:MOST_TALKERS]])
        seats, evidence = self.seats[taken], self.evidence[steps][:, [0, 1, 2, *3 + taken]]
        places, field = self.places[seats], _resampled(self.field, len(block.spectrum))
        return Seating(taken, seats, places, places.microphones(), field, evidence, False)


def _resampled(field: np.ndarray, bins: int) -> np.ndarray:
    """The survey's window may not be the one that was then chosen."""
    return field[np.linspace(0, len(field) - 1, bins).round().astype(int)]
