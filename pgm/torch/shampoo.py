"""Shampoo, for one matrix. docs/torch.md compares it with PyTorch's own optimisers."""

import torch
from torch import Tensor

MOMENTUM = 0.9
SIDES = range(16, 1025)  # of the matrices that are preconditioned: smaller ones gain little, and larger cost too much
MATRIX_STEP, DECAY = 2.0, 0.01  # against Adam's step; and the weight decay, a step
ROOT, DAMPING = 0.35, 1e-3  # Shampoo's own root is 1/4; a stronger one learns faster
UPDATES_BETWEEN_ROOTS = 40
STATE = ("momentum", "rows", "columns", "left", "right")


class Shampoo(torch.optim.Optimizer):
    """Whitens the gradient's rows and columns, and gives the step the norm of an orthogonal matrix."""

    def __init__(self, matrix: Tensor) -> None:
        super().__init__([matrix], {"lr": 0.0})
        rows, columns = (matrix.new_zeros(side, side) for side in matrix.shape)
        self.state[matrix].update(step=torch.tensor(0), momentum=torch.zeros_like(matrix), rows=rows, columns=columns)

    def step(self) -> None:
        ((matrix, state),) = self.state.items()
        gradient, update = matrix.grad, int(state["step"])
        state["step"] += 1
        state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        if update % 2 == 0:
            state["rows"].addmm_(gradient, gradient.T, beta=0.9)
            state["columns"].addmm_(gradient.T, gradient, beta=0.9)
        if update % UPDATES_BETWEEN_ROOTS == 0 or (update < UPDATES_BETWEEN_ROOTS and update.bit_count() == 1):
            state["left"], state["right"] = _inverse_root(state["rows"]), _inverse_root(state["columns"])
        whitened = state["left"] @ gradient.lerp(state["momentum"], MOMENTUM) @ state["right"]
        rows, columns = whitened.shape
        norm = (min(rows, columns) * max(rows / columns, 1)) ** 0.5
        whitened.div_(whitened.abs().max() + 1e-30)  # the squares of a vanishing gradient would sum to 0
        whitened.mul_(norm / whitened.norm().clamp(min=1)).add_(matrix, alpha=DECAY)
        matrix.sub_(whitened, alpha=MATRIX_STEP * self.param_groups[0]["lr"])


def _inverse_root(products: Tensor) -> Tensor:
    scaled = products / (products.diagonal().mean() + 1e-30)
    values, vectors = torch.linalg.eigh(scaled + DAMPING * torch.eye(len(scaled), device=scaled.device))
    return vectors * values.clamp(min=DAMPING) ** -ROOT @ vectors.T
