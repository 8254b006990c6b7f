"""Coordinates in which dense features are uncorrelated and of one size, where L-BFGS needs far fewer iterations."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pgm.learning.objective import Objective
from pgm.learning.parameters import Vector
from pgm.potentials.linear import Linear, is_sparse

MOST_FEATURES = 1024  # more would cost as much as the iterations that they save
SHARPENING = 32  # about how many times less a fitted model's log Z curves than a uniform one's
NEGLIGIBLE = 1e-12  # a curvature, beside the largest, that may be only rounding


def feature_moments(objective: Objective) -> dict[str, Vector]:
    """By name, (F, F) products of dense features, summed over the factors and divided by the joint states.

    A tied table counts as one feature that is always 1. If there are only those, no example is read.
    """
    shapes = objective.parameters.linear_shapes
    sums = {name: np.zeros((count, count)) for name, (count, _) in shapes.items() if 0 < count <= MOST_FEATURES}
    rows = dict.fromkeys(sums, 0)
    for batch in objective.training.plain_batches() if any(len(own) > 1 for own in sums.values()) else ():
        for group, potential in batch.learned():
            if isinstance(potential, Linear) and potential.name in sums:
                features: Any = np.ones((group.size, 1)) if potential.features is None else potential.features
                with np.errstate(over="ignore", invalid="ignore"):
                    own = features.T @ features
                    sums[potential.name] += own.toarray() if is_sparse(own) else own
                rows[potential.name] += group.size
        del batch  # a lazy one is freed before the next is read
    # With fewer rows than features, a change of coordinates would take longer than a pass.
    return {name: own / shapes[name][1] for name, own in sums.items() if rows[name] >= len(own) and own.max() < np.inf}


class Whitening:
    """Weights are a matrix times whitened ones. It leaves alone those with no moments, and keeps volumes."""

    def __init__(self, objective: Objective, moments: Mapping[str, Vector]) -> None:
        blocks, logs, count = [], 0.0, 0
        for name, own in moments.items():
            sizes, axes = np.linalg.eigh(own)
            curvatures, span = sizes / SHARPENING + 2 * objective.l2, objective.parameters.span(name)
            # A direction that no feature takes must not have its rounding magnified.
            curvatures[curvatures <= NEGLIGIBLE * curvatures[-1]] = curvatures[-1] or 1
            blocks.append((span, axes, curvatures))
            logs, count = logs + np.log(curvatures).mean() * (span.stop - span.start), count + span.stop - span.start
        usual = math.exp(logs / max(count, 1))
        # A feature's mean weight over the states changes no probability, so only the penalty curves it.
        self._mean_scale = math.sqrt(usual / (2 * objective.l2)) if objective.l2 > NEGLIGIBLE * usual else 1.0
        self._matrices = [(span, axes * np.sqrt(usual / own)) for span, axes, own in blocks]
        self._transposes = [(span, matrix.T) for span, matrix in self._matrices]
        self._inverses = [(span, (axes * np.sqrt(own / usual)).T) for span, axes, own in blocks]

    def step(self, step: Vector) -> Vector:
        return _times(self._inverses, 1 / self._mean_scale, step)

    def gradient(self, gradient: Vector) -> Vector:
        return _times(self._transposes, self._mean_scale, gradient)

    def restored(self, step: Vector) -> Vector:
        """The step in the weights themselves."""
        return _times(self._matrices, self._mean_scale, step)


def _times(blocks: list[tuple[slice, Vector]], mean_scale: float, vector: Vector) -> Vector:
    product = vector.copy() if blocks else vector
    for span, matrix in blocks:
        means = (table := vector[span].reshape(len(matrix), -1)).mean(1, keepdims=True)
        product[span] = (matrix @ (table - means) + mean_scale * means).ravel()
    return product
