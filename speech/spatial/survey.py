"""Two passes over a whole recording: the places that may be talkers, and then how every onset fits them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from speech.audio.blocks import Block, Framing
from speech.spatial.counting import Ballot
from speech.spatial.levels import LevelMeter
from speech.spatial.location import Locator, leads
from speech.spatial.places import Onsets, Places
from speech.spatial.reverberation import Decays
from speech.support.talkers import MOST_TALKERS

CHANCE_LEAD = 1.0  # in units of the root of the fit
FAINT_VOTE = 0.005  # of a smaller lead, which is all that a small array may have


class Survey(NamedTuple):
    locator: Locator
    places: Places
    ballot: Ballot
    seconds: np.ndarray  # (N,): when the ballot's frames are
    hop_seconds: float  # that suits the room

    def votes(self, chosen: list[int]) -> np.ndarray:
        """(len(chosen), N): by how much more than chance each place leads the others."""
        fits = self.ballot.parts[chosen].sum(axis=2)
        lead = leads(fits)
        return np.maximum(lead - CHANCE_LEAD * np.sqrt(fits) * (len(chosen) > 1), FAINT_VOTE * lead)


def survey_of(passes: Callable[[str], Iterable[Block]], framing: Framing, spacing: float | None) -> Survey | None:
    """None if no sound has an onset."""
    frequencies, meter, decays = framing.frequencies, LevelMeter(framing.stft), Decays()
    locator = Locator(MOST_TALKERS, frequencies, spacing, online=False)
    for block in passes("Finding the seats"):
        locator.observe(block, levels := meter.measure(block))
        decays.add(levels.above_noise[:, block.kept], frequencies)
    if (places := locator.proposals) is None:
        return None

    def counted(block: Block) -> tuple[np.ndarray, ...]:
        onsets = Onsets.of(block, meter.measure(block).rises, opening=False)
        return onsets.fits(places, frequencies, locator.field).swapaxes(0, 1), onsets.strengths, onsets.frames

    parts, strengths, frames = map(np.concatenate, zip(*map(counted, passes("Counting them")), strict=True))
    ballot = Ballot(parts.swapaxes(0, 1), strengths, places.likeness(frequencies, locator.field), places.gains.shape[1])
    seconds = framing.stft.frame_centres(frames.max(initial=0) + 1)[frames] / framing.stft.sample_rate
    return Survey(locator, places, ballot, seconds, decays.hop_seconds()) if len(frames) else None
