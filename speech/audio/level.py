"""How loud speech is while it lasts."""

import numpy as np

DB = np.log(10) / 20  # one decibel, as the natural log of an amplitude
SPAN_SECONDS = 0.032  # spans overlap by half
PAUSE_POWER = 10 ** (-20 / 10)  # relative to the active power
CLICK_SPANS = 16  # a few very loud spans must not make all the rest count as a pause
SILENT_AMPLITUDE = 10 ** (-66 / 20)  # relative to the active level


def power(values: np.ndarray) -> np.ndarray:
    """That of each complex value."""
    return values.real**2 + values.imag**2


def active_level(samples: np.ndarray, sample_rate: int) -> float:
    """The RMS of the spans that lie within 20 dB of that same RMS. Pauses do not change it. Silence gives 0."""
    return level_of_powers(half_span_powers(samples, sample_rate)) if len(samples) else 0.0


def half_span_powers(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    step = min(round(SPAN_SECONDS / 2 * sample_rate), len(samples))
    halves = samples[: len(samples) // step * step].reshape(-1, step)
    return np.einsum("ij,ij->i", halves, halves, dtype=np.float64) / step


def level_of_powers(halves: np.ndarray) -> float:
    power = np.sort(np.convolve(halves, [0.5, 0.5]))[::-1]
    mean_power = np.cumsum(power) / np.arange(1, len(power) + 1)
    pauses = np.flatnonzero(power[CLICK_SPANS:] < PAUSE_POWER * mean_power[CLICK_SPANS:])
    return float(np.sqrt(mean_power[CLICK_SPANS + pauses[0] - 1 if len(pauses) else -1]))


def unit_scale(level: float, gains: np.ndarray) -> float:
    """The factor that puts the talkers of a mixture at these log gains from the unit level of enrolment, or 0."""
    return level and float(np.linalg.norm(np.exp(gains))) / level


def centred(samples: np.ndarray) -> np.ndarray:
    """The samples less the constant offset that cheap recorders add. It is inaudible, but would count as sound."""
    return samples - np.float32(samples.sum(dtype=np.float64) / max(len(samples), 1))


def runs_of(flags: np.ndarray) -> np.ndarray:
    """(N, 2): where each run of true flags starts and stops."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def without_digital_silence(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """The samples less every stretch, longer than a span, that holds nothing or only dither."""
    silent = np.abs(samples) <= SILENT_AMPLITUDE * active_level(samples, sample_rate)
    runs = runs_of(silent)
    keep = np.ones(len(samples), bool)
    for start, stop in runs[runs[:, 1] - runs[:, 0] > SPAN_SECONDS * sample_rate]:
        keep[start:stop] = False
    return samples[keep]
