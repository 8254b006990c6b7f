"""Parts of a recording, named by their times."""

import math
import re
from collections.abc import Iterable
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np

from speech.errors import AudioError, OptionError

Time: TypeAlias = str | float
Segment: TypeAlias = tuple[Time, Time]

CLOCK = re.compile(r"(\d+:([0-5]?\d:)?(?=[0-5]?\d(\.|$)))?\d+(\.\d+)?")
END_TOLERANCE = 1.0  # seconds; players round the length that they show


def seconds(time: Time) -> float:
    """Seconds from a number, or from text such as "65", "1:05.5" or "1:00:05"."""
    if isinstance(time, str) and CLOCK.fullmatch(time.strip()):
        return sum(float(part) * 60**place for place, part in enumerate(reversed(time.split(":"))))
    if isinstance(time, Real) and 0 <= float(time) < float("inf"):
        return float(time)
    raise OptionError(f"cannot read the time {time!r}; give seconds, or text such as 1:05 or 1:00:05.5")


def clock(time: float) -> str:
    minutes, hundredths = divmod(round(time * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


class Span(NamedTuple):
    start: float = 0.0
    end: float = math.inf

    @classmethod
    def between(cls, start: Time | None, end: Time | None, label: str) -> "Span":
        span = cls(0.0 if start is None else seconds(start), math.inf if end is None else seconds(end))
        if span.end <= span.start:
            raise OptionError(f"{span} of {label} is empty; its end must come after its start")
        return span

    def __str__(self) -> str:
        return f"segment {clock(self.start)}-{'end' if self.end == math.inf else clock(self.end)}"

    def part_of(self, piece: np.ndarray, position: int, rate: int) -> np.ndarray:
        """What lies within this span of a piece that begins at sample `position`."""
        first, last = np.clip(np.round([self.start * rate, self.end * rate]) - position, 0, len(piece)).astype(int)
        return piece[first:last]

    def check_within(self, length: float, label: str) -> None:
        if self.start >= length or length + END_TOLERANCE < self.end < math.inf:
            raise AudioError(f"{self} lies outside {label}; choose times up to {clock(length)}")


def is_segment(given: object) -> bool:
    """Whether this is two times, and not two files or samples."""
    times = given if isinstance(given, tuple | list) and len(given) == 2 else [None]
    return all(isinstance(own, Real) or (isinstance(own, str) and CLOCK.fullmatch(own.strip())) for own in times)


def spans_of(segments: Iterable[Segment], label: str) -> list[Span]:
    pairs = list(segments) if isinstance(segments, Iterable) else []
    if not pairs or any(isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2 for pair in pairs):
        raise OptionError(f'segments must be a list of (start, end), such as [("0:10", "1:05")], got {segments!r}')
    return [Span.between(seconds(start), seconds(end), label) for start, end in pairs]
