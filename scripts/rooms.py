"""Random rooms with an array in them. Needs the `eval` extra.

The first echoes come from mirror images. They fade into a diffuse tail, which is nearer to a furnished room than more
images are, and far quicker to make.
"""

from typing import NamedTuple

import numpy as np
import pyroomacoustics
from scipy import fft
from scipy.signal import oaconvolve
from scipy.spatial.distance import cdist
from talkers import RATE

from speech.audio.level import DB
from speech.spatial.places import SPEED_OF_SOUND

IMAGE_ORDER = 6
FILTER_DELAY = 40  # samples, which pyroomacoustics puts before every response
BAND_CENTRES = np.array([0, 500, 2000, 4000, 8000])


def circle(count: int, diameter: float) -> np.ndarray:
    angles = 2 * np.pi * np.arange(count) / count
    return diameter / 2 * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])


def line(count: int, step: float) -> np.ndarray:
    return np.outer(np.arange(count) - (count - 1) / 2, [step, 0, 0])


TETRAHEDRON = 0.02 / np.sqrt(8) * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


def diffuse(layout: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """(D, length): white noise of unit power that comes from all directions."""
    size, grid = fft.next_fast_len(length, real=True), np.linspace(0, RATE / 2, 513)
    powers, axes = np.linalg.eigh(np.sinc(2 * grid[:, None, None] * cdist(layout, layout) / SPEED_OF_SOUND))
    roots = (axes * np.sqrt(powers.clip(0))[:, None] @ axes.swapaxes(1, 2)).astype(np.float32)
    white = fft.rfft(rng.standard_normal((len(layout), size), np.float32))
    bands = np.array_split(white, len(grid), axis=1)
    return fft.irfft(np.hstack([root @ band for root, band in zip(roots, bands, strict=True)]), size)[:, :length]


class Room(NamedTuple):
    size: np.ndarray
    rt60: float
    microphones: np.ndarray  # (D, 3)
    gains: np.ndarray  # (D,)
    dullness: float  # by this share, the highest band dies sooner than the lowest
    scattering: float  # the seconds after which all echoes are diffuse

    @classmethod
    def random(cls, layout: np.ndarray, rt60: float, rng: np.random.Generator) -> "Room":
        size = rng.uniform([4.5, 4.5, 2.5], [6, 5.5, 3]) * np.array([1 + rt60 * rng.random()] * 2 + [1])
        centre = np.array([*(size[:2] / 2 + rng.uniform(-0.6, 0.6, 2)), rng.uniform(0.8, 1.4)])
        gains = np.exp(DB * rng.uniform(0, 1.5) * rng.normal(size=len(layout)))
        return cls(size, rt60, centre + layout, gains, rng.uniform(0, 0.5), rng.uniform(0.04, 0.1))

    def seat(self, angle: float, distance: float, rng: np.random.Generator) -> np.ndarray:
        offset = [distance * np.cos(angle), distance * np.sin(angle), rng.uniform(0, 0.35)]
        return (self.microphones.mean(axis=0) + offset).clip(0.3, self.size - 0.3)

    def response(self, seat: np.ndarray, seed: int) -> np.ndarray:
        """(D, taps), with the direct sound at FILTER_DELAY at the nearest microphone. The seed decides the tail."""
        rng, volume = np.random.default_rng(seed), self.size.prod()
        absorption = 1 - np.exp(-0.161 * volume / (2 * self.size @ np.roll(self.size, 1) * self.rt60))
        shoebox = pyroomacoustics.ShoeBox(
            self.size, RATE, materials=pyroomacoustics.Material(absorption), max_order=IMAGE_ORDER
        )
        shoebox.add_source(seat).add_microphone_array(self.microphones.T).compute_rir()
        first = int(cdist([seat], self.microphones).min() / SPEED_OF_SOUND * RATE)
        length = int((0.8 * self.rt60 + 0.05) * RATE)
        images = np.array([np.pad(own[first:], (0, length))[:length] for (own,) in shoebox.rir])
        arrivals = cdist(self.microphones, [seat]) / SPEED_OF_SOUND
        times = (np.arange(length) + first - FILTER_DELAY) / RATE
        faded = ((times - arrivals - 0.002) / self.scattering).clip(0, 1)
        tail = diffuse(self.microphones, length, rng) * np.sqrt(4 * np.pi * SPEED_OF_SOUND / (volume * RATE))
        spectrum, frequencies = fft.rfft(tail), fft.rfftfreq(length, 1 / RATE)
        tail = sum(
            fft.irfft(spectrum * np.interp(frequencies, BAND_CENTRES, band), length)
            * 10 ** (-3 * times.clip(0) / (self.rt60 * (1 - self.dullness * centre / BAND_CENTRES[-1])))
            for centre, band in zip(BAND_CENTRES, np.eye(len(BAND_CENTRES)), strict=True)
        )
        facing = np.where(times > arrivals + 0.002, np.exp(DB * rng.uniform(-5, 0)), 1)  # a mouth favours its front
        response = (images * np.sqrt(1 - faded) + tail * np.sqrt(faded)) * facing * self.gains[:, None]
        return (response / np.linalg.norm(response[0])).astype(np.float32)


def heard(dry: np.ndarray, response: np.ndarray) -> np.ndarray:
    """(D, samples)"""
    return oaconvolve(dry[None], response, axes=1)[:, FILTER_DELAY:][:, : len(dry)]


def angles_apart(count: int, is_line: bool, least: float, rng: np.random.Generator) -> np.ndarray:
    """A line of microphones cannot tell front from back, so its talkers stay in front."""
    while True:
        angles = np.sort(rng.uniform(0.1, np.pi - 0.1 if is_line else 2 * np.pi, count))
        if np.diff(angles, append=angles[0] + 2 * np.pi).min() >= least:
            return rng.permutation(angles)
