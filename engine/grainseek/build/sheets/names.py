"""Which indexed files a sheet's cell names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import cache, partial
from typing import Self

from grainseek.build.paths import real


class Names:
    """Finds indexed files by path, by the end of a path, or by name with or without extension."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = dict.fromkeys(keys)
        self._endings = cache(partial(_endings, self._keys))
        self._beside = os.sep
        self._found: dict[str, list[str]] = {}

    def seen_from(self, folder: str) -> Self:
        """The same files, for a sheet whose paths start from a folder."""
        other = copy(self)
        other._beside, other._found = folder, {}
        return other

    def find(self, cell: str) -> list[str]:
        """The files that a cell names equally well."""
        if (found := self._found.get(cell)) is None:
            found = self._found[cell] = self._search(cell.replace("\\", "/")) if cell else []
        return found

    def _search(self, cell: str) -> list[str]:
        path = os.path.normpath(cell).lstrip("/")
        folded = _folded(re.sub(r"^(\.\./)+", "", path))
        if folded.rpartition("/")[2] not in self._endings(1) or "\0" in cell:
            return []
        here = os.path.normpath(os.path.join(self._beside, cell))
        if "/" in cell and here in self._keys:
            return [here]
        keys = self._endings(folded.count("/") + 1).get(folded, [])
        if len(keys) > 1:
            spelled = [key for key in keys if key.endswith(f"/{path}")]
            return spelled or [key for key in keys if _folded(key).endswith(f"/{folded}")] or keys
        if not keys and "/" in cell and (target := real(here)) in self._keys:
            return [target]
        return keys


def _endings(keys: Iterable[str], parts: int) -> dict[str, list[str]]:
    """Keys by the last parts of their paths, with and without the extension."""
    found = defaultdict(list)
    for key in keys:
        ending = _folded("/".join(key.split("/")[-parts:]))
        for spelling in {ending, os.path.splitext(ending)[0]}:
            found[spelling].append(key)
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
