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
STAY_STEPS, PRESENT_SHARE = 24, 0.25  # a seat is in use while it has this share of its usual votes
MOST_SHARED, MOST_UNHEARD_MOVES = 0.25, 3  # of the rarer seat's stays; and where a voice must first be separated
# The cosine from which two seats have one voice. People seldom move to and fro, as a conversation does.
SAME_VOICE, FOR_EACH_RETURN, SURELY_SAME_VOICE = 0.52, 0.1, 0.9
DOUBT = 0.4  # so much less will do, where there are known to be fewer talkers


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


def talkers_among(sitters: list[Sitter], voice_of: Callable[[Sitter], np.ndarray], least: int, most: int) -> np.ndarray:
    """Each sitter's talker, numbered in the order in which they are first heard. It tries for a count in that range."""
    in_use, talkers = _in_use(np.array([sitter.votes for sitter in sitters])), np.arange(len(sitters))
    surpluses = {}
    for i, j in combinations(range(len(sitters)), 2) if len(sitters) > least else ():
        moves, is_heard = _moves_between(in_use[i], in_use[j]), all(sitters[k].voice is not None for k in (i, j))
        if sitters[i].seat != sitters[j].seat and np.isfinite(moves) and (is_heard or moves <= MOST_UNHEARD_MOVES):
            needed = min(SAME_VOICE + FOR_EACH_RETURN * (moves - 1), SURELY_SAME_VOICE)
            surpluses[i, j] = voice_of(sitters[i]) @ voice_of(sitters[j]) - needed
    for pair in sorted(surpluses, key=lambda pair: -surpluses[pair]):
        count, joined = len(set(talkers)), np.flatnonzero(np.isin(talkers, talkers[list(pair)])).tolist()
        # Two people who are each like a third are not therefore one.
        worst = min(surpluses.get(own, -np.inf) for own in combinations(joined, 2))
        if count > least and worst > (-DOUBT if count > most else 0):
            talkers[joined] = talkers[pair[0]]
    in_order = list(dict.fromkeys(talkers[np.argsort(in_use.argmax(axis=1), kind="stable")]))
    return np.array([in_order.index(talker) for talker in talkers])


def _in_use(votes: np.ndarray) -> np.ndarray:
    """(N, stays)"""
    stays = np.add.reduceat(votes, np.arange(0, votes.shape[1], STAY_STEPS), axis=1)
    usual = np.sum(stays**2, axis=1, keepdims=True) / (stays.sum(axis=1, keepdims=True) + 1e-9)
    return stays > PRESENT_SHARE * usual


def _moves_between(first: np.ndarray, second: np.ndarray) -> float:
    """How often one talker would have changed between two seats. It is infinite if both are in use at once."""
    if np.sum(first & second) > max(MOST_SHARED * min(first.sum(), second.sum()), 1):
        return np.inf
    return max(int(np.count_nonzero(np.diff(first[first != second]))), 1)
