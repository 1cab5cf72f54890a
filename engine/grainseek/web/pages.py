"""The files of the page and of `/docs`, served from memory.

Their addresses hold a digest of them all, so that a browser asks for each only once a release.
"""

from pathlib import Path
from zlib import crc32

from fastapi import FastAPI, Response
from starlette.exceptions import HTTPException

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOR_EVER = {"Cache-Control": "max-age=31536000, immutable"}


def add_pages(app: FastAPI) -> None:
    folder = Path(__file__).with_name("static")
    paths = sorted(path for path in folder.iterdir() if path.suffix in _TYPES)
    files = {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in paths}
    prefix = f"static/{crc32(b''.join(content for content, _ in files.values())):x}/"
    index, reference = (
        (folder / name).read_text().replace('"static/', f'"{prefix}')
        for name in ("index.html", "docs.html")
    )

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return Response(index, media_type="text/html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return Response(reference, media_type="text/html")

    @app.get(f"/{prefix}{{name}}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        content, kind = files[name]
        return Response(content, 200, _FOR_EVER, kind)
