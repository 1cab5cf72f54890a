"""Opening the index that a build was pointed at, or making it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from grainseek import methods
from grainseek.build.merge import check_alike
from grainseek.build.sync import roots_of
from grainseek.errors import UsageError
from grainseek.settings import RECALL, Settings, header_for
from grainseek.tiling.tiles import stride_of
from grainseek_store.layout import POINTER
from grainseek_store.store import Store

_DEFAULTS = {"tile": None, "stride": None, "level": 0, "recall": RECALL}


def create(path: str | os.PathLike[str], settings: Settings) -> Store:
    return Store.create(path, header_for(_aligned(settings), methods.method(settings.method)))


def _aligned(settings: Settings) -> Settings:
    """With the stride that tiling will really take."""
    if settings.tile is None:
        return settings
    method = methods.method(settings.method)
    return replace(settings, stride=stride_of(method, settings.tile, settings.stride))


def open_or_create_like(path: str, others: Sequence[str]) -> Store:
    """The index to merge others into. None is made if they cannot be merged."""
    stores = [Store(other) for other in others]
    check_alike(stores)
    if os.path.exists(os.path.join(path, POINTER)):
        return Store(path, writable=True)
    return Store.create(path, stores[0].generation.header)


def open_or_create(path: str, folders: Sequence[str], given: Mapping[str, Any]) -> Store:
    """`given` holds settings by their flat names. An existing index must agree with them."""
    if not os.path.exists(os.path.join(path, POINTER)):
        if not folders:
            raise UsageError(f"{path}: no such index. To build one: grainseek index INDEX FOLDER")
        settings = Settings.from_dict({"method": methods.DEFAULT, **_DEFAULTS, **given})
        if os.path.realpath(path) in roots_of(folders):
            raise UsageError(f"{path}: the index needs a folder of its own. Give it a new path.")
        return create(path, settings)
    store = Store(path, writable=True)
    stored = store.generation.header.settings
    for name, value in given.items():
        wanted = Settings.from_dict({**stored, "tile": stored["tile"] or 256, name: value})
        asked = (_aligned(wanted) if name == "stride" else wanted).to_dict()
        if asked[name] != stored[name]:
            shown = ",".join(map(str, v)) if isinstance(v := stored[name], list) else v
            built = f"without --{name}" if shown is None else f"with --{name} {shown}"
            way = "use `grainseek compact --recall`" if name == "recall" else "build a new index"
            raise UsageError(f"{path}: built {built}. Leave the option out, or {way}.")
    return store
