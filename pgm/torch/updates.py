"""How one parameter moves, given its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM, SQUARES_MEMORY = 0.9, 0.98
SIDES = range(16, 1025)  # of the matrices that are preconditioned: smaller ones gain little, and larger cost too much
MATRIX_STEP, DECAY = 2.0, 0.01  # against Adam's step; and the weight decay, a step
ROOT, DAMPING = 0.35, 1e-3  # Shampoo's own root is 1/4; a stronger one learns faster
UPDATES_BETWEEN_ROOTS = 40


class Updater(ABC):
    """Its attributes are tensors, and are all that a checkpoint needs."""

    def __init__(self, parameter: Tensor) -> None:
        self.values = parameter.detach()
        self.momentum = torch.zeros_like(self.values)

    def move(self, shards: Sequence[Tensor], update: int, step: float) -> None:
        gradient = sum(shards[1:], shards[0])
        self.momentum.lerp_(gradient, 1 - MOMENTUM)
        self.values.sub_(self.direction(gradient, update), alpha=step)

    @abstractmethod
    def direction(self, gradient: Tensor, update: int) -> Tensor: ...


class Adam(Updater):
    def __init__(self, parameter: Tensor) -> None:
        super().__init__(parameter)
        self.squares = torch.zeros_like(self.values)

    def direction(self, gradient: Tensor, update: int) -> Tensor:
        self.squares.lerp_(gradient.square(), 1 - SQUARES_MEMORY)
        spread = (self.squares / (1 - SQUARES_MEMORY ** (update + 1))).sqrt_().add_(1e-8)
        return self.momentum / (1 - MOMENTUM ** (update + 1)) / spread


class Shampoo(Updater):
    """Whitens the gradient's rows and columns, and gives the step the norm of an orthogonal matrix."""

    def __init__(self, parameter: Tensor) -> None:
        super().__init__(parameter)
        self.rows, self.columns = (self.values.new_zeros(side, side) for side in parameter.shape)
        self.left, self.right = torch.zeros_like(self.rows), torch.zeros_like(self.columns)

    def direction(self, gradient: Tensor, update: int) -> Tensor:
        if update % 2 == 0:
            self.rows.addmm_(gradient, gradient.T, beta=0.9)
            self.columns.addmm_(gradient.T, gradient, beta=0.9)
        if update % UPDATES_BETWEEN_ROOTS == 0 or (update < UPDATES_BETWEEN_ROOTS and update.bit_count() == 1):
            self.left, self.right = _inverse_root(self.rows), _inverse_root(self.columns)
        whitened = self.left @ gradient.lerp(self.momentum, MOMENTUM) @ self.right
        rows, columns = whitened.shape
        norm = (min(rows, columns) * max(rows / columns, 1)) ** 0.5
        return MATRIX_STEP * whitened.mul_(norm / (whitened.norm() + 1e-30)).add_(self.values, alpha=DECAY)


def _inverse_root(products: Tensor) -> Tensor:
    scaled = products / (products.diagonal().mean() + 1e-30)
    values, vectors = torch.linalg.eigh(scaled + DAMPING * torch.eye(len(scaled), device=scaled.device))
    return vectors * values.clamp(min=DAMPING) ** -ROOT @ vectors.T


def updater_for(parameter: Tensor) -> Updater:
    is_matrix = parameter.ndim == 2 and all(side in SIDES for side in parameter.shape)
    return Shampoo(parameter) if is_matrix else Adam(parameter)
