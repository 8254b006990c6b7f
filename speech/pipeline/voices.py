"""Telling talkers apart by voice: a speech model, fitted to the recording, gives each block's masks."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from speech.audio.blocks import Block
from speech.audio.framing import even_block
from speech.audio.level import DB, unit_scale
from speech.audio.recording import Source
from speech.audio.resampling import bandwidth_between
from speech.conversation.sharing import Sharing
from speech.errors import ModelError, OptionError
from speech.pipeline.masking import Measures, masked, within_recording
from speech.pipeline.options import Options
from speech.pipeline.separator import Estimate, Passes
from speech.presets import Preset
from speech.results.gathering import Cast, Grid
from speech.speakers.adaptation import Adaptation
from speech.speakers.candidates import candidate_count, usual_candidates
from speech.speakers.enrolment import enrolled_noise
from speech.speakers.model import Model, usual_inference
from speech.speakers.reconstruction import RECONSTRUCTIONS
from speech.speakers.speaker import Speaker
from speech.speakers.steps import adapted

MOST_BLOCK_FRAMES, LEAST_BLOCK_FRAMES = 640, 64
PAIRS_PER_BLOCK = 2**28
CONTEXT_FRAMES = 32  # inferred on each side of a block and then dropped; the chains forget in fewer


class View(NamedTuple):
    """The frames of a block that lie within the recording, at the speakers' scale."""

    first: int
    spectrum: np.ndarray
    frames: np.ndarray
    kept: slice
    steps: np.ndarray


class VoiceCue:
    """What the options leave open comes from the model, and then from the preset."""

    grid: Grid | None = None

    def __init__(
        self, options: Options, source: Source, measures: Measures, cast: Cast, sharing: Sharing | None
    ) -> None:
        model, preset = options.enrolled()
        model = replace(model, speakers=cast.speakers or ())
        speakers, front_end = model.speakers, model.speakers[0].front_end
        self._options, self._model, self._front_end = options, model, front_end
        self.cast, self._sharing = cast, sharing
        together = model if sharing is None else replace(model, speakers=speakers[:2])
        self._inference = options.inference or usual_inference(together, preset)
        usual = usual_candidates(preset.candidates, self._inference, len(together.speakers), model.coupled)
        self._candidates = candidate_count(options.candidates, usual)
        reconstruction = options.reconstruction or model.reconstruction or preset.reconstruction
        self._reconstruct = reconstruction if callable(reconstruction) else RECONSTRUCTIONS[reconstruction]
        self._adapts = _adapts(options, model, preset)
        noise = options.noise
        self._noise = None if noise is None else enrolled_noise(noise, source.audio, options.sample_rate, speakers[0])
        self._features = _shared_features(speakers, source.sample_rate, self._adapts)

        gains_db = np.zeros(len(speakers)) if options.gains is None else np.array(list(options.gains), np.float64)
        self._gains = (gains_db - gains_db.max()) * DB
        self._scale = unit_scale(measures.level, self._gains) or 1.0
        widest = max(min(speaker.states, self._candidates or speaker.states) for speaker in speakers)
        self._most_frames = int(np.clip(PAIRS_PER_BLOCK // widest**2, LEAST_BLOCK_FRAMES, MOST_BLOCK_FRAMES))
        self.framing = measures.framing(front_end, even_block(measures.frame_count, self._most_frames), CONTEXT_FRAMES)
        self._adaptation: Adaptation | None = None
        self._steps: np.ndarray | None = None  # each frame's log gain, where the recording's level steps

    def survey(self, passes: Passes) -> None:
        def read(steps: np.ndarray | None) -> Iterator[np.ndarray]:
            return (own.frames[own.kept] for own in (self._view(block, steps) for block in passes("Listening")))

        if self._adapts:
            given = None if self._options.gains is None else self._gains
            self._adaptation, self._steps = adapted(self._model.speakers, given, self._noise, read)

    def estimate(self, block: Block) -> Estimate:
        view, adaptation = self._view(block, self._steps), self._adaptation
        if adaptation is None:
            gains, modelled = self._gains, partial(self._masks, view, self._model.speakers, self._gains)
        else:
            if adaptation.sounding_frames > self._most_frames:
                adaptation.follow(view.frames)
            gains = adaptation.conditions.gains(self._model.speakers)
            modelled = partial(self._adapted_masks, view, adaptation)
        sharing = self._sharing
        masks = modelled() if sharing is None else sharing.refined(view.first, view.spectrum, gains, modelled)
        gains, noise = (gains, None) if adaptation is None else (adaptation.gains, adaptation.conditions.noise)
        levels = gains[:, None] - np.log(self._scale) + view.steps[view.kept]
        estimate = masked(block, masks[:, view.kept], view.frames[view.kept], self._front_end, noise)
        return estimate._replace(levels=levels / DB)

    def _view(self, block: Block, steps: np.ndarray | None) -> View:
        first, spectrum, kept = within_recording(block)
        own = np.zeros(len(spectrum)) if steps is None else steps[first:][: len(spectrum)]
        spectrum = spectrum * (self._scale * np.exp(-own[:, None]))
        frames = self._front_end.features(spectrum)[:, : self._features].astype(np.float32)
        return View(first, spectrum.astype(np.complex64), frames, kept, own)

    def _adapted_masks(self, view: View, adaptation: Adaptation) -> np.ndarray:
        reticence = adaptation.reticence
        masks = self._masks(view, *adaptation.heard())
        adaptation.settle(view.frames[view.kept], masks[:, view.kept])
        # The block that shows the talkers to take turns is separated again in that light. This can happen only once.
        if adaptation.reticence <= reticence + 0.5:
            return masks
        adaptation.follow(view.frames)
        return self._adapted_masks(view, adaptation)

    def _masks(self, view: View, speakers: Sequence[Speaker], gains: np.ndarray) -> np.ndarray:
        if self._sharing is None:
            return self._inferred(view.frames, speakers, gains)
        return self._sharing.masks(view.first, view.frames, speakers, gains, self._inferred)

    def _inferred(self, frames: np.ndarray, speakers: Sequence[Speaker], gains: np.ndarray) -> np.ndarray:
        model = replace(self._model, speakers=speakers)
        beliefs = model.beliefs(frames, gains, self._inference, self._candidates, self._options.leave_one_out)
        masks = np.asarray(self._reconstruct(frames, model.speakers, gains, beliefs), np.float32)
        if masks.shape != (expected := (len(speakers), *frames.shape)) or not np.isfinite(masks).all():
            raise ModelError(f"a reconstruction must return finite masks shaped {expected}, got shape {masks.shape}")
        return masks


def _adapts(options: Options, model: Model, preset: Preset) -> bool:
    asked = bool(options.adapt or options.noise is not None)
    if model.adapts or options.adapt is False:
        return asked or (options.adapt is None and preset.adapts)
    problem = "this model cannot adapt to the talkers' gains, the channel or the noise"
    if asked:
        raise OptionError(f"{problem}; leave out adapt= and noise=, or use another method")
    warnings.warn(f"{problem}, so it takes the recording to be like its training mixtures", stacklevel=5)
    return False


def _shared_features(speakers: Sequence[Speaker], sample_rate: int, adapts: bool) -> int:
    """How many lie in the band that the recording and every enrolment cover."""
    front_end = speakers[0].front_end
    bandwidth = bandwidth_between(sample_rate, front_end.sample_rate)
    features = front_end.features_below(min(bandwidth, *(speaker.bandwidth for speaker in speakers)))
    return min(features, *(speaker.audible_features for speaker in speakers)) if adapts else features
