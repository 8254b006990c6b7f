"""Train the network that refines an array's drafts, and write it into the package.

Needs the `torch` and `eval` extras.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scenes import Scene, Setting, scene_of, source_of
from scipy.optimize import linear_sum_assignment
from talkers import RATE, talkers_in
from training import Learning, options_for, train

from pgm.support import in_threads, serial_blas, threads_limited_to
from speech.audio.framing import Cutter
from speech.audio.level import power
from speech.audio.stft import modelled_frequencies, stft_for
from speech.networks.refiner import Drafts, bins_heard, habits_of, refine, surroundings
from speech.pipeline.options import Options
from speech.pipeline.places import PRESET, PlaceCue, framing_for
from speech.pipeline.planning import planned
from speech.spatial.channels import NoArray
from speech.spatial.levels import LevelMeter

SCENES, EXCERPTS, EXCERPT_FRAMES = 600, 2, 40
HOPS = 0.016, 0.024, 0.032, 0.048
SHARED, LOST_ERROR = 0.2, 0.85


@dataclass
class Example:
    drafts: Drafts
    habits: np.ndarray
    talkers: np.ndarray  # (K, T, F): the truth
    bin_width: float

    @cached_property
    def usual_error(self) -> float:
        return float(power_heard(torch.from_numpy(self.drafts.parted - self.talkers)).mean())


def example_of(scene: Scene, hop: float) -> Example | None:
    """None if a talker was not found, or is taken from another microphone than the first."""
    source = source_of(scene.mixture)
    try:
        found = planned(Options(sample_rate=RATE, talkers=len(scene.tracks)), source, False)
    except NoArray:
        return None
    framing = framing_for(stft_for(RATE, hop, PRESET.overlap), source.length)._replace(frames=2**12)
    (block,), (truth,) = (Cutter(framing, own.shape[1], RATE).whole([own]) for own in (scene.mixture, scene.tracks.T))
    levels, frequencies = LevelMeter(framing.stft).measure(block), modelled_frequencies(framing.stft)
    seating = found.usher.seating(block, levels)
    if seating is None or len(seating.taken) != len(scene.tracks) or seating.microphones.any():
        return None
    cue = PlaceCue(Options(), found.cast, framing, source.channels, found.usher)
    part = block.kept, slice(bins_heard(frequencies))
    drafts = cue.drafts_in(block, levels, seating, cue.owners(block, levels, seating)).part(*part)
    talkers = truth.spectra[:, *part] * (drafts.mixture.std() / block.spectra[0, *part].std())
    errors = power(drafts.parted[:, None] - talkers).sum(axis=(2, 3)) / power(talkers).sum(axis=(1, 2))
    pairs = linear_sum_assignment(errors)
    is_found = errors[pairs].max() < LOST_ERROR
    return Example(drafts, habits_of(drafts), talkers[pairs[1]], frequencies[1]) if is_found else None


def random_example(talkers: list[list[np.ndarray]], seed: int) -> Example | None:
    setting = Setting.random(rng := np.random.default_rng([seed, SCENES]))
    hop = HOPS[np.digitize(setting.rt60 * rng.lognormal(0, 0.5), [0.05, 0.26, 0.8])]
    with threads_limited_to(1):
        return example_of(scene_of(setting, talkers, rng), hop)


def power_heard(spectra: torch.Tensor) -> torch.Tensor:
    """(K,), after resynthesis, which cancels a part of any error. The treble counts a little more."""
    window, tilt = torch.hann_window(2 * spectra.shape[2]), torch.linspace(1, 3, spectra.shape[2]).sqrt()
    padded = torch.nn.functional.pad(spectra * tilt, (0, 1)).transpose(1, 2)
    return torch.istft(padded, len(window), window=window)[:, len(window) // 2 : -len(window) // 2].square().mean(1)


def loss_on(example: Example, rng: np.random.Generator, net: Learning) -> torch.Tensor:
    """The error in dB, against that of the draft."""
    frames = slice(first := rng.integers(example.talkers.shape[1] - EXCERPT_FRAMES), first + EXCERPT_FRAMES)
    drafts = example.drafts.part(frames, slice(None))
    cells, steady, taps = surroundings(drafts, example.habits, example.bin_width)
    weights = torch.view_as_complex(
        refine(net, net.constant(cells), net.constant(steady)).float().unflatten(-1, (-1, 2))
    )
    errors = torch.from_numpy(drafts.parted - example.talkers[:, frames])
    after, before = power_heard(errors + (weights * torch.from_numpy(taps)).sum(-1)), power_heard(errors)
    # Where one talker is alone, the error can fall without end, and the whole recording gains nothing by it.
    after, before = (own + SHARED * own.mean() + SHARED * example.usual_error for own in (after, before))
    return 10 * torch.log10(after / before).mean()


if __name__ == "__main__":
    options = options_for("refiner", __doc__, updates=16_000, step=0.003)
    voices, net = talkers_in(options.talkers), Learning(options.bfloat16)
    with serial_blas():
        pool = [own for own in in_threads(lambda seed: random_example(voices, seed), range(SCENES)) if own]
    pool += [own for own in pool if not own.drafts.is_demixed][::2]  # which have the most to gain
    train(
        net,
        lambda rng: sum(loss_on(pool[n], rng, net) for n in rng.integers(len(pool), size=EXCERPTS)) / EXCERPTS,
        options,
    )
