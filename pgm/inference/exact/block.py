"""A part of a problem that is solved exactly again and again, each time with other inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pgm.algebra.semirings import SUM, Semiring
from pgm.errors import TooLarge
from pgm.inference.exact.solved import Solved
from pgm.inference.exact.solving import solver
from pgm.inference.problem.loading import Factors
from pgm.inference.problem.problem import Group, Problem
from pgm.inference.problem.values import FactorValues
from pgm.potentials.base import Floats, Indices


def by_width(problem: Problem, variables: Indices) -> list[NDArray[np.int32]]:
    """These variables as the (N, 1) scopes of one unary group for each width among them."""
    widths = problem.widths[variables]
    if len(widths) and widths.min() == widths.max():
        return [variables.astype(np.int32)[:, None]]
    return [variables[widths == width].astype(np.int32)[:, None] for width in np.unique(widths)]


def among(problem: Problem, scopes: Iterable[Indices]) -> NDArray[np.int32]:
    """The variables that these scopes name, in ascending order."""
    named = np.zeros(len(problem.widths), np.bool_)
    for own in scopes:
        named[own.ravel()] = True
    return np.flatnonzero(named).astype(np.int32)


class Block:
    """`variables`, in ascending order, under the groups `fixed` and then `inputs`, whose tables `solve` is given."""

    def __init__(
        self,
        problem: Problem,
        variables: Indices,
        fixed: Sequence[Group],
        inputs: Sequence[Indices],
    ) -> None:
        self._fixed = [values for _, values in fixed]
        blanks = [FactorValues.of_logs(np.empty((0, *problem.widths[scopes[0]]))) for scopes in inputs]
        groups = [*fixed, *zip(inputs, blanks, strict=True)]
        places = np.empty(len(problem.widths), np.int32)
        places[variables] = np.arange(len(variables))
        self._problem = problem.with_groups(((places.take(own), values) for own, values in groups), variables)
        try:
            self._solve = solver(self._problem)
        except TooLarge as error:
            raise TooLarge(f"a block of {len(variables):,} variables is too large. Within it, {error}") from None
        self.first_input = len(fixed)

    def solve(self, log_tables: Sequence[Floats], semiring: Semiring = SUM) -> Solved:
        factors = Factors(self._problem.scopes, [*self._fixed, *map(FactorValues.of_logs, log_tables)])
        return self._solve(replace(self._problem, factors=factors), semiring, True)
