"""From who owns each slot to several drafts of each talker's spectrum, of which a network makes one."""

import numpy as np

from speech.networks.refiner import Drafts
from speech.spatial.beamformers import varying_wiener, wiener
from speech.spatial.demixing import dry_talkers, past_lags, with_echoes
from speech.spatial.matrices import power
from speech.spatial.memory import Memory

FRAMES_PER_INPUT = 3  # with fewer, a long filter learns the frames and not the room




def can_demix(channels: int, talkers: int, memory: Memory) -> bool:
    return talkers <= channels and memory.frames >= FRAMES_PER_INPUT * channels * (1 + len(past_lags(channels)))


def drafts_of(
    spectrum: np.ndarray, shares: np.ndarray, noise: np.ndarray, microphones: np.ndarray, kept: slice, memory: Memory
) -> Drafts:
    """From the (F, D, T) spectrum at about unit level, the (F, S, T) posterior, and the noise's (F, D, D) covariance."""
    (bins, channels, _), talkers = spectrum.shape, len(microphones)
    filtered, masks = wiener(spectrum, shares, microphones, kept, memory)
    mixture, masked = spectrum[:, microphones], filtered * masks
    if is_demixed := can_demix(channels, talkers, memory):
        used, own = np.unique(microphones, return_inverse=True)
        dry = dry_talkers(spectrum, masked, microphones, kept, memory)
        images = with_echoes(dry, spectrum[:, used], kept, memory)
        parted, rest, sparse = images[:, own, range(talkers)], mixture - images.sum(axis=2)[:, own], power(dry)
    else:
        sparse, sums = power(masked), memory.sums("varying", bins, talkers, channels, channels)
        parted = varying_wiener(spectrum, sparse, noise, microphones, kept, sums)
        rest = mixture - parted.sum(axis=1, keepdims=True)
    steady = np.broadcast_to(noise[:, microphones, microphones, None].real, rest.shape)
    planes = mixture, filtered, parted, rest, sparse, steady, shares[:, 1:], shares[:, :1]
    return Drafts(*(own.transpose(1, 2, 0) for own in planes), is_demixed, channels)
