"""What `Index` and `Shards` share: every call that only reads, over any source."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from grainseek.errors import UsageError
from grainseek.images import ImageInput
from grainseek.metadata import fields
from grainseek.metadata.conditions import Filter, Where
from grainseek.methods.base import Method
from grainseek.query import checks, keys, select
from grainseek.query.hit import Hit
from grainseek.query.request import Options, Request, Signatures, Stored
from grainseek.runtime.threads import batched, cores, in_order
from grainseek.search.local import LocalView
from grainseek.search.source import Source
from grainseek.settings import Settings
from grainseek_store.measures import composed
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot

_BATCH = 64  # queries that are worth ranking together


class Searchable(ABC):
    @property
    @abstractmethod
    def source(self) -> Source: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def method(self) -> Method:
        """The method, with the weights that the index holds."""
        return self.source.method

    @property
    def settings(self) -> Settings:
        return self.source.settings

    def search(self, image: ImageInput, k: int = 10, **options: Unpack[Options]) -> list[Hit]:
        """The k images, or places, whose surface is nearest to that of `image`."""
        return self.answer(Request(sample=image, k=k, **options))

    def search_key(self, key: str, k: int = 10, **options: Unpack[Options]) -> list[Hit]:
        """Search from stored signatures, with no image. `like` and `unlike` are more keys."""
        sample = Stored(checks.text("key", key))
        return self.answer(Request(sample=sample, k=k, **_by_key(options)))

    def search_signatures(
        self, signatures: ArrayLike, k: int = 10, **options: Unpack[Options]
    ) -> list[list[Hit]]:
        """One list of hits a signature. A batch uses every core. `like` and `unlike` are keys."""
        is_table = isinstance(signatures, np.ndarray) and signatures.ndim == 2
        rows = np.asarray(signatures) if is_table else self.method.checked(signatures)
        request = Request(sample=Signatures(rows), k=k, **_by_key(options))
        if len(rows) < 2:
            return self.source.read(select.answer, request)
        step = min(_BATCH, 1 + len(rows) // (2 * cores()))
        parts = (request.but(sample=Signatures(some)) for some in batched(rows, step))
        answers = in_order(lambda part: self.source.read(select.answer, part), parts)
        return [hits for part in answers for hits in part]

    def answer(self, request: Request) -> list[Hit]:
        """The hits for a request with one sample."""
        return self.source.read(select.answer, request)[0]

    def __len__(self) -> int:
        """The number of images."""
        return sum(self.source.ask(_images))

    @property
    def stamp(self) -> str:
        """Text that changes with every commit."""
        return ".".join(self.source.ask(_stamp))

    def __contains__(self, key: object) -> bool:
        try:
            return self._record(key) is not None
        except UsageError:
            return False

    def key_of(self, name: str) -> str:
        """The key for a name: itself, or for a synced file, any spelling of its path."""
        return record.key if (record := self._record(name)) else checks.text("key", name)

    def is_file(self, key: str) -> bool:
        """Whether the key is a synced file's path. Any other key is only a name: never open it."""
        return bool(self.files_among([key]))

    def files_among(self, names: Iterable[str]) -> set[str]:
        found = self.source.read(keys.find, checks.texts("key", names))
        return {name for name, record in found.items() if record.file}

    def path_of(self, key: str) -> str:
        """An indexed file's path, if it still holds what was indexed."""
        return keys.path_of(*self.source.read(keys.require, [checks.text("key", key)]))

    def meta(self, key: str) -> dict[str, Any]:
        return self.source.read(keys.require, [checks.text("key", key)])[0].meta

    def fields(self) -> dict[str, fields.Field]:
        """What there is to filter on: each metadata field's kind, common values and range."""
        return fields.combined(self.source.ask(_of_snapshot, fields.fields))

    def folders(self) -> dict[str, int]:
        """Each folder that directly holds indexed files, with their number."""
        counts = sum(map(Counter, self.source.ask(_of_snapshot, fields.folders)), Counter[str]())
        return dict(sorted(counts.items()))

    def roots(self) -> list[str]:
        """The folders that are followed."""
        return sorted({r for some in self.source.ask(_of_snapshot, Snapshot.roots) for r in some})

    def unknown_fields(self, where: Where | None, group_by: str | None = None) -> list[str]:
        """A message for each field that is asked for and that no image has. It may be a slip."""
        asked = [condition.field for condition in Filter.of(None, where).conditions]
        if group_by is not None:
            asked += {composed(checks.text("group_by", group_by))} - {"image", "none"}
        if not asked:
            return []
        known = {name for some in self.source.ask(_of_snapshot, fields.names) for name in some}
        return [fields.no_such_field(n, known) for n in dict.fromkeys(asked) if n not in known]

    def _record(self, name: object) -> Record | None:
        return next(iter(self.source.read(keys.find, [checks.text("key", name)]).values()), None)


def _of_snapshot[T](view: LocalView, question: Callable[[Snapshot], T]) -> T:
    return question(view.snapshot)


def _images(view: LocalView) -> int:
    return view.snapshot.counts.images


def _stamp(view: LocalView) -> str:
    return f"{view.source.generation.id}-{view.snapshot.txn.id()}"


def _by_key(options: Options) -> dict[str, Any]:
    given: dict[str, Any] = dict(options)
    for name in ("like", "unlike"):
        if given.get(name) is not None:
            given[name] = [*map(Stored, checks.texts(name, given[name]))]
    return given
