"""What each route takes in its query string. `/docs` shows these descriptions and examples."""

import re
from typing import Any, Literal, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from grainseek.errors import UsageError
from grainseek.images import Box

KEY = "/photos/oak.jpg"
_BOX = r"[0-9]{1,9}(?:,[0-9]{1,9}){3}"
_TILE = re.compile(rf"(.+)#xywh=({_BOX})", re.DOTALL)
_KEEP = "surrogateescape"


def about(text: str, example: Any, default: Any = ..., **limits: Any) -> Any:
    return Field(default, description=text, examples=[example], **limits)


def _many(text: str, example: str, most: int) -> Any:
    described = f"{text} Repeatable."
    return Field(default_factory=list, description=described, examples=[example], max_length=most)


def _flag(text: str) -> Any:
    return about(text, True, False)


def _box(text: str) -> Any:
    return about(f"{text}, as X,Y,W,H in pixels.", "40,40,256,256", None, pattern=f"^{_BOX}$")


def box_of(text: str | None) -> Box | None:
    if text is None:
        return None
    x, y, w, h = map(int, text.split(","))
    return x, y, w, h


def split_tile(name: str) -> tuple[str, Box | None]:
    """The key and the box that a name of the form `KEY#xywh=X,Y,W,H` would stand for."""
    return (tile[1], box_of(tile[2])) if (tile := _TILE.fullmatch(name)) else (name, None)


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelled filter must not widen a search

    @classmethod
    def of(cls, query: bytes) -> Self:
        """FastAPI's own parsing takes longer than a search, and loses bytes that are not UTF-8."""
        given = dict[str, Any]()
        for name, value in parse_qsl(query.decode(errors=_KEEP), True, errors=_KEEP):
            if name in cls.model_fields and cls.model_fields[name].default_factory:
                given.setdefault(name, []).append(value)
            elif given.setdefault(name, value) != value:
                raise UsageError(f"{name}: given twice")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UsageError(causes_of(error, "query")) from None


def causes_of(error: ValidationError, whole: str) -> str:
    return "; ".join(
        f"{'.'.join(map(str, one['loc'])) or whole}: {one['msg']}" for one in error.errors()[:5]
    )


class Sample(Parameters):
    key: str | None = about(
        "An indexed image as the sample, in place of an upload. `KEY#xywh=X,Y,W,H` names a tile.",
        KEY,
        None,
    )
    region: str | None = _box("Use only this part of the sample")


class Comparison(Sample):
    like: list[str] = _many("Another example, named as `key` is.", KEY, 64)
    unlike: list[str] = _many("Leave out all that is nearer to this than to the examples.", KEY, 64)
    blend: bool = _flag("Find what the examples have in common, not what is near any one.")
    any_rotation: bool = _flag("Match at any angle, mirror images too.")
    any_scale: bool = _flag("Match at zooms from 1/4 to 4.")
    color: float = about("How much color counts: 0 ignores it, and more insists on it.", 0, 1.0)
    lightness: float = about("How much lightness counts, in the same way.", 2, 1.0)


class Filtered(Parameters):
    under: list[str] = _many("Only files in or below this folder.", "/photos/wood", 64)
    where: list[str] = _many(
        "A condition on metadata: `FIELD=A,B`, `FIELD!=A`, `FIELD=2..5`, `FIELD>=2` or "
        "`FIELD is missing`.",
        "finish=honed",
        64,
    )


class Search(Filtered, Comparison):
    """Every option of a `Request`, under its own name."""

    k: int = about("How many hits.", 3, 10, ge=1, le=1000)
    offset: int = about("Skip this many hits.", 30, 0, ge=0, le=10_000)
    within: list[str] = _many("Look only in the image with this key.", KEY, 1000)
    exclude: list[str] = _many("Leave out the image with this key.", KEY, 1000)
    group_by: str | None = about("What appears once: `image`, `none` or a field.", "sku", None)
    places: bool = _flag("The best places that do not overlap, however many lie in one image.")
    min_score: float = about("Leave out hits that score less.", 0.5, 0.0, ge=0, le=1)
    refine: bool = _flag("Re-order the nearest by their mutual neighborhoods.")
    exact: bool = _flag("Scan every signature, with no shortlist.")


class Classify(Search):
    k: int = about("How many neighbors vote.", 7, 5, ge=1, le=1000)
    label: str | None = about(
        "The field that holds the labels. By default, a label is a folder's name.", "finish", None
    )


class Heat(Comparison):
    image: str = about("The key of the indexed file to look in.", "/slides/a.svs")
    layer: bool = _flag("Answer with only the colors, as a PNG to stretch over the image.")


class Inspect(Parameters):
    false_alarms: float = about("The share of good parts that may be flagged.", 0.01, 0.05)


class Export(Sample):
    format: Literal["csv", "png"] = about("`csv` for a table, or `png` for a contact sheet.", "csv")
    name: str = about("What to call an uploaded sample.", "slab.jpg", "sample")


class Named(Parameters):
    key: str = about("An image's key. It is never opened as a path unless it was synced.", KEY)


class Thumbnail(Named):
    side: int = about("The longer side in pixels, at most.", 320, 256, ge=16, le=1024)
    box: str | None = _box("Draw only this part")


class View(Parameters):
    key: str | None = about("An indexed file, in place of an upload.", KEY, None)
    side: int = about("The longer side in pixels, at most.", 1600, 1024, ge=16, le=4096)
    box: str | None = _box("Draw only this part")


class Browse(Filtered):
    start: str = about("The `next` of the page before.", "0", "0")
    limit: int = about("How many images.", 2, 60, ge=1, le=1000)


class Folder(Parameters):
    under: str | None = about("The folder to look in. By default, the top.", "/photos", None)


class Addition(Named):
    meta: str = about("Its metadata, as a JSON object.", '{"finish":"honed"}', "{}")
