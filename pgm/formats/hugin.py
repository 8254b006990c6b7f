"""Hugin's NET language, for discrete chance nodes, as Hugin, SamIam, bnlearn, pgmpy and aGrUM write it."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from pgm.errors import FormatError
from pgm.formats.blocks import Block, BlockReader, opening_of
from pgm.formats.names import NOTE, spellings
from pgm.formats.network import Shape, complete_network
from pgm.formats.text import decoded, numbers, rows_of
from pgm.model.bayesnet import BayesNet
from pgm.model.snapshot import Model
from pgm.potentials.base import Floats
from pgm.potentials.stored import ROW_TOLERANCE

# aGrUM leaves intervals such as [1;2.5[ unquoted.
_STRINGS_AND_COMMENTS = re.compile(r'"(?:[^"\\]++|\\(?s:.))*+"|"|%[^\n]*|[(\[][-+\w.]++;[-+\w.]++[)\]\[]')
_CLASS = re.compile(r"\s*class\s[^{};]*+\{(?:\s*\w+\s*=[^;{}]*+;)*+")
_OPENING = opening_of(r"net|(?:discrete\s+)?node|potential")
_EXPECTED = (
    "a whole net, node or potential block "
    "(continuous, decision and utility nodes, instances and further classes are not read)"
)
_WORD = re.compile(r'[(\[][^"()\[\]]*+[)\]\[](?![^\s,])|[^\s,]+')  # an interval such as (0, 1] is one word
_DATA = re.compile(r"[{;]\s*+data\s*=")
_INNERMOST = re.compile(r"\(([^()]*+)\)")
_KEYWORDS = "net|node|potential|class|instance|discrete|continuous|decision|utility|function|temporal|data"
_IDENTIFIER = rf"(?!(?:{_KEYWORDS})$)[A-Za-z_][A-Za-z0-9_]*"


def parse(data: bytes) -> BayesNet:
    return _Reader(decoded(data), _STRINGS_AND_COMMENTS).network()


class _Reader(BlockReader):
    def read(self) -> None:
        self.unwrap(_CLASS)
        blocks = self.blocks(_OPENING, _EXPECTED)
        for block in blocks:
            if block[0].endswith("node"):
                self.place = block[3]
                self._node(block)
        # Networks are full of repeated parts, as in time slices or pedigrees, so each distinct body is read once.
        tables: dict[tuple[str, Shape], Floats] = {}
        families = []
        for block in blocks:
            if block[0] == "potential":
                child, shape = self._family(block)
                if (key := (block[2], shape)) not in tables:
                    tables[key] = self._data(block, child, shape)
                families.append((block, child, key))
        file_of_counts = bool(tables) and _are_counts(np.concatenate(list(tables.values()), axis=None))
        tables = {key: _probabilities(table, file_of_counts) for key, table in tables.items()}
        for block, child, key in families:
            self.table(child, key[1], tables[key], partial(self._data_place, block[3]))

    def _data_place(self, place: int, entry: int) -> int:
        data = _DATA.search(self.text, place)
        return self.entry_place(data.end(), entry) if data else place

    def _attributes(self, block: Block) -> dict[str, str]:
        attributes: dict[str, str] = {}
        for statement in self.statements(block):
            name, equals, value = statement.partition("=")
            name, value = name.rstrip(), value.lstrip()
            runs_on = "=" in (value.partition(")")[2] if name == "states" else value)  # a state may be >=5
            if not equals or (runs_on and not name.startswith("model_")):
                raise FormatError(f"expected 'name = value;', got {self.excerpt(statement)}")
            if name in attributes and name in ("states", "data"):
                raise FormatError(f"{name} is given twice")
            attributes[name] = value
        return attributes

    def _words(self, value: str) -> list[str]:
        words = self.unmasked(_WORD.findall(value.removeprefix("(").removesuffix(")")))
        if "\\" not in "".join(words):
            return words
        return [re.sub(r'\\(["\\])', r"\1", word) if "\\" in word else word for word in words]

    def _node(self, block: Block) -> None:
        if len(name := self._words(block[1])) != 1:
            raise FormatError(f"expected one word as the node's name, got {self.excerpt(block[1])}")
        attributes = self._attributes(block)
        states = self._words(attributes.get("states", ""))
        if not any(states):  # only labelled nodes need labels
            subtype, values = attributes.get("subtype"), self._words(attributes.get("state_values", ""))
            if subtype == "boolean":
                states = ["false", "true"]
            elif subtype == "interval":
                states = [f"{low} - {high}" for low, high in pairwise(values)]
            else:
                states = values or [str(number) for number in range(len(states))]
        self.declare(name[0], states, "".join(self._words(attributes[NOTE])) if NOTE in attributes else "")

    def _family(self, block: Block) -> tuple[str, Shape]:
        self.place, head = block[3], block[1].strip()
        children, _, parents = map(self._words, head[1:-1].partition("|"))
        if len(children) != 1 or head[0] != "(" or head[-1] != ")":
            raise FormatError(f"expected 'potential ( child | parents )', got {self.excerpt(head)}")
        return children[0], self.family(children[0], parents)

    def _data(self, block: Block, child: str, shape: Shape) -> Floats:
        if (data := self._attributes(block).get("data")) is None:
            raise FormatError(f"the potential of {child!r} has no data; expressions are not read, so save its table")
        values = numbers(data.replace("(", " ").replace(")", " ").replace(",", " "))
        # Counts have no sum that would show a table in the wrong order, but its brackets may.
        for count in dict.fromkeys(map(len, map(str.split, _INNERMOST.findall(data.replace(",", " "))))):
            if count % shape[-1]:
                raise FormatError(f"expected rows of {shape[-1]} numbers in the data of {child!r}, got one of {count}")
        return self.shaped(child, shape, values)


def _probabilities(table: Floats, file_of_counts: bool) -> Floats:
    """The table, normalised if it holds weights: counts, percentages, or the ones with which Hugin makes a new one."""
    rows, largest = table.reshape(-1, table.shape[-1]), table.item(table.argmax())
    untouched = largest == 1 == table.item(table.argmin())
    weights = file_of_counts or untouched or (largest * table.shape[-1] > 99 and _are_percentages(rows))
    return _normalised(rows).reshape(table.shape) if weights or (largest > 1 and _are_counts(rows)) else table


def _are_counts(values: Floats) -> bool:
    """Some entry is too large for a probability, and none is a fraction of 1, as one beside a typing error would be."""
    return bool((values > 1).any() and ((values == 0) | (values >= 1)).all())


def _are_percentages(rows: Floats) -> bool:
    return bool(((rows >= 0) & (rows <= 100)).all() and (abs(rows.sum(1) / 100 - 1) <= ROW_TOLERANCE).all())


def _normalised(rows: Floats) -> Floats:
    """A row of zeros is a state of the parents that was never seen, and becomes uniform."""
    if not rows.any() or not np.isfinite(rows).all():
        return rows  # for the network to refuse
    largest = rows.max(1, keepdims=True)
    scaled = np.divide(rows, largest, out=np.ones_like(rows), where=largest > 0)
    return scaled / scaled.sum(1, keepdims=True)


def lines(model: Model) -> Iterator[str]:
    net = complete_network(model, "Hugin NET")
    spelled = spellings(net, _IDENTIFIER, r'[^"\\]+')
    yield "net\n{\n}"
    for name, states, note in spelled.values():
        yield f"node {name}\n{{"
        yield '  states = ("' + '" "'.join(states) + '");'
        if note:
            yield f'  {NOTE} = "{note}";'
        yield "}"
    for node in net.nodes:
        parents = " ".join(spelled[parent].name for parent in net.parents(node))
        yield f"potential ({spelled[node].name}{' | ' if parents else ''}{parents})\n{{"
        yield f"  data = {_nested(net.tables[node])};\n}}"


def _nested(table: Floats) -> str:
    groups = rows_of(table)
    for length in reversed(table.shape[:-1]):
        groups = [
            "(" + ")\n    (".join(groups[first : first + length]) + ")" for first in range(0, len(groups), length)
        ]
    return f"({groups[0]})"
