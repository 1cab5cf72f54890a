"""`search`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import Also, Csv, IndexPath, Json, Scheduler, Sheet, open_several
from grainseek.cli.options import with_search_options
from grainseek.cli.output import place_text, print_table, records, safe, say
from grainseek.cli.places import GeoJson, say_written
from grainseek.errors import ImageError, UsageError
from grainseek.query.hit import Hit
from grainseek.query.request import Request, Stored
lazy from grainseek.analysis.contact_sheet import Cell, draw_sheet, hit_cells
lazy from grainseek.analysis.geojson import Mark, check_folder, write_geojson
lazy from grainseek.images.drawings import check_output
lazy from grainseek.runtime.threads import in_order
lazy from grainseek.search.searchable import Searchable


@with_search_options()
def search(
    index: IndexPath,
    images: Annotated[
        list[str] | None, typer.Argument(metavar="IMAGE...", help="Samples, each its own query.")
    ] = None,
    k: Annotated[int, typer.Option("-k", min=1, help="How many hits.")] = 10,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Query with an indexed image. Repeatable."),
    ] = None,
    *,
    options: dict[str, Any],
    also: Also = None,
    scheduler: Scheduler = None,
    sheet: Sheet = None,
    json: Json = False,
    csv: Csv = False,
    geojson: GeoJson = None,
) -> None:
    """Find the images whose surface looks like a sample's.

    \b
    grainseek search ~/textures sample.jpg
    grainseek search stones.idx slab.jpg --region 40,40,256,256 --where finish=honed
    """
    images, keys = images or [], key or []
    if not images and not keys and (like := options["like"]):
        images, options["like"] = like[:1], like[1:]
    if bool(images) == bool(keys):
        raise UsageError("give either sample images or --key")
    if keys:
        options |= {name: [*map(Stored, options[name] or ())] for name in ("like", "unlike")}
    request = Request(k=k, **options)
    if sheet:
        check_output(sheet, images)
    if geojson is not None:
        check_folder(geojson)

    def answer(query: str) -> list[Hit] | ImageError:
        try:
            return opened.answer(request.but(sample=Stored(query) if keys else query))
        except ImageError as error:
            return error

    queries, answered, failed = images or keys, [], False
    with open_several([index, *(also or ())], scheduler) as opened, records(json, csv) as emit:
        for message in opened.unknown_fields(options["where"], request.group_by):
            say(message)
        results = in_order(answer, queries, workers=1 if len(queries) == 1 else None)
        for query, hits in zip(queries, results, strict=True):
            if isinstance(hits, ImageError):
                say(str(hits))
                failed = True
                continue
            if hits:
                _show(query, hits, request.offset + 1, emit, titled=len(queries) > 1)
                if _nothing_like_it(opened, request, hits):
                    say(f"{query}: nothing like it here; even the best hit scores under 0.5.")
            else:
                among = " among the images that pass the filters" * bool(
                    options["under"] or options["where"]
                )
                say(f"{query}: nothing similar{among}.")
            if sheet or geojson:
                answered.append((query, hits))
        if sheet and answered:
            _draw(sheet, opened, answered, request, by_key=bool(keys))
        if geojson:
            say_written(
                write_geojson(geojson, _marks(opened, answered, request.offset + 1)), geojson
            )
    if failed:
        raise typer.Exit(1)


def _nothing_like_it(index: Searchable, request: Request, hits: list[Hit]) -> bool:
    """Only `color` and `gray` score by likelihood, and only the first page has the best hit."""
    likelihoods = bool(index.method.same_surface)
    return likelihoods and not request.offset and max(hit.score for hit in hits) < 0.5


def _show(
    query: str, hits: list[Hit], first: int, emit: Callable[..., None] | None, titled: bool
) -> None:
    if emit:
        for rank, hit in enumerate(hits, first):
            emit({"query": query, "rank": rank, **asdict(hit)})
    else:
        if titled:
            print(f"{safe(query)}:")
        rows = [
            (rank, f"{hit.score:.2f}", f"{hit.distance:.4g}", hit.key, _details(hit))
            for rank, hit in enumerate(hits, first)
        ]
        print_table([("rank", "score", "distance", "key", ""), *rows], right=(0, 1, 2))


def _details(hit: Hit) -> str:
    parts = (
        hit.box and place_text(hit.box),
        hit.mirrored and "mirrored",
        hit.angle and f"turned {hit.angle:g}",
        hit.zoom != 1 and f"zoomed {hit.zoom:.2f}x",
        hit.part and "from " + ",".join(map(str, hit.part)),
        *(f"{name}={value}" for name, value in hit.meta.items()),
    )
    return "  ".join(part for part in parts if isinstance(part, str))


def _marks(index: Searchable, answered: list[tuple[str, list[Hit]]], first: int) -> Iterator[Mark]:
    for query, hits in answered:
        files = index.files_among(hit.key for hit in hits)
        for rank, hit in enumerate(hits, first):
            about = {"query": query, "rank": rank, "distance": hit.distance, "score": hit.score}
            about["meta"] = hit.meta
            yield Mark(hit.key, f"hit {rank}", "Hit", about, hit.box, file=hit.key in files)


def _draw(
    path: str,
    index: Searchable,
    answered: list[tuple[str, list[Hit]]],
    request: Request,
    by_key: bool,
) -> None:
    rows = []
    for query, hits in answered:
        files = index.files_among([query, *(hit.key for hit in hits)])
        name, part = index.key_of(query) if by_key else query, hits[0].part if hits else None
        lead = Cell(name, "query", request.region, not by_key or query in files, part)
        rows.append([lead, *hit_cells(hits, files, request.offset + 1)])
    draw_sheet(path, rows, index.settings.reading)
