"""The plane of time and pitch. Layers in it share their weights between pitches, and so learn much sooner."""

from functools import cache

import numpy as np

from speech.networks.layers import FRAMES_PER_OUTPUT, FRONT_END, Array, Layers

BINS = 96  # the lowest features, up to 1.5 kHz, are single bins and resolve the harmonics
PITCHES, CELLS, WIDTH = 96, 24, 32  # a cell holds a few pitches, over FRAMES_PER_OUTPUT frames
_SPACINGS = np.geomspace(70, 400, PITCHES)[:, None] * FRONT_END.window_length / FRONT_END.sample_rate
HARMONICS, HALVES = tuple(range(1, 9)), tuple(n / 2 for n in range(1, 17))


@cache
def _nearness(multiples: tuple[float, ...]) -> np.ndarray:
    return np.maximum(1 - abs(np.arange(BINS)[:, None] - (_SPACINGS * multiples).ravel()), 0).astype(np.float32)


@cache
def _combs() -> np.ndarray:
    orders = np.arange(BINS) / _SPACINGS
    teeth = np.exp(-np.square((orders - orders.round().clip(1)) * _SPACINGS) / 3)
    teeth, low = teeth - teeth.mean(1, keepdims=True), np.exp(-orders / 4)
    return np.stack([teeth * low, teeth * (1 - low) * np.exp(-orders / 14)], 1).reshape(-1, BINS).astype(np.float32)


def at_multiples(net: Layers, values: Array, multiples: tuple[float, ...]) -> Array:
    """From (..., BINS) to (..., PITCHES, multiples): the values at these multiples of each pitch."""
    return (values @ net.constant(_nearness(multiples))).reshape(*values.shape[:-1], PITCHES, -1)


def loudness(net: Layers, frames: Array) -> Array:
    return net.xp.exp(0.4 * frames)


def levels_of(net: Layers, frames: Array) -> Array:
    """How loud (..., F) features are on and between the harmonics of each pitch."""
    return at_multiples(net, loudness(net, frames[..., :BINS]), HALVES)


def plane_of(net: Layers, by_pitch: Array) -> Array:
    """From (N, T, PITCHES, any) to (N, T / 2, CELLS, WIDTH)."""
    own = net.rectified(net.linear("pitch", by_pitch, 16))
    cells = own.reshape(len(own), -1, FRAMES_PER_OUTPUT, CELLS, 16 * PITCHES // CELLS).swapaxes(2, 3)
    places = net.linear("place", net.constant(np.eye(CELLS)), WIDTH, 0.3)
    return net.linear("cell", cells.reshape(*cells.shape[:3], -1), WIDTH) + places


def tracked(net: Layers, name: str, plane: Array, dilation: int) -> Array:
    """One step along time and one along pitch."""
    own = net.rectified(net.linear(f"{name}.time", net.with_neighbours(net.normed(plane), 1, dilation), WIDTH))
    return plane + net.linear(f"{name}.pitch", net.with_neighbours(own, 2, 1), WIDTH, 0.5)


def combed(net: Layers, plane: Array) -> Array:
    """From a plane to (N, T, BINS): a sum of two combs for each pitch, one on its low harmonics and one on the rest."""
    combs = _combs()
    gains = net.linear("combs", plane, FRAMES_PER_OUTPUT * len(combs) // CELLS, 0.1)
    by_frame = gains.reshape(*gains.shape[:3], FRAMES_PER_OUTPUT, -1).swapaxes(2, 3)
    return by_frame.reshape(len(plane), -1, len(combs)) @ net.constant(combs)
