"""What belongs to an index and applies to every image and query of it."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from grainseek import methods
from grainseek.errors import GrainseekError, UsageError
from grainseek.images.picture import AS_IS, MIN_SIDE, Reading
lazy from grainseek.methods.base import Method
lazy from grainseek_store.store import Header

RECALL = 0.99

_KINDS: tuple[tuple[str, Any, type], ...] = (
    ("method", str, str),
    ("tile", Integral, int),
    ("stride", Integral, int),
    ("level", Integral, int),
    ("recall", Real, float),
    ("whole", bool | np.bool_, bool),
)
_WANTED = {str: "a name", int: "a whole number", float: "a number", bool: "True or False"}


@dataclass(frozen=True)
class Settings:
    method: str
    reading: Reading = AS_IS
    tile: int | None = None
    """The side of a tile in pixels, or None for whole images."""
    stride: int | None = None
    level: int = 0
    """The level at which pyramids are tiled."""
    recall: float = RECALL
    whole: bool = False
    """Whether each image has a row of its own before its tiles."""

    def __post_init__(self) -> None:
        for name, kind, plain in _KINDS:
            value = getattr(self, name)
            if isinstance(value, kind):
                object.__setattr__(self, name, plain(value))  # NumPy's numbers are not JSON
            elif value is not None or name not in ("tile", "stride"):
                raise UsageError(f"{name} {value!r}: give {_WANTED[plain]}")
        if self.tile is None and (self.stride is not None or self.level or self.whole):
            raise UsageError("a stride, a level or `whole` needs a tile size")
        if self.reading.pixel_size and (self.tile is None or self.level):
            raise UsageError("a pixel size needs a tile size, and takes the place of a level")
        if self.tile is not None and self.tile < MIN_SIDE:
            raise UsageError(f"tile {self.tile}: give at least {MIN_SIDE} pixels")
        if self.stride is not None and self.stride < 1:
            raise UsageError(f"stride {self.stride}: give a positive number of pixels")
        if self.level < 0:
            raise UsageError(f"level {self.level}: levels count from 0")
        if not 0.5 <= self.recall <= 1:
            raise UsageError(f"recall {self.recall}: give a share from 0.5 to 1")

    def to_dict(self) -> dict[str, Any]:
        flat = {**vars(self), **self.reading.to_dict()}
        del flat["reading"]
        return flat

    @classmethod
    def from_dict(cls, flat: dict[str, Any]) -> Settings:
        """What is left out, as by the header of an earlier release, takes its default."""
        own = {name: flat[name] for name, _, _ in _KINDS if name in flat}
        return cls(reading=Reading.from_dict(flat), **own)


def header_for(settings: Settings, method: Method, kept: Mapping[str, Any] | None = None) -> Header:
    """What the store keeps, so that the index outlives the package's weights.

    `kept` may add more, such as when and from what the weights were learned.
    """

    weights = io.BytesIO()
    if method.weights:
        np.savez(weights, allow_pickle=False, **method.weights)
    about = {**(kept or {}), **settings.to_dict(), "method_version": method.version}
    return Header(method.width, about, weights.getvalue())


def growth(header: Header, images: int) -> dict[str, str]:
    """For `info`: how an index has grown since its weights were learned, if they were."""
    then = header.settings.get("images_when_learned")
    return {"growth_since_learning": f"{images / then - 1:+.0%}"} if then else {}


def method_of(header: Header, where: object) -> Method:
    """The method as the index was built with it."""
    name, version = header.settings["method"], header.settings["method_version"]
    if name in methods.METHODS:
        if header.weights:
            weights = dict(np.load(io.BytesIO(header.weights), allow_pickle=False))
            method = methods.build(name, weights)
        else:
            method = methods.method(name)
        if version <= method.version and method.width == header.width:
            return method
    raise GrainseekError(
        f"{where}: built with version {version} of the method {name!r}, which this release "
        "does not have. Upgrade Grainseek."
    )
