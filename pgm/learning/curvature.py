"""What L-BFGS knows of the objective's second derivatives."""

from collections import deque

import numpy as np

from pgm.learning.parameters import Vector

WIDEST_RATIO = 1e12  # between an entry of the diagonal and the last step's curvature


class Curvature:
    """The last steps with their changes of gradient, and a diagonal that all steps so far have shaped.

    The diagonal follows that of the BFGS update (Gilbert and Lemaréchal, 1989). It gives each weight a scale of its
    own, which saves iterations where features differ in size or in how often they occur.
    """

    def __init__(self, memory: int) -> None:
        self._pairs: deque[tuple[Vector, Vector, float]] = deque(maxlen=memory)
        self._diagonal = np.ones(1)

    def __len__(self) -> int:
        return len(self._pairs)

    def note(self, step: Vector, change: Vector) -> None:
        """Take in a step that met Wolfe's conditions, and what it added to the gradient."""
        if not (product := float(step @ change)) > 0:  # only through rounding
            return
        diagonal = self._diagonal * (change @ (change / self._diagonal) / product)
        expected, along = diagonal * step, product / (step @ step)
        diagonal = diagonal + change * (change / product) - expected * (expected / (step @ expected))
        self._diagonal = diagonal.clip(along / WIDEST_RATIO, along * WIDEST_RATIO)
        self._pairs.append((step, change, product))

    def direction(self, gradient: Vector) -> Vector:
        """Newton's step under this curvature, by the two-loop recursion; before any is known, one of length 1."""
        from scipy.linalg.blas import daxpy, ddot

        if not self._pairs:
            return -gradient / (np.linalg.norm(gradient) or 1)
        direction, shares = -gradient, []
        for step, change, product in reversed(self._pairs):
            shares.append(ddot(step, direction) / product)
            direction = daxpy(change, direction, a=-shares[-1])
        _, change, product = self._pairs[-1]
        direction *= product / (change @ (change / self._diagonal)) / self._diagonal
        for step, change, product in self._pairs:
            direction = daxpy(step, direction, a=shares.pop() - ddot(change, direction) / product)
        return direction
