"""The pass in which the listener hears a whole recording."""

import numpy as np

from pgm.support import FilePath
from speech.audio.blocks import Block, Framing
from speech.conversation.hearing import STEP_FRAMES, Heard, heard_in
from speech.conversation.parting import WINDOW_FRAMES
from speech.conversation.pyannote import log_counts
from speech.networks.layers import FRONT_END
from speech.networks.listener import CONTEXT_FRAMES
from speech.pipeline.masking import Measures
from speech.pipeline.separator import Passes

BLOCK_FRAMES = 5 * WINDOW_FRAMES


def listening_framing(measures: Measures) -> Framing:
    return measures.framing(FRONT_END, BLOCK_FRAMES, CONTEXT_FRAMES)


def heard_over(passes: Passes, measures: Measures, detector: FilePath | None) -> Heard:
    def heard_of(block: Block) -> Heard:
        heard = heard_in(FRONT_END.features(block.spectra[0] * measures.scale), block.kept)
        if detector is None:
            return heard
        middles = block.kept.start + STEP_FRAMES * np.arange(len(heard.voices)) + (STEP_FRAMES - 1) / 2
        centres = middles * FRONT_END.hop + FRONT_END.window_length / 2
        return heard._replace(by_count=log_counts(detector, block.samples[:, 0] * measures.scale, centres))

    return Heard(*map(np.concatenate, zip(*map(heard_of, passes("Finding the talkers")), strict=True)))
