"""The one place where cores are budgeted.

Compiled kernels are single-threaded and release the GIL. `thread_map` spreads them over the cores and
holds BLAS to one thread meanwhile, so that the two do not multiply. `distributed_map` sends work to a cluster
instead, if one is in use.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Protocol, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_QUICK = 0.0003  # seconds for a piece of work, below which threads only slow each other
_IMAGES_IN_A_TASK = 8

# The state of `serial_blas`.
_lock = Lock()
_limit = ExitStack()
_holders = 0


class ComputeCluster(Protocol):
    """Worker processes, perhaps on other machines, to which work can be sent."""

    @property
    def threads(self) -> int:
        """The number of threads of all the workers together."""

    def map(self, function: Callable[[T], R], items: Iterable[T], batch: int) -> Iterator[R]:
        """Yield the function's result for each item, in order, with `batch` items in a task."""


CLUSTER: ContextVar[ComputeCluster | None] = ContextVar("cluster", default=None)
# True on a thread that is one of several that fill the cores already. `thread_map` starts no more from there.
ONE_OF_MANY = ContextVar("one of many", default=False)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy and Numba share a BLAS of their own, which must be loaded first)

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last holder to leave lifts it."""
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()


def serialised_while_quick(function: Callable[[T], R], pieces: int) -> Callable[[T], R]:
    """Wrap a function so that one thread at a time runs it, for as long as each of a call's `pieces` is very quick.

    Such work is mostly Python between short kernels, and passing the GIL to and fro would triple its time.
    """
    lock = Lock()
    quick = True

    def run(item: T) -> R:
        nonlocal quick
        with lock if quick else nullcontext():
            started = time.thread_time()
            result = function(item)
            quick = time.thread_time() - started < pieces * _QUICK
        return result

    return run


def thread_map(function: Callable[[T], R], items: Iterable[T], *, uses_blas: bool = True) -> Iterator[R]:
    """Yield the function's result for each item, in order, using every core. Only a few are computed ahead."""
    with ExitStack() as stack:
        if uses_blas:
            stack.enter_context(serial_blas())
        if ONE_OF_MANY.get() or (isinstance(items, Sized) and len(items) == 1):
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(CORES, "gmmex", ONE_OF_MANY.set, (True,))
        stack.callback(pool.shutdown, cancel_futures=True)
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * CORES:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def distributed_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map as `thread_map` does, or on the cluster if one is in use. The function must act only through its result."""
    cluster = CLUSTER.get()
    return cluster.map(function, items, _IMAGES_IN_A_TASK) if cluster else thread_map(function, items)
