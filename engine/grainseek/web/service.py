"""The routes' work, done on worker threads. Only here does a key become a path."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np
from PIL.Image import Image
from starlette.exceptions import HTTPException

from grainseek import images
from grainseek.analysis.heatmap import heatmap
from grainseek.build.moves import content_of
from grainseek.errors import MissingKeyError, UsageError
from grainseek.images import Box, ImageInput, Reading
from grainseek.images.decoding.quick import small_bytes
from grainseek.images.plane import kept_box
from grainseek.index import Index
from grainseek.query.poses import Pose
from grainseek.runtime.arrays import Floats
from grainseek.search.options import Hit
from grainseek.search.queries import from_images, from_records
from grainseek.search.searcher import Query
from grainseek.web.schema import BOX, Browse, Heat, Sample, Search, Thumbnail, box_of
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot

_TILE = re.compile(rf"(.+)#xywh=({BOX})", re.DOTALL)
_MOST_HEAT_MEGAPIXELS = 50  # several seconds of one worker
_HIT = [field.name for field in fields(Hit)]


@dataclass(frozen=True)
class Uploads:
    image: ImageInput | None = None
    like: Sequence[ImageInput] = ()
    unlike: Sequence[ImageInput] = ()

    def checked(self, megapixels: float) -> Uploads:
        """A small, plain file is decoded at once. Any other is judged by its header first."""

        def one(upload: Any) -> ImageInput:
            pixels = small_bytes(upload)
            width, height = images.size(upload) if pixels is None else pixels.shape[1::-1]
            if width * height > megapixels * 1e6:
                raise HTTPException(
                    413,
                    f"{width} x {height} pixels: an upload may have {megapixels:g} megapixels "
                    "at most. Send a part of it, or a smaller copy.",
                )
            return upload if pixels is None else pixels

        image = None if self.image is None else one(self.image)
        return Uploads(image, [*map(one, self.like)], [*map(one, self.unlike)])

    def required(self) -> ImageInput:
        if self.image is None:
            raise UsageError("send an image, as the body or as the form's file `image`")
        return self.image


@dataclass(frozen=True)
class Rendered:
    jpeg: bytes
    box: Box
    """What it shows of the upright original."""


def search(index: Index, asked: Search, uploads: Uploads) -> dict[str, Any]:
    searcher = index.searcher
    with searcher.generation.snapshot() as snapshot:
        liked, unliked = ([_stored(snapshot, n) for n in ns] for ns in (asked.like, asked.unlike))
        changed = asked.region, asked.any_rotation, asked.any_scale, uploads.like, uploads.unlike
        if asked.key is not None and uploads.image is None and not any(changed):
            query = Query(_stored(snapshot, asked.key))
        else:
            source, region = sample(snapshot, asked, uploads)
            query = from_images(
                searcher.method,
                searcher.settings,
                source,
                region,
                uploads.like,
                uploads.unlike,
                asked.any_rotation,
                asked.any_scale,
            )
        if liked or unliked:
            unliked += [] if query.unlike is None else [query.unlike]
            query = Query(
                np.concatenate([query.signatures, *liked]),
                query.poses and query.poses + (Pose(),) * sum(map(len, liked)),
                np.concatenate(unliked) if unliked else None,
            )
        hits = [
            {
                "rank": rank,
                **{name: getattr(hit, name) for name in _HIT},
                "file": _record(snapshot, hit.key).file is not None,
            }
            for rank, hit in enumerate(searcher.search(snapshot, query, asked.options()), 1)
        ]
    return {"hits": hits}


def sample(snapshot: Snapshot, asked: Sample, uploads: Uploads) -> tuple[ImageInput, Box | None]:
    """The pixels to search from."""
    if (asked.key is None) == (uploads.image is None):
        raise UsageError("either send an image, or give the `key` of an indexed one")
    if asked.key is None:
        return uploads.required(), box_of(asked.region)
    record, tile = _example(snapshot, asked.key)
    return _path(record), box_of(asked.region) or tile


def heat(index: Index, asked: Heat, uploads: Uploads) -> Rendered:
    with index.store.generation.snapshot() as snapshot:
        source, region = sample(snapshot, asked, uploads)
        image = _path(_record(snapshot, asked.image))
    settings = index.settings
    with images.open_plane(image, settings.reading, settings.level) as plane:
        if plane.width * plane.height > _MOST_HEAT_MEGAPIXELS * 1e6:
            raise UsageError(
                f"{image}: the server maps {_MOST_HEAT_MEGAPIXELS} megapixels at most. "
                "Use `grainseek heatmap`."
            )
    found = heatmap(
        source,
        image,
        index.method,
        region=region,
        level=settings.level,
        reading=settings.reading,
        any_rotation=asked.any_rotation,
        any_scale=asked.any_scale,
        workers=1,
    )
    return encoded(found.overlay(1024), (0, 0, *found.size))


def browse(index: Index, asked: Browse) -> dict[str, Any]:
    with index.store.generation.snapshot() as snapshot:
        records, row, alive = list[Record](), asked.start, snapshot.alive
        while row < snapshot.counts.rows and len(records) <= asked.limit:
            row += 0 if alive is None else int(alive[row:].argmax())
            if alive is not None and not alive[row]:
                break
            records.append(snapshot.record(int(snapshot.places(np.array([row]))[0, 0])))
            row = records[-1].first + records[-1].count
    shown, more = records[: asked.limit], records[asked.limit :]
    listed = [{"key": r.key, "meta": r.meta, "file": r.file is not None} for r in shown]
    return {"images": listed, "next": more[0].first if more else None}


def thumbnail(index: Index, asked: Thumbnail) -> Rendered:
    with index.store.generation.snapshot() as snapshot:
        record = _record(snapshot, asked.key)
    reading = index.settings.reading
    return _remembered(_path(record), record.file, reading, asked.side, box_of(asked.box))


def render(source: ImageInput, reading: Reading, side: int, box: Box | None = None) -> Rendered:
    image = images.thumbnail(source, reading, side, box)
    return encoded(image, box or kept_box(images.name_of(source), images.size(source), reading))


def encoded(image: Image, box: Box) -> Rendered:
    out = io.BytesIO()
    image.save(out, "JPEG", quality=90)
    return Rendered(out.getvalue(), box)


@lru_cache(256)
def _remembered(path: str, _: object, reading: Reading, side: int, box: Box | None) -> Rendered:
    return render(path, reading, side, box)


def _record(snapshot: Snapshot, key: str) -> Record:
    if (record := snapshot.find(key)) is None:
        raise MissingKeyError(f"no image has the key {key!r}")
    return record


def _example(snapshot: Snapshot, name: str) -> tuple[Record, Box | None]:
    if (tile := _TILE.fullmatch(name)) and snapshot.find(name) is None:
        return _record(snapshot, tile[1]), box_of(tile[2])
    return _record(snapshot, name), None


def _stored(snapshot: Snapshot, name: str) -> Floats:
    record, tile = _example(snapshot, name)
    if tile is None:
        return from_records(snapshot, [record], ()).signatures
    ids = np.arange(record.first, record.first + record.count)
    ids = ids[(snapshot.places(ids)[:, 1:] == tile).all(axis=1)]
    if not len(ids):
        raise MissingKeyError(f"{record.key}: has no tile at {','.join(map(str, tile))}")
    return snapshot.signatures(ids)


def _path(record: Record) -> str:
    """The file that was indexed, and not whatever has taken its name since."""
    if record.file is None:
        raise MissingKeyError(f"{record.key}: added without a file, so its pixels are not kept")
    try:
        now = os.stat(record.key)
        same = now.st_size == record.file.size and (
            now.st_mtime_ns == record.file.mtime_ns or content_of(record.key) == record.file.content
        )
    except OSError as error:
        raise MissingKeyError(f"{record.key}: {error.strerror}") from None
    if not same:
        raise MissingKeyError(f"{record.key}: changed since it was indexed. Index it again.")
    return record.key
