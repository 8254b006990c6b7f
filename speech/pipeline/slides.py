"""The slides' system: the 2D-HMM with Watson's model of direction, and the GEV beamformer."""

import numpy as np

from speech.audio.blocks import Block
from speech.audio.recording import Source
from speech.audio.stft import stft_for
from speech.pipeline.options import Options
from speech.pipeline.places import framing_for, top_shares
from speech.pipeline.separator import Estimate, Passes
from speech.presets import PRESETS
from speech.results.gathering import Cast, Grid
from speech.spatial.beamformers import gev
from speech.spatial.grid import Transitions, decoder
from speech.spatial.levels import LevelMeter, talker_log_ratio
from speech.spatial.location import Locator
from speech.spatial.memory import Memory
from speech.spatial.observations import owners_by_em
from speech.spatial.watson import Watsons

PRESET = PRESETS["paper"]


class SlidesCue:
    def __init__(self, options: Options, source: Source) -> None:
        self.cast, self._options = Cast(options.names()), options
        stft, talkers = stft_for(source.sample_rate, PRESET.hop_seconds, PRESET.overlap), len(self.cast.names)
        self.framing = framing_for(stft, source.length, stride=PRESET.stride)
        self.grid: Grid | None = Grid.of(self.framing)
        frequencies, self._meter, self._memory = self.framing.frequencies, LevelMeter(stft), Memory(np.complex128)
        self._locator = Locator(talkers, frequencies, None, online=False)
        self._watsons = Watsons(self._locator, talkers, frequencies, options.mic_spacing)
        self._transitions = Transitions.trained("paper", talkers)

    def survey(self, passes: Passes) -> None:
        for block in passes("Finding the talkers"):
            levels = self._meter.measure(block)
            if self._options.mic_spacing is None:
                self._locator.observe(block, levels)
            self._watsons.survey(block, levels)

    def estimate(self, block: Block) -> Estimate:
        (bins, channels, _), talkers = block.spectrum.shape, len(self.cast.names)
        level_logs = talker_log_ratio(self._meter.measure(block).above_noise, channels)
        decode = decoder(self._transitions, self._options.inference or "turbo", PRESET.extrinsic_scale)
        posterior = owners_by_em(self._watsons, self._watsons.begin(block), level_logs, decode, PRESET.iterations)
        self._memory.begin(block)
        posterior, microphones = posterior[..., block.kept], np.zeros(talkers, np.int64)
        sums = self._memory.sums("gev", bins, 1 + talkers, channels, channels)
        spectra = gev(block.spectrum[..., block.kept], posterior, microphones, sums).transpose(1, 2, 0)
        activity = posterior[:, 1:].transpose(1, 2, 0).astype(np.float32)
        return Estimate(spectra, top_shares(block, activity), microphones, activity)
