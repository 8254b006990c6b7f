"""Synthetic sounds that are not speech, at unit power."""

import numpy as np
from scipy import fft
from talkers import RATE, colouring


def hiss(length: int, rng: np.random.Generator) -> np.ndarray:
    hz = fft.rfftfreq(length, 1 / RATE)
    gains = colouring(hz, 5.0, rng) * (np.maximum(hz, rng.uniform(20, 300)) / 1000) ** -rng.uniform(0, 1.2)
    return _levelled(fft.irfft(fft.rfft(rng.standard_normal(length)) * gains, length))


def rumble(length: int, rng: np.random.Generator) -> np.ndarray:
    gains = 1 / (1 + (fft.rfftfreq(length, 1 / RATE) / np.exp(rng.uniform(2.5, 5.5))) ** rng.uniform(1, 4))
    return _levelled(fft.irfft(fft.rfft(rng.standard_normal(length)) * gains, length))


def hum(length: int, rng: np.random.Generator) -> np.ndarray:
    """The mains or a motor, with few overtones or many."""
    pitch, spectrum = rng.choice([50, 60, 100, 120, np.exp(rng.uniform(3, 8))]), np.zeros(length // 2 + 1, complex)
    orders = np.arange(1, min(rng.choice([2, 5, 60]), RATE / 2 / pitch))
    gains = rng.lognormal(0, 1, len(orders)) * orders ** -rng.uniform(0.5, 2)
    spectrum[(orders * pitch * length / RATE).astype(int)] = gains * np.exp(2j * np.pi * rng.random(len(orders)))
    return _levelled(1e3 * fft.irfft(spectrum, length))


def knocks(length: int, rng: np.random.Generator) -> np.ndarray:
    """Clicks, rustles and breaths: noise that swells and dies."""
    sound = np.zeros(length)
    for _ in range(rng.integers(3, 25)):
        size = min(int(RATE * np.exp(rng.uniform(-4, 0.3))), length // 2) // 256 * 256 + 256
        fall = np.linspace(0, 1, size)
        envelope = np.exp(-6 * fall) if rng.random() < 0.6 else np.sin(np.pi * fall) ** 2
        sound[rng.integers(length - size) :][:size] += hiss(size, rng) * envelope * rng.lognormal(0, 0.7)
    return _levelled(sound)


def music(length: int, rng: np.random.Generator) -> np.ndarray:
    """A few instruments and drums on one beat."""
    beat = int(RATE * rng.uniform(0.08, 0.4))
    parts = [_instrument(length, beat, rng) for _ in range(rng.integers(1, 6))]
    parts += [_drum(length, beat, rng) for _ in range(rng.choice([0, 0, 2, 4]))]
    return _levelled(sum(_levelled(own) * rng.lognormal(0, 0.5) for own in parts))


def _instrument(length: int, beat: int, rng: np.random.Generator) -> np.ndarray:
    """With its own overtones, decay, vibrato, slides, chorus, body and echo."""
    overtones = rng.lognormal(0, rng.uniform(0, 1), 40) * np.arange(1, 41) ** -rng.uniform(0.3, 2)
    lowest, decay = 40 * 2 ** rng.uniform(0, 4), rng.choice([0.2, 2, 8, 20])
    vibrato, slide, chorus = rng.choice([0, 0, 0.003, 0.012]), rng.choice([0, 0, 0.1]), rng.choice([0, 0.006])
    attack, brightness, rests = rng.uniform(0.003, 0.08), rng.choice([0, 0, 3, 12]), rng.choice([0, 0.2, 0.5])
    sound, start, cycle = np.zeros(length + 8 * beat), 0, np.linspace(0, 2 * np.pi, 1024, endpoint=False)
    partials = overtones[:, None] * np.sin(np.arange(1, 41)[:, None] * cycle)
    while start < length:
        time, pitch = np.arange(beat * rng.choice([1, 1, 2, 2, 4, 8])) / RATE, lowest * 2 ** (rng.integers(15) / 12)
        bent = time + vibrato / 35 * np.sin(35 * time) + slide * rng.normal() / 20 * np.exp(-20 * time)
        places = (np.outer([1, 1 + chorus], pitch * bent) * len(cycle)).astype(int) % len(cycle)
        bright, dull = (partials[:count].sum(0)[places].sum(0) for count in (int(RATE / 2 / pitch), 3))
        envelope = np.exp(-decay * time) * np.minimum(np.minimum(time, time[::-1]) / attack, 1) * (rng.random() > rests)
        sound[start:][: len(time)] = (dull + (bright - dull) * np.exp(-brightness * time)) * envelope
        start += len(time)
    sound = sound[:length] + rng.choice([0, 0.4]) * np.roll(sound[:length], 3 * beat)
    return fft.irfft(fft.rfft(sound) * colouring(fft.rfftfreq(length, 1 / RATE), 5.0, rng), length)


def _drum(length: int, beat: int, rng: np.random.Generator) -> np.ndarray:
    time = np.arange(4096) / RATE
    skin = np.sin(2 * np.pi * rng.uniform(40, 200) * (time + rng.uniform(0, 0.06) * (1 - np.exp(-30 * time))))
    stroke = (rng.choice([0, 2]) * skin + rng.uniform(0.05, 1) * hiss(len(time), rng)) * np.exp(
        -rng.uniform(12, 60) * time
    )
    hits = np.zeros(length)
    hits[::beat] = np.resize(rng.random(8) < rng.uniform(0.2, 1), len(hits[::beat]))
    return fft.irfft(fft.rfft(hits) * fft.rfft(stroke, length), length)


def _levelled(sound: np.ndarray) -> np.ndarray:
    return (sound / (sound.std() + 1e-9)).astype(np.float32)
