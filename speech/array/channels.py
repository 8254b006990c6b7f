"""Which of a recording's channels are live microphones."""

from dataclasses import dataclass

import numpy as np

from speech.audio.recording import Audio, label_of, pieces_of
from speech.errors import AudioError

MOST_MICROPHONES = 16
DEAD_POWER = 1e-4  # against the loudest channel
COPY_RESIDUAL = 1e-6  # what is left of a channel's power once another is taken from it


def needs_two(problem: str) -> AudioError:
    return AudioError(
        f"{problem}, and blind separation needs two or more; "
        "enrol each talker with speech.enroll (`speech enroll`) and give them as the speakers"
    )


def thinned(channels: list[int]) -> list[int]:
    """The work grows with the square of their number, so more than the most are sampled evenly."""
    count = min(len(channels), MOST_MICROPHONES)
    return [channels[index * len(channels) // count] for index in range(count)]


@dataclass(frozen=True)
class Microphones:
    audio: Audio
    sample_rate: int
    length: int
    channels: list[int]

    @classmethod
    def of(cls, audio: Audio, sample_rate: int | None) -> "Microphones":
        """Reads the recording through once, so that any fault in it shows before the work starts."""
        products, length, label = np.zeros(()), 0, label_of(audio)
        for piece, rate in pieces_of(audio, sample_rate):  # noqa: B007
            if piece.shape[1] == 1:
                raise needs_two(f"{label} has one channel")
            centred = piece - piece.mean(axis=0, dtype=np.float64)
            products, length = products + centred.T @ centred, length + len(piece)
        live = _live(products)
        if len(live) == 1:
            raise needs_two(f"{label} has one live channel (the rest are silent or copies of it)")
        return cls(audio, rate, length, thinned(live or [0, 1]))


def _live(products: np.ndarray) -> list[int]:
    powers, live = products.diagonal(), list[int]()
    for channel in np.flatnonzero(powers > DEAD_POWER * powers.max()).tolist():
        if (products[channel, live] ** 2 < (1 - COPY_RESIDUAL) * powers[channel] * powers[live]).all():
            live.append(channel)
    return live
