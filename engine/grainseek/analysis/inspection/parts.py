"""The images to inspect, or to inspect against, from an index, a folder or a list."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from warnings import warn

from grainseek.analysis.given import opened
from grainseek.build.paths import checked_path
from grainseek.errors import GrainseekError, ImageError, MissingKeyError, UsageError
from grainseek.images import ImageInput, held
from grainseek.images.drawings import is_drawing
from grainseek.index import Index, PathLike, is_index
from grainseek.metadata.conditions import Filter
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.settings import Settings
lazy from grainseek.build.walk import Walk

type Parts = Index | PathLike | Iterable[ImageInput]
type Skipped = Callable[[GrainseekError], object]

_ALL = Filter.of(None, None)


def warned(error: GrainseekError) -> None:
    warn(
        f"not inspected: {error}", skip_file_prefixes=(os.path.dirname(os.path.dirname(__file__)),)
    )


@dataclass(frozen=True, eq=False)
class Part:
    key: str
    image: ImageInput | None
    rows: tuple[Floats, Ids] | None = None
    """The signatures and boxes of an image that an index holds without its file."""


@dataclass(frozen=True, eq=False)
class Batch:
    name: str
    parts: list[Part]
    settings: Settings | None = None
    """Those of the index that it came from."""
    method: Method | None = None
    """That index's, if some of the parts have no pixels."""


def part_of(image: ImageInput | None, otherwise: str) -> Part:
    if image is None:
        raise UsageError("give an image to inspect, not None")
    key = os.fsdecode(image) if isinstance(image, str | os.PathLike) else otherwise
    return Part(key, held(image))


def batch_of(name: str, given: Any, skipped: Skipped, passing: Filter = _ALL) -> Batch:
    """Images in a list that are not files are known by their positions."""
    if isinstance(given, Batch):
        return given
    if isinstance(given, str | os.PathLike):
        path = checked_path(name, given)
        if os.path.isfile(path):
            return Batch(path, [Part(os.path.abspath(path), path)])
        if os.path.isdir(path) and not is_index(path) and passing == _ALL:
            return _of_folder(path, skipped)
    elif not isinstance(given, Index):
        one = isinstance(given, bytes) or hasattr(given, "shape") or hasattr(given, "read")
        if one or not isinstance(given, Iterable) or passing != _ALL:
            wanted = "an index or a folder" + ", or a list of images" * (passing == _ALL)
            raise UsageError(f"{name} {given!r:.80}: give {wanted}")
        return Batch(name, [part_of(image, str(n)) for n, image in enumerate(given)])
    with opened(given) as index:
        return _of_index(index, skipped, passing)


def _of_folder(folder: str, skipped: Skipped) -> Batch:
    walk = Walk([os.path.realpath(folder)])
    parts = [Part(path, path) for path in walk.paths() if not is_drawing(path)]
    for path, cause in walk.unreadable.items():
        skipped(ImageError(f"{path}: {cause}"))
    if not parts:
        raise GrainseekError(f"{folder}: not an index, and there are no images in it.")
    return Batch(folder, parts)


def _of_index(index: Index, skipped: Skipped, passing: Filter) -> Batch:
    parts, records = [], index.survey().images(passing)
    if not records and passing != _ALL:
        raise UsageError(f"{index.path}: no image passes the filters, so none would be inspected")
    for record in records:
        if record.file is None:
            _, signatures, _, boxes = index.export([record.key])
            parts.append(Part(record.key, None, (signatures, boxes.astype("int64"))))
            continue
        try:
            parts.append(Part(record.key, index.path_of(record.key)))
        except MissingKeyError as error:
            skipped(error)
    method = index.method if any(part.rows for part in parts) else None
    return Batch(str(index.path), parts, index.settings, method)
