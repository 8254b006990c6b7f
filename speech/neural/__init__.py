"""The neural CRF: a network gives the potentials of a grid over who owns each time-frequency slot."""

from speech.errors import OptionError

try:
    import torch  # noqa: F401
except ModuleNotFoundError:
    raise OptionError('"neural-crf" needs PyTorch; install pgm-speech with its `torch` extra') from None
