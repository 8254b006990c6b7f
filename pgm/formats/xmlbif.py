"""XMLBIF, version 0.3, as JavaBayes, Weka, pgmpy and aGrUM write it."""

from collections.abc import Iterator
from html import escape

from pgm.errors import FormatError
from pgm.formats.names import NOTE, NOTE_PROPERTY, spellings
from pgm.formats.network import complete_network
from pgm.formats.records import RecordReader
from pgm.formats.text import rows_of
from pgm.model.bayesnet import BayesNet
from pgm.model.snapshot import Model

_TRIMMED = r"\S(?:.*\S)?"


class _Reader(RecordReader):
    root, format_name = "BIF", "XMLBIF"
    _networks = 0

    def is_record(self, path: list[str], attributes: dict[str, str]) -> bool:
        if len(path) == 2 and path[1] == "NETWORK":
            self._networks += 1
            if self._networks > 1:
                raise FormatError("the file holds more than one <NETWORK>")
        if len(path) < 3:
            return False
        if path[2] == "PROBABILITY":
            raise FormatError("<PROBABILITY> is from XMLBIF before 0.3, whose tables have another order; save as 0.3")
        if path[2] not in ("VARIABLE", "DEFINITION"):
            return False
        if (kind := attributes.get("TYPE", "")).lower() in ("decision", "utility"):
            raise FormatError(f"a Bayesian network has no {kind} variables")
        return True

    def read(self) -> None:
        for record in self.visiting(sorted(self.records, key=lambda record: record.tag != "VARIABLE")):
            if record.tag == "VARIABLE":
                notes = [noted[1] for noted in map(NOTE_PROPERTY.fullmatch, record.all("PROPERTY")) if noted]
                self.declare(record.one("NAME"), record.all("OUTCOME"), notes[0] if notes else "")
            else:
                shape = self.family(child := record.one("FOR"), record.all("GIVEN"))
                self.table(child, shape, self.parsed(child, shape, record.one("TABLE").replace(",", " ")))


def parse(data: bytes) -> BayesNet:
    return _Reader(data).network()


def lines(model: Model) -> Iterator[str]:
    net = complete_network(model, "XMLBIF")
    spelled = spellings(net, _TRIMMED, _TRIMMED)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    names = {node: escape(own.name, quote=False) for node, own in spelled.items()}
    for node, (_, states, note) in spelled.items():
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{names[node]}</NAME>'
        yield from [f"  <OUTCOME>{escape(state, quote=False)}</OUTCOME>" for state in states]
        if note:
            yield f"  <PROPERTY>{NOTE} = {note}</PROPERTY>"
        yield "</VARIABLE>"
    for node in net.nodes:
        yield f"<DEFINITION>\n  <FOR>{names[node]}</FOR>"
        yield from [f"  <GIVEN>{names[parent]}</GIVEN>" for parent in net.parents(node)]
        yield "  <TABLE>\n    " + "\n    ".join(rows_of(net.tables[node])) + "\n  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"
