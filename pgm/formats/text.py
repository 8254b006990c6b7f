"""What the text formats share: decoding, numbers, and line numbers for errors."""

import re
from collections.abc import Iterator

import numpy as np

from pgm.errors import FormatError
from pgm.potentials.base import Floats

_PIECE = 1 << 20


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8 do no harm in a comment, so they are kept here and refused where a name has them."""
    text = data.decode("utf-8", "surrogateescape").removeprefix("\ufeff")
    if "\0" in text:
        raise FormatError("this is binary or UTF-16; save the file as UTF-8 text", line_at(text, text.index("\0")))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def first_word_at(text: str) -> int:
    return len(text) - len(text.lstrip())


def excerpt(text: str) -> str:
    """The start of some text, quoted for a message."""
    words = " ".join(text[:400].split())
    return repr(words if len(words) <= 40 else words[:40] + "...") if words else "nothing"


def pieces(text: str) -> Iterator[list[str]]:
    """The words of a text in batches, since a string per word takes ten times the memory of the file."""
    return (piece[0].split() for piece in re.finditer(rf"(?s).{{1,{_PIECE}}}\S*", text))


def numbers(text: str) -> Floats:
    """The numbers between white space."""
    try:
        if len(text) <= _PIECE:
            return np.array(text.split(), np.float64)
        return np.concatenate([np.array(words, np.float64) for words in pieces(text)])
    except ValueError:
        raise FormatError(f"expected a number, got {excerpt(first_non_number(text)[0])}") from None


def first_non_number(text: str) -> re.Match[str]:
    return next(word for word in re.finditer(r"\S+", text) if not is_number(word[0]))


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def rows_of(table: Floats, separator: str = " ") -> list[str]:
    """One string per row of the last axis, in the shortest digits that read back as the same numbers."""
    values = table.ravel().tolist()
    distinct = set(values)  # finding the digits is the slow part, and tables repeat their numbers
    digits = (
        dict(zip(distinct, map(repr, distinct), strict=True)).__getitem__ if 2 * len(distinct) < len(values) else repr
    )
    return list(map(separator.join, zip(*[map(digits, values)] * table.shape[-1], strict=True)))
