"""What the public may ask and see: no absolute path, and only the fields that the owner names.

A file's public key is its path from the followed folder, that folder's own name included.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException

from grainseek.errors import GrainseekError, MissingKeyError
from grainseek.metadata.conditions import Filter
from grainseek.web.call import Answer, Call
from grainseek.web.parameters import Parameters, split_tile
from grainseek.web.responses import failure

_LISTS_OF_HITS = "hits", "neighbors"


class Public:
    """One request's view. It stands between a route and its work, which knows nothing of it."""

    def __init__(self, call: Call) -> None:
        self._call, self._index, self._fields = call, call.index, call.policy.public_fields
        self._roots: dict[str, str] = {}  # by public name; each ends in a separator
        for root in sorted(os.path.join(root, "") for root in call.index.roots()):
            if not root.startswith(tuple(self._roots.values())):
                name = os.path.basename(os.path.dirname(root)) or "files"
                while name in self._roots:
                    name += "+"
                self._roots[name] = root

    def answer[P: Parameters](self, work: Callable[[P, Call], Any], asked: P) -> Any:
        try:
            answer = work(asked.model_copy(update=self._translated(asked)), self._call)
        except GrainseekError as error:
            raise self._discreet(failure(error)) from None
        if isinstance(answer, dict):
            answer["notes"] = []  # they suggest other fields
            for name in answer.keys() & _LISTS_OF_HITS:
                answer[name] = [*map(self._hit, answer[name])]
        return answer

    def _translated(self, asked: Parameters) -> dict[str, Any]:
        """The parameters as the index knows them."""
        given = {name: getattr(asked, name) for name in asked.model_fields_set}
        named = [one.field for one in Filter.of(None, given.get("where")).conditions]
        if given.get("group_by", "none") not in ("image", "none"):
            named.append(given["group_by"])
        if "label" in given:
            named.append(given["label"])
        for field in named:  # a filter would give a value away, one guess at a time
            if field not in self._fields:
                public = ", ".join(self._fields) or "none"
                raise HTTPException(403, f"{field!r} is no public field. Those are: {public}.")
        if "box" in given and self._index.settings.tile is None:
            raise HTTPException(403, "only the thumbnails of whole images are public")
        changed: dict[str, Any] = {"exclude": []} if "exclude" in given else {}
        if "key" in given:
            changed["key"] = self._key(given["key"])
        for name in given.keys() & {"like", "unlike", "within"}:
            changed[name] = [*map(self._key, given[name])]
        for key in given.get("exclude", ()):
            with suppress(MissingKeyError):
                changed["exclude"].append(self._key(key))
        if "under" in given:
            changed["under"] = [*map(self._folder, given["under"])]
        return changed

    def _path(self, name: str) -> str | None:
        first, *rest = name.split("/")
        plain = first in self._roots and not {"", ".", ".."}.intersection(rest)
        return os.path.join(self._roots[first], *rest) if plain else None

    def _key(self, name: str) -> str:
        """Only a key's exact spelling counts, so that nothing can be learned of other files."""
        for key in (name, split_tile(name)[0]):
            for own in (self._path(key), None if os.path.isabs(key) else key):
                if own and own in self._index and self._index.key_of(own) == own:
                    return own + name.removeprefix(key)
        raise MissingKeyError(f"no image has the key {name!r}")

    def _folder(self, name: str) -> str:
        if (path := self._path(name.removesuffix("/"))) is None:
            raise HTTPException(400, f"under {name!r}: give a folder as the hits' keys spell it")
        return path

    def _hit(self, hit: Answer) -> Answer:
        key = hit["key"]
        if os.path.isabs(key):
            within = (
                f"{name}/{key.removeprefix(root)}"
                for name, root in self._roots.items()
                if key.startswith(root)
            )
            key = next(within, os.path.basename(key))
        meta = {field: value for field, value in hit["meta"].items() if field in self._fields}
        return hit | {"key": key, "meta": meta}

    def _discreet(self, error: HTTPException) -> HTTPException:
        if error.status_code >= 500:
            return HTTPException(error.status_code, "the index cannot be read")
        detail = error.detail.replace(str(self._index.path), "the index")
        for name, root in self._roots.items():
            detail = detail.replace(root, f"{name}/")
        return HTTPException(error.status_code, detail)
