"""What XMLBIF and XDSL share: XML read as a list of flat records, with their lines."""

from abc import abstractmethod
from dataclasses import dataclass
from xml.parsers import expat

from pgm.errors import FormatError
from pgm.formats.network import NetworkReader

_SUFFIXES = {"BIF": "xmlbif", "SMILE": "xdsl"}


@dataclass(slots=True)
class Record:
    """An element with the text of its children by tag. A child's `id` stands in for text that it lacks."""

    tag: str
    id: str
    place: int  # its line
    children: dict[str, list[str]]

    def all(self, tag: str) -> list[str]:
        return self.children.get(tag, [])

    def one(self, tag: str) -> str:
        if len(texts := self.children.get(tag, [])) != 1:
            raise FormatError(f"expected one <{tag}> in this <{self.tag}>, got {len(texts)}")
        return texts[0]


class RecordReader(NetworkReader):
    """Uses expat itself, because ElementTree gives no lines and expands entities. Tags are taken in upper case."""

    root: str
    format_name: str

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.records: list[Record] = []
        self._record: Record | None = None
        self._path: list[str] = []
        self._text: list[str] = []
        self._id = ""
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        try:
            parser.Parse(data, True)
        except FormatError as error:
            raise FormatError(error.cause, error.line) from None
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are for unknown encodings
            raise FormatError(f"malformed XML: {str(error).partition(': line')[0]}", parser.ErrorLineNumber) from None

    @abstractmethod
    def is_record(self, path: list[str], attributes: dict[str, str]) -> bool:
        """Sees each element down to the root's grandchildren, which alone may be records, and may refuse it."""

    def _refuse_entity(self, name: str, *_: object) -> None:
        cause = f"the entity {name!r} is not expanded: {self.format_name} needs none, and they can grow without bound"
        raise FormatError(cause, self._parser.CurrentLineNumber)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._path.append(name.upper())
        self._text.clear()
        self._id = attributes.get("id", "")
        if (depth := len(self._path)) <= 3:
            line = self._parser.CurrentLineNumber
            try:
                self._open(name, attributes, line)
            except FormatError as error:
                raise FormatError(error.cause, line) from None
        elif depth > 4 and self._record:
            raise FormatError(f"expected text, got <{name}>", self._parser.CurrentLineNumber)

    def _open(self, name: str, attributes: dict[str, str], line: int) -> None:
        tag, self._record = self._path[-1], None
        if self._path[0] != self.root:
            advice = f"; name the file .{_SUFFIXES[tag]}" if tag in _SUFFIXES else ""
            raise FormatError(f"expected {self.format_name}, whose root is <{self.root}>, got <{name}>{advice}")
        if self.is_record(self._path, attributes and {key.upper(): value for key, value in attributes.items()}):
            self._record = Record(tag, self._id, line, {})
            self.records.append(self._record)

    def _end(self, name: str) -> None:
        tag = self._path.pop()
        if self._record and len(self._path) == 3:
            self._record.children.setdefault(tag, []).append("".join(self._text).strip() or self._id)
