"""Workers for many short rounds of tasks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pgm.support import check_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """Those of joblib's active backend, or by default threads that last as long as this does.

    joblib's own threads start afresh for each round and are polled every 10 ms, which is longer than a small update.
    """

    def __init__(self, n_jobs: int) -> None:
        check_jobs(n_jobs)
        self._n_jobs = n_jobs
        self._threads: ThreadPoolExecutor | None = None

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results, in order."""
        if self._n_jobs == 1 or len(items) == 1:
            return map(work, items)
        from joblib.parallel import Parallel, ThreadingBackend, delayed, get_active_backend

        if not isinstance(backend := get_active_backend(prefer="threads")[0], ThreadingBackend):
            return Parallel(self._n_jobs, return_as="generator")(map(delayed(work), items))
        self._threads = self._threads or ThreadPoolExecutor(backend.effective_n_jobs(self._n_jobs))
        return self._threads.map(work, items)
