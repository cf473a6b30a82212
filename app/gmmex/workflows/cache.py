"""Features on disk, outside the project. Any of it may be deleted at any time."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
import platformdirs

from gmmex_core.atomic import replacing
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError

_VERSION = 1  # of the features and their layout
_DEFAULT_MEGABYTES = 4096
_SUFFIX = ".hog"


class DiskCache:
    """A file for each region of each image. Past the cap, those that have gone unused longest are deleted."""

    def __init__(self, folder: Path, cap: int) -> None:
        self._folder, self._cap = folder, cap
        self._lock = Lock()
        self._used: int | None = None  # bytes; counted at the first write

    def read(self, name: str, count: int) -> np.ndarray | None:
        path, data = f"{self._folder}{os.sep}{name}{_SUFFIX}", np.empty(count, np.uint8)
        with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123 (a Path would double the time)
            if file.readinto(data.data) == count:
                os.utime(path)
                return data
        return None

    def write(self, name: str, data: np.ndarray) -> None:
        if data.nbytes > self._cap / 4:
            return
        with suppress(OSError):  # a full or read-only disk only makes gmmex slower
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._lock:
                if self._used is None or self._used + data.nbytes > self._cap:
                    self._used = self._trim(self._cap - data.nbytes)
                self._used += data.nbytes
            with replacing(self._folder / f"{name}{_SUFFIX}", durable=False) as draft:
                draft.write_bytes(data.data)

    def _trim(self, room: int) -> int:
        """If the files exceed `room`, cut them to three quarters of it. Returns the size that is left."""
        files = []
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):
                if entry.name.endswith((_SUFFIX, ".partial")):
                    files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        used = sum(size for _, size, _ in files)
        if used > room:
            for _, size, path in sorted(files):
                if used <= 0.75 * room:
                    break
                Path(path).unlink(missing_ok=True)
                used -= size
        return used


@dataclass(frozen=True)
class ImageCache:
    """One image's share of a disk cache, in the form that the engine asks for."""

    disk: DiskCache
    digest: str

    def _name(self, region: Box) -> str:
        return hashlib.sha1(f"{_VERSION} {self.digest} {[*map(float, region)]}".encode()).hexdigest()

    def read(self, region: Box, count: int) -> np.ndarray | None:
        return self.disk.read(self._name(region), count)

    def write(self, region: Box, data: np.ndarray) -> None:
        self.disk.write(self._name(region), data)


_shared = cache(DiskCache)


def feature_cache() -> DiskCache:
    """The cache that GMMEX_CACHE_DIR and GMMEX_CACHE_MB describe."""
    folder = Path(os.environ.get("GMMEX_CACHE_DIR") or platformdirs.user_cache_dir("gmmex"))
    megabytes = os.environ.get("GMMEX_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise GmmexError(f"GMMEX_CACHE_MB must be a whole number of megabytes, not '{megabytes}'.")
    return _shared(folder / "features", int(megabytes) << 20)
