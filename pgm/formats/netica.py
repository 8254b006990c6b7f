"""Netica's DNE (DNET-1), for nature nodes that are discrete or cut into intervals."""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from pgm.errors import FormatError
from pgm.formats.blocks import BlockReader
from pgm.formats.network import Shape
from pgm.formats.text import decoded, first_word_at, is_number, numbers
from pgm.model.bayesnet import BayesNet

_STRINGS_AND_COMMENTS = re.compile(r'"(?:[^"\\]++|\\(?s:.))*+"|"|//[^\n]*|/\*(?s:.*?)\*/|/\*')
_PIECE = re.compile(r"\s*+([^{};]*+)([{};]|\Z)")
_ESCAPE = re.compile(r'\\(?:\n\s*|(["\\]))')  # a long string goes on after a backslash


@dataclass
class _Node:
    name: str
    place: int
    fields: dict[str, str] = field(default_factory=dict)
    field_places: dict[str, int] = field(default_factory=dict)


def parse(data: bytes) -> BayesNet:
    return _Reader(decoded(data), _STRINGS_AND_COMMENTS).network()


class _Reader(BlockReader):
    def read(self) -> None:
        # Constants are titles, notes and the parameters of equations.
        nodes = [node for node in self._nodes() if node.fields.get("kind") != "CONSTANT"]
        self._spare_states = len(self.text)
        for node in self.visiting(nodes):
            self._check_kind(node)
            self.declare(node.name, self._states(node))
        shapes = [self.family(node.name, self._list(node, "parents")) for node in self.visiting(nodes)]
        for node, shape in zip(nodes, shapes, strict=True):
            self._table(node, shape)

    def _nodes(self) -> list[_Node]:
        """The nodes with their own fields. Blocks of any other kind, such as `visual`, are passed over."""
        self.place = first_word_at(self.text)
        if not re.match(r"\s*bnet\b[^{};]*+\{", self.text):
            raise FormatError(f"expected 'bnet name {{', got {self.excerpt(self.text[self.place :])}")
        nodes: list[_Node] = []
        inside: list[_Node | None] = []
        for number, piece in enumerate(_PIECE.finditer(self.text)):
            (text, mark), self.place = piece.groups(), piece.start(1)
            if number and not inside and (text or mark in ("{", "}")):
                raise FormatError(f"expected the file to end after one bnet, got {self.excerpt(piece[0])}")
            if mark == "{":
                inside.append(node := self._node(text) if len(inside) == 1 else None)
                nodes += [node] if node else []
            elif text and (node := inside[-1]):
                self._field(node, text)
            if mark == "}":
                inside.pop()
        if inside:
            raise FormatError("the file ends early: expected a closing brace")
        return nodes

    def _node(self, head: str) -> _Node | None:
        kind, *name = head.split() or [""]
        if not {"node", "param"} & {kind, *name}:
            return None
        if kind not in ("node", "param") or len(name) != 1 or "(" in head:
            raise FormatError(f"expected 'node name {{', got {self.excerpt(head)}; inheritance is not read")
        return _Node(self.unmasked(name)[0], self.place)

    def _field(self, node: _Node, statement: str) -> None:
        name, equals, value = map(str.strip, statement.partition("="))
        if not equals or "=" in value:
            raise FormatError(f"expected 'name = value;', got {self.excerpt(statement)}")
        if name in node.fields:
            raise FormatError(f"{name} is given twice")
        node.fields[name], node.field_places[name] = value, self.place + statement.index("=") + 1

    def _list(self, node: _Node, name: str) -> list[str]:
        """A field's entries, however they are nested. Some may be empty."""
        text = re.sub(r"[()]", " ", node.fields.get(name, ""))
        entries = self.unmasked([entry.strip() for entry in text.split(",")]) if text.strip() else []
        return [_ESCAPE.sub(r"\1", entry) if "\\" in entry else entry for entry in entries]

    def _check_kind(self, node: _Node) -> None:
        if (kind := node.fields.get("kind", "NATURE")) != "NATURE":
            raise FormatError(f"{node.name!r} is a {kind.lower()} node; only nature nodes are read")
        if _is_continuous(node) and not self._list(node, "levels"):
            raise FormatError(f"{node.name!r} is a continuous node; discretize it in Netica first")
        if any(delay not in ("", "0") for delay in self._list(node, "delays")):
            raise FormatError(f"{node.name!r} has a link with a time delay; expand time in Netica first")

    def _states(self, node: _Node) -> list[str]:
        """Each state's name or, failing that, its title, its level or its number."""
        levels = self._list(node, "levels")
        if _is_continuous(node):
            levels = [f"{low} to {high}" for low, high in pairwise(levels)]
        lists = [names for names in (self._list(node, "states"), self._list(node, "statetitles"), levels) if names]
        if not lists and re.fullmatch("[0-9]+", count := node.fields.get("numstates", "")):
            self._spare_states -= int(count[:19])
            if self._spare_states < 0:
                raise FormatError(f"{node.name!r} declares more states than the file has numbers for")
            lists = [[""] * int(count[:19])]
        if len({len(names) for names in lists}) > 1:
            raise FormatError(f"the states, statetitles and levels of {node.name!r} differ in number")
        return [next(filter(None, names), str(number)) for number, names in enumerate(zip(*lists, strict=True))]

    def _table(self, node: _Node, shape: Shape) -> None:
        name = "probs" if "probs" in node.fields else "functable"
        self.place = node.field_places.get(name, node.place)
        if (table := node.fields.get(name)) is None:
            advice = "; equations are not read, so convert it to a table in Netica" * ("equation" in node.fields)
            raise FormatError(f"node {node.name!r} has no table{advice}")
        if ("@" in table or "*" in table) and (gap := re.search(r"@\w+|\*", table)):
            self.place = self.text.index(gap[0], self.place)
            raise FormatError(f"the table of {node.name!r} has {gap[0]} in place of a value; fill it in")
        if name == "probs":
            values = self.parsed(node.name, shape, table.replace("(", " ").replace(")", " ").replace(",", " "))
            self.table(node.name, shape, values, partial(self.entry_place, self.place))
        else:
            self.outcomes(node.name, shape, self._outcomes(node))

    def _outcomes(self, node: _Node) -> list[int]:
        """A function's table gives each state by its name, by its position as in #0, or by a value."""
        states, entries = self.states[node.name], self._list(node, "functable")
        known = {key: number for number, state in enumerate(states) for key in (f"#{number}", state)}
        levels = numbers(" ".join(self._list(node, "levels"))).tolist()
        spans = list(pairwise(levels)) if _is_continuous(node) else [(level, level) for level in levels]
        points = {low: number for number, (low, high) in enumerate(spans) if low == high}
        rising = _is_continuous(node) and levels == sorted(levels)
        for entry in dict.fromkeys(entries):
            if entry not in known:
                value = float(entry) if is_number(entry) else math.nan
                if value in points:
                    known[entry] = points[value]
                elif rising and levels[0] <= value <= levels[-1]:
                    known[entry] = min(bisect_right(levels, value), len(states)) - 1
                else:
                    raise self.no_state(node.name, self.excerpt(entry))
        return [known[entry] for entry in entries]


def _is_continuous(node: _Node) -> bool:
    return node.fields.get("discrete") == "FALSE"
