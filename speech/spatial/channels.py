"""Which of a recording's channels are live microphones."""

import numpy as np

from speech.audio.downmix import mean_of
from speech.audio.recording import Audio, Source, label_of, pieces_of
from speech.audio.segments import Span
from speech.spatial.panning import is_panned_mono
from speech.support.notices import tell

MOST_MICROPHONES = 16
SPAN_SECONDS = 0.05
DEAD_POWER = 1e-4  # against the loudest channel
JUMP = 1.8  # in power from one span to the next: speech makes many, and hiss and hum none
LEAST_JUMPS, FLAT_SHARE = 10, 0.1  # in the liveliest channel; and a flat channel's share of those
DROPOUT_POWER, DROPOUT_SHARE = 1e-3, 0.02  # against the second loudest channel; and of the spans
SOLO_POWER = 30  # against the second loudest: a channel that hears something alone is never spare
COPY_RESIDUAL = 3e-5  # what is left of a channel's power once another is taken from it
LEAST_SECONDS = 0.5


class NoArray(Exception):
    """Says why the channels are as good as one, and gives that one."""

    def __init__(self, reason: str, single: Source) -> None:
        super().__init__(reason)
        self.reason, self.single = reason, single


class TooShort(NoArray):
    pass


def thinned(channels: list[int]) -> list[int]:
    """The work grows with the square of their number, so more than the most are sampled evenly."""
    count = min(len(channels), MOST_MICROPHONES)
    return [channels[index * len(channels) // count] for index in range(count)]


def microphones_of(audio: Audio, sample_rate: int | None, span: Span, talkers: int | None) -> Source:
    """Reads the recording through once, so that any fault in it shows before the work starts."""
    census, label = _Census(), label_of(audio)
    for piece, rate in pieces_of(audio, sample_rate, span):
        census.add(piece, rate)
    every = np.eye(channels := piece.shape[1], dtype=np.float32)
    whole = Source(audio, span, rate, census.length, every, census.sums / census.length)
    single = mean_of(whole, census.covariance(list(range(channels))))
    if channels == 1:
        raise NoArray(f"{label} has one channel", single)
    if census.length < LEAST_SECONDS * rate:
        raise TooShort(f"{label} is shorter than {LEAST_SECONDS} s, which is too short to find the talkers in", single)
    live, faults = census.judged()
    if len(live) == 1:
        raise NoArray(f"{label} has one live channel (the rest are dead or copies of it)", single)
    used = thinned(live or [0, 1])
    source = whole.only(used)
    if live and talkers != 1 and is_panned_mono(source.pieces(), census.covariance(used), rate):
        raise NoArray(f"{label} has one channel of sound, panned across {len(live)}", single)
    faults |= dict.fromkeys({*live} - {*used}, f"is beyond the {MOST_MICROPHONES} that are used")
    if live and faults:
        listed = "; ".join(f"channel {channel + 1} {fault}" for channel, fault in sorted(faults.items()))
        tell(f"{label} is separated without {len(faults)} of its channels, counted from 1: {listed}")
    return source


class _Census:
    """Sums over a recording. Levels are those of the steps between samples, in which rumble hides no speech."""

    def __init__(self) -> None:
        self.sums = self._products = self._jumps = self._dropouts = self._solos = np.zeros(())
        self._spans = self.length = 0

    def add(self, piece: np.ndarray, sample_rate: int) -> None:
        self.sums = self.sums + (sums := piece.sum(axis=0, dtype=np.float64))
        centred = piece - sums / len(piece)
        self._products = self._products + centred.T @ centred
        steps, span = np.diff(centred, axis=0), round(SPAN_SECONDS * sample_rate)
        spans = steps[: len(steps) // span * span].reshape(-1, span, piece.shape[1])
        powers = np.einsum("nsd,nsd->nd", spans, spans)
        powers = powers[powers.any(axis=1)]
        jumps = np.maximum(powers[1:], powers[:-1]) > JUMP * np.minimum(powers[1:], powers[:-1])
        second = np.sort(powers)[:, -2:][:, :1]
        self._jumps = self._jumps + jumps.sum(axis=0)
        self._dropouts = self._dropouts + (powers < DROPOUT_POWER * second).sum(axis=0)
        self._solos = self._solos + (powers > SOLO_POWER * second).sum(axis=0)
        self._spans += len(powers)
        self.length += len(piece)

    def covariance(self, channels: list[int]) -> np.ndarray:
        return self._products[np.ix_(channels, channels)] / self.length

    def judged(self) -> tuple[list[int], dict[int, str]]:
        """The channels to use, and what is wrong with each other one. Those that drop out stay if too few are left."""
        powers, live, faults = self._products.diagonal(), list[int](), dict[int, str]()
        flat = (self._jumps < FLAT_SHARE * self._jumps.max()) & (self._jumps.max() >= LEAST_JUMPS)
        for channel, power in enumerate(powers):
            copied = self._products[channel, live] ** 2 >= (1 - COPY_RESIDUAL) * power * powers[live]
            if power <= DEAD_POWER * powers[~flat].max():
                faults[channel] = "is silent"
            elif flat[channel]:
                faults[channel] = "holds only hiss or hum"
            elif copied.any():
                faults[channel] = f"is a copy of channel {live[copied.argmax()] + 1}"
            else:
                live.append(channel)
        failing = [own for own in live if self._dropouts[own] > DROPOUT_SHARE * self._spans and not self._solos[own]]
        if len(live) - len(failing) > 1:
            faults |= dict.fromkeys(failing, "drops out")
        return [channel for channel in live if channel not in faults], faults
