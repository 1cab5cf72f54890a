"""What the routes answer, described for `/docs`. The routes make plain dicts of these shapes."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from grainseek.web.parameters import KEY, about

_Pixels = Annotated[int, Field(ge=0, lt=2**32)]
Box = tuple[_Pixels, _Pixels, _Pixels, _Pixels]
_NOTES = "What may be a slip, such as a field that no image has."


class Listed(BaseModel):
    key: str = about("A synced file's path, or the name that an image was added under.", KEY)
    meta: dict[str, Any] = about("Its metadata.", {"finish": "honed", "price": 42})
    file: bool = about("Whether it is an indexed file, and so has a thumbnail.", True)


class Described(Listed):
    tile: int | None = about("The side of its tiles in its own pixels, if it has any.", 256)


class Page(BaseModel):
    images: list[Listed] = about("Oldest first.", None)
    next: str | None = about("The `start` of the next page, or null after the last.", "WyIxIl0")
    total: int | None = about("How many pass the filters. Only the first page says.", 1518)
    notes: list[str] = about(_NOTES, [])


class RankedHit(Listed):
    rank: int = about("From 1, counting any that `offset` skipped.", 1)
    distance: float = about("Exact, and rising down the list unless `refine` is on.", 0.21)
    score: float = about("From 0 to 1. With `color` and `gray`, 0.5 or more is a match.", 0.93)
    box: Box | None = about("X, Y, width and height of the tile, or null.", [512, 256, 256, 256])
    angle: float = about("How far the sample was turned, counterclockwise.", 0.0)
    zoom: float = about("How much the sample was zoomed.", 1.0)
    mirrored: bool = about("Whether the sample was mirrored.", False)
    part: Box | None = about("The part of the sample that matched, or null for all.", None)


class Hits(BaseModel):
    hits: list[RankedHit] = about("The best first.", None)
    notes: list[str] = about(_NOTES, [], [])


class Vote(BaseModel):
    label: str = about("A label that some neighbor has.", "honed")
    neighbors: int = about("How many have it.", 4)
    share: float = about("Its share of the vote, in which nearer neighbors weigh more.", 0.91)


class Classification(BaseModel):
    label: str | None = about("The winner, or null if no labelled image qualifies.", "honed")
    votes: list[Vote] = about("The winner first.", None)
    neighbors: list[RankedHit] = about("The hits that voted.", None)
    notes: list[str] = about(_NOTES, [])


class Place(BaseModel):
    key: str = about("A good image.", "/good/017.png")
    box: Box | None = about("X, Y, width and height of its tile.", [64, 128, 64, 64])


class Finding(BaseModel):
    distance: float = about("How far its worst places lie from good ones; 1 is typical.", 2.4)
    box: Box | None = about("X, Y, width and height of the worst place.", [96, 320, 64, 64])
    flagged: bool = about("Whether the distance passes the threshold.", True)
    threshold: float = about("What good parts pass only at the rate of `false_alarms`.", 1.3)
    nearest: Place = about("The good tile that is most like the worst place.", None)


class MetaField(BaseModel):
    name: str = about("As `where` spells it.", "price")
    kind: str = about("`text`, `number`, `date`, `boolean` or `mixed`.", "number")
    count: int = about("How many images have a value.", 1518)
    common: list[tuple[Any, int]] = about("Up to 20 values, with their counts.", [[42, 310]])
    range: tuple[Any, Any] | None = about("The least and greatest number or date.", [9.5, 240])


class Fields(BaseModel):
    fields: list[MetaField] = about("Sorted by name.", None)


class Folder(BaseModel):
    path: str = about("As `under` takes it.", "/photos/wood")
    images: int = about("How many files lie in or below it.", 212)


class Folders(BaseModel):
    path: str | None = about("The folder that was looked in, or null if there is none.", "/photos")
    folders: list[Folder] = about("The first 1,000 of those in it that hold indexed files.", None)


class Info(BaseModel):
    """It also has all else that `grainseek info --json` shows."""

    model_config = ConfigDict(extra="allow")

    images: int = about("How many there are.", 1518)
    signatures: int = about("One an image, or one a tile.", 1518)
    method: str = about("How they were described.", "color")
    tile: int | None = about("The side of a tile, or null for whole images.", None)
    stamp: str = about("Text that changes whenever the index does.", "1-42")
    weighs: bool = about("Whether the method takes the weights `color` and `lightness`.", True)
    heat_scale: list[tuple[float, list[int]]] = about(
        "Similarities and their RGBA in a heat map.", [[0, [8, 10, 40, 165]]]
    )
    writable: bool = about("Whether clients may add and remove images.", False)
    max_megabytes: float = about("The largest request body.", 32)
    max_megapixels: float = about("The largest uploaded image.", 50)


class Health(BaseModel):
    status: str = about("Always `ok`.", "ok")


class Problem(BaseModel):
    detail: str = about("What went wrong.", "k: Input should be greater than or equal to 1")
