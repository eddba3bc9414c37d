"""What differs between Linux, macOS and Windows. native/base/system.h is the core's counterpart."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

# The files that export TensorFlow's C API and its copy of XLA, as patterns within its package.
TENSORFLOW_C_API_LIBRARY = "libtensorflow_framework.*"
TENSORFLOW_XLA_LIBRARY: str | None = "libtensorflow_cc.*"
if sys.platform == "win32":
    TENSORFLOW_C_API_LIBRARY, TENSORFLOW_XLA_LIBRARY = "python/_pywrap_tensorflow_common.dll", None

# From this size in bytes, malloc takes a block from the system each time, and gives it back.
SMALLEST_FRESH_BLOCK = 2**19 if sys.platform == "win32" else 2**23


def call_in_forked_children(function: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def address_of(symbol: str, libraries: Iterable[str | Path]) -> int:
    """In the first of the libraries that has it, or else 0."""
    for library in libraries:
        if function := getattr(ctypes.CDLL(str(library)), symbol, None):
            return ctypes.cast(function, ctypes.c_void_p).value or 0
    return 0


def openmp_entry(extension: str | None) -> int:
    """What the core needs to use the OpenMP team of a loaded extension module, or else 0."""
    if extension is None:
        return 0
    if sys.platform != "win32":
        return address_of("GOMP_parallel", [extension])
    # Windows does not search a library's dependencies. torch's wheels keep the runtime here.
    return address_of("__kmpc_fork_call", Path(extension).parent.glob("lib/libiomp5md.dll"))
