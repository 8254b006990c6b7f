"""Finding enrolled speakers among a recording's talkers."""

import hashlib
from functools import lru_cache

import numpy as np

import pgm
from speech.conversation.hearing import heard_in
from speech.networks.layers import unit
from speech.speakers.speaker import Speaker
from speech.support.talkers import MOST_TALKERS

DRAWN_FRAMES = 2000
LEAST_LIKENESS, USUAL_LIKENESS = 0.4, 0.6  # two samples of one voice seldom have a cosine under the second
# Log odds that two voices are two people: if both are named; if one is a stranger; and for each unit of their likeness.
BOTH_NAMED, STRANGER, BY_LIKENESS = 100.0, -1.0, -20.0

_voices: dict[bytes, np.ndarray] = {}  # by a model's digest, since each task of a batch brings its own copy


@lru_cache(MOST_TALKERS)
def voice_of(speaker: Speaker) -> np.ndarray:
    """What the network hears in frames drawn from a model. So a model file holds nothing that ties it to a network."""
    arrays = speaker.means, speaker.prior, speaker.transitions
    if (digest := hashlib.sha256(b"".join(own.tobytes() for own in arrays)).digest()) not in _voices:
        _voices[digest] = _drawn_voice(speaker)
    return _voices[digest]


def _drawn_voice(speaker: Speaker) -> np.ndarray:
    chain = pgm.hmm(speaker.prior, speaker.transitions, np.zeros((DRAWN_FRAMES, speaker.states)))
    return voice_in(speaker.means[pgm.sample(chain, 1, seed=0, dtype=np.float32)["x"][0]])


def voice_in(frames: np.ndarray) -> np.ndarray:
    """That of one talker's (T, F) features."""
    heard = heard_in(frames, slice(0, len(frames)))
    return unit(np.exp(heard.by_count[:, 1]) @ heard.voices)


def matched(known: np.ndarray, found: np.ndarray, least: float = LEAST_LIKENESS) -> dict[int, int]:
    """The talker for each of the (N, E) known voices that has one among the (K, E) that were found."""
    from scipy.optimize import linear_sum_assignment

    likeness = (known @ unit(found).T - least).clip(0)
    pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
    return {int(speaker): int(talker) for speaker, talker in pairs if likeness[speaker, talker]}


def prior_log_odds_apart(known: np.ndarray, found: np.ndarray) -> np.ndarray:
    """(K, K). Whoever names some talkers has mostly named them all, so any other voice must differ clearly."""
    if not len(known):
        return np.zeros((len(found), len(found)))
    likeness = known @ unit(found).T
    alone = STRANGER + BY_LIKENESS * (likeness.max(axis=0) - LEAST_LIKENESS).clip(0)
    for speaker, talker in matched(known, found).items():
        # A spare voice of one talker may have been matched to a speaker who is not there at all.
        alone[talker] = BOTH_NAMED if likeness[:, talker].argmax() == speaker else STRANGER
    return np.minimum(alone[:, None], alone)
