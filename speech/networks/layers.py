"""What the networks are made of. `scripts/training.py` has the same in PyTorch, so each network is written once."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from speech.presets import PRESETS

FRONT_END = PRESETS["default"].front_end  # so that they can hear what a speaker's model holds
FRAMES_PER_OUTPUT = 2
PHASE_ADVANCE = np.exp(2j * np.pi * np.fft.rfftfreq(FRONT_END.window_length) * FRONT_END.hop).astype(np.complex64)

Array: TypeAlias = Any  # numpy's or PyTorch's


class Layers:
    """Named weights, and the steps that the two array libraries spell differently."""

    xp: Any = np

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    def linear(self, name: str, inputs: Array, width: int, scale: float = 1.0) -> Array:
        """Along the last axis. `scale` sizes the weights with which training starts."""
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[name]
        outputs += self.weights[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], width)

    def normed(self, values: Array) -> Array:
        values = values - values.mean(-1, keepdims=True)
        return values / np.sqrt(np.vecdot(values, values)[..., None] / values.shape[-1] + 1e-5)

    def rectified(self, values: Array) -> Array:
        return np.maximum(values, 0)

    def softmax(self, values: Array) -> Array:
        values = np.exp(values - values.max(-1, keepdims=True))
        return values / values.sum(-1, keepdims=True)

    def constant(self, values: np.ndarray) -> Array:
        return np.asarray(values, np.float32)

    def joined(self, *parts: Array) -> Array:
        return self.xp.concatenate(parts, axis=-1)

    def with_neighbours(self, values: Array, axis: int, distance: int) -> Array:
        """The ends wrap round."""
        return self.joined(self.xp.roll(values, distance, axis), values, self.xp.roll(values, -distance, axis))


def file_of(network: str) -> Path:
    return Path(__file__).with_name(f"{network}.npz")


@cache
def trained(network: str) -> Layers:
    """What `scripts/train_<network>.py` made."""
    with np.load(file_of(network)) as archive:
        return Layers({name: own.astype(np.float32) for name, own in archive.items()})


def unit(vectors: Array) -> Array:
    return vectors * ((vectors * vectors).sum(-1)[..., None] + 1e-12) ** -0.5
