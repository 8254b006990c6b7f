"""Spreading work over the machine's cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from pgm.errors import ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

_most_threads: ContextVar[int | None] = ContextVar("most_threads", default=None)


def check_jobs(n_jobs: object, error: type[Exception] = ModelError) -> None:
    """Raise `error` unless this is a number of workers as joblib counts them."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs:
        raise error(f"n_jobs must be a number of workers, or -1 for one a core, got {n_jobs!r}")


@cache
def cores() -> int:
    """How many this process may use."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """Holds BLAS to one thread for a block. Its idle threads would spin, and take the cores from the caller's."""
    return _libraries().limit(limits=1, user_api="blas")


@contextmanager
def threads_limited_to(count: int) -> Iterator[None]:
    """Holds `in_threads` to this many for a block, as in a worker with a part of the machine. No result changes."""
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


def beside(work: Callable[[], Result], other: Callable[[], Other]) -> tuple[Result, Other]:
    """The results of both. `other` runs on a second thread, and fills the time in which `work` uses only one."""
    if (_most_threads.get() or cores()) == 1:
        return work(), other()
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(other)
        return work(), pending.result()


def over_slices(work: Callable[[slice], Result], count: int, most_at_once: int = 64) -> list[Result]:
    """`in_threads` on slices that cover `count` rows."""
    step = max(1, min(most_at_once, -(-count // (2 * cores()))))
    return in_threads(work, (slice(start, start + step) for start in range(0, count, step)))
