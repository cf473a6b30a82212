"""A hash of everything that goes into a kernel's machine code.

Numba copies the kernels and intrinsics that a kernel calls into its machine code, and freezes the globals that they
read. The fingerprint follows the same references, across files. It is taken from the loaded bytecode and values, so
it describes what this process would compile even if the files have been replaced since, and it does not change with
comments, line numbers or code that the kernel never reaches.

Only globals, closures and default arguments are followed. Code that a kernel reaches must therefore import at the top
of its file, and must not be registered with `numba.extending.overload`.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.extending import is_jitted

_TOOL_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__


def kernel_fingerprint(function: Callable[..., Any], options: dict[str, Any], signature: Any) -> bytes:
    """The SHA-256 of a kernel and what it refers to, with its options, argument types and compiler version."""
    description = _Description(package=_package_of(function.__module__))
    return hashlib.sha256(repr(description.of((_TOOL_VERSIONS, options, signature, function))).encode()).digest()


class _Description:
    """Turns code and constants into nested lists whose `repr` is the same in every process.

    Functions, classes and modules of `package` are described by what they hold, and those of libraries by name.
    """

    def __init__(self, package: str) -> None:
        self._package = package
        self._visited: dict[object, int] = {}

    def of(self, value: Any) -> object:
        """Return the description of any value that a kernel can refer to."""
        if isinstance(value, tuple | list):
            return [type(value).__name__, getattr(value, "_fields", None), *map(self.of, value)]
        if isinstance(value, dict):
            return self.of(list(value.items()))
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray | np.generic):
            return [str(value.dtype), value.shape, value.tobytes()]
        if isinstance(value, CodeType):
            arguments = value.co_varnames, value.co_argcount, value.co_flags
            return [value.co_code, value.co_exceptiontable, value.co_names, arguments, self.of(value.co_consts)]
        if isinstance(value, numba.types.BaseNamedTuple):  # an argument's type, whose `repr` lacks the field names
            return self.of((value.instance_class.__module__, value.fields, value.types))
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType | type):
            return self._of_definition(value)
        if is_jitted(value):
            return self.of((value.targetoptions, value.py_func))
        if isinstance(value, property):
            return self.of(value.fget)
        if hasattr(value, "__wrapped__"):  # an intrinsic, a static method, or another decorated function
            return self.of(value.__wrapped__)
        return repr(value)

    def _of_definition(self, definition: FunctionType | type) -> object:
        """Describe a function or class: a library's by name, one met before by number, and any other in full."""
        if _package_of(definition.__module__) != self._package:
            return [definition.__module__, definition.__qualname__]
        if definition in self._visited:
            return self._visited[definition]
        self._visited[definition] = len(self._visited)
        if isinstance(definition, type):
            members = {name: member for name, member in vars(definition).items() if name != "__firstlineno__"}
            return self.of((definition.__bases__, members))
        closure = [cell.cell_contents for cell in definition.__closure__ or ()]
        names = sorted(set(_names_in(definition.__code__)))
        used_globals = dict(self._look_up(names, definition.__globals__, set()))
        return self.of((definition.__code__, definition.__defaults__, definition.__kwdefaults__, closure, used_globals))

    def _look_up(self, names: list[str], namespace: dict[str, Any], opened: set[str]) -> Iterator[tuple[str, Any]]:
        """The values that `names` have in a module, and in the package's modules that they lead to (`boxes.area`)."""
        opened.add(namespace["__name__"])
        for name in names:
            if name not in namespace:
                continue
            value = namespace[name]
            yield f"{namespace['__name__']}.{name}", value
            is_own_module = isinstance(value, ModuleType) and _package_of(value.__name__) == self._package
            if is_own_module and value.__name__ not in opened:
                yield from self._look_up(names, vars(value), opened)


def _names_in(code: CodeType) -> Iterator[str]:
    """The global and attribute names that a function uses, with those of the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]
