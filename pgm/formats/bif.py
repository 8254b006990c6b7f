"""The Bayesian Interchange Format, version 0.15, as JavaBayes, bnlearn, pgmpy and aGrUM write it."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from pgm.errors import FormatError, listing
from pgm.formats.blocks import Block, BlockReader, opening_of
from pgm.formats.names import NOTE, NOTE_PROPERTY, spellings
from pgm.formats.network import Shape, complete_network
from pgm.formats.text import decoded, first_word_at, numbers, rows_of
from pgm.model.bayesnet import BayesNet
from pgm.model.snapshot import Model
from pgm.potentials.base import Floats

# "://" is no comment: properties hold addresses without quotes.
_STRINGS_AND_COMMENTS = re.compile(r'"[^"]*"|"|/(?<!:/)/[^\n]*|/\*(?s:.*?)\*/|/\*')
_OPENING = opening_of("network|variable|probability")
_WRAPPER = re.compile(r"\s*network\b[^{};]*+\{(?:\s*property\b[^;{}]*+;)*+(?=\s*(?:variable|probability)\b)")
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d{1,18})\s*\]\s*\{([^{}]*)\}")
_KEYWORD = re.compile(r"(?:property|table|default)\b")
_UP_TO_COMMA = re.compile(r"((?:[(\[][^()\[\]]*+[)\]\[]|[^,])*+),")  # an interval such as (0, 1] is one name
_BARE = r"[\w.+<>=-]+(?:/[\w.+<>=-]+)*"  # quotes would allow more, but pgmpy and aGrUM fail on such names


def parse(data: bytes) -> BayesNet:
    text = decoded(data)
    if text.startswith("<", first_word_at(text)):  # Weka saves XMLBIF under this suffix too
        from pgm.formats import xmlbif

        return xmlbif.parse(data)
    plain = '"' not in text and "/" not in text
    return _Reader(text, None if plain else _STRINGS_AND_COMMENTS).network()


class _Reader(BlockReader):
    def read(self) -> None:
        self.unwrap(_WRAPPER)
        blocks = self.blocks(_OPENING, "a whole network, variable or probability block", nested=True)
        # Networks are full of repeated parts, as in time slices or pedigrees, so each distinct body is read once.
        declared: dict[str, tuple[tuple[str, ...], str]] = {}
        for block in blocks:
            if block[0] == "variable":
                _, head, body, self.place, _ = block
                name = self.strings.get(name := head.strip(), name)
                states, note = declared.get(body) or declared.setdefault(body, self._variable(block, name))
                self.declare(name, states, note)
        # All shapes come first: a `default` row makes a huge table out of a few bytes.
        families = [self._family(block) for block in blocks if block[0] == "probability"]
        tables: dict[object, Floats] = {}
        rows = _Rows()
        for block, child, parents, given, shape in families:
            if (values := tables.get(key := (block[2], given, shape[-1]))) is None:
                values = rows.table(block[2], given, shape)
                values = tables[key] = self._values(block, child, parents, shape) if values is None else values
            self.table(child, shape, values)

    def _names(self, text: str, count: int) -> list[str]:
        """Commas and spaces both part names, unless `count` shows that unquoted names hold them, or are empty."""
        names = _UP_TO_COMMA.findall(f"{text},") if "(" in text or "[" in text else text.split(",")
        if len(names) != count:
            words, spaced = text.replace(",", " ").split(), text.split(", ")
            names = spaced if len(spaced) == count != len(words) else words
        return self.unmasked(list(map(str.strip, names)))

    def _variable(self, block: Block, name: str) -> tuple[tuple[str, ...], str]:
        """Its states and its note."""
        states, note = None, ""
        for statement in self.statements(block):
            if states is None and (declared := _TYPE.fullmatch(statement)):
                states = self._names(declared[2], count := int(declared[1]))
                if len(states) != count:
                    raise FormatError(f"variable {name!r} declares {count:,} states and lists {len(states):,}")
            elif not statement.startswith("property"):
                found = self.excerpt(statement)
                raise FormatError(f"expected one 'type discrete [ n ] {{ states }};' in variable {name!r}, got {found}")
            elif noted := NOTE_PROPERTY.fullmatch(" ".join(self.unmasked(statement.split()[1:]))):
                note = noted[1]
        return tuple(states or ()), note

    def _family(self, block: Block) -> tuple[Block, str, list[str], tuple[Any, ...], Shape]:
        """The block, the child, its parents, their states, and the table's shape."""
        self.place, head, known = block[3], block[1].strip(), self.states.get
        family = self.unmasked(head[1:-1].replace("|", " ").replace(",", " ").split())
        if None in (states := tuple(map(known, family))) and '"' not in head:
            spaced = [name for name in map(str.strip, re.split("[|,]", head[1:-1])) if name]
            if all(map(known, spaced)):
                family, states = spaced, tuple(map(known, spaced))
        if not (family and head[0] == "(" and head[-1] == ")"):
            raise FormatError(f"expected 'probability ( child | parents )', got {self.excerpt(head)}")
        child = family.pop(0)
        return block, child, family, states[1:], self.family(child, family)

    def _values(self, block: Block, child: str, parents: list[str], shape: Shape) -> Floats:
        """The table, from statements in any form and order."""
        rows: dict[int, Floats] = {}
        whole: dict[str, Floats] = {}
        positions = [{state: n for n, state in enumerate(self.states[parent])} for parent in parents]
        for statement in self.statements(block):
            if statement[0] == "(" and ")" in statement:
                label, _, entries = statement[1:].rpartition(")")
                if (row := self._row(label, parents, positions)) in rows:
                    raise FormatError(f"the table of {child!r} has the row {self.excerpt(label)} twice")
                rows[row] = _counted(entries, shape[-1], child)
            elif not (keyword := _KEYWORD.match(statement)) or keyword[0] in whole:
                found = self.excerpt(statement)
                raise FormatError(f"expected rows '( states ) numbers;' or one 'table numbers;', got {found}")
            elif keyword[0] != "property":
                count = math.prod(shape) if keyword[0] == "table" else shape[-1]
                whole[keyword[0]] = _counted(statement[keyword.end() :], count, child)
        row_count = math.prod(shape[:-1])
        if not whole and len(rows) < row_count:
            labels = enumerate(product(*positions))
            missing = listing(next(label for row, label in labels if row not in rows))
            has = f"{len(rows):,} of {row_count:,} rows"
            raise FormatError(f"the table of {child!r} is incomplete: it has {has}, and lacks ({missing})")
        if "table" in whole:  # it has the child slowest
            table = whole["table"].reshape(shape[-1], -1).T
        else:
            table = np.empty((row_count, shape[-1]))
            table[:] = whole.get("default", 0)
        for row, values in rows.items():
            table[row] = values
        return table.reshape(shape)

    def _row(self, label: str, parents: Sequence[str], positions: Sequence[dict[str, int]]) -> int:
        states, row = self._names(label, len(parents)), 0
        if len(states) != len(parents):
            raise FormatError(f"expected a state for each of ({listing(parents)}), got {self.excerpt(label)}")
        for parent, state, known in zip(parents, states, positions, strict=True):
            if state not in known:
                raise self.no_state(parent, repr(state))
            row = row * len(known) + known[state]
        return row


class _Rows:
    """Reads a table in one pass, if its body is nothing but all its rows, with the first or the last parent fastest."""

    def __init__(self) -> None:
        self._orders: dict[object, tuple[list[str], str]] = {}

    def table(self, body: str, states: tuple[tuple[str, ...], ...], shape: Shape) -> Floats | None:
        parts = body.replace(";", ")").split(")") if states else body.replace("table ", ";", 1).split(";")
        count, width = len(parts) // 2, shape[-1]
        if count * width != math.prod(shape) or parts.pop().strip() or body.count(";") != count:
            return None
        if not (order := self._order(parts[::2], states)):
            return None
        words = " ; ".join(parts[1::2]).replace(",", " ").split()
        if len(words) != count * (width + 1) - 1:
            return None
        del words[width :: width + 1]  # after a row of another length, a ";" stays and is no number
        try:
            values = np.array(words, np.float64)
        except ValueError:
            return None
        return values.reshape(shape) if order == "C" else values.reshape(count, width).reshape(shape, order="F")

    def _order(self, labels: list[str], states: tuple[tuple[str, ...], ...]) -> str:
        """The order in which these labels list the parents' states, as numpy names it; empty if it is neither."""
        known, order = self._orders.get(states, (None, ""))
        if labels != known:
            found = list(map(str.strip, labels))
            opening = "( " if found[0].startswith("( ") else "("
            if len(states) > 1 and found == _labels(opening, states, first_fastest=True):
                order = "F"
            else:
                order = "C" if found == (_labels(opening, states, first_fastest=False) if states else [""]) else ""
            self._orders[states] = labels, order
        return order


def _labels(opening: str, states: Sequence[Sequence[str]], first_fastest: bool) -> list[str]:
    labels = list(map(opening.__add__, states[0]))
    for own in states[1:]:
        if first_fastest:
            labels = [f"{label}, {state}" for state in own for label in labels]
        else:
            labels = [f"{label}, {state}" for label in labels for state in own]
    return labels


def _counted(entries: str, count: int, child: str) -> Floats:
    values = numbers(entries.replace(",", " "))
    if len(values) != count:
        raise FormatError(f"expected {count:,} numbers for {child!r} before the ';', got {len(values):,}")
    return values


def lines(model: Model) -> Iterator[str]:
    net = complete_network(model, "BIF")
    spelled = spellings(net, rf"(?!\d){_BARE}", _BARE)  # aGrUM reads no name that starts with a digit
    yield "network unknown {\n}"
    for name, states, note in spelled.values():
        yield f"variable {name} {{\n  type discrete [ {len(states)} ] {{ {', '.join(states)} }};"
        if note:
            yield f'  property {NOTE} = "{note}";'  # the one form that aGrUM accepts
        yield "}"
    for node, (name, *_) in spelled.items():
        parents, rows = [spelled[parent] for parent in net.parents(node)], rows_of(net.tables[node], ", ")
        if parents:
            yield f"probability ( {name} | {', '.join(parent.name for parent in parents)} ) {{"
            labels = map(", ".join, product(*(parent.states for parent in parents)))
            yield from map("  ({}) {};".format, labels, rows)
        else:
            yield f"probability ( {name} ) {{\n  table {rows[0]};"
        yield "}"
