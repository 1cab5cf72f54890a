"""The routes."""

import asyncio
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from grainseek.errors import ConflictError, GrainseekError, ImageError, MissingKeyError, UsageError
from grainseek.index import Index
from grainseek.runtime.threads import cores
from grainseek.web import schema, service
from grainseek.web.guards import Guards, Json, refusal
from grainseek.web.policy import Policy
from grainseek.web.service import Rendered, Uploads

_STATIC = Path(__file__).with_name("static")
_STATUS = {ConflictError: 409, UsageError: 400, MissingKeyError: 404, ImageError: 422}
_FILE = {"type": "string", "format": "binary"}
_FILES = {"type": "array", "items": _FILE}
_FORM = {"type": "object", "properties": {"image": _FILE, "like": _FILES, "unlike": _FILES}}
_BODY = {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}}
_JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}


def create_app(index: Index, policy: Policy = Policy()) -> FastAPI:  # noqa: B008
    """The API and the page. Clients may add and remove images if the index is writable."""
    workers = policy.workers or cores()
    slots = workers + (8 * workers if policy.queue is None else policy.queue)
    # A write may wait long for another process's. It must not keep a search thread meanwhile.
    # The pools outlive a lifespan, which a host may run twice. Their threads end with the app.
    readers, writer = (ThreadPoolExecutor(n, "grainseek") for n in (workers, 1))

    async def run[T](work: Callable[[], T], pool: ThreadPoolExecutor = readers) -> T:
        return await asyncio.get_running_loop().run_in_executor(pool, work)

    async def with_uploads[T](
        request: Request, work: Callable[[Uploads], T], pool: ThreadPoolExecutor = readers
    ) -> T:
        uploads = await _uploads(request)
        return await run(lambda: work(uploads.checked(policy.megapixels)), pool)

    app = FastAPI(
        title="Grainseek",
        version=version("grainseek"),
        description="Find the images, or places in images, whose surface looks like a sample.",
        docs_url=None,  # FastAPI's own pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"auto_configure": False},  # the server opens no connection of its own
        responses={"4XX": {"model": schema.Problem}, 503: {"model": schema.Problem}},
    )
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    Gauge("grainseek_images", "Images in the index", registry=registry).set_function(index.__len__)
    app.add_middleware(Guards, policy=policy, slots=slots, registry=registry)
    for kind in (GrainseekError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    @app.post("/api/search", response_model=schema.Hits, **_takes(schema.Search, upload=True))
    async def search(request: Request) -> Response:
        """Search from an image, sent as the body or as a form's file `image`.

        A form may also have files named `like` and `unlike`.
        """
        asked = schema.Search.of(request)
        return Json(await with_uploads(request, lambda up: service.search(index, asked, up)))

    @app.get("/api/search", response_model=schema.Hits, **_takes(schema.Search))
    async def search_by_key(request: Request) -> Response:
        """Search from an indexed image. `region`, `any_rotation` and `any_scale` need its file."""
        asked = schema.Search.of(request)
        return Json(await run(lambda: service.search(index, asked, Uploads())))

    @app.get("/api/info", response_model=dict[str, Any])
    async def info() -> Response:
        """What the index holds, and this server's limits."""
        limits = {"max_megabytes": policy.megabytes, "max_megapixels": policy.megapixels}
        return Json({**await run(index.info), "writable": index.writable, **limits})

    @app.get("/api/images", response_model=schema.Page, **_takes(schema.Browse))
    async def list_images(request: Request) -> Response:
        """The collection, a page at a time, oldest first."""
        asked = schema.Browse.of(request)
        return Json(await run(lambda: service.browse(index, asked)))

    @app.get("/api/thumbnail", **_JPEG, **_takes(schema.Thumbnail))
    async def thumbnail(request: Request) -> Response:
        """An indexed file, upright. The header `Image-Box` says what it shows of the original."""
        asked = schema.Thumbnail.of(request)
        return _picture(await run(lambda: service.thumbnail(index, asked)))

    @app.post("/api/preview", **_JPEG, **_takes(schema.Parameters, upload=True))
    async def preview(request: Request) -> Response:
        """An upload as the index reads it, in a format that a browser shows. It is not kept."""

        def render(uploads: Uploads) -> Rendered:
            return service.render(uploads.required(), index.settings.reading, 1024)

        return _picture(await with_uploads(request, render))

    @app.post("/api/heatmap", **_JPEG, **_takes(schema.Heat, upload=True))
    async def heatmap(request: Request) -> Response:
        """An indexed file, glowing where the uploaded sample's texture occurs."""
        asked = schema.Heat.of(request)
        return _picture(await with_uploads(request, lambda up: service.heat(index, asked, up)))

    @app.get("/api/heatmap", **_JPEG, **_takes(schema.Heat))
    async def heatmap_by_key(request: Request) -> Response:
        """The same, with an indexed file, or a `region` of one, as the sample."""
        asked = schema.Heat.of(request)
        return _picture(await run(lambda: service.heat(index, asked, Uploads())))

    def check_writable() -> None:
        if not index.writable:
            raise HTTPException(403, "this server is read-only. Start it with --writable.")

    @app.put("/api/images", status_code=204, **_takes(schema.Addition, upload=True))
    async def add(request: Request) -> None:
        """Add an image's signature, replacing any with that key. Needs `--writable`."""
        asked = schema.Addition.of(request)
        check_writable()
        try:
            meta = json.loads(asked.meta)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"meta: not JSON: {error}") from None
        await with_uploads(request, lambda up: index.add(asked.key, up.required(), meta), writer)

    @app.delete("/api/images", status_code=204, **_takes(schema.Named))
    async def remove(request: Request) -> None:
        """Take an image out of the index. No file is deleted. Needs `--writable`."""
        asked = schema.Named.of(request)
        check_writable()
        await run(lambda: index.remove(asked.key), writer)

    @app.get("/health")
    def health() -> dict[str, str]:
        """Whether the index can be read. It needs no token, and answers under overload."""
        try:
            len(index)
        except GrainseekError:
            raise HTTPException(503, "the index cannot be read") from None
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Counts and latencies by route, in Prometheus's text format."""
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return FileResponse(_STATIC / "docs.html")

    app.mount("/static", StaticFiles(directory=_STATIC), "static")
    return app


def _takes(model: type[schema.Parameters], upload: bool = False) -> dict[str, Any]:
    """A route's input, for the OpenAPI document."""
    about = model.model_json_schema()
    parameters = [
        {"name": name, "in": "query", "required": name in about.get("required", ()), "schema": own}
        for name, own in about["properties"].items()
    ]
    body = {"requestBody": {"content": _BODY}} if upload else {}
    return {"openapi_extra": {"parameters": parameters, **body}}


async def _uploads(request: Request) -> Uploads:
    if not request.headers.get("content-type", "").startswith("multipart/"):
        return Uploads(await request.body() or None)
    files: dict[str, list[bytes]] = {"image": [], "like": [], "unlike": []}
    async with request.form(max_files=1 + 2 * schema.MOST_EXAMPLES, max_fields=16) as form:
        for name, part in form.multi_items():
            if isinstance(part, str) or name not in files or (name == "image" and files[name]):
                raise UsageError(
                    f"form field {name!r}: a form has one file `image`, and any files `like` and "
                    "`unlike`. Options go in the address."
                )
            files[name].append(await part.read())
    return Uploads(b"".join(files["image"]) or None, files["like"], files["unlike"])


def _picture(rendered: Rendered) -> Response:
    headers = {"Image-Box": ",".join(map(str, rendered.box)), "Cache-Control": "private,max-age=60"}
    return Response(rendered.jpeg, media_type="image/jpeg", headers=headers)


async def _explain(_: Request, error: Exception) -> Response:
    """Every failure is `{"detail": "one sentence"}`."""
    if isinstance(error, ClientDisconnect):
        error = UsageError("the upload was cut short")
    if not isinstance(error, HTTPException):
        status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
        error = HTTPException(status, re.sub("^<(bytes|array)>", "the upload", str(error)))
    return refusal(error)
