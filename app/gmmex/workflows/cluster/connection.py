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

CONNECTING, DESERTED = 5, 60  # seconds to wait for the scheduler, and for a cluster that has no worker
_AHEAD = 3  # tasks for each thread


class _Cluster:
    def __init__(self, client: Client, shipping: TaskShipper) -> None:
        self._client, self._shipping = client, shipping
        self.threads = self._count_threads()

    def _count_threads(self) -> int:
        return sum(self._client.nthreads().values())

    def map(self, function: Callable[[T], R], items: Iterable[T], batch: int) -> Iterator[R]:
        # As a task, not as scattered data, which would be lost with the worker that held it.
        shared = self._client.submit(bytes, self._shipping.pack(function), pure=False)
        items, pending = iter(items), deque[Future]()
        while some := list(islice(items, batch)):
            pending.append(self._client.submit(worker.run, shared, self._shipping.pack(some), pure=False))
            while len(pending) >= _AHEAD * max(self.threads, 1):
                yield from self._result(pending.popleft())
        while pending:
            yield from self._result(pending.popleft())

    def _result(self, future: Future) -> Any:
        attended = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(1)
            if threads := self._count_threads():
                self.threads, attended = threads, time.monotonic()
            elif time.monotonic() - attended > DESERTED:
                raise GmmexError(f"The cluster has had no worker for {DESERTED} seconds.")
        return future.result()


def _check_versions(client: Client) -> None:
    def installed() -> str:  # sent whole, since the worker may lack this module
        return next((each.version for each in metadata.distributions(name="gmmex")), "no")

    for address, version in client.run(installed).items():
        if version != installed():
            raise GmmexError(f"The worker {address} has {version} gmmex, and needs {installed()}.")


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Within this, the calling thread's jobs run on the cluster of this scheduler."""
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # what matters of it is raised too
    try:
        get_address_host_port(address)
        client = Client(address, timeout=CONNECTING, set_as_default=False)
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
