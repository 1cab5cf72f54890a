"""Opening the index that a build was pointed at, or making it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from grainseek import methods
from grainseek.build.merge import check_alike
from grainseek.build.paths import checked_path, checked_paths, key_of, real
from grainseek.build.roots import roots_of
from grainseek.errors import UsageError
from grainseek.images import format_length
from grainseek.methods.base import Method
from grainseek.settings import Settings, header_for
from grainseek.tiling.tiles import stride_of
from grainseek_store.layout import POINTER
from grainseek_store.store import Store


def create(path: str, settings: Settings, method: Method) -> Store:
    """With the method's weights, and the stride that tiling will really take."""
    return Store.create(path, header_for(_aligned(settings, method), method))


def _aligned(settings: Settings, method: Method) -> Settings:
    if settings.tile is None:
        return settings
    return replace(settings, stride=stride_of(method, settings.tile, settings.stride))


def open_or_create_like(path: str, others: Sequence[str]) -> Store:
    """The index to merge others into. None is made if they cannot be merged."""
    path = checked_path("index", path)
    stores = [Store(other) for other in checked_paths("index", others)]
    check_alike(stores)
    if os.path.exists(os.path.join(path, POINTER)):
        return Store(path, writable=True)
    headers = [store.generation.header for store in stores]
    return Store.create(path, max(headers, key=lambda header: header.settings["method_version"]))


def open_or_create(path: str, folders: Sequence[str], given: Mapping[str, Any]) -> Store:
    """`given` holds settings by their flat names. An existing index must agree with them."""
    path = checked_path("index", path)
    if not os.path.exists(os.path.join(path, POINTER)):
        if not folders:
            raise UsageError(f"{path}: no such index. To build one: grainseek index INDEX FOLDER")
        settings = Settings.from_dict({"method": methods.DEFAULT, **given})
        if real(key_of(path)) in roots_of(folders):
            raise UsageError(f"{path}: the index needs a folder of its own. Give it a new path.")
        return create(path, settings, methods.method(settings.method))
    store = Store(path, writable=True)
    stored = Settings.from_dict(store.generation.header.settings).to_dict()
    for name, value in given.items():
        if _as_stored(stored, name, value) != stored[name]:
            way = "use `grainseek compact --recall`" if name == "recall" else "build a new index"
            built = _as_option(name, stored[name])
            raise UsageError(f"{path}: built {built}. Leave the option out, or {way}.")
    return store


def _as_stored(stored: Mapping[str, Any], name: str, value: object) -> object:
    """One setting, as an index that could take it would hold it."""
    wanted = Settings.from_dict(
        {"method": stored["method"], "tile": stored["tile"] or 256, name: value}
    )
    if name == "stride":
        wanted = _aligned(wanted, methods.method(wanted.method))
    return wanted.to_dict()[name]


def _as_option(name: str, value: Any) -> str:
    option = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"with {option}" if value else f"without {option}"
    if name == "pixel_size":
        return f"with {option} {format_length(value)}"
    return f"with {option} {','.join(map(str, value)) if isinstance(value, list) else value}"
