"""The routes' work, done on worker threads."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from PIL.Image import Image
from starlette.exceptions import HTTPException

from grainseek import images
from grainseek.analysis.heatmap import heatmap
from grainseek.errors import UsageError
from grainseek.images import Box, ImageInput, Reading
from grainseek.images.decoding.quick import small_bytes
from grainseek.images.plane import kept_box
from grainseek.index import Index
from grainseek.metadata.conditions import Filter
from grainseek.query.hit import Hit
from grainseek.query.request import Example, Request, Stored
from grainseek.web.schema import BOX, Browse, Heat, Sample, Search, Thumbnail, box_of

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
    options = dict(asked)
    del options["key"]
    options |= {
        "sample": _sample(index, asked, uploads),
        "region": box_of(asked.region),
        "like": [*uploads.like, *(_stored(index, name) for name in asked.like)],
        "unlike": [*uploads.unlike, *(_stored(index, name) for name in asked.unlike)],
        "under": asked.under or None,
    }
    found = index.answer(Request(**options))
    files = index.files_among([hit.key for hit in found])
    hits = [
        {"rank": rank, **{name: getattr(hit, name) for name in _HIT}, "file": hit.key in files}
        for rank, hit in enumerate(found, asked.offset + 1)
    ]
    return {"hits": hits}


def _sample(index: Index, asked: Sample, uploads: Uploads) -> Example:
    if (asked.key is None) == (uploads.image is None):
        raise UsageError("either send an image, or give the `key` of an indexed one")
    return uploads.required() if asked.key is None else _stored(index, asked.key)


def _stored(index: Index, name: str) -> Stored:
    if (tile := _TILE.fullmatch(name)) and name not in index:
        return Stored(tile[1], box_of(tile[2]))
    return Stored(name)


def heat(index: Index, asked: Heat, uploads: Uploads) -> Rendered:
    source, region = _sample(index, asked, uploads), box_of(asked.region)
    if isinstance(source, Stored):
        region, source = region or source.tile, index.path_of(source.key)
    image = index.path_of(asked.image)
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
    records = index.survey().images(Filter.of(None, None), asked.start, asked.limit + 1)
    shown, more = records[: asked.limit], records[asked.limit :]
    listed = [{"key": r.key, "meta": r.meta, "file": r.file is not None} for r in shown]
    return {"images": listed, "next": more[0].first if more else None}


def thumbnail(index: Index, asked: Thumbnail) -> Rendered:
    path, reading = index.path_of(asked.key), index.settings.reading
    return _remembered(path, os.stat(path).st_ctime_ns, reading, asked.side, box_of(asked.box))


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
