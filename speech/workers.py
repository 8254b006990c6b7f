"""Spreading tasks over joblib's workers. No back end is named, so `joblib.parallel_config` can choose Dask."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from speech.errors import OptionError
from speech.progress import progress_bar
from speech.threads import cores, serial_blas, threads_limited_to

Result = TypeVar("Result")


def check_jobs(n_jobs: object) -> None:
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or not n_jobs:
        raise OptionError(f"n_jobs must be a number of workers, or -1 for one a core, got {n_jobs!r}")


def anchored(item: Any) -> Any:
    """A path as absolute, and anything else as it is. A worker stays in the folder in which it started."""
    return Path(item).absolute() if isinstance(item, str | os.PathLike) else item


def spread(
    work: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int,
    title: str,
    progress: bool,
    unit: str = "mixtures",
    prefer: str | None = None,
) -> list[Result]:
    """`work(*task)` for each task, in order. The workers divide the cores among them."""
    from joblib import Parallel, delayed, effective_n_jobs

    workers = max(min(effective_n_jobs(n_jobs), len(tasks)), 1)
    calls = (delayed(_run)(work, task, max(cores() // workers, 1)) for task in tasks)
    with serial_blas():
        results = Parallel(workers, prefer=prefer, return_as="generator")(calls)
        return list(progress_bar(results, title, unit, progress, total=len(tasks)))


def _run(work: Callable[..., Result], task: tuple[Any, ...], threads: int) -> Result:
    with threads_limited_to(threads):
        return work(*task)
