"""Train the network that parts two talkers, and write it into the package. Needs the `torch` extra."""

import numpy as np
import torch
from mixtures import PARTNERS, SOURCES, Batch, Mixer, pooled, powers_of
from talkers import talkers_in
from training import Learning, options_for, train

from speech.networks.layers import FRONT_END
from speech.networks.splitter import phase_slopes, split, voice_in

UNTOLD = 0.35  # the share of the mixtures that come without voices


def loss_on(batch: Batch, is_told: np.ndarray, net: Learning) -> torch.Tensor:
    """The error in dB, and the same with the quiet slots weighed up, from which a network learns sooner."""
    powers, products = powers_of(batch.sums), pooled((batch.differences * batch.sums.conj()).real)
    voices = voice_in(net, net.constant(batch.samples), 1.0)[batch.pairs] * net.constant(is_told[:, None, None])
    frames, slopes = net.constant(FRONT_END.from_powers(powers)), net.constant(phase_slopes(batch.sums))
    masks = split(net, frames, slopes, voices).float().tanh()
    powers, products, least = map(torch.from_numpy, (powers, products, powers_of(batch.differences)))
    agrees = torch.from_numpy(is_told) | ((masks * products).sum((1, 2)) > 0)
    masks = masks * (2 * agrees - 1)[:, None, None]
    plain = (masks * (masks * powers - 2 * products) + least).sum((1, 2)) / powers.sum((1, 2))
    weights, ideal = (powers + 0.05) ** 0.25, (products / (powers + 1e-3)).clip(-1, 1)
    even = (weights * (masks - ideal) ** 2).sum((1, 2)) / weights.sum((1, 2))
    return 10 * (torch.log10(plain + 0.02) + 2 * torch.log10(even + 0.02)).mean()


if __name__ == "__main__":
    options = options_for("splitter", __doc__, updates=12_000, step=0.004)
    mixer, net = Mixer(talkers_in(options.talkers)), Learning(options.bfloat16)
    train(net, lambda rng: loss_on(mixer.batch(rng), rng.random(SOURCES * len(PARTNERS)) > UNTOLD, net), options)
