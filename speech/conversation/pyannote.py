"""How many speak, by pyannote's segmentation-3.0 (Plaquet and Bredin, 2023), which learned from real meetings."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pgm.support import FilePath
from speech.errors import ModelError, OptionError

NAME, REPOSITORY, FILE = "pyannote", "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"
WINDOW, STRIDE = 160_000, 40_000  # samples at 16 kHz
FIRST_CENTRE, HOP = 495, 270  # of its frames, in samples
COUNT_OF = np.eye(3)[[0, 1, 1, 1, 2, 2, 2]]  # its classes are the sets of up to two of three talkers


def log_counts(detector: FilePath, samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(T, 3): the log probabilities that nobody, one talker and several speak, at these places among the samples."""
    sums = np.full((len(centres), 3), 1e-6)
    for start in range(0, max(len(samples) - WINDOW, 0) + STRIDE, STRIDE):
        window = samples[start : start + WINDOW]
        ((logs,),) = model_for(os.fspath(detector)).run(
            None, {"input_values": np.pad(window, (0, WINDOW - len(window)))[None, None]}
        )
        own = start + FIRST_CENTRE + HOP * np.arange(len(logs))
        weighted = np.exp(logs) @ COUNT_OF * np.hamming(len(logs))[:, None]
        sums += np.stack([np.interp(centres, own, column, 0, 0) for column in weighted.T], axis=1)
    return np.log(sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def model_for(detector: str) -> Any:
    """By its name from the Hugging Face hub, or from a folder that holds a copy of that repository."""
    if detector != NAME and not Path(detector, FILE).is_file():
        raise OptionError(f'detector must be "{NAME}" or a folder that holds {FILE}, got {detector!r}')
    try:
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession
    except ImportError as error:
        raise OptionError(f"detector needs {error.name}; run pip install 'pgm-speech[pyannote]'") from error
    try:
        return InferenceSession(hf_hub_download(REPOSITORY, FILE) if detector == NAME else Path(detector, FILE))
    except Exception as error:  # neither library has one base for its errors
        raise ModelError(f"the detector {detector!r} could not be loaded: {error}") from error
