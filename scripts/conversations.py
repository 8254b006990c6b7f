"""Simulated conversations, on which the constants of `speech.conversation` are set."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sounds
from scipy.signal import oaconvolve
from talkers import MARGIN, RATE, SPAN, Room, altered, response_of, talkers_in

from speech.audio.level import DB
from speech.conversation.naming import voice_in
from speech.networks.layers import FRONT_END

ENROLMENT = 20 * RATE  # of each talker, which is in no conversation
STRETCHES, MOST_PHRASES = (28, 30, 32), 70


class Conversation(NamedTuple):
    mixture: np.ndarray
    tracks: np.ndarray  # (K, samples)
    speaking: np.ndarray  # (K, spans)
    enrolments: list[np.ndarray]  # from the same seats


class Company:
    """Talkers whom the networks have not learned from, each at three speeds."""

    def __init__(self, folder: Path) -> None:
        rng = np.random.default_rng(0)
        self.voices = [
            [altered(phrase, own, None, 0.0, rng)[: len(phrase) * own // 30] for phrase in phrases[:MOST_PHRASES]]
            for phrases in talkers_in([folder])
            for own in STRETCHES
        ]

    @cached_property
    def likeness(self) -> np.ndarray:
        vectors = np.array([voice_in(FRONT_END.analyse(np.concatenate(own)[:ENROLMENT])) for own in self.voices])
        return vectors @ vectors.T

    def conversation(self, seed: int, alike: bool = False, changing: bool = False) -> Conversation:
        """One to five talkers for 30 to 120 s. Odd seeds are in a room, with noise.

        If it is `changing`, a loud noise starts on the way, or else one talker's microphone is moved.
        """
        rng, count = np.random.default_rng(seed), 1 + seed // 2 % 5
        order = rng.permutation(len(self.voices))
        order = np.argsort(-self.likeness[order[0]]) if alike else order
        firsts = np.sort(np.unique(order // len(STRETCHES), return_index=True)[1])
        voices = [self.voices[number] for number in order[firsts[:count]]]
        kept = [1 + np.searchsorted(np.cumsum(list(map(len, own))), ENROLMENT) for own in voices]
        enrolments = [np.concatenate(own[:n]) for own, n in zip(voices, kept, strict=True)]
        queues = [own[n:] for own, n in zip(voices, kept, strict=True)]
        tracks, speaking = taking_turns(queues, RATE * (120, 60, 120, 30)[seed // 10 % 4], bool(seed % 2), rng)
        tracks *= 0.05 * np.exp(DB * rng.uniform(-4, 4, (count, 1)))
        noise = np.resize(sounds.hiss(2**18, rng), tracks.shape[1]) * 0.05 * np.exp(DB * rng.uniform(-35, -20))
        rt60 = rng.uniform(0.25, 0.7)
        for signals in zip(tracks, enrolments, strict=True) if seed % 2 else ():
            response = response_of(Room(rt60, rng.uniform(-10, 3)), rng)
            for signal in signals:
                signal[:] = oaconvolve(signal, response)[: len(signal)]
        later = slice(int(rng.uniform(0.3, 0.7) * len(noise)), None)
        if changing and seed % 2:
            noise[later] = (
                np.resize(sounds.hiss(2**18, rng), len(noise))[later] * 0.05 * np.exp(DB * rng.uniform(-20, -8))
            )
        elif changing:
            tracks[0, later] = altered(tracks[0, later], 30, None, 2.0, rng)[: len(noise[later])]
        heard, mixture = speaking.any(axis=1), (tracks.sum(0) + noise * (seed % 2)).astype(np.float32)
        return Conversation(mixture, tracks[heard], speaking[heard], [enrolments[k] for k in np.flatnonzero(heard)])


def taking_turns(
    queues: list[list[np.ndarray]], length: int, moving: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    count = len(queues)
    tracks, speaking = np.zeros((count, length + 30 * RATE), np.float32), np.zeros((count, length // SPAN), bool)
    end, last, free, crowding = RATE // 2, -1, [0] * count, rng.uniform(0.2, 0.8)
    while end < length and (ready := [k for k in range(count) if queues[k] and (k != last or count == 1)]):
        last = rng.choice(ready)
        start = end + int(RATE * (-rng.uniform(0.3, 2.5) if rng.random() < crowding else rng.uniform(0.1, 1)))
        for _ in range(min(rng.integers(1, 4), len(queues[last]))):
            start, phrase = max(start, free[last]), queues[last].pop(0)
            sound = altered(phrase, 30, None, 1.0, rng)[: len(phrase)] if moving else phrase  # a head turns
            tracks[last, start:][: len(phrase)] = sound * np.exp(DB * rng.normal(0, 1.5))
            speaking[last, start // SPAN + MARGIN : (start + len(phrase)) // SPAN - MARGIN] = True
            end, free[last] = max(end, start + len(phrase)), start + len(phrase) + int(RATE * rng.uniform(0.2, 0.6))
    spans = min(length, end) // SPAN
    return tracks[:, : spans * SPAN], speaking[:, :spans]
