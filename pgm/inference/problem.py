"""What an engine is given: a graph with its evidence and candidates applied, in plain numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgm.errors import TooLarge, byte_size
from pgm.inference.loading import Factors
from pgm.inference.values import FactorValues
from pgm.model.scopes import Scopes
from pgm.model.snapshot import Snapshot
from pgm.potentials.base import Floats, Indices

Group: TypeAlias = tuple[Indices, FactorValues]  # (factors, arity) variables, and the factors' values


@dataclass(frozen=True, eq=False)
class Problem:
    """Variables are numbered from 0, and each has `widths[v]` states in play, numbered from 0 as well.

    Group g has the variables `groups[g]`, shaped (factors, arity), and the tables `values[g].log_table(rows)`.
    The model's groups come first, in order; soft evidence adds more.
    """

    factors: Factors
    observed: NDArray[np.int32]
    """(variables,): the observed state, or -1."""
    dtype: np.dtype[np.floating]
    memory_limit: float
    model: Snapshot
    """Turns the handles in an engine's settings into numbers: `model.ids(variable)`, `model.group_index(group)`."""
    originals: Indices | None = None
    """In a part of a problem, each variable's number in the model."""
    directed: bool = False
    """Whether each group v, up to the number of variables, is P(v | parents), with v last in its scope."""

    def label(self, variable: int) -> str:
        return self.model.label(variable if self.originals is None else int(self.originals[variable]))

    @property
    def scopes(self) -> Scopes:
        return self.factors.scopes

    @property
    def widths(self) -> NDArray[np.int32]:
        return self.scopes.widths

    @property
    def groups(self) -> Sequence[NDArray[np.int32]]:
        return self.scopes.groups

    @property
    def values(self) -> Sequence[FactorValues]:
        return self.factors.values

    @property
    def state_starts(self) -> NDArray[np.int64]:
        """(variables + 1,): where each variable begins in a flat array of all variables' states."""
        return self.scopes.state_starts

    def state_indices(self, variables: Indices, width: int) -> NDArray[np.int64]:
        """(N, width): the places of these variables' states in a flat array."""
        return self.state_starts[variables][:, None] + np.arange(width)

    def one_hot(self, states: Indices) -> Floats:
        """Flat marginals that are certain of these states, and uniform where the state is -1."""
        known = states >= 0
        flat = np.repeat(~known / self.widths, self.widths)
        flat[self.state_starts[:-1][known] + states[known]] = 1
        return flat

    @cached_property
    def log_unary(self) -> NDArray[np.float64]:
        """Flat: the sum of every one-variable factor's logs, with -inf wherever the evidence rules a state out."""
        total = np.zeros(self.state_starts[-1])
        if (self.observed >= 0).any():
            total[self.one_hot(self.observed) == 0] = -np.inf
        for variables, values in zip(self.groups, self.values, strict=True):
            if variables.shape[1] == 1 and values.count:
                logs = values.whole().ravel()
                if (np.diff(variables[:, 0]) == 1).all():  # a whole array, as a rule
                    total[self.state_starts[variables[0, 0]] :][: len(logs)] += logs
                else:
                    np.add.at(total, self.state_indices(variables[:, 0], values.size).ravel(), logs)
        return total

    def log_score(self, states: Indices) -> float:
        """The log of the product of all factors at one assignment of every variable."""
        return float(sum(values.at(states[variables]).sum(dtype=np.float64) for variables, values in self.select()))

    def with_groups(self, groups: Iterable[Group], variables: Indices | None = None) -> "Problem":
        """The same evidence under other factors. If `variables` is given, the scopes count positions in it."""
        listed, problem = list(groups), self
        widths, values = self.widths if variables is None else self.widths[variables], [own for _, own in listed]
        if variables is not None:
            originals = variables if self.originals is None else self.originals[variables]
            problem = replace(self, observed=self.observed[variables], originals=originals)
        scopes = Scopes(widths, [own.astype(np.int32, copy=False) for own, _ in listed], [own.tied for own in values])
        return replace(problem, factors=Factors(scopes, values), directed=False)

    def select(self, groups: Iterable[int] | None = None) -> list[Group]:
        """These groups, or all, as `with_groups` takes them."""
        return [(self.groups[g], self.values[g]) for g in (range(len(self.values)) if groups is None else groups)]

    def require_memory(self, needed: float, purpose: str, advice: str = "") -> None:
        if needed > self.memory_limit:
            limit = byte_size(self.memory_limit)
            raise TooLarge(f"{purpose} needs {byte_size(needed)}, and memory_limit is {limit}. {advice}".strip())
