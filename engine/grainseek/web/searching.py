"""The work of the routes that compare a sample with the index."""

from collections.abc import Sequence
from dataclasses import asdict, fields

from starlette.responses import Response

from grainseek import images
from grainseek.analysis import heatmap as heatmaps
from grainseek.analysis.classify import classified
from grainseek.errors import UsageError
from grainseek.index import Index
from grainseek.query.hit import Hit
from grainseek.query.request import Request, Stored
from grainseek.query.view import weighted
from grainseek.web.call import Answer, Call
from grainseek.web.parameters import Classify, Heat, Search
from grainseek.web.responses import encoded, picture

HIT = [field.name for field in fields(Hit)]
_MOST_HEAT_MEGAPIXELS = 50  # without stored tiles: several seconds of one worker
_LAYER_PIXELS_A_TILE, _LARGEST_LAYER = 6, 2048


def search(asked: Search, call: Call) -> Answer:
    hits = call.index.answer(call.request(asked))
    return {"hits": _ranked(call.index, hits, asked), "notes": _notes(call.index, asked)}


def classify(asked: Classify, call: Call) -> Answer:
    found = classified(call.index, call.request(asked, "label"), asked.label)
    return {
        "label": found.label,
        "votes": [*map(asdict, found.votes)],
        "neighbors": _ranked(call.index, found.neighbors, asked),
        "notes": _notes(call.index, asked),
    }


def _ranked(index: Index, hits: Sequence[Hit], asked: Search) -> list[Answer]:
    files = index.files_among([hit.key for hit in hits])
    return [
        {"rank": rank, **{name: getattr(hit, name) for name in HIT}, "file": hit.key in files}
        for rank, hit in enumerate(hits, asked.offset + 1)
    ]


def _notes(index: Index, asked: Search) -> list[str]:
    return index.unknown_fields(asked.where or None, asked.group_by)


def heatmap(asked: Heat, call: Call) -> Response:
    draw = _computed_heatmap if call.index.settings.tile is None else heatmaps.stored_heatmap
    found = draw(call.index, asked.image, call.request(asked, "image", "layer"))
    width, height = found.size
    if not asked.layer:
        return picture(encoded(found.overlay(1024)), (0, 0, width, height))
    side = min(_LARGEST_LAYER, 256 + _LAYER_PIXELS_A_TILE * max(found.similarity.shape))
    return picture(encoded(found.layer(side), "png"), (0, 0, width, height), "png")


def _computed_heatmap(index: Index, key: str, request: Request) -> heatmaps.Heatmap:
    if request.like or request.unlike:
        raise UsageError("a heat map takes `like` and `unlike` only from an index with tiles")
    sample, region, image = request.sample, request.region, index.path_of(key)
    if isinstance(sample, Stored):
        region, sample = region or sample.tile, index.path_of(sample.key)
    width, height = images.size(image)
    if width * height > _MOST_HEAT_MEGAPIXELS * 1e6:
        raise UsageError(
            f"{image}: without stored tiles, the server maps {_MOST_HEAT_MEGAPIXELS} megapixels at "
            "most. Index it with --tile, or use `grainseek heatmap`."
        )
    return heatmaps.heatmap(
        sample,  # type: ignore[arg-type]
        image,
        weighted(index.method, request),
        region=region,
        reading=index.settings.reading,
        any_rotation=request.any_rotation,
        any_scale=request.any_scale,
        workers=1,
    )
