"""Spreading work over the machine's cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_most_threads: ContextVar[int | None] = ContextVar("most_threads", default=None)


@cache
def cores() -> int:
    import joblib

    return int(joblib.cpu_count())


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """BLAS's idle threads spin, and take the cores from ours."""
    return _libraries().limit(limits=1, user_api="blas")


@contextmanager
def threads_limited_to(count: int) -> Iterator[None]:
    """For a worker that has only a part of the machine. The work is cut up as before, so no result changes."""
    token = _most_threads.set(count)
    try:
        yield
    finally:
        _most_threads.reset(token)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, from several threads. It should release the GIL."""
    if (threads := _most_threads.get() or cores()) == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def over_slices(work: Callable[[slice], Result], count: int, most_at_once: int = 64) -> list[Result]:
    """`in_threads` on slices that cover `count` frames or bins."""
    step = max(1, min(most_at_once, -(-count // (2 * cores()))))
    return in_threads(work, (slice(start, start + step) for start in range(0, count, step)))
