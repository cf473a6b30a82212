"""Locks on a project file that nothing else in the process can drop.

SQLite's own locks are POSIX record locks. A process loses all of those on a file when it closes any descriptor of that
file, and on Linux a file dialog opens and closes every file that it shows. Another program would then take a write in
progress for a crashed one, and roll it back. So on Linux SQLite runs without locks, and gmmex locks the same bytes with
open file description locks, which belong to one descriptor. Other SQLite programs respect them.

Elsewhere SQLite locks the file itself. Windows' locks belong to one handle, and macOS shows dialogs in another process.
"""

import os
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gmmex_core.errors import GmmexError

GMMEX_LOCKS_THE_FILE = sys.platform == "linux"
WAIT_SECONDS = 60

# Each is an offset and a length. SQLite stores nothing in the page that holds them.
# SQLite's RESERVED byte, just before these, must stay free: SQLite rolls nothing back while anyone holds that.
_SQLITE_SHARED_BYTES = (0x40000002, 510)
_QUEUE_BYTE = (0x40000200, 1)


class ProjectBusy(GmmexError):
    """Another program has kept the project locked for longer than gmmex waits."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is locked by another program. Close that program, and try again.")


@contextmanager
def locked(path: Path, *, exclusive: bool) -> Iterator[None]:
    """Hold a shared or an exclusive lock on the file. Each call counts as another holder, within one process too."""
    if not GMMEX_LOCKS_THE_FILE:
        yield
        return
    import fcntl

    descriptor = os.open(path, os.O_RDWR)
    deadline = time.monotonic() + WAIT_SECONDS

    def set_lock(kind: int, byte_range: tuple[int, int]) -> None:
        pause = 0.0001
        while True:
            try:
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, os.SEEK_SET, *byte_range, 0))
                return
            except (BlockingIOError, PermissionError):
                if time.monotonic() > deadline:
                    raise ProjectBusy(path) from None
            time.sleep(pause)
            pause = min(2 * pause, 0.001)

    try:
        # Whoever waits holds the queue's byte, so a run of reads or writes cannot keep them out.
        set_lock(fcntl.F_WRLCK, _QUEUE_BYTE)
        set_lock(fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK, _SQLITE_SHARED_BYTES)
        set_lock(fcntl.F_UNLCK, _QUEUE_BYTE)
        yield
    finally:
        set_lock(fcntl.F_UNLCK, (0, 0))  # closing would not do it, if a child process has inherited the descriptor
        os.close(descriptor)
