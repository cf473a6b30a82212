"""The decorator for every compiled kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from gmmex_core.runtime.kernel_cache import KernelCache
from gmmex_core.runtime.progress import COMPILING, COMPILING_STAGE

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, keep the machine code on disk, and run without the GIL.

    Sums may be reordered so that they vectorise. Infinities and NaN keep their meaning.
    """
    options = {"nogil": True, "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)  # where `cache=True` would put Numba's own
    return cast(F, dispatcher)


class _CompilerWatch(event.Listener):
    """Sets `COMPILING` while Numba compiles, and logs one warning the first time that it does."""

    _depth = 0  # Numba compiles under one lock
    _warned = False

    def on_start(self, _: object) -> None:
        self._depth += 1
        COMPILING.set()
        if not self._warned:
            self._warned = True
            logging.getLogger("gmmex").warning("gmmex: %s.", COMPILING_STAGE)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if not self._depth:
            COMPILING.clear()


event.register("numba:compile", _CompilerWatch())
