"""Opening the index that a build was pointed at, or making it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from grainseek import methods
from grainseek.build.sync import roots_of
from grainseek.errors import UsageError
from grainseek.settings import RECALL, Settings, header_for
from grainseek_store.layout import POINTER
from grainseek_store.store import Store

_DEFAULTS = {"tile": None, "stride": None, "level": 0, "recall": RECALL}


def open_or_create(path: str, folders: Sequence[str], given: Mapping[str, Any]) -> Store:
    """`given` holds settings by their flat names. An existing index must agree with them."""
    if not os.path.exists(os.path.join(path, POINTER)):
        if not folders:
            raise UsageError(f"{path}: no such index. To build one: grainseek index INDEX FOLDER")
        settings = Settings.from_dict({"method": methods.DEFAULT, **_DEFAULTS, **given})
        if os.path.realpath(path) in roots_of(folders):
            raise UsageError(f"{path}: the index needs a folder of its own. Give it a new path.")
        return Store.create(path, header_for(settings, methods.method(settings.method)))
    store = Store(path, writable=True)
    stored = store.generation.header.settings
    for name, value in given.items():
        asked = Settings.from_dict({**stored, "tile": stored["tile"] or 256, name: value}).to_dict()
        if asked[name] != stored[name]:
            shown = ",".join(map(str, v)) if isinstance(v := stored[name], list) else v
            built = f"without --{name}" if shown is None else f"with --{name} {shown}"
            way = "use `grainseek compact --recall`" if name == "recall" else "build a new index"
            raise UsageError(f"{path}: built {built}. Leave the option out, or {way}.")
    return store
