"""Common graphs, each a few calls of `FactorGraph`. Their groups are named, and `g.group(name)` finds one."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgm.errors import ModelError
from pgm.model.graph import FactorGraph
from pgm.model.scopes import running_total
from pgm.model.variables import Variable
from pgm.potentials.base import Potential

Values: TypeAlias = ArrayLike | Potential
Lengths: TypeAlias = int | Sequence[int] | NDArray[np.integer]


def _shape(argument: str, table: ArrayLike, rank: int, axes: str) -> tuple[int, ...]:
    try:
        shape = np.shape(table)
    except ValueError:
        raise ModelError(f"expected {argument} of shape {axes}, got rows of different lengths") from None
    if len(shape) != rank:
        raise ModelError(f"expected {argument} of shape {axes}, got {shape}")
    return shape


def _add_group(g: FactorGraph, name: str, scope: Sequence[Variable], values: Values, is_log: bool = False) -> None:
    if isinstance(values, Potential):
        g.factor(*scope, potential=values, name=name)
    elif is_log:
        g.factor(*scope, log_table=values, name=name)
    else:
        g.factor(*scope, table=values, name=name)


def _ends(lengths: Lengths) -> NDArray[np.int64]:
    counts = np.ravel(lengths)
    if np.ndim(lengths) > 1 or (counts.size and (counts.dtype.kind not in "iu" or counts.min() < 0)):
        raise ModelError(f"expected a length of at least 0, or a list of them, got {lengths!r:.80}")
    return running_total(counts[counts > 0].astype(np.int64))


def _add_chain(g: FactorGraph, name: str, lengths: Lengths, start: ArrayLike, moves: Values) -> Variable:
    ends = _ends(lengths)
    x = g.variable(name, _shape("start", start, 1, "(S,)")[0], shape=ends[-1])
    g.factor(x[ends[:-1]], table=start, name=f"{name}.start")
    if len(ends) > 2:
        goes_on = np.ones(x.size, np.bool_)
        goes_on[ends[1:] - 1] = False
        _add_group(g, f"{name}.moves", (x[goes_on], x[1:][goes_on[:-1]]), moves)
    else:
        _add_group(g, f"{name}.moves", (x[:-1], x[1:]), moves)
    return x


def chain(length: Lengths, start: ArrayLike, moves: Values, name: str = "x") -> FactorGraph:
    """A Markov chain `x`, with the groups "x.start" and "x.moves".

    `moves` is a (previous, next) table, tied or not, or a potential. With a list as `length`, `x` is sequences of
    those lengths, end to end and unlinked.
    """
    g = FactorGraph()
    _add_chain(g, name, length, start, moves)
    return g


def hmm(
    start: ArrayLike, moves: Values, log_likelihood: Values, name: str = "x", length: Lengths | None = None
) -> FactorGraph:
    """A `chain` with the group "observations": log p(y_t | x_t), shaped (T, S), or a potential with `length` = T.

    For many sequences, put their frames end to end and give their lengths as `length`.
    """
    return factorial_hmm([start], [moves], log_likelihood, [name], length)


def factorial_hmm(
    starts: Sequence[ArrayLike],
    moves: Sequence[Values],
    log_likelihood: Values,
    names: Sequence[str] | None = None,
    length: Lengths | None = None,
) -> FactorGraph:
    """K chains, "x0", "x1" and so on unless named, coupled by the group "observations".

    `log_likelihood` is (T, S_1, ..., S_K), or a potential with `length` = T. Exact inference costs O(T K S^(K+1))
    (Ghahramani and Jordan, 1997).
    """
    names = [f"x{k}" for k in range(len(starts))] if names is None else names
    if not len(starts) == len(moves) == len(names):
        raise ModelError(f"expected as many starts, moves and names, got {len(starts)}, {len(moves)} and {len(names)}")
    if length is None:
        if isinstance(log_likelihood, Potential):
            raise ModelError("expected length= beside a potential")
        length = _shape("log_likelihood", log_likelihood, 1 + len(starts), f"(T{', S' * len(starts)})")[0]
    g = FactorGraph()
    chains = [_add_chain(g, name, length, start, own) for name, start, own in zip(names, starts, moves, strict=True)]
    _add_group(g, "observations", chains, log_likelihood, is_log=True)
    return g


def grid(log_unary: ArrayLike, rows: Values, columns: Values | None = None, name: str = "x") -> FactorGraph:
    """A grid `x` with the groups "unary", "rows" (left, right) and "columns" (above, below).

    `log_unary` is (height, width, S). `rows` and `columns` are tables or potentials; `columns` defaults to `rows`.
    """
    *shape, states = _shape("log_unary", log_unary, 3, "(height, width, S)")
    g = FactorGraph()
    x = g.variable(name, states, shape=shape)
    g.factor(x, log_table=log_unary, name="unary")
    _add_group(g, "rows", (x[:, :-1], x[:, 1:]), rows)
    _add_group(g, "columns", (x[:-1], x[1:]), rows if columns is None else columns)
    return g
