"""What the API takes and returns. The OpenAPI document is made from these."""

from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request

from grainseek.errors import UsageError
from grainseek.images import Box

MOST_EXAMPLES = 16
BOX = r"[0-9]{1,9}(?:,[0-9]{1,9}){3}"
_KEEP = "surrogateescape"


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a path has no NUL in it")
    return text


def _many(text: str, most: int) -> Any:
    return Field(default_factory=list, description=f"{text} Repeatable.", max_length=most)


def box_of(text: str | None) -> Box | None:
    if text is None:
        return None
    x, y, w, h = map(int, text.split(","))
    return x, y, w, h


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelled filter must not widen a search

    @classmethod
    def of(cls, request: Request) -> Self:
        """FastAPI's own parsing takes longer than a search, and loses bytes that are not UTF-8."""
        text, given = request.scope["query_string"].decode(errors=_KEEP), dict[str, Any]()
        for name, value in parse_qsl(text, keep_blank_values=True, errors=_KEEP):
            if name in cls.model_fields and cls.model_fields[name].default_factory:
                given.setdefault(name, []).append(value)
            elif given.setdefault(name, value) != value:
                raise UsageError(f"{name}: given twice")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            causes = (f"{e['loc'][0] if e['loc'] else 'query'}: {e['msg']}" for e in error.errors())
            raise UsageError("; ".join(causes)) from None


class Sample(Parameters):
    key: str | None = Field(None, description="An indexed image, in place of an upload.")
    region: str | None = Field(None, pattern=f"^{BOX}$", description="Only this part: X,Y,W,H.")
    any_rotation: bool = Field(False, description="Match at any angle, mirror images too.")
    any_scale: bool = Field(False, description="Match at zooms from 1/4 to 4.")


class Search(Sample):
    k: int = Field(10, ge=1, le=1000, description="How many hits.")
    like: list[str] = _many("Another example: KEY, or KEY#xywh=X,Y,W,H for a tile.", MOST_EXAMPLES)
    unlike: list[str] = _many("An example to avoid, named in the same way.", MOST_EXAMPLES)
    under: list[Annotated[str, AfterValidator(_no_nul)]] = _many("Only files in this folder.", 64)
    where: list[str] = _many("KEY=VALUE, KEY!=A,B, KEY=2..5 or KEY>=2.", 64)
    exclude: list[str] = _many("A key to leave out.", 1000)
    group_by: str | None = Field(None, description="What appears once: image, none or a field.")
    min_score: float = Field(0.0, ge=0, le=1, description="Leave out hits that score less.")
    refine: bool = Field(False, description="Re-order the nearest by their mutual neighborhoods.")
    exact: bool = Field(False, description="Scan all, with no shortlist.")
    blend: bool = Field(False, description="Find what the examples have in common.")
    color: float = Field(1.0, description="How much color counts; 0 ignores it.")
    lightness: float = Field(1.0, description="How much lightness counts; 0 ignores it.")
    places: bool = Field(False, description="The best places anywhere, none overlapping.")
    offset: int = Field(0, ge=0, le=10_000, description="Skip this many hits.")


class Heat(Sample):
    image: str = Field(description="The key of the indexed file to look in.")


class Thumbnail(Parameters):
    key: str = Field(description="The key of an indexed file.")
    side: int = Field(256, ge=16, le=1024, description="The longer side, at most.")
    box: str | None = Field(None, pattern=f"^{BOX}$", description="Only this part: X,Y,W,H.")


class Browse(Parameters):
    start: int = Field(0, ge=0, lt=2**32, description="The `next` of the page before.")
    limit: int = Field(60, ge=1, le=1000, description="How many images.")


class Named(Parameters):
    key: str = Field(description="Any text. It is never opened as a path.")


class Addition(Named):
    meta: str = Field("{}", description="A JSON object.")


class Listed(BaseModel):
    key: str
    meta: dict[str, Any]
    file: bool = Field(description="Whether it is an indexed file, and so has a thumbnail.")


class Page(BaseModel):
    images: list[Listed]
    next: int | None


class RankedHit(Listed):
    rank: int
    distance: float
    score: float
    box: Box | None
    angle: float
    zoom: float
    mirrored: bool
    part: Box | None


class Hits(BaseModel):
    hits: list[RankedHit]


class Problem(BaseModel):
    detail: str
