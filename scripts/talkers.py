"""Folders of talkers as phrases, and those phrases as other voices, rooms and microphones would give them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from pgm.support import in_threads
from speech.audio.downmix import open_recording
from speech.audio.files import audio_files_in
from speech.audio.level import DB, active_level, centred, runs_of
from speech.audio.resampling import resample

RATE, SPAN = 16_000, 256  # speech is judged in spans of 16 ms
MARGIN, SHORTEST_PAUSE, SHORTEST_PHRASE, LONGEST_PHRASE = 2, 14, 16, 280  # in spans
STRETCHES = (26, 28, 30, 32, 35)  # in thirtieths; each makes another voice of a talker
OCTAVES = np.linspace(-4, 3, 10)  # from 1 kHz, where a colouring is drawn


class Room(NamedTuple):
    rt60: float
    tail_db: float  # against the direct sound


def talkers_in(folders: list[Path]) -> list[list[np.ndarray]]:
    """Each subfolder is one talker. Their phrases are float16 at unit level, with MARGIN quiet spans at each end."""
    return phrases_and_pauses(folders)[0]


def phrases_and_pauses(folders: list[Path]) -> tuple[list[list[np.ndarray]], list[np.ndarray]]:
    """Each talker's phrases, and their pauses end to end, which hold real rooms, clicks and breaths."""
    talkers = [own for folder in folders for own in sorted(folder.iterdir()) if own.is_dir()]
    files = [own for own in in_threads(lambda own: list(map(_parted, audio_files_in(own))), talkers) if own]
    phrases = [[phrase for found, _ in own for phrase in found] for own in files]
    return [own for own in phrases if own], [np.concatenate([pauses for _, pauses in own]) for own in files]


def _parted(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    recording = open_recording(path, None)
    samples = resample(centred(recording.samples), recording.sample_rate, RATE)
    samples = np.pad(samples / (active_level(samples, RATE) or 1), SHORTEST_PAUSE * SPAN)
    powers = np.square(samples[: len(samples) // SPAN * SPAN]).reshape(-1, SPAN).mean(1)
    floor = np.quantile(powers[SHORTEST_PAUSE:-SHORTEST_PAUSE], 0.05)
    loud = ndimage.binary_closing(powers > np.clip(8 * floor, 0.003, 0.05), np.ones(SHORTEST_PAUSE))
    waiting, phrases = runs_of(loud).tolist(), []
    smooth = ndimage.uniform_filter1d(powers, 5)
    while waiting:
        start, stop = waiting.pop(0)
        if stop - start > LONGEST_PHRASE:
            quietest = start + 50 + int(smooth[start + 50 : stop - 50].argmin())
            waiting[:0] = [start, quietest], [quietest, stop]
        elif stop - start >= SHORTEST_PHRASE and powers[start:stop].mean() > 0.05:
            phrases.append(samples[(start - MARGIN) * SPAN : (stop + MARGIN) * SPAN].astype(np.float16))
    is_pause = ~ndimage.binary_dilation(loud, iterations=4 * MARGIN) & (powers > 0)
    return phrases, samples[: len(loud) * SPAN][is_pause.repeat(SPAN)].astype(np.float32)


def colouring(frequencies: np.ndarray, deviation_db: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random gain at each frequency."""
    levels = deviation_db * (rng.normal(size=len(OCTAVES)) + 0.5 * rng.normal() * OCTAVES)
    return np.interp(frequencies, 1000 * 2**OCTAVES, np.exp(DB * (levels - levels[2:7].mean()))).astype(np.float32)


def response_of(room: Room, rng: np.random.Generator) -> np.ndarray:
    """A direct sound and a decaying noise, of unit power together."""
    length = int(0.7 * room.rt60 * RATE)
    response = rng.standard_normal(length, np.float32) * np.logspace(0, -2.1, length, dtype=np.float32)
    response *= np.exp(DB * room.tail_db) / np.linalg.norm(response)
    response[0] = 1
    return response / np.linalg.norm(response)


def altered(
    phrase: np.ndarray, stretch: int, room: Room | None, colour_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Slower by stretch / 30, coloured, and with a room's tail. One pair of transforms does all three."""
    response = np.ones(1, np.float32) if room is None else response_of(room, rng)
    size = fft.next_fast_len((len(phrase) + 2 * len(response)) // 30 + 1, real=True)
    spectrum = fft.rfft(phrase.astype(np.float32), 30 * size)[: stretch * size // 2 + 1]
    spectrum *= colouring(np.arange(len(spectrum)) * (RATE / (stretch * size)), colour_db, rng)
    if room is not None:
        spectrum *= fft.rfft(response, stretch * size)[: len(spectrum)]
    return fft.irfft(spectrum, stretch * size)
