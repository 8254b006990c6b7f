"""The graph of the neural CRF."""

from typing import Any

import torch
from torch import Tensor

import pgm

SWEEPS = 2


def ownership(unary: Tensor, couplings: Tensor) -> Tensor:
    """The marginals of a Potts grid for each of a batch, from what `Head` gives."""
    *shape, states = unary.shape
    g = pgm.FactorGraph()
    owner = g.variable("owner", states, shape=shape)
    time = g.factor(owner[:, :-1], owner[:, 1:], potential=pgm.Potts(0))
    frequency = g.factor(owner[:, :, :-1], owner[:, :, 1:], potential=pgm.Potts(0))
    tables = couplings[..., None, None] * torch.eye(states)
    logs: dict[Any, Tensor] = {owner: unary, time: tables[:, 1:, :, 0], frequency: tables[:, :, 1:, 1]}
    return pgm.torch.marginals(g, logs, method=pgm.Turbo([time, frequency], max_iterations=SWEEPS))[owner]
