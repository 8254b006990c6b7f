"""Finding the talkers with no knowledge of the array: frames propose places, and those that explain most are chosen."""

from dataclasses import replace

import numpy as np

from speech.audio.blocks import Block
from speech.spatial.levels import HEARD_LEVEL, Levels
from speech.spatial.matrices import by_bins, scatter, unit_vectors
from speech.spatial.places import SPEED_OF_SOUND, Onsets, Places

LONGEST_DELAY = 0.015  # seconds; microphones up to 5 m apart
SPACING_SLACK = 1.2
MOST_PROPOSALS = 96  # from one block
POOLED_FRAMES = 20
SPARE_PLACES = 2  # remembered beside the talkers, in case they grow into one
FRAMES_PER_PLACE = 48
DISTINCT_FRAMES = 3  # a talker's place fits this many frames better than any other place, by a margin
MARGIN, ONLINE_MARGIN = 0.4, 1.2  # online, some talkers have yet to come, and an echo would take their output
SETTLED_FRAMES = 100
KEEPING = 2 / 3  # of the margin, for one who is seated
ALIKE = 0.25  # a talker with this share of a seat's frames may be its owner


class Locator:
    """Keeps a bounded sample of the recording so far, and the talkers' places in it.

    `places` grows as talkers are heard, and each keeps their *seat* in it. `taken` lists the seats, less any that
    proved to be an echo. `newcomer` says that the last block seated someone. `proposals` are the best places, with some
    to spare. `field` is the (F, D, D) covariance of the directions of all that was heard.
    """

    def __init__(self, talkers: int, frequencies: np.ndarray, spacing: float | None, online: bool) -> None:
        self._talkers, self._frequencies, self._margin = talkers, frequencies, ONLINE_MARGIN if online else MARGIN
        self._longest_delay = min(SPACING_SLACK * (spacing or np.inf) / SPEED_OF_SOUND, LONGEST_DELAY)
        self._opening = online
        self._onsets: Onsets | None = None
        self.proposals: Places | None = None
        self.places: Places | None = None
        self.taken = np.zeros(0, np.int64)
        self.newcomer, self.field = False, np.zeros(())

    def observe(self, block: Block, levels: Levels) -> None:
        heard = np.where(levels.above_noise[:, None, block.fresh] > HEARD_LEVEL, 1.0, 1e-3)
        spectrum, self.newcomer = block.spectrum[..., block.fresh], False
        self.field = self.field + by_bins(
            lambda x, weights: scatter(unit_vectors(x, 1), weights)[:, 0], spectrum, heard
        )
        opening, self._opening = self._opening, False
        if not len(onsets := Onsets.of(block, levels.rises, opening)):
            return
        spans, strengths = np.array_split(np.arange(len(onsets)), min(MOST_PROPOSALS, len(onsets))), onsets.strengths
        proposals = self._places_of(onsets[[span[strengths[span].argmax()] for span in spans]]).joined(self.proposals)
        fresh, onsets = len(onsets), onsets.joined(self._onsets)
        parts = onsets.fits(proposals, self._frequencies, self.field)

        best = parts[_choose(parts, onsets, self._talkers)].sum(axis=2)
        further, first_seated = self._places_of(_pooled(onsets, best)).joined(self.places), len(parts) + len(best)
        proposals = proposals.joined(further)
        parts = np.concatenate([parts, onsets.fits(further, self._frequencies, self.field)])
        fits = parts.sum(axis=2)

        # Among few frames, a lead is less likely to be chance.
        margin = self._margin * min(onsets.weights.sum() / SETTLED_FRAMES, 1) ** 0.25
        talkers = _distinct(fits, _choose(parts, onsets, self._talkers), margin)
        seats = self._seat(fits[:, fresh:], onsets.weights[fresh:], talkers, list(range(first_seated, len(fits))))
        self.places = proposals[seats]
        self.taken = np.array(sorted(map(seats.index, _distinct(fits, seats, KEEPING * margin))))
        remembered = _choose(parts, onsets, self._talkers + SPARE_PLACES)
        self.proposals, self._onsets = proposals[remembered], _thinned(onsets, fits[remembered].argmax(axis=0))

    def polished(self, places: Places) -> Places:
        """Each found anew from the frames that favour it most among these, where that fits them better."""
        assert self._onsets is not None
        fits = self._onsets.fits(places, self._frequencies, self.field).sum(axis=2)
        both = places.joined(self._places_of(_pooled(self._onsets, fits)))
        gains = (self._onsets.fits(both[len(places) :], self._frequencies, self.field).sum(axis=2) - fits) * (
            leads(fits) > 0
        )
        return both[np.arange(len(places)) + len(places) * (gains @ self._onsets.weights > 0)]

    def _places_of(self, onsets: Onsets) -> Places:
        return onsets.places(self._frequencies, self.field, self._longest_delay)

    def _seat(self, fits: np.ndarray, weights: np.ndarray, talkers: list[int], seats: list[int]) -> list[int]:
        """Each talker takes the seat whose earlier frames are now theirs, or else a vacant one."""
        from scipy.optimize import linear_sum_assignment

        votes = np.zeros((self._talkers, len(talkers)))
        if seats:
            before, now = fits[seats][self.taken], fits[talkers]
            clarity = now.max(axis=0) ** 3  # so that the direct sound outvotes its echoes
            np.add.at(votes, (self.taken[before.argmax(axis=0)], now.argmax(axis=0)), weights * clarity)
        appeal = votes - ALIKE * votes.sum(axis=1, keepdims=True)
        for seat, talker in zip(*linear_sum_assignment(appeal, maximize=True), strict=True):
            if seat < len(seats):
                seats[seat] = talkers[talker]
            else:
                seats.append(talkers[talker])
            self.newcomer |= appeal[seat, talker] <= 0
        return seats


def _choose(parts: np.ndarray, onsets: Onsets, count: int) -> list[int]:
    """The places that fit most when each part of a frame takes the best of them: greedily, then each anew in turn."""
    fits = (parts * onsets.weights[:, None].astype(np.float32)).reshape(len(parts), -1)
    chosen: list[int] = []
    for _ in range(3 * count):
        if len(chosen) == count:
            chosen.pop(0)
        chosen.append(int(np.maximum(fits, fits[chosen].max(axis=0, initial=0)).sum(axis=1).argmax()))
    return list(dict.fromkeys(chosen))


def leads(fits: np.ndarray) -> np.ndarray:
    """By how much each place fits a frame better than all the others, or 0."""
    return np.maximum(fits - np.sort(fits, axis=0)[-2], 0) if len(fits) > 1 else fits


def _pooled(onsets: Onsets, fits: np.ndarray) -> Onsets:
    """For each place, the frames that favour it most as a single frame, from which its delays come out surer."""
    margins = leads(fits)
    frames = np.argsort(-margins)[:, :POOLED_FRAMES]
    vectors = onsets.vectors[frames] * (np.take_along_axis(margins, frames, axis=1) > 0)[..., None, None]
    bins = onsets.bins[frames].reshape(len(fits), -1)
    return Onsets(bins, vectors.reshape(*bins.shape, -1), np.ones(len(fits)), onsets.frames[frames[:, 0]])


def _distinct(fits: np.ndarray, chosen: list[int], margin: float) -> list[int]:
    """Leave out the places that only share a talker with another: the rest have yet to speak."""
    chosen = sorted(set(chosen), key=lambda place: -fits[place].sum())
    for place in chosen[:0:-1]:
        others = fits[[other for other in chosen if other != place]].max(axis=0)
        if np.sum(fits[place] - others > margin * np.sqrt(fits[place] + others)) < DISTINCT_FRAMES:
            chosen.remove(place)
    return chosen


def _thinned(onsets: Onsets, owners: np.ndarray) -> Onsets | None:
    """The strongest frames of each place, weighted to stand for all, so that no long silence forgets a talker."""
    thinned = None
    for owner in np.unique(owners):
        own = onsets[owners == owner]
        kept = own[np.argsort(-own.strengths, kind="stable")[:FRAMES_PER_PLACE]]
        weights = np.full(len(kept), own.weights @ own.strengths / kept.strengths.sum())
        thinned = replace(kept, weights=weights).joined(thinned)
    return thinned
