"""Spreading work over the machine's cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, from several threads. It should release the GIL."""
    with ThreadPoolExecutor(_cores()) as pool:
        return list(pool.map(work, items))


def over_slices(work: Callable[[slice], Result], count: int, most_at_once: int = 64) -> list[Result]:
    """`in_threads` on slices that cover `count` frames or bins."""
    step = max(1, min(most_at_once, -(-count // (2 * _cores()))))
    return in_threads(work, (slice(start, start + step) for start in range(0, count, step)))
