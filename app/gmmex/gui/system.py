"""What Qt needs from a Linux system, checked before Qt can abort for the lack of it."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from gmmex_core.errors import GmmexError

# Debian names a library's package after its file, apart from these.
_IRREGULAR = {
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libz.so.1": "zlib1g",
}


def debian_package(library: str) -> str:
    """Return the name of the Debian package that has a shared library.

    >>> debian_package("libxcb-cursor.so.0"), debian_package("libdbus-1.so.3"), debian_package("libEGL.so.1")
    ('libxcb-cursor0', 'libdbus-1-3', 'libegl1')
    """
    name, _, version = library.lower().partition(".so.")
    separator = "-" if name[-1].isdigit() else ""
    return _IRREGULAR.get(library, f"{name}{separator}{version}")


def missing_libraries(binaries: list[Path]) -> list[str]:
    """Return the shared libraries that some binaries need and `ldd` cannot find."""
    if not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    return sorted(set(re.findall(r"(\S+) => not found", listing.stdout)))


def check_system() -> None:
    """Raise `GmmexError`, naming what to install, if the window could not open."""
    if sys.platform != "linux":
        return
    platform = os.environ.get("QT_QPA_PLATFORM")
    if not (platform or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise GmmexError("There is no display to open a window on. The commands work without one: see gmmex --help.")
    spec = importlib.util.find_spec("PySide6")
    assert spec is not None and spec.origin is not None
    qt = Path(spec.origin).parent / "Qt"
    binaries = [qt / "lib" / "libQt6Widgets.so.6"]
    if platform == "xcb" or not (platform or os.environ.get("WAYLAND_DISPLAY")):
        binaries.append(qt / "plugins" / "platforms" / "libqxcb.so")
    if missing := missing_libraries([binary for binary in binaries if binary.exists()]):
        packages = " ".join(sorted(set(map(debian_package, missing))))
        raise GmmexError(
            f"Qt needs {', '.join(missing)}, which this system lacks. On Debian or Ubuntu: sudo apt install {packages}"
        )
