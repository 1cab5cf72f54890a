"""`Shards`: several indexes, searched as one."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from grainseek.errors import UsageError
from grainseek.index import Index, PathLike
from grainseek.query import checks
from grainseek.search.remote import Remote
from grainseek.search.searchable import Searchable
from grainseek.search.several import Several


class Shards(Searchable):
    """Indexes of one method and settings, searched as if they had been merged.

    With `scheduler`, a Dask scheduler's address or a client, each path is opened by a worker that
    can read it. A shard that fails, or is silent for `timeout` seconds, fails the search.
    """

    def __init__(
        self, indexes: Iterable[PathLike | Index], *, scheduler: Any = None, timeout: float = 60
    ) -> None:
        if not (given := list(checks.several(indexes))) or given[0] is indexes:
            raise UsageError("give a list of one or more indexes")
        named = checks.texts("index", [i.path if isinstance(i, Index) else i for i in given])
        paths = [os.path.abspath(os.path.expanduser(path)) for path in named]
        self._reopen = partial(Shards, paths, scheduler=scheduler, timeout=timeout)
        self._own: list[Index] = []
        if scheduler is None:
            members = [one if isinstance(one, Index) else Index.open(one) for one in given]
            self._own = [a for a, b in zip(members, given, strict=True) if a is not b]
            self._source = Several(paths, lambda: [index.source for index in members])
        else:
            self._source = Remote(paths, scheduler, checks.number(1e9)("timeout", timeout))

    @property
    def source(self) -> Several:
        return self._source

    def close(self) -> None:
        """An `Index` or a Dask client that was passed in stays open."""
        self._source.close()
        for index in self._own:
            index.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()
