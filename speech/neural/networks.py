"""The two networks. Their outputs are shaped (batch, T, F, states): a state for each talker, and last the noise."""

import torch
from torch import Tensor, nn
from torch.nn import functional

DILATIONS = (1, 2, 1, 3, 1, 4)
SMOOTHING_FEATURES = 6.0
HEAD_CHANNELS = 16


class _Block(nn.Module):
    """Each channel looks a few frames to either side, and a gated layer then mixes the channels."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.taps = nn.Parameter(0.3 * torch.randn(3, width) + torch.tensor([[0.0], [1.0], [0.0]]))
        self.norm, self.up, self.down = nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.Linear(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        reach = self.dilation
        padded = functional.pad(hidden, (0, 0, reach, reach))
        near = (hidden * self.taps[1]).addcmul(padded[:, : -2 * reach], self.taps[0])
        gate, values = self.up(self.norm(near.addcmul(padded[:, 2 * reach :], self.taps[2]))).chunk(2, dim=-1)
        return hidden + self.down(functional.silu(gate) * values)


class Network(nn.Module):
    """From (batch, T, F) frames to each slot's log shares, less a constant. It sees every frequency at once."""

    def __init__(self, talkers: int, features: int, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(2 * features, width)
        self.blocks = nn.Sequential(*(_Block(width, dilation) for dilation in DILATIONS), nn.LayerNorm(width))
        self.last = nn.ModuleList(nn.Linear(width, features) for _ in range(talkers + 1))
        for layer in self.last:
            layer.weight.data *= 0.2
        self.last[-1].bias.data -= 2  # the noise owns little

    def forward(self, frames: Tensor) -> Tensor:
        hidden = self.blocks(self.first(torch.cat(_views(frames), dim=-1)))
        # In memory the states come before the features, where a softmax over them is vectorised.
        return torch.stack([layer(hidden) for layer in self.last], dim=2).transpose(2, 3)


class Head(nn.Module):
    """The grid's potentials, from the network's and the factorial HMM's opinions of the slots around each."""

    def __init__(self, talkers: int) -> None:
        super().__init__()
        self.trust = nn.Parameter(torch.tensor([0.5, 0.3, 0.2]))
        self.layers = nn.Sequential(
            nn.Conv2d(4 * (talkers + 1) + 2, HEAD_CHANNELS, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(HEAD_CHANNELS, HEAD_CHANNELS, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(HEAD_CHANNELS, talkers + 3, 1),
        )
        for own in self.layers[-1].parameters():
            nn.init.zeros_(own)

    def forward(self, frames: Tensor, logits: Tensor, hmm_masks: Tensor) -> tuple[Tensor, Tensor]:
        """The unary logs, and (batch, T, F, 2) couplings with the slots before in time and in frequency.

        `hmm_masks` is (batch, T, F, 2, talkers).
        """
        logs, rest = logits.log_softmax(-1), (1 - hmm_masks.sum(-1, keepdim=True)).clamp(min=0)
        opinions = torch.cat([logs.exp()[..., None, :], torch.cat([hmm_masks, rest], -1)], -2)
        inputs = [2 * opinions.flatten(-2) - 1, logs.clamp(min=-8) / 4 + 1, torch.stack(_views(frames), -1).tanh()]
        outputs = self.layers(torch.cat(inputs, -1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        pooled = (self.trust.abs()[:, None] * opinions).sum(-2)
        return (pooled + 1e-4).log() + outputs[..., 2:], outputs[..., :2]


def _views(frames: Tensor) -> tuple[Tensor, Tensor]:
    """The root of the magnitude, alone and over its surroundings. A network learns from it faster than from a log."""
    places = torch.arange(frames.shape[-1])
    near = torch.exp(-0.5 * ((places[:, None] - places) / SMOOTHING_FEATURES).square().clamp(max=80))
    roots = torch.exp(0.5 * frames)
    return 0.8 * roots - 0.6, 2 * roots / (roots @ (near / near.sum(0)) + 0.1) - 1.5


def shares_from(logits: Tensor) -> Tensor:
    return logits.transpose(2, 3).softmax(2).transpose(2, 3)
