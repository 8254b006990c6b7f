"""Sharing out what lies above the modelled band."""

import numpy as np

TOP_BAND = 0.7  # from this fraction of the modelled band up, a talker's share stands for all that lies above it


def top_power(powers: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """The mean of (..., F) powers over the top of the band."""
    return powers[..., frequencies >= TOP_BAND * frequencies[-1]].mean(axis=-1)
