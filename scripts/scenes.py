"""Talkers round an array, on which the refiner is trained and the constants of `speech.spatial` are set."""

from typing import NamedTuple

import numpy as np
import sounds
from conversations import taking_turns
from rooms import TETRAHEDRON, Room, angles_apart, circle, diffuse, heard, line
from scipy.signal import oaconvolve
from scipy.spatial.distance import cdist
from talkers import RATE, STRETCHES, altered

from speech.audio.level import DB
from speech.audio.recording import Source
from speech.audio.segments import Span
from speech.spatial.places import SPEED_OF_SOUND

LEVEL = 0.05


class Setting(NamedTuple):
    layout: np.ndarray
    talkers: int
    rt60: float
    seconds: float
    takes_turns: bool = False
    distances: tuple[float, float] = (0.5, 2.2)
    least_degrees: float = 30.0
    hiss_db: float = -30.0
    noise_db: float = -np.inf  # a machine in the room, or noise from all sides
    sway: float = 0.0  # metres by which heads move
    changes_seat: bool = False  # the first talker, half-way
    shares_direction: bool = False  # the second talker sits behind the first

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Setting":
        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        layouts = (
            line(2, between(0.02, 0.4)),
            line(2, between(0.15, 2.0)),
            TETRAHEDRON * between(1, 2),
            circle(rng.choice([3, 4, 6, 8]), between(0.06, 0.3)),
            line(4, between(0.02, 0.1)),
            circle(rng.choice([3, 4]), between(0.5, 1.5)),
        )
        layout = layouts[rng.choice(len(layouts), p=[0.24, 0.28, 0.16, 0.22, 0.05, 0.05])]
        is_noisy, takes_turns = rng.random() < (0.3 if len(layout) == 2 else 0.6), rng.random() < 0.3
        return cls(
            layout,
            int(rng.choice([1, 2, 3, 4], p=[0.06, 0.42, 0.34, 0.18])),
            between(0.06, 0.3) if rng.random() < 0.4 else rng.uniform(0.2, 0.8),
            rng.uniform(12, 16) if takes_turns else rng.uniform(5, 12),
            takes_turns,
            (0.5, 2.2) if rng.random() < 0.5 else (0.8, 1.4),
            rng.uniform(15, 35),
            rng.uniform(-30, -17) if is_noisy else rng.uniform(-55, -28),
            rng.uniform(-20, -5) if is_noisy else -np.inf,
            between(0.003, 0.04) * (rng.random() < 0.25),
        )


class Scene(NamedTuple):
    mixture: np.ndarray  # (samples, D)
    tracks: np.ndarray  # (K, samples), as the first microphone hears them
    speaking: np.ndarray | None  # (K, spans), if they take turns
    delays: np.ndarray  # (K, D), in seconds


def scene_of(setting: Setting, talkers: list[list[np.ndarray]], rng: np.random.Generator) -> Scene:
    """From each talker's phrases. One who never gets a turn is left out."""
    length, room = int(setting.seconds * RATE), Room.random(setting.layout, setting.rt60, rng)
    queues = [_phrases(talkers[k], length, rng) for k in rng.choice(len(talkers), setting.talkers, replace=False)]
    speaking = None
    if setting.takes_turns:
        dry, speaking = taking_turns(queues, length, False, rng)
        dry, speaking = dry[speaking.any(axis=1)], speaking[speaking.any(axis=1)]
    else:
        paused = ([np.pad(phrase, (0, rng.integers(RATE // 2))) for phrase in queue] for queue in queues)
        dry = np.array([np.concatenate(own)[rng.integers(RATE) :][:length] for own in paused])
    dry *= np.exp(DB * rng.uniform(-3, 3, (len(dry), 1)))
    angles = angles_apart(
        len(dry) + setting.changes_seat, not setting.layout[:, 1].any(), np.radians(setting.least_degrees), rng
    )
    seats = [room.seat(angle, rng.uniform(*setting.distances), rng) for angle in angles]
    if setting.shares_direction:
        seats[1] = (1.25 * seats[0] - 0.25 * room.microphones.mean(axis=0)).clip(0.1, room.size - 0.1)
    if setting.changes_seat:
        later = dry[0] * (np.arange(dry.shape[1]) > np.searchsorted(energy := np.cumsum(dry[0] ** 2), energy[-1] / 2))
        dry = np.vstack([dry[0] - later, dry[1:], later])
    images = np.array([_image(own, room, seat, setting.sway, rng) for own, seat in zip(dry, seats, strict=True)])
    if setting.changes_seat:
        images = np.vstack([images[:1] + images[-1], images[1:-1]])
    mixture = images.sum(axis=0) + np.exp(DB * setting.hiss_db) * rng.standard_normal(images.shape[1:], np.float32)
    if np.isfinite(setting.noise_db):
        mixture += np.exp(DB * setting.noise_db) * _noise(room, dry.shape[1], rng)
    signals = ((LEVEL * own).astype(np.float32) for own in (mixture.T, images[:, 0]))
    return Scene(*signals, speaking, cdist(seats, room.microphones) / SPEED_OF_SOUND)


def source_of(mixture: np.ndarray) -> Source:
    return Source(mixture, Span(), RATE, len(mixture), np.eye(mixture.shape[1], dtype=np.float32))


def _phrases(phrases: list[np.ndarray], length: int, rng: np.random.Generator) -> list[np.ndarray]:
    """More than fill the length, in one of the talker's voices. They start again if they must."""
    stretch, first, seed = rng.choice(STRETCHES[1:-1]), rng.integers(len(phrases)), rng.integers(2**31)
    found = list[np.ndarray]()
    while sum(map(len, found)) < length + RATE:
        phrase = phrases[(first + len(found)) % len(phrases)]
        found.append(altered(phrase, stretch, None, 1.5, np.random.default_rng(seed))[: len(phrase) * stretch // 30])
    return found


def _image(dry: np.ndarray, room: Room, seat: np.ndarray, sway: float, rng: np.random.Generator) -> np.ndarray:
    response = room.response(seat, rng.integers(2**31))
    if not sway:
        return heard(dry, response)
    moved = room.response(seat + sway * rng.normal(size=3) / 3**0.5, rng.integers(2**31))
    there = np.interp(np.linspace(0, len(dry) / RATE / 2, len(dry)), np.arange(1000), rng.random(1000))
    return heard(dry, response) + heard(dry * there.astype(np.float32), min(sway / 0.04, 1) * (moved - response))


def _noise(room: Room, length: int, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.65:
        machine = sounds.hiss(length, rng) + rng.uniform(0, 0.5) * sounds.hum(length, rng)
        noise = heard(machine, room.response(room.seat(rng.uniform(0, 2 * np.pi), 1.7, rng), rng.integers(2**31)))
    else:
        noise = oaconvolve(diffuse(room.microphones, length, rng), sounds.hiss(256, rng)[None], axes=1)[:, :length]
    return noise / noise.std()
