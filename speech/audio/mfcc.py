"""Mel-frequency cepstral coefficients, from a front end's log magnitudes."""

from functools import cache

import numpy as np

from speech.audio.front_end import FrontEnd

FILTERS, CEPSTRA = 26, 13
COEFFICIENTS = 3 * CEPSTRA


def mfcc(frames: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """(T, 39): c0 to c12, their slopes over five frames, and the slopes of those. Missing bands count as silent."""
    from scipy.fft import dct

    filters = _mel_filters(front_end)[: frames.shape[1]]
    energies = np.exp(2 * frames.astype(np.float64)) @ filters + np.exp(2 * front_end.log_floor)
    cepstra = dct(np.log(energies), norm="ortho")[:, :CEPSTRA]
    slopes = _slopes(cepstra)
    return np.hstack([cepstra, slopes, _slopes(slopes)], dtype=np.float32)


def _slopes(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, ((2, 2), (0, 0)), "edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


@cache
def _mel_filters(front_end: FrontEnd) -> np.ndarray:
    """(F, FILTERS): triangles, evenly spaced in mels, each feature weighted by the bins that it pools."""
    mels = np.log1p(front_end.frequencies / 700)
    centres, spacing = np.linspace(0, mels[-1], FILTERS + 2, retstep=True)
    return np.maximum(1 - abs(mels[:, None] - centres[1:-1]) / spacing, 0) * np.diff(front_end.band_edges)[:, None]
