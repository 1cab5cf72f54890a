"""Which of the nearest rows to show, so that one image, place or product appears once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from grainseek.query.request import Request
from grainseek.query.view import Ranked, Table
from grainseek.runtime.arrays import Ids
from grainseek_store.measures import value_text

PLACE = sentinel("PLACE")  # a grouping by boxes that do not overlap


def kind(request: Request, ranked: Ranked) -> str | PLACE:
    by = request.group_by or (PLACE if request.places or ranked.images == 1 else "image")
    return "none" if by in ("image", PLACE) and not ranked.tiled else by


def distinct(table: Table, ids: Ids, by: str | PLACE, most: int) -> slice | list[int]:
    """The positions of the first rows that each start a group."""
    if by == "none":
        return slice(min(most, len(ids)))
    places = table.places(ids).tolist()
    starts = _apart(places) if by is PLACE else _new_values(table, places, by)
    return list(islice(starts, min(most, len(ids))))


def _new_values(table: Table, places: Sequence[Sequence[int]], by: str) -> Iterator[int]:
    """An image without the field is a group of its own."""
    images: set[int] = set()
    values: set[str] = set()
    for position, (image, *_) in enumerate(places):
        if image in images:
            continue
        images.add(image)
        if by != "image" and (value := table.labels([image])[0][1].get(by)) not in (None, ""):
            if (text := value_text(value)) in values:
                continue
            values.add(text)
        yield position


def _apart(places: Sequence[Sequence[int]]) -> Iterator[int]:
    """A whole image, whose box is all zeros, overlaps each of its tiles."""
    shown: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
    for position, (image, x, y, w, h) in enumerate(places):
        right, bottom = (x + w, y + h) if w else (2**32, 2**32)
        for left, top, other_right, other_bottom in shown[image]:
            if left < right and x < other_right and top < bottom and y < other_bottom:
                break
        else:
            shown[image].append((x, y, right, bottom))
            yield position
