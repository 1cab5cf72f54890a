"""What a route's work is given besides its parameters, and how both become a `Request`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from grainseek.errors import UsageError
from grainseek.index import Index
from grainseek.query import checks
from grainseek.query.request import Example, Request, Stored
from grainseek.web.parameters import Comparison, Sample, box_of, split_tile
from grainseek.web.policy import Policy
from grainseek.web.uploads import Uploads

type Answer = dict[str, Any]


@dataclass(frozen=True)
class Call:
    index: Index
    policy: Policy
    uploads: Uploads
    headers: Mapping[str, str]

    def sample(self, asked: Sample) -> Example:
        if (asked.key is None) == (self.uploads.image is None):
            raise UsageError("either send an image, or give the `key` of an indexed one")
        return self.uploads.required() if asked.key is None else self._stored(asked.key)

    def request(self, asked: Comparison, *but: str) -> Request:
        """Every parameter, `but` for the route's own, is the option of the same name."""
        given = asked.model_fields_set - {"key", *but}
        options: dict[str, Any] = {name: getattr(asked, name) for name in given}
        options |= {
            "k": getattr(asked, "k", None),  # its default is the route's own
            "sample": self.sample(asked),
            "region": box_of(asked.region),
            "like": [*self.uploads.like, *map(self._stored, asked.like)] or None,
            "unlike": [*self.uploads.unlike, *map(self._stored, asked.unlike)] or None,
        }
        return Request(**options)

    def _stored(self, name: str) -> Stored:
        key, tile = split_tile(checks.text("key", name))
        return Stored(key, tile) if tile and name not in self.index else Stored(name)
