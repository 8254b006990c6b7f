"""GeNIe's XDSL, for discrete chance nodes, as GeNIe, SMILE, pgmpy and aGrUM write it."""

import re

import numpy as np

from pgm.errors import FormatError
from pgm.formats.network import Shape
from pgm.formats.records import Record, RecordReader
from pgm.formats.text import numbers
from pgm.model.bayesnet import BayesNet
from pgm.potentials.base import Floats
from pgm.potentials.stored import ROW_TOLERANCE

_KINDS = {"MAU": "utility", "EQUATION": "continuous (equation)"}
_AGRUM = re.compile(r"aGrUM (\d{1,9})\.(\d{1,9})")
_LAST_KNOWN_AGRUM = (3, 3)  # up to which it has the first parent fastest, where GeNIe has the last


class _Reader(RecordReader):
    root, format_name = "SMILE", "XDSL"
    agrum_version: tuple[int, ...] = ()

    def is_record(self, path: list[str], attributes: dict[str, str]) -> bool:
        if path[1:] == ["DYNAMIC"] or "DYNAMIC" in attributes:
            raise FormatError("a dynamic network is not read; unroll it in GeNIe first")
        if path[1:] == ["EXTENSIONS", "GENIE"] and (agrum := _AGRUM.match(attributes.get("APP", ""))):
            self.agrum_version = tuple(map(int, agrum.groups()))
        if path[1:-1] != ["NODES"]:
            return False
        if path[2] not in ("CPT", "DETERMINISTIC", "NOISYMAX"):
            name, kind = attributes.get("ID"), _KINDS.get(path[2], path[2].lower())
            raise FormatError(f"{name!r} is a {kind} node; only cpt, deterministic and noisymax nodes are read")
        return True

    def read(self) -> None:
        for node in self.visiting(self.records):
            self.declare(node.id, [state or str(number) for number, state in enumerate(node.all("STATE"))])
        # All shapes come first: a noisy-MAX node makes a huge table out of a few bytes.
        shapes = [self.family(node.id, " ".join(node.all("PARENTS")).split()) for node in self.visiting(self.records)]
        for node, shape in zip(self.visiting(self.records), shapes, strict=True):
            if node.tag == "DETERMINISTIC":
                self.outcomes(node.id, shape, self._resulting_states(node))
            elif node.tag == "NOISYMAX":
                self.table(node.id, shape, _noisy_max(node, shape))
            else:
                self.table(node.id, shape, self._probabilities(node, shape))

    def _probabilities(self, node: Record, shape: Shape) -> Floats:
        table = self.parsed(node.id, shape, node.one("PROBABILITIES"))
        if self.agrum_version > _LAST_KNOWN_AGRUM and table.ndim > 2:
            cause = "the order of this aGrUM version's tables is not known"
            raise FormatError(f"{cause}; save the network from pyAgrum as BIF")
        return (
            table.reshape(-1, shape[-1]).reshape(shape, order="F") if self.agrum_version and table.ndim > 2 else table
        )

    def _resulting_states(self, node: Record) -> list[int]:
        positions = {state: number for number, state in enumerate(node.all("STATE"))}
        try:
            return [positions[state] for state in node.one("RESULTINGSTATES").split()]
        except KeyError as missing:
            raise self.no_state(node.id, repr(missing.args[0])) from None


def parse(data: bytes) -> BayesNet:
    return _Reader(data).network()


def _noisy_max(node: Record, shape: Shape) -> Floats:
    """Each parent, and a leak, draws a state of the child, which takes the earliest of them in its list.

    The parameters have a row for each state of each parent, in the order that `strengths` lists, and one for the leak.
    """
    *counts, width = shape
    rows = _Reader.shaped(node.id, [sum(counts) + 1, width], numbers(node.one("PARAMETERS")))
    if not (((rows >= 0) & (rows <= 1)).all() and (abs(rows.sum(1) - 1) <= ROW_TOLERANCE).all()):
        raise FormatError(f"expected the parameters of {node.id!r} in rows of probabilities that sum to 1")
    *causes, leak = np.split((rows / rows.sum(1, keepdims=True))[:, ::-1].cumsum(1), np.cumsum(counts, dtype=int))
    *orders, spare = np.split(numbers(" ".join(node.all("STRENGTHS"))), np.cumsum(counts, dtype=int))
    at_most = leak[0]
    for order, cause in zip(orders, causes, strict=True):
        if len(spare) or sorted(order) != list(range(len(cause))):
            raise FormatError(f"expected the strengths of {node.id!r} to list each state of each parent once")
        if cause[-1, 0] != 1:
            raise FormatError(f"expected the weakest state of each parent to leave {node.id!r} in its last state")
        at_most = at_most[..., None, :] * cause[order.argsort()]
    return np.diff(at_most, prepend=0)[..., ::-1]
