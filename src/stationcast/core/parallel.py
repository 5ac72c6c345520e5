"""Independent pieces of work on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Lock
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_JOBS: ContextVar[int | None] = ContextVar("jobs", default=None)


class _OneBlasThread:
    """Holds NumPy's BLAS to one thread while any run is under way, on whichever thread.

    Our matrices are small and the cores are shared out over stations, so its own threads would only spin.
    """

    def __init__(self) -> None:
        self._lock, self._runs, self._undo = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._runs += 1
            if self._runs == 1 and os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                from threadpoolctl import threadpool_limits

                self._undo.enter_context(threadpool_limits(1, "blas"))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._undo.close()


_ONE_BLAS_THREAD = _OneBlasThread()


@contextmanager
def limit_jobs(jobs: int | None) -> Iterator[None]:
    """Let `pmap` use at most this many cores inside the block. None keeps the limit as it is."""
    token = _JOBS.set(jobs or _JOBS.get())
    try:
        with _ONE_BLAS_THREAD:
            yield
    finally:
        _JOBS.reset(token)


def cores() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _JOBS.get() or available or 1


def pmap(work: Callable[[Item], Result], items: Sequence[Item], *, threads: bool = False) -> Iterator[Result]:
    """`map` in order, on worker processes, or on threads for work that releases the GIL.

    Inside a worker it runs serially, so nested calls do not oversubscribe the cores. The processes are
    started afresh, because forking after JAX or deltalake has started can hang, and are then reused.
    """
    if min(cores(), len(items)) <= 1:
        yield from map(work, items)
    elif threads:
        pool = ThreadPoolExecutor(cores())
        try:
            yield from pool.map(partial(_alone, work), items)
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        from joblib import Parallel, delayed

        run = Parallel(cores(), backend="loky", return_as="generator", max_nbytes=None)
        yield from run(delayed(_alone)(work, item) for item in items)


def _alone(work: Callable[[Item], Result], item: Item) -> Result:
    with limit_jobs(1):
        return work(item)
