"""From an array's seats to its talkers. Voices tell two people in one seat apart, and find one person in two seats."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from speech.conversation.finding import alone, who_speaks
from speech.conversation.hearing import LEAST_SECONDS, STEPS_A_SECOND, Heard
from speech.networks.layers import unit

VOTE_SPREAD, CLEAR_SHARE = 4.0, 0.8  # in steps; and of the votes nearby, from which a step is one seat's
NOBODY = np.log([0.998, 0.001, 0.001])
STAY_STEPS, PRESENT_SHARE = 24, 0.25  # a seat is in use where it has this share of the leader's votes
MOST_SHARED, MOST_MOVES = 0.25, 3  # of the rarer seat's stays, for one talker to have both; and changes between them
SAME_VOICE, SURELY_SAME_VOICE = 0.72, 0.93


class Sitter(NamedTuple):
    """One talker in one seat."""

    seat: int
    voice: np.ndarray | None  # None if they are never heard alone
    votes: np.ndarray  # (T,)


def sitters_of(heard: Heard, votes: np.ndarray, known: np.ndarray, margin: float) -> list[Sitter]:
    """From each seat's (seats, T) votes. It takes log odds of `margin` to find two people in one."""
    from scipy.ndimage import binary_dilation, gaussian_filter1d

    nearby, sitters = gaussian_filter1d(votes, VOTE_SPREAD), list[Sitter]()
    for seat, is_own in enumerate((nearby > CLEAR_SHARE * nearby.sum(axis=0)) & heard.is_solo):
        shares = is_own[:, None].astype(np.float32)
        if np.isfinite(margin) and is_own.sum() > 2 * LEAST_SECONDS * STEPS_A_SECOND:
            steps = binary_dilation(is_own)  # with a pause between the stretches
            own = Heard(np.where(is_own[:, None], heard.by_count, NOBODY)[steps], *(part[steps] for part in heard[1:]))
            if (speaks := who_speaks(own, None, known, margin)).shape[1] > 1:
                shares = np.zeros((len(steps), speaks.shape[1]), np.float32)
                shares[steps] = alone(speaks)
        for share in shares.T:
            voice = unit(share @ heard.voices) if share.sum() >= LEAST_SECONDS * STEPS_A_SECOND / 2 else None
            sitters.append(Sitter(seat, voice, votes[seat] * (share if shares.shape[1] > 1 else 1)))
    return sitters


def talkers_among(sitters: list[Sitter], voice_of: Callable[[Sitter], np.ndarray]) -> np.ndarray:
    """Each sitter's talker. These are numbered in the order in which they are first heard."""
    votes = np.array([sitter.votes for sitter in sitters])
    stays = np.add.reduceat(votes, np.arange(0, votes.shape[1], STAY_STEPS), axis=1)
    usual = np.array([[np.sum(own**2) / (own.sum() + 1e-9)] for own in stays])
    in_use = (stays > PRESENT_SHARE * usual) & (stays > PRESENT_SHARE * stays.max(axis=0))
    talkers, pairs = np.arange(len(sitters)), list[tuple[float, int, int]]()
    for i, j in combinations(talkers, 2):
        has_moved = _take_over(in_use[i], in_use[j])
        if sitters[i].seat != sitters[j].seat and (has_moved or not any(sitters[k].voice is None for k in (i, j))):
            likeness = float(voice_of(sitters[i]) @ voice_of(sitters[j]))
            if likeness > (SAME_VOICE if has_moved else SURELY_SAME_VOICE):
                pairs.append((likeness, i, j))
    linked = {(i, j) for _, i, j in pairs}
    for _, i, j in sorted(pairs, reverse=True):
        # Two people who are each like a third are not therefore one.
        both = np.flatnonzero(np.isin(talkers, talkers[[i, j]]))
        if all(pair in linked for pair in combinations(both, 2)):
            talkers[both] = talkers[i]
    in_order = list(dict.fromkeys(talkers[np.argsort(in_use.argmax(axis=1), kind="stable")]))
    return np.array([in_order.index(talker) for talker in talkers])


def _take_over(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two seats are in use one after the other, as two people in conversation are not."""
    moves = np.count_nonzero(np.diff(first[first != second]))
    return bool(moves <= MOST_MOVES and np.sum(first & second) <= max(MOST_SHARED * min(first.sum(), second.sum()), 1))
