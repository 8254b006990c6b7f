"""Speech separation with graphical models, built on `pgm`.

ann, bob = speech.enroll("ann/"), speech.enroll("bob/")
speech.separate("mix.wav", speakers=[ann, bob], output="separated/")
speech.separate("array.wav", talkers=3, output="separated/")
"""

from speech.array.stream import Stream
from speech.audio.front_end import FrontEnd
from speech.enrolment import enroll
from speech.errors import AudioError, Error, ModelError, OptionError, OutputError
from speech.evaluation.distortion import sdr
from speech.loading import load
from speech.mono.beliefs import TalkerBeliefs
from speech.mono.features import state_features
from speech.mono.interaction import log_power_density, magnitude_density
from speech.mono.mixmax import MixMax
from speech.mono.model import Model, factorial_hmm
from speech.mono.reconstruction import RECONSTRUCTIONS
from speech.mono.speaker import Speaker
from speech.mono.trained import TrainedModel
from speech.result import Separation
from speech.separation import separate
from speech.training import train
from speech.turns import Turn

__all__ = [
    "RECONSTRUCTIONS",
    "AudioError",
    "Error",
    "FrontEnd",
    "MixMax",
    "Model",
    "ModelError",
    "OptionError",
    "OutputError",
    "Separation",
    "Speaker",
    "Stream",
    "TalkerBeliefs",
    "TrainedModel",
    "Turn",
    "enroll",
    "factorial_hmm",
    "load",
    "log_power_density",
    "magnitude_density",
    "sdr",
    "separate",
    "state_features",
    "train",
]
