"""How every kernel, of the store and of the engine, is compiled. Importing this imports numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call: serial, without the GIL, cached on disk wherever that is possible."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # no writable directory: compile in each process instead
        compiled.enable_caching()
    return cast(F, compiled)


def inline(function: F) -> F:
    """Compile a part of a kernel, to be merged into its callers. Python cannot call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))
