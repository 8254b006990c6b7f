"""Cheap beliefs about the talkers: each frame alone, with coarse models standing in for some of them."""

from collections.abc import Sequence

import numpy as np

import pgm
from speech.mono.beliefs import TalkerBeliefs
from speech.mono.mixmax import MixMax
from speech.mono.speaker import Speaker

WEIGHT = 0.08  # the stand-ins are rough, so the likelihood is tempered whatever the model's own weight


def frame_beliefs(
    frames: np.ndarray, sources: Sequence[Speaker], gains: np.ndarray | float, weight: float
) -> TalkerBeliefs:
    g = pgm.FactorGraph()
    talkers = [g.variable(f"source{k}", source.states, shape=len(frames)) for k, source in enumerate(sources)]
    for talker, source in zip(talkers, sources, strict=True):
        g.factor(talker, table=source.prior)
    g.factor(*talkers, potential=(likelihood := MixMax(frames, sources, gains, weight)))
    return TalkerBeliefs(g, talkers, pgm.LoopyBP(max_iterations=1) if likelihood.approximate_messages else "exact")


def rough_beliefs(frames: np.ndarray, speakers: Sequence[Speaker], gains: np.ndarray, talker: int) -> np.ndarray:
    """(T, S): one talker's posterior."""
    others = [k for k in range(len(speakers)) if k != talker]
    sources = [*(speakers[k].coarse for k in others), speakers[talker]]
    beliefs = frame_beliefs(frames, sources, gains[[*others, talker]], WEIGHT)
    return beliefs.posterior.marginal(beliefs.talkers[-1])
