"""How every kernel, of the store and of the engine, is compiled. Importing this imports numba."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call: serial, without the GIL, cached on disk wherever that is possible."""
    # numba's cache notices edits to the kernel's own file only. Naming the entry after all that
    # is compiled into it keeps an upgrade from running the last release's code.
    function.__qualname__ += "_" + xxh3_64_hexdigest(b"".join(_ingredients(function)))[:8]
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # no writable directory: compile in each process instead
        compiled.enable_caching()
    return cast(F, compiled)


def inline(function: F) -> F:
    """Compile a part of a kernel, to be merged into its callers. Python cannot call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def _ingredients(function: Any) -> Iterator[bytes]:
    """A function's file, the constants that it names, and the same for all that it inlines."""
    yield _file_digest(function.__code__.co_filename)
    for value in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(value, int | float | tuple | np.ndarray):
            yield np.asarray(value).tobytes()
        elif type(value).__module__.startswith("numba") and hasattr(value, "__wrapped__"):
            yield from _ingredients(value.__wrapped__)


@cache
def _file_digest(path: str) -> bytes:
    return xxh3_64_digest(Path(path).read_bytes())
