"""Values, pictures and failures as HTTP responses."""

import io
import json
import re
from typing import Any

from PIL.Image import Image
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from grainseek.errors import ConflictError, ImageError, MissingKeyError, UsageError
from grainseek.images import Box

_STATUS = {ConflictError: 409, UsageError: 400, MissingKeyError: 404, ImageError: 422}


class Json(Response):
    """In ASCII, so that a file name that is not UTF-8 can be sent too."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def encoded(image: Image, kind: str = "jpeg") -> bytes:
    out = io.BytesIO()
    image.save(out, kind, quality=90, compress_level=1)
    return out.getvalue()


def picture(content: bytes, box: Box, kind: str = "jpeg") -> Response:
    """`box` is what it shows of the upright original."""
    return Response(content, 200, {"Image-Box": ",".join(map(str, box))}, f"image/{kind}")


def failure(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, ClientDisconnect):
        return HTTPException(400, "the upload was cut short")
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    return HTTPException(status, re.sub("^<(bytes|array)>", "the upload", str(error)))


def refusal(error: HTTPException) -> Response:
    """Every failure is `{"detail": "one sentence"}`."""
    return Json({"detail": error.detail}, error.status_code, error.headers)


async def explain(_: Request, error: Exception) -> Response:
    return refusal(failure(error))
