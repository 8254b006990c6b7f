"""PESQ (ITU-T P.862) and STOI (Taal and others, 2011), from their packages, on signals at 16 kHz."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np

from speech.audio.level import active_level

RATE = 16_000
MOST_PESQ_SECONDS = 15  # the ITU's code overruns a buffer past 50 utterances
LEAST_PESQ_SECONDS, LEAST_STOI_SECONDS = 0.25, 0.4
PAUSE_AMPLITUDE = 10 ** (-30 / 20)  # against the whole reference; PESQ would turn such a part up, and judge its noise
WORST_PESQ = -0.5
STOI_REFUSAL = 1e-5  # what pystoi returns in place of an error


class Undefined(Exception):
    """A metric has no value for these signals. The message says why."""


def from_extra(package: str) -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError:
        raise Undefined(f"it needs {package}, from the `eval` extra") from None


def mos_lqo(raw: float) -> float:
    """P.862.1's mapping to listeners' opinion."""
    return float(0.999 + 4 / (1 + np.exp(4.6607 - 1.4945 * raw)))


def _raw(mapped: float) -> float:
    return float((4.6607 - np.log(4 / (mapped - 0.999) - 1)) / 1.4945)


def raw_pesq(reference: np.ndarray, estimate: np.ndarray) -> float:
    """Narrow-band P.862. A long signal gets the mean of its equal parts, less those in which the reference pauses."""
    pesq = from_extra("pesq")
    if len(reference) < LEAST_PESQ_SECONDS * RATE:
        raise Undefined(f"the audio is shorter than {LEAST_PESQ_SECONDS} s")
    count, pause = -(-len(reference) // (MOST_PESQ_SECONDS * RATE)), PAUSE_AMPLITUDE * active_level(reference, RATE)
    scores = []
    for clean, heard in zip(np.array_split(reference, count), np.array_split(estimate, count), strict=True):
        if active_level(clean, RATE) <= pause:
            continue
        if not heard.any():
            scores.append(WORST_PESQ)
            continue
        # PESQ ignores the levels, but its float32 sums do not survive a great difference between them.
        score = pesq.pesq(
            RATE, clean, heard / np.abs(heard).max() * np.abs(clean).max(), "nb", pesq.PesqError.RETURN_VALUES
        )
        if score > 0:  # not an error's code, nor NaN
            scores.append(_raw(score))
    if not scores:
        raise Undefined("PESQ finds no utterance in the reference")
    return float(np.mean(scores))


def stoi(reference: np.ndarray, estimate: np.ndarray) -> float:
    pystoi, score = from_extra("pystoi"), STOI_REFUSAL
    if len(reference) >= LEAST_STOI_SECONDS * RATE:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            score = float(pystoi.stoi(reference, estimate, RATE))
    if score == STOI_REFUSAL:
        raise Undefined(f"the reference has less than {LEAST_STOI_SECONDS} s of speech")
    return score
