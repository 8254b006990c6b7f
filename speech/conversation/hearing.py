"""What each step of a recording says of who speaks in it."""

from typing import NamedTuple

import numpy as np

from speech.networks.layers import FRAMES_PER_OUTPUT, FRONT_END, trained
from speech.networks.listener import listen

STEP_FRAMES = 2 * FRAMES_PER_OUTPUT
STEPS_A_SECOND = FRONT_END.sample_rate / (STEP_FRAMES * FRONT_END.hop)
CEPSTRA = 80
LEAST_SECONDS = 1.5  # from which a voice can be learned
AT_ONCE = 0.6  # from this much overlap for each second of one voice alone, the talkers do not take turns


class Heard(NamedTuple):
    by_count: np.ndarray  # (T, 3): the log probabilities that nobody, one talker and several speak
    voices: np.ndarray  # (T, E)
    cepstra: np.ndarray  # (T, C), which also tell of a talker's seat and microphone

    @property
    def is_solo(self) -> np.ndarray:
        return self.by_count.argmax(axis=1) == 1

    @property
    def is_spoken(self) -> bool:
        return bool(np.count_nonzero(self.by_count.argmax(axis=1)) > LEAST_SECONDS * STEPS_A_SECOND)

    @property
    def is_at_once(self) -> bool:
        return self.is_spoken and bool(np.sum(self.by_count.argmax(axis=1) == 2) > AT_ONCE * self.is_solo.sum())


def heard_in(frames: np.ndarray, kept: slice) -> Heard:
    """From (T, F) features, in which `kept` starts at a whole step and has `CONTEXT_FRAMES` on each side."""
    from scipy.fft import dct

    steps, own = len(frames) // STEP_FRAMES, slice(kept.start // STEP_FRAMES, -(-kept.stop // STEP_FRAMES))
    frames = frames[: steps * STEP_FRAMES]
    parts = *listen(trained("listener"), frames[None]), dct(frames, norm="ortho")[:, 1 : 1 + CEPSTRA]
    logits, voices, cepstra = (part.reshape(steps, -1, part.shape[-1])[own].mean(axis=1) for part in parts)
    return Heard(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), voices, cepstra)
