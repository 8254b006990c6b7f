"""Handles on variables and arrays of them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgm.errors import ModelError, listing

State: TypeAlias = str | int | float
MOST_ITEMS = 2**31 - 1
_STATE_TYPES, _TEXT = (str, int, float), {str}
_ONLY_POSITION = np.zeros((), np.int32)
_ONLY_POSITION.flags.writeable = False


class Declaration(NamedTuple):
    """A named array of variables that share their states."""

    name: str
    shape: tuple[int, ...]
    cardinality: int
    state_names: tuple[State, ...] | None  # None stands for 0 to cardinality - 1

    @classmethod
    def checked(cls, name: str, states: int | Iterable[State], shape: int | Iterable[int]) -> "Declaration":
        if not isinstance(name, str) or not name:
            raise ModelError(f"a variable's name must be a non-empty string, got {name!r}")
        lengths = () if type(shape) is tuple and not shape else _lengths(name, shape)
        count, names = _states(name, states)
        if not 1 <= count <= MOST_ITEMS:
            raise ModelError(f"variable {name!r}: expected from 1 to {MOST_ITEMS:,} states, got {count:,}")
        return cls(name, lengths, count, names)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def label(self, position: int) -> str:
        """The name of one variable of the array, such as `a[3]`."""
        if not self.shape:
            return self.name
        return f"{self.name}[{', '.join(str(i) for i in np.unravel_index(position, self.shape))}]"

    def number_of(self, state: Any) -> int:
        """A state's position, from its name."""
        state = state.item() if isinstance(state, np.generic) else state
        if self.state_names is None:
            if isinstance(state, (int, float)) and 0 <= state < self.cardinality and not state % 1:
                return int(state)
        elif isinstance(state, _STATE_TYPES) and state in self.state_names:
            return self.state_names.index(state)
        known = listing(map(repr, self.state_names), 40) if self.state_names else f"0 to {self.cardinality - 1}"
        raise ModelError(f"variable {self.name!r} has no state {state!r}; its states are {known}")

    def numbers_of(self, states: NDArray[Any]) -> NDArray[np.int32]:
        """Positions for an array of state names."""
        numeric = self.state_names is None and states.dtype.kind in "iu"
        if numeric and (not states.size or (states.min() >= 0 and states.max() < self.cardinality)):
            return states.astype(np.int32)
        known = {state: number for number, state in enumerate(self.state_names or ())}
        numbers = [
            known[state] if isinstance(state, _STATE_TYPES) and state in known else self.number_of(state)
            for state in states.ravel().tolist()
        ]
        return np.array(numbers, np.int32).reshape(states.shape)

    def names_of(self, numbers: NDArray[np.integer]) -> NDArray[Any]:
        """State names for an array of positions."""
        if self.state_names is None:
            return numbers.astype(np.int64)
        mixed = len({type(state) for state in self.state_names}) > 1
        return np.array(self.state_names, object if mixed else None)[numbers.ravel()].reshape(numbers.shape)


def _lengths(name: str, shape: Any) -> tuple[int, ...]:
    shape = shape.tolist() if isinstance(shape, np.ndarray) else shape
    given = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    if not all(isinstance(n, (int, np.integer)) and n >= 0 for n in given):
        raise ModelError(f"variable {name!r}: expected a shape of whole numbers of at least 0, got {shape!r}")
    if (size := math.prod(lengths := tuple(map(int, given)))) > MOST_ITEMS:
        raise ModelError(f"variable {name!r}: expected at most {MOST_ITEMS:,} variables, got {size:,}")
    return lengths


def _states(name: str, states: Any) -> tuple[int, tuple[State, ...] | None]:
    """Their number and their names."""
    if not isinstance(states, (tuple, list)):
        states = states.tolist() if isinstance(states, np.ndarray) else states
        if isinstance(states, (int, np.integer)) and not isinstance(states, bool):
            return int(states), None
        if not isinstance(states, Iterable) or isinstance(states, (str, set, frozenset)):
            raise ModelError(f"variable {name!r}: expected a count of states or a list of names, got {states!r}")
    names = tuple(states)
    if not (valid := _TEXT.issuperset(map(type, names))):
        names = tuple(state.item() if isinstance(state, np.generic) else state for state in names)
        if all(type(state) is int and state == number for number, state in enumerate(names)):
            return len(names), None
        # NaN equals nothing, so no evidence could name it.
        valid = all(isinstance(state, _STATE_TYPES) and state == state for state in names)
    if not valid or len(set(names)) < len(names):
        raise ModelError(f"variable {name!r}: expected distinct strings or numbers, got {listing(names)}")
    return len(names), names


class Variable:
    """An immutable, hashable handle on one variable or an array of them. It indexes and reshapes like a numpy array."""

    __slots__ = ("_hash", "declaration", "positions")
    declaration: Declaration
    """The name, shape and states of the whole array that this is part of."""
    positions: NDArray[np.int32]
    """Where each variable lies in that array, counted flat."""
    _hash: int  # once it has been asked for

    def __init__(self, declaration: Declaration, positions: NDArray[np.int32] | None = None) -> None:
        if positions is None and not declaration.shape:
            positions = _ONLY_POSITION
        else:
            if positions is None:
                positions = np.arange(declaration.size, dtype=np.int32).reshape(declaration.shape)
            positions = np.asarray(positions)
            positions.setflags(write=False)
        _set_declaration(self, declaration)
        _set_positions(self, positions)

    @property
    def name(self) -> str:
        """The name of the whole array."""
        return self.declaration.name

    @property
    def cardinality(self) -> int:
        """The number of states."""
        return self.declaration.cardinality

    @property
    def states(self) -> tuple[State, ...]:
        """The states' names, in the order of a table's axis."""
        return self.declaration.state_names or tuple(range(self.cardinality))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of this array; () for one variable."""
        return self.positions.shape

    @property
    def size(self) -> int:
        """The number of variables."""
        return self.positions.size

    @property
    def T(self) -> "Variable":
        """The same variables with the axes reversed."""
        return Variable(self.declaration, self.positions.T)

    def reshape(self, *shape: Any) -> "Variable":
        """The same variables in another shape."""
        return Variable(self.declaration, self.positions.reshape(*shape))

    def labels(self) -> list[str]:
        """The variables' names as graphs show them, such as `a[3]`, in flat order."""
        name, shape = self.declaration[:2]
        if not shape:
            return [name] * self.size
        indices = (map(str, axis.tolist()) for axis in np.unravel_index(self.positions.ravel(), shape))
        return [f"{name}[{index}]" for index in map(", ".join, zip(*indices, strict=True))]

    def __getitem__(self, index: Any) -> "Variable":
        return Variable(self.declaration, self.positions[index])

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator["Variable"]:
        return (Variable(self.declaration, positions) for positions in self.positions)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Variable)
            and self.declaration == other.declaration
            and (self.positions is other.positions or np.array_equal(self.positions, other.positions))
        )

    def __hash__(self) -> int:
        if not hasattr(self, "_hash"):
            object.__setattr__(self, "_hash", hash((self.name, self.shape, self.positions.tobytes())))
        return self._hash

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Variable is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self.declaration, self.positions)

    def __str__(self) -> str:
        if not self.shape:
            return self.labels()[0]
        return self.name if self == Variable(self.declaration) else f"{self.name}[...]"

    def __repr__(self) -> str:
        shape = f", shape {self.shape}" if self.shape else ""
        return f"<Variable {self}: {self.cardinality} states{shape}>"


_set_declaration, _set_positions = (vars(Variable)[slot].__set__ for slot in ("declaration", "positions"))

Key: TypeAlias = Variable | str


def listed_keys(keys: Key | Iterable[Key]) -> Iterable[Key]:
    """One key or several, as several. Whatever is neither is left for the look-up to refuse."""
    return keys if isinstance(keys, (tuple, list, Iterable)) and not isinstance(keys, (str, Variable)) else [keys]
