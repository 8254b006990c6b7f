"""Breadth-first search on graphs small enough for Python objects."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import TypeVar

Place = TypeVar("Place", bound=Hashable)


def neighbours_in(nodes: Iterable[Place], edges: Iterable[tuple[Place, Place]]) -> dict[Place, list[Place]]:
    neighbours: dict[Place, list[Place]] = {node: [] for node in nodes}
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    return neighbours


def reached(
    starts: Iterable[Place], moves: Callable[[Place], Iterable[Place]], goals: Container[Place] = ()
) -> dict[Place, Place]:
    """Every place in reach, nearest first, with the one from which it was found. A start is found from itself.

    The search ends with the first move to one of the `goals`.
    """
    found = {start: start for start in starts}
    waiting = deque(found)
    while waiting:
        for place in moves(here := waiting.popleft()):
            if place not in found:
                found[place] = here
                if place in goals:
                    return found
                waiting.append(place)
    return found


def path_to(place: Place, found: Mapping[Place, Place]) -> list[Place]:
    """A shortest path from a start of `reached`."""
    path = [place]
    while found[path[-1]] != path[-1]:
        path.append(found[path[-1]])
    return path[::-1]


def parts_of(starts: Iterable[Place], neighbours: Mapping[Place, list[Place]]) -> list[dict[Place, Place]]:
    """Each connected part, as `reached` from the first of `starts` that lies in it."""
    parts, seen = [], set[Place]()
    for start in starts:
        if start not in seen:
            parts.append(reached([start], neighbours.__getitem__))
            seen.update(parts[-1])
    return parts
