"""Simulated mixtures of two talkers, as spectra."""

from typing import NamedTuple

import numpy as np
import sounds
from scipy.signal import oaconvolve
from talkers import RATE, Room, colouring, response_of

from speech.audio.level import DB
from speech.audio.stft import Stft
from speech.networks.layers import FRONT_END

SOURCES, PARTNERS = 10, (1, 3)  # each source of a batch is mixed with those this far along
FRAMES, SAMPLE_FRAMES = 192, 64  # in a mixture, and in the sample of a voice, where they do not overlap
EDGES = FRONT_END.band_edges
HZ = np.arange(EDGES[-1]) * RATE / FRONT_END.window_length
# A longer window, read as one of the usual length, is the same speech played faster.
SPEEDS = [Stft(RATE, "hann", 4 * hop, hop) for hop in (240, 243, 245, 250, 252, 256, 264, 270, 275, 280, 288, 297)]
SPEEDS += [Stft(RATE, "hann", 4 * hop, hop) for hop in (220, 224, 231)]


class Batch(NamedTuple):
    sums: np.ndarray  # (N, T, bins): the mixtures' spectra
    differences: np.ndarray  # the first talker's less the second's
    samples: np.ndarray  # (SOURCES, M, F)
    pairs: np.ndarray  # (N, 2): which sources are in each mixture


def pooled(values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, EDGES[:-1], axis=-1)


def powers_of(spectra: np.ndarray) -> np.ndarray:
    return pooled(spectra.real**2 + spectra.imag**2)


class Mixer:
    def __init__(self, talkers: list[list[np.ndarray]]) -> None:
        rng = np.random.default_rng(0)
        self.talkers = [own for own in map(np.concatenate, talkers) if len(own) > 7 * RATE]
        weights = np.array(list(map(len, self.talkers))) ** 0.25
        self.shares = weights / weights.sum()
        makers = [sounds.hiss] * 4 + [sounds.rumble, sounds.hum, sounds.knocks, sounds.music]
        noises = (FRONT_END.transform(make(2**16, rng)) for make in makers * 25)
        self.noises = [own[:FRAMES, : len(HZ)].copy() for own in noises]

    def batch(self, rng: np.random.Generator) -> Batch:
        room = Room(rng.uniform(0.15, 0.8), 0.0)
        chosen = rng.choice(len(self.talkers), SOURCES, p=self.shares, replace=False)
        in_room = rng.choice([0, 0, 0, 1]) * (np.arange(SOURCES) < rng.integers(5, SOURCES + 1))
        made = [
            self._source(self.talkers[k], room if own else None, rng) for k, own in zip(chosen, in_room, strict=True)
        ]
        spectra, samples = map(np.stack, zip(*made, strict=True))
        pairs = np.array([(k, (k + step) % SOURCES) for step in PARTNERS for k in range(SOURCES)])
        levels = rng.normal(0, 2.5, (*pairs.shape, 1)) + rng.normal(-2, 2.5, (len(pairs), 1, 1))
        gains = np.exp(DB * levels) * np.array([[self._turn(rng), self._turn(rng)] for _ in pairs])
        first, second = (spectra[pairs] * gains.astype(np.float32)[..., None]).swapaxes(0, 1)
        sums, differences = first + second, first - second
        for own, difference in zip(sums, differences, strict=True):
            if rng.random() < 0.3:
                own += self.noises[rng.integers(len(self.noises))] * np.float32(np.exp(DB * rng.uniform(-40, -12)))
            if rng.random() < 0.1:
                band = (rng.uniform(3200, 5000) > HZ) * np.minimum(HZ / rng.uniform(30, 350), 1) ** 4
                own *= band
                difference *= band
        return Batch(sums, differences, samples, pairs)

    def _source(self, speech: np.ndarray, room: Room | None, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A talker's spectrum, and the features of other speech of theirs."""
        stft = SPEEDS[rng.integers(len(SPEEDS))]
        lengths = (FRAMES + 3) * stft.hop, SAMPLE_FRAMES * stft.window_length
        start = rng.integers(len(speech))
        starts = start, start + lengths[0] + rng.integers(max(len(speech) - sum(lengths), 1))
        places = [np.arange(first, first + length) for first, length in zip(starts, lengths, strict=True)]
        sound = speech.take(np.concatenate(places), mode="wrap").astype(np.float32)
        if room is not None:
            sound = oaconvolve(sound, response_of(room._replace(tail_db=rng.uniform(-14, 3)), rng))[: len(sound)]
        parts = (
            stft.transform(sound[: lengths[0]]),
            stft.transform(sound[lengths[0] :].reshape(SAMPLE_FRAMES, -1))[:, 0],
        )
        gains = colouring(HZ, rng.choice([1.0, 3.0]), rng)
        spectrum, other = (np.pad(own, ((0, 0), (0, 40)))[:, : len(HZ)] * gains for own in parts)
        sample = FRONT_END.from_powers(powers_of(other * colouring(HZ, rng.choice([0.0, 1.5]), rng)))
        if rng.random() < 0.5:  # the states of a speaker's model are means of like frames
            loud = np.exp(0.3 * sample)
            nearest = (np.square(loud).sum(1) - 2 * loud @ loud.T).argsort(axis=1)[:, :2]
            sample = sample[nearest].mean(axis=1)
        return spectrum, sample

    def _turn(self, rng: np.random.Generator) -> np.ndarray:
        """(T,) gains: some talkers start or stop on the way."""
        ramp = (np.arange(FRAMES) - rng.uniform(0.2, 0.8) * FRAMES) * rng.choice([-0.25, 0.25])
        return ramp.clip(0, 1) if rng.random() < 0.15 else np.ones(FRAMES)
