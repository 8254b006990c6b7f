"""Telling apart talkers whose voices were learned from the recording itself, and so need no fitting to it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from speech.audio.blocks import Block
from speech.audio.recording import Source
from speech.audio.resampling import bandwidth_between
from speech.conversation.parting import CONTEXT_FRAMES
from speech.conversation.sharing import Sharing
from speech.models.fhmm import factorial_hmm
from speech.networks.layers import FRONT_END
from speech.pipeline.masking import Measures, masked, within_recording
from speech.pipeline.separator import Estimate, Passes
from speech.results.gathering import Cast, Grid
from speech.speakers.model import Model
from speech.speakers.reconstruction import blend
from speech.speakers.speaker import Speaker

BLOCK_FRAMES, CANDIDATES = 2048, 48


class ConversationCue:
    grid: Grid | None = None

    def __init__(self, source: Source, measures: Measures, cast: Cast, sharing: Sharing, levels: np.ndarray) -> None:
        self.cast, self.framing = cast, measures.framing(FRONT_END, BLOCK_FRAMES, CONTEXT_FRAMES)
        self._sharing, self._scale = sharing, measures.scale
        self._gains = np.log(levels * self._scale)
        self._features = FRONT_END.features_below(bandwidth_between(source.sample_rate, FRONT_END.sample_rate))

    def survey(self, passes: Passes) -> None:
        """The casting has seen all that is needed."""

    def estimate(self, block: Block) -> Estimate:
        first, spectrum, kept = within_recording(block)
        spectrum = spectrum * self._scale
        frames = FRONT_END.features(spectrum)[:, : self._features]
        modelled = partial(self._sharing.masks, first, frames, self._sharing.speakers, self._gains, _masks)
        masks = self._sharing.refined(first, spectrum, self._gains, modelled)
        return masked(block, masks[:, kept], frames[kept], FRONT_END, None)


def _masks(frames: np.ndarray, speakers: Sequence[Speaker], gains: np.ndarray) -> np.ndarray:
    """They sum to 1, so that no sound is lost."""
    if len(speakers) == 1:
        return np.ones((1, *frames.shape), np.float32)
    masks = blend(frames, speakers, gains, Model(speakers, factorial_hmm).beliefs(frames, gains, "exact", CANDIDATES))
    return masks / masks.sum(axis=0)
