"""Train the network that mends the splitter's phase, and write it into the package. Needs the `torch` extra."""

import numpy as np
import torch
from mixtures import FRAMES, Mixer, powers_of
from talkers import talkers_in
from training import Learning, options_for, train

from speech.networks.layers import FRONT_END, trained
from speech.networks.pitch import BINS
from speech.networks.polisher import polish, surroundings
from speech.networks.splitter import phase_slopes, split, voice_in

UPDATES_PER_BATCH = 30  # the splitter costs more than the polisher, so its work is used several times
EXCERPTS, EXCERPT_FRAMES = 10, 64
WINDOW = torch.hann_window(FRONT_END.window_length // 4)  # the bins that are polished fit a quarter of the rate


@torch.no_grad()
def split_mixtures(mixer: Mixer, seed: int, splitter: Learning) -> np.ndarray:
    """(3, N, T, bins): the talkers' sum, their difference, and the splitter's leanings."""
    batch = mixer.batch(np.random.default_rng(seed))
    voices = voice_in(splitter, splitter.constant(batch.samples), 1.0)[batch.pairs]
    inputs = (
        splitter.constant(FRONT_END.from_powers(powers_of(batch.sums))),
        splitter.constant(phase_slopes(batch.sums)),
    )
    leanings = (split(splitter, *inputs, voices) - split(splitter, *inputs, voices.flip(1))).float().numpy() / 2
    return np.stack([own[..., : BINS + 1] for own in (batch.sums, batch.differences, leanings)])


def power_heard(spectra: torch.Tensor) -> torch.Tensor:
    """(N,), after resynthesis, which cancels a part of any error."""
    padded = torch.nn.functional.pad(spectra, (0, len(WINDOW) // 2 + 1 - BINS)).transpose(1, 2)
    return torch.istft(padded, len(WINDOW), window=WINDOW)[:, len(WINDOW) : -len(WINDOW)].square().mean(1) + 1e-5


def loss_on(pool: list[np.ndarray], rng: np.random.Generator, net: Learning) -> torch.Tensor:
    """The error in dB, against that of the masks."""
    places = rng.integers([len(pool), pool[0].shape[1], FRAMES - EXCERPT_FRAMES], size=(EXCERPTS, 3))
    sums, differences, leanings = np.stack([pool[k][:, n, t : t + EXCERPT_FRAMES] for k, n, t in places], axis=1)
    side, sharpness = np.float32(rng.choice([-1, 1])), rng.uniform(0.9, 1.4, (EXCERPTS, 1, 1)).astype(np.float32)
    contrasts = np.tanh(side * sharpness * leanings.real)
    inputs, taps = surroundings(sums, contrasts)
    weights = torch.view_as_complex(polish(net, net.constant(inputs)).float().unflatten(-1, (-1, 2)))
    errors = torch.from_numpy((contrasts * sums - side * differences)[..., :BINS])
    return (
        10 * torch.log10(power_heard(errors + (weights * torch.from_numpy(taps)).sum(-1)) / power_heard(errors)).mean()
    )


if __name__ == "__main__":
    options = options_for("polisher", __doc__, updates=10_000, step=0.005)
    mixer, splitter, net = Mixer(talkers_in(options.talkers)), Learning(options.bfloat16), Learning(options.bfloat16)
    splitter.weights = {name: torch.tensor(own) for name, own in trained("splitter").weights.items()}
    pool = [split_mixtures(mixer, seed, splitter) for seed in range(-(-options.updates // UPDATES_PER_BATCH))]
    train(net, lambda rng: loss_on(pool, rng, net), options)
