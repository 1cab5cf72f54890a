"""From files to signatures, a batch at a time. This is all that runs on a thread or a worker."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from grainseek.build.paths import on_disk
from grainseek.build.report import Report
from grainseek.build.walk import ImageFile, cause_of
from grainseek.errors import ImageError
from grainseek.images import Picture, Plane, open_plane, read
from grainseek.images.decoding.formats import OPEN_FLAGS
from grainseek.images.drawings import is_drawing
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.runtime.files import content_of
from grainseek.settings import Settings
from grainseek.tiling.tiles import Tiles, all_blank, describe_plane, whole_of
from grainseek_store.records import File

_READ_WHOLE = 16 << 20  # bytes; a file up to this is read once, for its hash and its pixels
_BATCH_FILES, _BATCH_BYTES = 64, 3 << 20
HEAVILY = 4  # times shorter a side
LARGE = 25_000_000  # pixels, past which one file is tiled on every core


@dataclass
class Batch:
    """What became of some files."""

    files: list[tuple[str, int, File]] = field(default_factory=list)
    """Each indexed file's path, number of rows, and facts."""
    signatures: list[Floats] = field(default_factory=list)
    boxes: list[NDArray[np.int64]] = field(default_factory=list)
    undecodable: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Files that the system would not hand over, which may well be sound."""
    large: list[ImageFile] = field(default_factory=list)
    """Files left to be done block by block, on every core."""
    drawings: list[ImageFile] = field(default_factory=list)
    """Pictures that Grainseek drew, which are never indexed."""
    seen: Report = field(default_factory=Report)
    """What reading them has shown."""

    def __len__(self) -> int:
        return len(self.files) + len(self.undecodable) + len(self.unreadable) + len(self.drawings)

    def refuse(self, path: str, error: ImageError | OSError) -> None:
        system = error if isinstance(error, OSError) else error.__cause__
        if isinstance(system, OSError) and system.errno:
            self.unreadable[path] = cause_of(system)
        else:
            passing = isinstance(system, MemoryError)
            cause = str(error).removeprefix(f"{on_disk(path)}: ").removeprefix("<bytes>: ")
            (self.unreadable if passing else self.undecodable)[path] = cause


def batches(files: Iterable[ImageFile], most: int = _BATCH_FILES) -> Iterator[list[ImageFile]]:
    """Runs of files that take long enough to hide the cost of handing them over."""
    batch: list[ImageFile] = []
    size = 0
    for file in files:
        batch.append(file)
        size += file.size
        if len(batch) >= most or size >= _BATCH_BYTES * most / _BATCH_FILES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def extract(
    method: Method, settings: Settings, files: Sequence[ImageFile], alone: bool = False
) -> Batch:
    """Describe some files. Large ones to be tiled are left to the caller, unless `alone`."""
    if settings.tile:
        return _tiled(method, settings, files, alone)
    batch = Batch()

    def pictures() -> Iterator[Picture]:
        for file in files:
            path = on_disk(file.path)
            try:
                source = _small_file(path, file.size) or path
                if is_drawing(source):
                    batch.drawings.append(file)
                    continue
                picture = read(source, settings.reading, area=method.area)
                content = content_of(path) if isinstance(source, str) else xxh3_64_intdigest(source)
            except (ImageError, OSError) as error:
                batch.refuse(file.path, error)
                continue
            batch.files.append((file.path, 1, file.facts(content)))
            batch.seen.observe(file.path, picture)
            batch.seen.shrunk += picture.box[2] >= HEAVILY * picture.width
            yield method.isolate(picture)

    batch.signatures.append(method.describe(pictures()))
    return batch


def _tiled(method: Method, settings: Settings, files: Sequence[ImageFile], alone: bool) -> Batch:
    batch = Batch()
    for file in files:
        if is_drawing(path := on_disk(file.path)):
            batch.drawings.append(file)
            continue
        try:
            with open_plane(path, settings.reading, settings.level) as plane:
                if plane.width * plane.height > LARGE and not alone:
                    batch.large.append(file)
                    continue
                tiles = describe_plane(method, settings, plane, workers=1)
                observe_plane(batch.seen, settings, file.path, plane)
            batch.seen.blank_tiles += tiles.blank
            if not len(tiles.boxes):
                raise all_blank(path)
            tiles = Tiles.join([whole_of(method, settings, path), tiles])
            facts = file.facts(content_of(path))
        except (ImageError, OSError) as error:
            batch.refuse(file.path, error)
            continue
        batch.files.append((file.path, len(tiles.boxes), facts))
        batch.signatures.append(tiles.signatures)
        batch.boxes.append(tiles.boxes)
    return batch


def observe_plane(report: Report, settings: Settings, path: str, plane: Plane) -> None:
    report.observe(path, plane)
    if settings.level:
        report.observe_factor(path, plane.factor)


def _small_file(path: str, size: int) -> bytes | None:
    """The file's bytes, if they are few and as many as the walk saw."""
    if size > _READ_WHOLE:
        return None
    descriptor = os.open(path, OPEN_FLAGS)
    try:
        data = os.read(descriptor, size + 1)
    finally:
        os.close(descriptor)
    return data if len(data) == size else None
