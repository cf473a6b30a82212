"""A Dask cluster in the form that the engine asks for. Every task can be run again, so a worker may be lost."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from importlib import metadata
from itertools import islice
from typing import Any, TypeVar

import dask
from distributed import Client, Future, KilledWorker
from distributed.comm import get_address_host_port

from gmmex.workflows.cluster import worker
from gmmex.workflows.cluster.shipping import TaskShipper
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.parallel import CLUSTER

T = TypeVar("T")
R = TypeVar("R")

SCHEDULER_TIMEOUT = 5  # seconds
NO_WORKER_TIMEOUT = 60  # seconds
_TASKS_PER_THREAD = 3  # submitted ahead of their results


class _Cluster:
    """A connection to a Dask cluster, which maps functions over items for the engine."""

    def __init__(self, client: Client, shipping: TaskShipper) -> None:
        self._client = client
        self._shipping = shipping
        self.threads = self._count_threads()

    def _count_threads(self) -> int:
        return sum(self._client.nthreads().values())

    def map(self, function: Callable[[T], R], items: Iterable[T], batch: int) -> Iterator[R]:
        """Yield a function's result for each item, in order. The items are sent `batch` to a task."""
        # As a task, not as scattered data, which would be lost with the worker that held it.
        shared = self._client.submit(bytes, self._shipping.pack(function), pure=False)
        items = iter(items)
        pending = deque[Future]()
        while some := list(islice(items, batch)):
            pending.append(self._client.submit(worker.run, shared, self._shipping.pack(some), pure=False))
            while len(pending) >= _TASKS_PER_THREAD * max(self.threads, 1):
                yield from self._result(pending.popleft())
        while pending:
            yield from self._result(pending.popleft())

    def _result(self, future: Future) -> Any:
        """Wait for a task's result. Raises `GmmexError` if the cluster goes without a worker for too long."""
        last_seen_worker = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(1)
            if threads := self._count_threads():
                self.threads = threads
                last_seen_worker = time.monotonic()
            elif time.monotonic() - last_seen_worker > NO_WORKER_TIMEOUT:
                raise GmmexError(f"The cluster has had no worker for {NO_WORKER_TIMEOUT} seconds.")
        return future.result()


def _check_versions(client: Client) -> None:
    """Raise `GmmexError` unless every worker has this version of gmmex."""

    def installed() -> str:  # sent whole, since the worker may lack this module
        return next((distribution.version for distribution in metadata.distributions(name="gmmex")), "no")

    for address, version in client.run(installed).items():
        if version != installed():
            raise GmmexError(f"The worker {address} has {version} gmmex, and needs {installed()}.")


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Run the calling thread's jobs on the cluster of this scheduler, until the block ends."""
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # what matters of it is raised too
    try:
        get_address_host_port(address)
        client = Client(address, timeout=SCHEDULER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, NotImplementedError):
        raise GmmexError(f"No Dask scheduler answers at {address}. An address is like tcp://host:8786.") from None
    quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    with client, quiet, closing(TaskShipper(client)) as shipping:
        _check_versions(client)
        token = CLUSTER.set(_Cluster(client, shipping))
        try:
            yield
        except KilledWorker:
            raise GmmexError("One task killed several workers in turn. They may need more memory.") from None
        except (CancelledError, OSError, RuntimeError) as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise GmmexError(f"The connection to {address} was lost.") from None
            raise
        finally:
            CLUSTER.reset(token)
