"""The syntax that BIF, NET and DNE share: blocks in braces, statements that end in ";", strings and comments."""

import re
from collections.abc import Iterator
from itertools import islice

from pgm.errors import FormatError
from pgm.formats.network import NetworkReader
from pgm.formats.text import excerpt, first_word_at, line_at

Block = tuple[str, str, str, int, int]  # the keyword, the rest of the head, the body, its own place and the body's
_BETWEEN = r"[\s;]*+"
_ENTRY = re.compile(r"[^\s(),]+")


def opening_of(keywords: str) -> re.Pattern[str]:
    """What lies between two blocks, and the next one's head up to its brace, if it starts with one of the keywords."""
    return re.compile(rf"{_BETWEEN}(?:({keywords})\b([^{{}};]*+)\{{)?")


class BlockReader(NetworkReader):
    """Drops the comments, and replaces each string by its number, as in `"3"`. Lines keep their numbers.

    Punctuation is then always syntax, so that `str.split` can do the parsing.
    """

    def __init__(self, text: str, strings_and_comments: re.Pattern[str] | None) -> None:
        super().__init__()
        self.strings: dict[str, str] = {}
        self.text = strings_and_comments.sub(self._mask, text) if strings_and_comments else text

    def line_of(self, place: int) -> int:
        return line_at(self.text, place)

    def unwrap(self, head: re.Pattern[str]) -> None:
        """If the text starts with `head`, which opens a block around all the others, blank it and its closing brace."""
        if opening := head.match(self.text):
            inside, brace, rest = self.text[opening.end() :].rpartition("}")
            if not brace or rest.replace(";", "").strip() or inside.count("{") > inside.count("}"):
                self.place = first_word_at(self.text)
                raise FormatError("expected this block's closing brace at the end of the file")
            self.text = re.sub(".", " ", opening[0]) + inside

    def entry_place(self, start: int, number: int) -> int:
        """Where an entry is, in the bracketed list that follows `start`."""
        return next((entry.start() for entry in islice(_ENTRY.finditer(self.text, start), number, None)), start)

    def blocks(self, opening: re.Pattern[str], expected: str, nested: bool = False) -> list[Block]:
        """With `nested`, a body may hold one more level of braces. Equal bodies are one string."""
        text, blocks, bodies = self.text, list[Block](), dict[str, str]()
        find = text.find  # many times faster than a pattern that looks for both braces
        place = first_word_at(text)
        head = None if text.startswith(";", place) else opening.match(text)
        while head:
            keyword, title = head.groups()
            if keyword is None:
                place = head.end()
                break
            inner = start = head.end()
            place, end = head.start(1), find("}", start)
            while end >= 0 and (inner := find("{", inner, end)) >= 0:
                inner, end = end, find("}", end + 1) if nested and find("{", inner + 1, end) < 0 else -1
            if end < 0:
                break
            blocks.append((keyword, title, bodies.setdefault(body := text[start:end], body), place, start))
            head = opening.match(text, end + 1)
        if place < len(text):
            self.place = place
            raise FormatError(f"expected {expected}, got {self.excerpt(text[place:])}")
        return blocks

    def statements(self, block: Block) -> Iterator[str]:
        _, _, body, place, start = block
        for piece in body.split(";"):
            if statement := piece.lstrip():
                self.place = start + len(piece) - len(statement)
                yield statement.rstrip()
            start += len(piece) + 1
        self.place = place

    def unmasked(self, words: list[str]) -> list[str]:
        return list(map(self.strings.get, words, words)) if self.strings else words

    def excerpt(self, text: str) -> str:
        return excerpt(re.sub(r'"\d+"', lambda token: f'"{self.strings.get(token[0], "")}"', text[:400]))

    def _mask(self, match: re.Match[str]) -> str:
        found = match[0]
        if found in ('"', "/*"):
            raise FormatError(f"this {found} is never closed", line_at(match.string, match.start()))
        token = ""
        if found[0] not in "/%":
            token = f'"{len(self.strings)}"'
            self.strings[token] = found[1:-1] if found[0] == '"' else found
        return f" {token} " + "\n" * found.count("\n") if "\n" in found else f" {token} "
