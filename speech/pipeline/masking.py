"""What the cues for one microphone share: from a block to features, and from masks on those to an estimate."""

from typing import NamedTuple

import numpy as np

from speech.audio.blocks import Block, Framing
from speech.audio.framing import in_lengths_of
from speech.audio.front_end import FrontEnd
from speech.audio.level import half_span_powers, level_of_powers
from speech.audio.noise import Noise
from speech.audio.recording import Source
from speech.audio.resampling import resampled
from speech.pipeline.separator import Estimate, top_power

HOPS_AT_ONCE = 2**10
FAINT_POWER = 10 ** (-25 / 10)  # above the modelled band, noise this weak is shared out with the speech


class Measures(NamedTuple):
    level: float  # the recording's active level
    lead_in: int
    frame_count: int

    @property
    def scale(self) -> np.float32:
        """To unit level."""
        return np.float32(1 / (self.level or 1))

    def framing(self, front_end: FrontEnd, frames: int, context: int) -> Framing:
        return Framing(front_end, frames, context, context, self.lead_in, frame_count=self.frame_count)


def within_recording(block: Block) -> tuple[int, np.ndarray, slice]:
    """The number of the block's first frame that lies within the recording, the spectrum of all such, and its own."""
    skipped = max(-block.first, 0)
    spectrum = block.spectra[0, skipped : block.framing.frame_count - block.first]
    return block.first + skipped, spectrum, slice(block.kept.start - skipped, block.kept.stop - skipped)


def masked(block: Block, masks: np.ndarray, frames: np.ndarray, front_end: FrontEnd, noise: Noise | None) -> Estimate:
    """From the (K, T, F) masks on a block's own (T, F) frames."""
    edges = front_end.band_edges[: frames.shape[1] + 1]
    spectra = np.repeat(masks, np.diff(edges), axis=2) * block.spectra[:, block.kept, : edges[-1]]
    return Estimate(spectra, _top_shares(masks, frames, front_end, noise), np.zeros(len(masks), np.int64))


def measured(source: Source, front_end: FrontEnd) -> Measures:
    hop, pieces = front_end.hop, resampled(source.pieces(), 1, source.sample_rate, front_end.sample_rate)
    powers, peaks, peak, length = list[np.ndarray](), np.zeros(hop), 0.0, 0
    for piece in in_lengths_of(HOPS_AT_ONCE * hop, pieces):
        powers.append(half_span_powers(piece[:, 0], front_end.sample_rate))
        eighths = np.square(np.square(np.square(piece[:, 0], dtype=np.float64)))
        peaks += np.bincount(np.arange(len(piece)) % hop, eighths, hop)
        peak, length = max(peak, float(np.abs(piece).max())), length + len(piece)
    # With the frames hung on the signal's peaks, a pause added before the speech moves none of them.
    turns = np.angle(peaks @ np.exp(2j * np.pi * np.arange(hop) / hop)) / (2 * np.pi)
    lead_in = round(float(-turns * hop)) % hop
    return Measures(level_of_powers(np.concatenate(powers)) or peak, lead_in, front_end.frame_count(lead_in + length))


def _top_shares(masks: np.ndarray, frames: np.ndarray, front_end: FrontEnd, noise: Noise | None) -> np.ndarray:
    """(K, T, 1): how the highest modelled frequencies were shared. Only a loud noise takes a share."""
    frequencies, powers = front_end.frequencies[: frames.shape[1]], np.exp(2 * frames.astype(np.float64))
    own = top_power(np.abs(masks) * powers, frequencies) + 1e-30
    least = 1.0 if noise is None else FAINT_POWER / top_power(np.exp(2 * noise.means[: frames.shape[1]]), frequencies)
    kept = np.minimum(np.maximum(own.sum(axis=0) / top_power(powers, frequencies), least), 1)
    return (kept * own / own.sum(axis=0)).astype(np.float32)[..., None]
