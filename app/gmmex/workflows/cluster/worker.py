"""What runs on a worker. It sees no project and no image file: it asks the client for an image's bytes."""

import pickle
import secrets
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

from distributed import Queue, get_worker

from gmmex_core.errors import Cancelled, GmmexError
from gmmex_core.runtime.parallel import ONE_OF_MANY, serial_blas

_function = lru_cache(2)(pickle.loads)  # what it works out on first use then serves its later tasks


def run(function: bytes, items: bytes) -> list[Any]:
    """Apply a pickled function to pickled items, on one thread, since Dask gives each core a task."""
    token = ONE_OF_MANY.set(True)
    try:
        with serial_blas():
            return list(map(_function(function), pickle.loads(items)))
    finally:
        ONE_OF_MANY.reset(token)


def fetch(channel: str, key: str) -> bytes:
    """Ask the client for an image's bytes, and wait for them. A reply that is text is the message of an error."""
    with closing(Queue(f"{channel}-{secrets.token_hex(8)}")) as reply, closing(Queue(channel)) as requests:
        requests.put([key, reply.name])
        answer = None
        worker = get_worker()
        while answer is None:
            if worker.state.tasks[worker.get_current_task()].state == "cancelled":  # the client has gone
                raise Cancelled
            with suppress(TimeoutError):
                answer = reply.get(0.5)
    if isinstance(answer, str):
        raise GmmexError(answer)
    return bytes(answer)
