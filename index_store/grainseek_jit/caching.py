"""numba's cache on disk, made safe from power cuts, full disks and processes that race."""

import pickle
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize
from xxhash import xxh3_64_digest


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """An entry that is not as it was written, or not for the key, is just not there.

    Two processes may give one file's name to different code, and numba runs whatever it loads.
    """

    def _load_index(self) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            return super()._load_index()
        return {}

    def load(self, key: object) -> Any:
        with suppress(Exception):
            own, digest, code = super().load(key)
            if own == key and digest == xxh3_64_digest(code):
                return pickle.loads(code)
        return None

    def save(self, key: object, data: object) -> None:
        code = serialize.dumps(data)
        super().save(key, (key, xxh3_64_digest(code), code))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name, stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, name, stamp)

    def save_overload(self, signature: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, data)


def cached(compiler: Any, function: Any) -> Any:
    """Give a dispatcher or a `CFunc` the cache, before it compiles."""
    with suppress(RuntimeError):  # no writable directory: compile in each process instead
        compiler._cache = _Cache(function)
    return compiler
