"""Packing work for other machines, and answering their requests for its images."""

import io
import secrets
from contextlib import closing, suppress
from functools import partial
from threading import Event, Lock, Thread
from typing import Any

import cloudpickle
from distributed import Client, Queue

from gmmex.formats.images import ImageSource
from gmmex.workflows.cache import DiskCache, feature_cache
from gmmex.workflows.cluster import worker
from gmmex_core.runtime.progress import Progress

_SERVERS = 4
_LOCK = type(Lock())


def _new_lock() -> Any:
    return Lock()


class _Packer(cloudpickle.Pickler):
    """A pickler that replaces this process's caches, locks and image readers with the worker's own."""

    channel: str
    sources: dict[str, ImageSource]

    def reducer_override(self, thing: Any) -> Any:
        """Say how to rebuild an object on a worker, if it cannot be copied there."""
        if isinstance(thing, ImageSource):
            self.sources[thing.key] = thing
            return ImageSource, (thing.key, partial(worker.fetch, self.channel, thing.key))
        if fresh := {DiskCache: feature_cache, Progress: Progress, _LOCK: _new_lock}.get(type(thing)):
            return fresh, ()
        return super().reducer_override(thing)


class TaskShipper:
    """Packs tasks for workers, and serves them the images that those tasks name.

    Workers can ask for no other image, and for none once this is closed.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._requests = Queue(f"gmmex-{secrets.token_hex(8)}", client)
        self._sources: dict[str, ImageSource] = {}
        self._closed = Event()
        for _ in range(_SERVERS):
            Thread(target=self._serve, name="gmmex-shipping", daemon=True).start()

    def pack(self, thing: object) -> bytes:
        """Pickle an object, and allow workers to fetch the images in it."""
        packer = _Packer(file := io.BytesIO())
        packer.channel = self._requests.name
        packer.sources = self._sources
        packer.dump(thing)
        return file.getvalue()

    def _serve(self) -> None:
        """Answer workers' requests for images until the shipper is closed."""
        with suppress(Exception):  # the connection has gone, which the job's own thread reports
            while not self._closed.is_set():
                with suppress(TimeoutError):
                    key, name = self._requests.get(1)
                    with closing(Queue(name, self._client)) as reply:
                        reply.put(self._answer(key))

    def _answer(self, key: str) -> bytes | str:
        """Return an image's bytes, or as text the reason why they cannot be read."""
        try:
            return self._sources[key].read()
        except Exception as error:  # a worker is waiting, whatever went wrong
            return str(error) or repr(error)

    def close(self) -> None:
        self._closed.set()
        self._requests.close()
