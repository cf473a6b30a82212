"""Compiled kernels on disk, tried with real processes on a package of small kernels."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import write

SOURCES = {
    "__init__.py": "",
    "constants.py": """
import collections, numpy as np
SCALE = 2
TABLE = np.zeros(2000, np.int64)
UNUSED = 0
Size = collections.namedtuple("Size", "width height")
""",
    "emitting.py": """
class Emitter:
    def combine(self, builder, value):
        return builder.add(value, value)
""",
    "callees.py": """
from numba.extending import intrinsic
from gmmex_core.runtime.compiled import kernel
from toy.emitting import Emitter

@kernel
def shifted(x):
    return x + 1

@intrinsic
def combined(typing, x):
    return x(x), lambda context, builder, signature, values: Emitter().combine(builder, values[0])
""",
    "callers.py": """
from gmmex_core.runtime.compiled import kernel
from toy import constants
from toy.callees import combined, shifted
from toy.constants import TABLE

@kernel
def by_callee(x):
    return shifted(x)

@kernel
def by_constant(x):
    return x * constants.SCALE

@kernel
def by_table(x):
    return x + TABLE[1000]

@kernel
def by_intrinsic(x):
    return combined(x)

@kernel
def by_field(size):
    return size.width
""",
}
RUN = """
import json
from toy.callers import by_callee, by_constant, by_field, by_intrinsic, by_table
from toy.constants import Size
calls = {by_callee: 5, by_constant: 5, by_table: 5, by_intrinsic: 5, by_field: Size(width=1, height=2)}
results = [kernel(argument) for kernel, argument in calls.items()]
print(json.dumps([results, sum(len(kernel.stats.cache_misses) for kernel in calls)]))
"""
RESULTS = [6, 10, 5, 10, 1]


@pytest.fixture
def toy(tmp_path):
    for name, source in SOURCES.items():
        write(tmp_path / "toy" / name, source)
    return tmp_path / "toy"


def run(toy, script=RUN, **variables):
    """What a new process prints. By default that is the kernels' results, and how many it had to compile."""
    home = str(toy.parent / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "GMMEX_CACHE_DIR": home} | variables
    environment.pop("NUMBA_CACHE_DIR", None)
    done = subprocess.run([sys.executable, "-Bc", script], cwd=toy.parent, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def block(folder):
    """Put a file where a folder is needed. Unlike permission bits, that also stops the superuser."""
    write(folder, "")


def test_a_kernel_is_compiled_again_when_what_it_uses_changes_and_only_then(toy):
    assert run(toy) == [RESULTS, 5]
    edit(toy / "constants.py", "UNUSED = 0", "UNUSED = 1")
    edit(toy / "callers.py", "@kernel", "# A comment moves the lines.\n@kernel")
    assert run(toy) == [RESULTS, 0]
    edit(toy / "callees.py", "x + 1", "x + 2")
    edit(toy / "constants.py", "SCALE = 2", "SCALE = 3")
    edit(toy / "constants.py", "UNUSED = 1", "TABLE[1000] = 4")
    edit(toy / "constants.py", "width height", "height width")
    edit(toy / "emitting.py", "builder.add", "builder.mul")
    assert run(toy) == [[7, 15, 9, 25, 1], 5]


def test_damaged_files_are_replaced(toy):
    run(toy)
    damages = {
        "by_callee": lambda data: b"",
        "by_constant": lambda data: data[: len(data) // 2],
        "by_table": lambda data: data[:1000] + bytes(500) + data[1500:],
    }
    for name, damage in damages.items():
        for path in toy.glob(f"__pycache__/*{name}*"):
            path.write_bytes(damage(path.read_bytes()))
    assert run(toy) == [RESULTS, 3]
    assert run(toy) == [RESULTS, 0]


def test_a_read_only_installation_uses_the_cache_folder_or_does_without(toy):
    block(toy / "__pycache__")
    block(toy.parent / "home")
    assert run(toy) == [RESULTS, 5]
    elsewhere = str(toy.parent / "elsewhere")
    assert run(toy, GMMEX_CACHE_DIR=elsewhere) == [RESULTS, 5]
    assert run(toy, GMMEX_CACHE_DIR=elsewhere) == [RESULTS, 0]


FINGERPRINTS = """
import importlib, json, pkgutil
from numba.extending import is_jitted
import gmmex_core
from gmmex_core.runtime.kernel_fingerprint import kernel_fingerprint
modules = [importlib.import_module(found.name) for found in pkgutil.walk_packages(gmmex_core.__path__, "gmmex_core.")]
kernels = {value.py_func for module in modules for value in vars(module).values() if is_jitted(value)}
print(json.dumps({f"{f.__module__}.{f.__name__}": kernel_fingerprint(f, {}, ()).hex() for f in kernels}))
"""


def test_every_real_kernel_has_the_same_fingerprint_in_every_process(toy):
    first, second = (run(toy, FINGERPRINTS, PYTHONHASHSEED=seed) for seed in "12")
    assert first == second and len(set(first.values())) > 20
