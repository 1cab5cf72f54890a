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
        folder, slash, name = cell.rpartition("/")
        namesakes = self._endings(1).get(_folded(name), [])
        if not namesakes or not slash:
            return _closest(namesakes, name)
        if (here := os.path.normpath(os.path.join(self._beside, cell))) in self._keys:
            return [here]
        end = re.sub(r"^(/|\.\./)+", "", os.path.normpath(cell))
        if keys := self._endings(end.count("/") + 1).get(_folded(end)):
            return _closest(keys, end)
        return [target] if "\0" not in folder and (target := real(here)) in self._keys else []


def _closest(keys: list[str], end: str) -> list[str]:
    """Letter case and the extension count only where they tell files apart."""
    if len(keys) < 2:
        return keys
    spelled = [key for key in keys if key.endswith(f"/{end}")]
    return spelled or [key for key in keys if _folded(key).endswith(_folded(f"/{end}"))] or keys


def _endings(keys: Iterable[str], parts: int) -> dict[str, list[str]]:
    """Keys by the last parts of their paths, with and without the extension."""
    found = defaultdict(list)
    for key in keys:
        ending = _folded("/".join(key.rsplit("/", parts)[-parts:]))
        found[ending].append(key)
        stem, _, extension = ending.rpartition(".")
        if stem and "/" not in extension:
            found[stem].append(key)
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
