"""Features on disk, outside the project. Any of it may be deleted at any time.

A search reads a collection from end to end. If the collection is larger than the cache, making room for each new
entry by deleting the least recently used one would delete everything just before it is needed. So a full cache takes
a new entry only in place of entries that are plainly out of use:

- those that have not been read while the new entry was missed three times. Whatever order a collection is searched
  in, a whole pass lies between the first and the third miss, so a collection never displaces itself;
- those that have not been read for a day.

All of this is recorded in the times of files, so that processes which share the folder need no lock.
"""

import hashlib
import heapq
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import CacheKey
from gmmex_core.runtime.atomic_files import replacing
from gmmex_core.runtime.cache_folder import cache_folder

_VERSION = 2  # of the features, their layout, and the pixels that image files decode to
_DEFAULT_MEGABYTES = 4096
_SUFFIX = ".hog"
_MISS_SUFFIX = ".miss"
_SECOND = 1_000_000_000  # times are in nanoseconds
_DAY = 24 * 3600 * _SECOND


class DiskCache:
    """Arrays of bytes by name, in a folder that holds at most `cap` bytes.

    An entry is a file whose modification time is its last use. An entry that there was no room for has an empty
    file, whose modification and access times are its last two misses.
    """

    def __init__(self, folder: Path, cap: int) -> None:
        self._folder = folder
        self.cap = cap
        self._lock = threading.Lock()
        self._inventory: _Inventory | None = None
        # Several models may ask for one entry in a row. That should be one miss, and be computed once.
        self._last_refused = _LastRefused()

    def read(self, name: str, count: int) -> np.ndarray | None:
        """Return the first `count` bytes of an entry, or None unless that many are kept."""
        refused = self._last_refused
        if refused.name == name and len(refused.data) >= count:
            return refused.data[:count]
        path = f"{self._folder}{os.sep}{name}{_SUFFIX}"
        data = np.empty(count, np.uint8)
        with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123 (a Path would double the time)
            if file.readinto(data.data) == count:
                _mark_used(path)
                return data
        return None

    def write(self, name: str, data: np.ndarray) -> None:
        """Offer an entry that was missed. It is kept if there is room, or if room can be made."""
        if data.nbytes > self.cap:
            return
        path = self._folder / f"{name}{_SUFFIX}"
        with suppress(OSError):  # a full or read-only disk only makes gmmex slower
            self._folder.mkdir(parents=True, exist_ok=True)
            if self._reserve(path, data.nbytes):
                with replacing(path, durable=False) as draft:
                    draft.write_bytes(data.data)
                _mark_used(str(path))
            else:
                self._last_refused.name = name
                self._last_refused.data = data

    def _reserve(self, path: Path, size: int) -> bool:
        """Set room aside for an entry, or else record that it was missed."""
        miss_file = path.with_suffix(_MISS_SUFFIX)
        with self._lock:
            if self._inventory is None or self._inventory.is_out_of_date():
                self._inventory = _Inventory(self._folder, self.cap)
            miss_before_last, last_miss = _last_two_misses(miss_file)
            unused_since = max(miss_before_last, time.time_ns() - _DAY)
            if self._inventory.make_room(str(path), size, unused_since):
                miss_file.unlink(missing_ok=True)
                return True
            miss_file.touch()
            os.utime(miss_file, ns=(last_miss, time.time_ns()))
            return False


class _LastRefused(threading.local):
    """The last entry that a thread offered and that there was no room for."""

    name = ""
    data = np.empty(0, np.uint8)


class _Inventory:
    """What a cache's folder held when it was listed, with the changes that this process has made since."""

    def __init__(self, folder: Path, cap: int) -> None:
        started = time.time_ns()
        self._cap = cap
        self._sizes: dict[str, int] = {}  # by path
        self._by_last_use: list[tuple[int, str]] = []  # a heap. An entry may have been used again since.
        with os.scandir(folder) as files:
            for file in files:
                with suppress(OSError):  # another process has deleted it
                    self._add_listed(file, started)
        heapq.heapify(self._by_last_use)
        self._used = sum(self._sizes.values())
        self._written = 0
        # Listing a large folder is slow, and should take no more than a fiftieth of the time.
        self._expiry = started + max(_SECOND, 50 * (time.time_ns() - started))

    def _add_listed(self, file: os.DirEntry[str], now: int) -> None:
        """Count a file that was found in the folder, or delete it if it records a miss of over a day ago."""
        if file.name.endswith((_SUFFIX, ".partial")):
            status = file.stat()
            self._sizes[file.path] = status.st_size
            self._by_last_use.append((status.st_mtime_ns, file.path))
        elif file.name.endswith(_MISS_SUFFIX) and file.stat().st_mtime_ns < now - _DAY:
            Path(file.path).unlink()

    def is_out_of_date(self) -> bool:
        """Return whether to list the folder again.

        Other processes write to it too, so this bounds the excess over the cap.
        """
        return self._written > self._cap / 16 or time.time_ns() > self._expiry

    def make_room(self, path: str, size: int, unused_since: int) -> bool:
        """Count a new or larger entry if it fits, deleting entries last used before `unused_since` as needed."""
        while self._used - self._sizes.get(path, 0) + size > self._cap:
            if not self._by_last_use or self._by_last_use[0][0] >= unused_since:
                return False
            self._delete_oldest(unused_since)
        self._used += size - self._sizes.get(path, 0)
        self._written += size
        self._sizes[path] = size
        heapq.heappush(self._by_last_use, (time.time_ns(), path))
        return True

    def _delete_oldest(self, unused_since: int) -> None:
        """Delete the entry at the top of the heap, unless it turns out to have been used since the listing."""
        _, path = heapq.heappop(self._by_last_use)
        with suppress(FileNotFoundError):
            last_use = Path(path).stat().st_mtime_ns
            if last_use >= unused_since:
                heapq.heappush(self._by_last_use, (last_use, path))
                return
            Path(path).unlink()
        self._used -= self._sizes.pop(path, 0)


def _mark_used(path: str) -> None:
    """Set a file's times from the clock that misses are timed by, which is finer than the file system's own."""
    now = time.time_ns()
    with suppress(OSError):  # a folder that is read-only can still be read
        os.utime(path, ns=(now, now))


def _last_two_misses(miss_file: Path) -> tuple[int, int]:
    """Return the last two times at which an entry was missed, the earlier first. One that never happened is 0."""
    try:
        status = miss_file.stat()
    except FileNotFoundError:
        return 0, 0
    # A program that reads the file, such as a backup, moves its access time past the last miss.
    return status.st_atime_ns if status.st_atime_ns < status.st_mtime_ns else 0, status.st_mtime_ns


@dataclass(frozen=True)
class ImageCache:
    """One image's share of a disk cache, in the form that the engine asks for."""

    disk: DiskCache
    digest: str
    index: DiskCache  # for the network's features

    def _disk_for(self, key: CacheKey) -> DiskCache:
        """The network's features take ten times as long to make as pyramids, so pyramids must not crowd them out."""
        return self.index if "patches" in key else self.disk

    def _name(self, key: CacheKey) -> str:
        return hashlib.sha1(f"{_VERSION} {self.digest} {key}".encode()).hexdigest()

    def read(self, key: CacheKey, count: int) -> np.ndarray | None:
        return self._disk_for(key).read(self._name(key), count)

    def write(self, key: CacheKey, data: np.ndarray) -> None:
        self._disk_for(key).write(self._name(key), data)


_shared = cache(DiskCache)


def feature_cache(folder: str = "features") -> DiskCache:
    """Return the cache in a folder of GMMEX_CACHE_DIR, whose cap is GMMEX_CACHE_MB."""
    megabytes = os.environ.get("GMMEX_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise GmmexError(f"GMMEX_CACHE_MB must be a whole number of megabytes, not '{megabytes}'.")
    return _shared(cache_folder() / folder, int(megabytes) << 20)
