"""Puts a Bayesian network together from what a reader finds, and says on which line a fault lies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from pgm.errors import FormatError, ModelError, listing
from pgm.formats.limits import MOST_AXES, MOST_ENTRIES, MOST_VARIABLES, check_limit
from pgm.formats.names import restored
from pgm.formats.text import numbers
from pgm.model.bayesnet import BayesNet, NodeError
from pgm.model.variables import Declaration, Variable
from pgm.potentials.base import Floats

Shape = tuple[int, ...]


class NetworkReader(ABC):
    """Takes all the variables, then each one's parents and table. Names are spelled as in the file."""

    def __init__(self) -> None:
        self.place = 0
        """Where the part that is being read starts. An error gets its line from this."""
        self.states: dict[str, tuple[str, ...]] = {}
        self._counts: dict[str, int] = {}
        self._true_names: dict[str, str] = {}  # of the variables that are written otherwise
        self._variables: dict[str, Variable] = {}  # by their true names
        self._parents: dict[str, tuple[str, ...]] = {}
        self._tables: dict[str, Floats] = {}
        self._places: dict[str, int] = {}
        self._entry_places: dict[str, Callable[[int], int]] = {}
        self._parsed: dict[tuple[str, Shape], Floats] = {}
        self._sound_states: set[tuple[str, ...]] = set()
        self._entries = 0

    @abstractmethod
    def read(self) -> None:
        """Call `declare`, `family` and `table`, and keep `place` up to date."""

    def line_of(self, place: int) -> int:
        return place

    def visiting(self, parts: Iterable[Any]) -> Iterator[Any]:
        """Each part, with `place` at its own."""
        for part in parts:
            self.place = part.place
            yield part

    def network(self) -> BayesNet:
        try:
            self.read()
        except FormatError as error:
            raise FormatError(error.cause, self.line_of(self.place)) from None
        if not self.states:
            raise FormatError("the file declares no variables", 1)
        if len(self._tables) < len(self.states):
            name = next(name for name in self.states if name not in self._tables)
            raise FormatError(f"variable {self._true(name)!r} has no table", self.line_of(self._places[name]))
        parents, tables = self._parents, self._tables
        if self._true_names:
            parents = {self._true(name): tuple(map(self._true, own)) for name, own in parents.items()}
            tables = {self._true(name): table for name, table in tables.items()}
        try:
            return BayesNet._of(self._variables, parents, tables)
        except NodeError as error:
            raise FormatError(str(error), self.line_of(self._place_of(error))) from None

    def _true(self, written: str) -> str:
        return self._true_names.get(written, written)

    def declare(self, written: str, states: Sequence[str], note: str = "") -> None:
        if (states := tuple(states)) not in self._sound_states or not written.isascii():
            self._check_states(written, states)
        name, true_states = restored(written, states, note) if note else (written, states)
        if written in self.states or name in self._variables:
            raise FormatError(f"variable {written!r} is declared twice")
        if len(self.states) >= MOST_VARIABLES:
            check_limit(len(self.states) + 1, MOST_VARIABLES, "variables")
        self._counts[written] = count = len(states)
        if note or not name:
            try:
                declaration = Declaration.checked(name, true_states, ())
            except ModelError as error:
                raise FormatError(str(error)) from None
            if name != written:
                self._true_names[written] = name
        else:
            declaration = Declaration(name, (), count, states)
        self.states[written], self._variables[name], self._places[written] = states, Variable(declaration), self.place

    def _check_states(self, written: str, states: tuple[str, ...]) -> None:
        if not (text := written + "".join(states)).isascii() and any("\udc80" <= char <= "\udcff" for char in text):
            raise FormatError(f"the name or a state of {written!r} is not UTF-8; save the file as UTF-8 text")
        if not states:
            raise FormatError(f"variable {written!r} has no states")
        if len(set(states)) < len(states):
            raise FormatError(f"variable {written!r} has a state twice: {listing(map(repr, states))}")
        self._sound_states.add(states)

    def family(self, child: str, parents: Sequence[str]) -> Shape:
        """Set a node's parents. Returns the shape of its table, once that is known to be within the limits."""
        try:
            shape = itemgetter(*parents, child)(self._counts) if parents else (self._counts[child],)
        except KeyError as missing:
            raise FormatError(f"variable {missing.args[0]!r} is not declared") from None
        if child in self._parents:
            raise FormatError(f"variable {child!r} has two tables")
        self._entries += math.prod(shape)
        if len(shape) > MOST_AXES or self._entries > MOST_ENTRIES:
            check_limit(len(shape), MOST_AXES, "variables in one table")
            check_limit(self._entries, MOST_ENTRIES, "table entries")
        self._parents[child], self._places[child] = tuple(parents), self.place
        return shape

    @staticmethod
    def shaped(child: str, shape: Sequence[int], values: Floats) -> Floats:
        if values.size != math.prod(shape):
            raise FormatError(f"expected {math.prod(shape):,} numbers in the table of {child!r}, got {values.size:,}")
        return values.reshape(shape)

    def parsed(self, child: str, shape: Shape, text: str) -> Floats:
        """A table from the numbers between white space. Networks repeat their parts, so each text is read once."""
        if (table := self._parsed.get((text, shape))) is None:
            table = self._parsed[text, shape] = self.shaped(child, shape, numbers(text))
        return table

    def table(self, child: str, shape: Shape, values: Floats, entry_place: Callable[[int], int] | None = None) -> None:
        """`values` has the child's states fastest, then the last parent's. `entry_place` finds the nth in the file."""
        self._tables[child] = values if values.shape == shape else self.shaped(child, shape, values)
        if entry_place:
            self._entry_places[child] = entry_place

    def outcomes(self, child: str, shape: Shape, states: Sequence[int]) -> None:
        """Set a deterministic node's table, from the position of its state for each row."""
        if len(states) != (rows := math.prod(shape[:-1])):
            raise FormatError(f"expected {rows:,} states in the table of {child!r}, got {len(states):,}")
        table = np.zeros((rows, shape[-1]))
        table[np.arange(rows), states] = 1
        self.table(child, shape, table)

    def no_state(self, node: str, shown: str) -> FormatError:
        return FormatError(f"{node!r} has no state {shown}; its states are {listing(map(repr, self.states[node]))}")

    def _place_of(self, error: NodeError) -> int:
        node = next((written for written, name in self._true_names.items() if name == error.node), error.node)
        if node not in self._entry_places or "sum to 1" not in str(error):
            return self._places[node]
        table = self._tables[node]
        with np.errstate(over="ignore"):
            return self._entry_places[node](int(abs(table.sum(-1) - 1).argmax()) * table.shape[-1])


def complete_network(model: object, format_name: str) -> BayesNet:
    """The model, if a format for Bayesian networks can hold it."""
    if not isinstance(model, BayesNet):
        raise ModelError(f"{format_name} holds only a BayesNet, got a {type(model).__name__}; UAI holds any graph")
    model.snapshot()  # raises if a table is missing
    return model
