"""The work of the routes that draw an image, or a part of one."""

import os
from functools import lru_cache
from threading import Lock
from zlib import crc32

from PIL.Image import Image
from starlette.responses import Response

from grainseek import images
from grainseek.errors import UsageError
from grainseek.images import Box, Reading
from grainseek.images.picture import overlap
from grainseek.runtime.stopping import shielded
from grainseek.web.call import Call
from grainseek.web.parameters import Parameters, Thumbnail, View, box_of
from grainseek.web.responses import encoded, picture

_SLIDE_PIXELS = 50_000_000  # from which even a thumbnail is worth a viewer's overview


class _Viewers:
    """The files last drawn, kept open with whatever was decoded of them."""

    def __init__(self) -> None:
        self._lock = Lock()  # or two requests would each make an overview
        self._kept = lru_cache(2)(lambda path, changed, reading: images.Viewer(path, reading))

    def open(self, path: str, changed: int, reading: Reading) -> images.Viewer:
        with self._lock:
            return self._kept(path, changed, reading)


_viewed, _tiled = _Viewers(), _Viewers()  # apart, so that hits' tiles push out no overview


def thumbnail(asked: Thumbnail, call: Call) -> Response:
    path, reading = call.index.path_of(asked.key), call.index.settings.reading
    changed = os.stat(path).st_ctime_ns
    tag = f'"{changed:x}-{crc32(repr((reading, images.REVISION)).encode()):x}"'
    if call.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers={"ETag": tag})
    response = picture(*_thumbnail(path, changed, reading, asked.side, box_of(asked.box)))
    response.headers["ETag"] = tag
    return response


@lru_cache(256)
def _thumbnail(
    path: str, changed: int, reading: Reading, side: int, box: Box | None
) -> tuple[bytes, Box]:
    kept = images.kept(path, reading)
    shown = overlap(box, kept) if box else kept
    if shown[2] * shown[3] > _SLIDE_PIXELS:
        image = _part(_viewed.open(path, changed, reading), shown, side)
    elif box:
        image = _part(_tiled.open(path, changed, reading), shown, side)
    else:
        image = images.thumbnail(path, reading, side)
    return encoded(image), shown


def preview(asked: Parameters, call: Call) -> Response:
    image, reading = call.uploads.required(), call.index.settings.reading
    return picture(encoded(images.thumbnail(image, reading, 1024)), images.kept(image, reading))


def view(asked: View, call: Call) -> Response:
    reading = call.index.settings.reading
    if (asked.key is None) == (call.uploads.image is None):
        raise UsageError("either send an image, or give the `key` of an indexed one")
    if asked.key is None:
        viewer = images.Viewer(call.uploads.required(), reading)
    else:
        path = call.index.path_of(asked.key)
        viewer = _viewed.open(path, os.stat(path).st_ctime_ns, reading)
    box = box_of(asked.box) or (0, 0, *viewer.size)
    return picture(encoded(_part(viewer, box, asked.side)), box)


def _part(viewer: images.Viewer, box: Box, side: int) -> Image:
    """An overview is finished even if its client leaves, since the next request needs it too."""
    shrink = max(1, max(box[2:]) / side)
    size = max(1, round(box[2] / shrink)), max(1, round(box[3] / shrink))
    return shielded(lambda: viewer.render(box, size))
