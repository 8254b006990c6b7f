"""Graphs as differentiable layers of a PyTorch model. Needs the `torch` extra."""

from pgm.errors import MissingExtra

try:
    import torch  # noqa: F401
except ModuleNotFoundError:
    raise MissingExtra("this needs PyTorch; install pgm-speech with its `torch` extra") from None

from pgm.torch.descent import descend
from pgm.torch.functions import log_z, marginals

__all__ = ["descend", "log_z", "marginals"]
