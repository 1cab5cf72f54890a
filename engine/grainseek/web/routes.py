"""The table of the API's routes. The OpenAPI document, and so `/docs`, is made from it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic import BaseModel

from grainseek.web import (
    answers,
    browsing,
    changing,
    exporting,
    inspecting,
    parameters,
    pictures,
    searching,
)
from grainseek.web.call import Call
from grainseek.web.uploads import REPEATABLE
from grainseek.web.workers import Kind

_IMAGE, _EXAMPLES = ("image",), ("image", *REPEATABLE)
_JPEG, _KEY = ("image/jpeg",), f"key={parameters.KEY}"
_FILE = {"type": "string", "format": "binary"}
_SHOWS = "The header `Image-Box` says what part of the upright original it shows, as X,Y,W,H."


@dataclass(frozen=True)
class Route:
    line: str
    """The method and the path, then an example's query string."""
    work: Callable[[Any, Call], Any]
    """Its parameter `asked` says what the query string may hold."""
    gives: type[BaseModel] | tuple[str, ...] | None
    """A JSON object, a file of one of some media types, or nothing."""
    text: str
    _: KW_ONLY
    files: tuple[str, ...] = ()
    """What its form may hold. A plain body is the `image`."""
    kind: Kind = "search"
    public: bool = False
    name: str | None = None
    """In the metrics, if not the name of its work."""

    @property
    def method(self) -> str:
        return self.line.split()[0]

    @property
    def path(self) -> str:
        return self.line.split()[1].partition("?")[0]

    @property
    def takes(self) -> type[parameters.Parameters]:
        model: type[parameters.Parameters] = self.work.__annotations__["asked"]
        return model

    def described(self) -> dict[str, Any]:
        """The keywords that tell FastAPI what to write of it."""
        schema = self.takes.model_json_schema()
        listed = [
            {
                "name": name,
                "in": "query",
                "required": name in schema.get("required", ()),
                "description": own.pop("description"),
                "example": own.pop("examples")[0],
                "schema": own,
            }
            for name, own in schema["properties"].items()
        ]
        extra = {"parameters": listed, "x-example": self.line.split()[1], "x-public": self.public}
        if self.files:
            several = {"type": "array", "items": _FILE}
            files = {name: several if name in REPEATABLE else _FILE for name in self.files}
            form = {"type": "object", "properties": files}
            forms = {"application/octet-stream": _FILE, "multipart/form-data": form}
            extra["requestBody"] = {"content": {k: {"schema": v} for k, v in forms.items()}}
        name = self.name or self.work.__name__
        keywords = {"name": name, "description": self.text, "openapi_extra": extra}
        if self.gives is None:
            return keywords | {"status_code": 204}
        if isinstance(self.gives, tuple):
            return keywords | {"responses": {200: {"content": {kind: {} for kind in self.gives}}}}
        return keywords | {"responses": {200: {"model": self.gives}}}


ROUTES = (
    Route(
        "POST /api/search?k=3&any_rotation=true",
        searching.search,
        answers.Hits,
        "Search from an image, sent as the body or as a form's file `image`. A form may also have "
        "files named `like` and `unlike`.",
        files=_EXAMPLES,
        public=True,
    ),
    Route(
        f"GET /api/search?{_KEY}&where=finish=honed",
        searching.search,
        answers.Hits,
        "Search from an indexed image. `region`, `any_rotation` and `any_scale` need its file.",
        public=True,
        name="search_by_key",
    ),
    Route(
        f"GET /api/thumbnail?{_KEY}&side=320",
        pictures.thumbnail,
        _JPEG,
        f"Draw an indexed file, as the index reads it. {_SHOWS}",
        kind="picture",
        public=True,
    ),
    Route(
        "POST /api/classify?label=finish",
        searching.classify,
        answers.Classification,
        "Label an image by a vote of its nearest labelled neighbors.",
        files=_EXAMPLES,
        public=True,
    ),
    Route(
        "POST /api/inspect?false_alarms=0.01",
        inspecting.inspect,
        answers.Finding,
        "Check an image against the served index, which holds up to 2,000 good parts. The first "
        "request after each change of the index waits while the server learns from them.",
        files=_IMAGE,
    ),
    Route(
        "GET /api/heatmap?key=/slides/a.svs&region=40,40,256,256&image=/slides/b.svs",
        searching.heatmap,
        ("image/jpeg", "image/png"),
        "Draw where an indexed image's texture occurs in the file `image`. An index with tiles "
        "compares its stored ones. Any other reads the file, of up to 50 megapixels.",
        name="heatmap_by_key",
    ),
    Route(
        "POST /api/heatmap?image=/slides/b.svs",
        searching.heatmap,
        ("image/jpeg", "image/png"),
        "Draw where an upload's texture occurs, in the same way.",
        files=_EXAMPLES,
    ),
    Route(
        "GET /api/view?key=/slides/a.svs&box=8000,6000,3200,2000&side=1600",
        pictures.view,
        _JPEG,
        "Draw any part of an indexed file, at up to its full resolution. For a large file with no "
        f"pyramid, the first request makes an overview. {_SHOWS}",
        kind="picture",
    ),
    Route(
        "POST /api/view?box=0,0,800,600",
        pictures.view,
        _JPEG,
        "Draw any part of an upload, in the same way.",
        files=_IMAGE,
        kind="picture",
        name="view_upload",
    ),
    Route(
        "POST /api/preview",
        pictures.preview,
        _JPEG,
        f"Draw an upload as the index reads it. It is not kept. {_SHOWS}",
        files=_IMAGE,
        kind="picture",
    ),
    Route(
        "POST /api/export?format=csv",
        exporting.export,
        ("text/csv", "image/png"),
        "Turn a search's answer, sent as the form's file `hits`, into a table or a contact sheet. "
        "A sheet also needs the sample, as the file `image` or as `key`.",
        files=("hits", "image"),
        kind="picture",
    ),
    Route(
        "GET /api/images?limit=2&where=price=20..50",
        browsing.list_images,
        answers.Page,
        "List the collection, a page at a time. A listing may go on across any change or "
        "compaction, and misses no image that stays.",
    ),
    Route(f"GET /api/image?{_KEY}", browsing.describe, answers.Described, "Describe one image."),
    Route(
        "GET /api/fields",
        browsing.fields,
        answers.Fields,
        "List the metadata fields that there are to filter on, with their values or ranges.",
    ),
    Route(
        "GET /api/folders?under=/photos",
        browsing.folders,
        answers.Folders,
        "List the folders in a folder. The top is the deepest one that holds all indexed files.",
    ),
    Route(
        "GET /api/info",
        browsing.info,
        answers.Info,
        "Tell what the index holds, and this server's limits.",
    ),
    Route(
        "PUT /api/images?key=sku-17",
        changing.add,
        None,
        "Add an image's signature, replacing any with that key. The key of a synced file is "
        "refused with 409. Needs `--writable`.",
        files=_IMAGE,
        kind="write",
    ),
    Route(
        "DELETE /api/images?key=sku-17",
        changing.remove,
        None,
        "Take an image out of the index. No file is deleted. Needs `--writable`.",
        kind="write",
    ),
)
