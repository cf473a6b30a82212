"""Compiled kernels on disk.

This takes the place of Numba's own cache, which watches only the kernel's own file, trusts whatever it finds on
disk, and raises if it has nowhere to write.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import config
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from gmmex_core.runtime.atomic_files import replacing
from gmmex_core.runtime.cache_folder import cache_folder
from gmmex_core.runtime.kernel_fingerprint import kernel_fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """Keeps one kernel's machine code, in a file for each signature and processor.

    A file starts with a checksum of the kernel's fingerprint and of the rest of the file. One that is out of date or
    damaged fails that check, so the kernel is compiled and the file replaced.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self._source = Path(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        """The compiled kernel for these argument types, or None if it has to be compiled."""
        context.refresh()  # registers the runtime functions that the machine code links to
        for path in self._paths(signature, context.codegen()):
            try:
                stored = path.read_bytes()
            except OSError:
                continue
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == self._checksum(signature, payload):
                return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        """Store the compiled kernel in the first folder that can be written, if there is one."""
        if compiled.library.has_dynamic_globals:  # the code holds addresses that only this process can use
            return
        payload = dumps(compiled._reduce())
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path, durable=False) as draft:
                    draft.write_bytes(self._checksum(signature, payload) + payload)
                return

    def _checksum(self, signature: Any, payload: bytes) -> bytes:
        return hashlib.sha256(kernel_fingerprint(self._function, self._options, signature) + payload).digest()

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """The places for one signature's file, in order of preference."""
        variant = self._source, sys.implementation.cache_tag, codegen.magic_tuple(), signature
        variant_hash = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        name = f"{self._source.stem}.{self._function.__name__}-{variant_hash}.kernel"
        if config.CACHE_DIR:
            return [Path(config.CACHE_DIR) / name]
        return [self._source.parent / "__pycache__" / name, cache_folder() / "kernels" / name]
