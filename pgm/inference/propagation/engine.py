"""What the engines of belief propagation share: damped sweeps, and decoding by max-product."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pgm.algebra.semirings import MAX, SUM, Semiring
from pgm.inference.engine import Beliefs, Decoded
from pgm.inference.exact.block import by_width
from pgm.inference.iteration import Iterative
from pgm.inference.problem.problem import Problem
from pgm.inference.problem.values import FactorValues
from pgm.inference.propagation.messages import Messages
from pgm.inference.search.incumbent import Incumbent
from pgm.inference.settings import require
from pgm.structure.kernels.partitions import forest

TIE_BREAKER = 1e-6
PATIENCE = 10  # sweeps in which an undamped run must halve its change
DAMPING = 0.5


def _has_loops(problem: Problem) -> bool:
    scopes, free = problem.scopes, (problem.observed < 0) & (problem.widths > 1)
    return not forest(scopes.starts, scopes.members, free, np.arange(scopes.group_starts[-1])).all()


@dataclass(frozen=True, kw_only=True)
class Damped(Iterative):
    damping: float | None = None
    """The share of the old log message in the new one. None is 0 until ten sweeps fail to halve the change on a graph
    with loops, and 0.5 from then on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.damping is not None:
            require(self, "damping", lambda x: 0 <= x < 1, "at least 0 and less than 1")

    def propagate(
        self, messages: Messages, start: Beliefs | None, after_sweep: Callable[[], None] = lambda: None
    ) -> Messages:
        """Sweep until converged or out of iterations, from the messages of `start` if it is given."""
        damping, undecided = self.damping or 0.0, self.damping is None
        changes: list[float] = []

        def sweep() -> float:
            nonlocal damping, undecided
            if undecided and len(changes) >= PATIENCE and changes[-1] > changes[-PATIENCE] / 2:
                damping, undecided = DAMPING * _has_loops(messages.problem), False
            changes.append(messages.sweep(damping))
            after_sweep()
            return changes[-1]

        messages.resume(start)
        self.iterate(messages, sweep)
        messages.finish()
        return messages


@dataclass(frozen=True, kw_only=True)
class Propagation(Damped):
    """A schedule that serves sum-product and max-product alike."""

    @abstractmethod
    def messages(self, problem: Problem, semiring: Semiring) -> Messages:
        """The first messages, under this engine's schedule."""

    def infer(self, problem: Problem, start: Beliefs | None) -> Beliefs:
        """Sum-product, from the messages of `start` if it is given."""
        return self.propagate(self.messages(problem, SUM), start)

    def decode(self, problem: Problem) -> Decoded:
        """The best that max-product's sweeps and local moves find. It is possible, but need not be the MAP."""
        # Between equally good assignments, each variable's best state could come from a different one.
        rng, arrays = np.random.default_rng(0), by_width(problem, np.arange(len(problem.widths)))
        nudges = [
            (own, FactorValues.of_logs(TIE_BREAKER * rng.random((len(own), problem.widths[own[0, 0]]))))
            for own in arrays
        ]
        messages, best = self.messages(problem.with_groups(problem.select() + nudges), MAX), Incumbent(problem)
        self.propagate(messages, None, lambda: best.offer(messages.latest_beliefs()))
        states = best.possible_states(messages.log_beliefs)
        return Decoded(states, problem.log_score(states), False, messages.converged, messages.iterations)
