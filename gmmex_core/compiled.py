"""The decorator for every compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, keep the machine code on disk, and run without the GIL.

    Sums may be reordered so that they vectorise. Infinities and NaN keep their meaning.
    """
    options = {"reassoc", "contract", "arcp", "nsz"}
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=options, error_model="numpy")(function))
