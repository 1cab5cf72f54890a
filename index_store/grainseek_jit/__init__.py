"""How every kernel, of the store and of the engine, is compiled. Importing this imports numba."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core import ccallback, codegen, config, sigutils
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from grainseek_jit.caching import cached

Routine = Callable[[], int]
"""Compiles on first call, and returns the address at which kernels can call the code."""


def kernel[F: Callable[..., Any]](function: F, nogil: bool = True) -> F:
    """Compile on first call: serial, without the GIL, cached on disk wherever that is possible."""
    options = {"nogil": nogil, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, cached(numba.njit(**options)(_named(function)), function))


def brief[F: Callable[..., Any]](function: F) -> F:
    """A kernel that keeps the GIL. Giving it up for microseconds only makes threads wait."""
    return kernel(function, nogil=False)


def routine(signature: Any) -> Callable[[Callable[..., None]], Routine]:
    """Like `kernel`, for code that a kernel is to call without having it compiled in."""

    def decorate(function: Callable[..., None]) -> Routine:
        @cache
        def compiled() -> Any:
            types, options = sigutils.normalize_signature(signature), {"error_model": "numpy"}
            code = cached(ccallback.CFunc(_named(function), types, {}, options), function)
            code.compile()
            return code

        return lambda: int(compiled().address)

    return decorate


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a part of a kernel, to be merged into its callers. Python cannot call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def _named[F: Callable[..., Any]](function: F) -> F:
    """numba's cache notices edits to the function's own file only. Naming the entry after all
    that is compiled into it keeps an upgrade from running the last release's code, and
    machines that share a folder from writing over each other's."""
    digest = xxh3_64_hexdigest(_processor() + b"".join(_ingredients(function)))
    function.__qualname__ = f"{function.__name__}_{digest[:8]}"
    return function


def _ingredients(function: Any) -> Iterator[bytes]:
    """A function's file, the constants that it names, and the same for all that it inlines."""
    yield _file_digest(function.__code__.co_filename)
    for value in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(value, int | float | tuple | np.ndarray):
            yield np.asarray(value).tobytes()
        elif type(value).__module__.startswith("numba") and hasattr(value, "__wrapped__"):
            yield from _ingredients(value.__wrapped__)


@cache
def _processor() -> bytes:
    host = binding.get_host_cpu_name(), codegen.get_host_cpu_features()
    return repr((host, vars(config)["CPU_NAME"], vars(config)["CPU_FEATURES"])).encode()


@cache
def _file_digest(path: str) -> bytes:
    return xxh3_64_digest(Path(path).read_bytes())
