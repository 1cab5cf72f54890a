"""`search`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import (
    AnyRotation,
    AnyScale,
    IndexPath,
    Json,
    Refine,
    Sheet,
    numbers,
    open_index,
)
from grainseek.cli.output import print_json, print_table, safe, say
from grainseek.errors import ImageError, UsageError
from grainseek.search.options import Hit, Options
lazy from grainseek.analysis.contact_sheet import Cell, draw_sheet
lazy from grainseek.index import Index
lazy from grainseek.runtime.threads import in_order
lazy from grainseek.shards import Shards


def _repeatable(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} Repeatable.")


def search(
    index: IndexPath,
    images: Annotated[
        list[str] | None, typer.Argument(metavar="IMAGE...", help="Samples, each its own query.")
    ] = None,
    k: Annotated[int, typer.Option("-k", min=1, help="How many hits.")] = 10,
    key: Annotated[list[str] | None, _repeatable("KEY", "Query with an indexed image.")] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Query with this part of the image.")
    ] = None,
    like: Annotated[list[str] | None, _repeatable("IMAGE", "Another example to match.")] = None,
    unlike: Annotated[list[str] | None, _repeatable("IMAGE", "An example to avoid.")] = None,
    under: Annotated[list[str] | None, _repeatable("PATH", "Only files in this folder.")] = None,
    where: Annotated[
        list[str] | None, _repeatable("KEY=VALUE", "Also KEY!=A,B, KEY=2..5 and KEY>=2.")
    ] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="image|none|KEY", help="What appears only once.")
    ] = None,
    min_score: Annotated[float, typer.Option(help="Leave out hits that score less.")] = 0.0,
    any_rotation: AnyRotation = False,
    any_scale: AnyScale = False,
    refine: Refine = False,
    exact: Annotated[bool, typer.Option("--exact", help="Scan all, with no shortlist.")] = False,
    also: Annotated[list[str] | None, _repeatable("INDEX", "Search this one as well.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Let Dask workers hold the indexes.")
    ] = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Find the images whose surface looks like a sample's.

    \b
    grainseek search ~/textures sample.jpg
    grainseek search stones.idx slab.jpg --region 40,40,256,256 --where finish=honed
    """

    images, keys, like = images or [], key or [], like or []
    if not images and not keys and like:
        images, like = like[:1], like[1:]
    if bool(images) == bool(keys):
        raise UsageError("give either sample images or --key")
    box = numbers("--region", region)
    if keys and (box or any_rotation or any_scale):
        raise UsageError("--region, --any-rotation and --any-scale need an image, not --key")
    selection = vars(Options(k, under, where, exact, refine, min_score, group_by))

    def answer(query: str) -> list[Hit] | ImageError:
        if keys:
            liked, unliked = ([opened.key_of(key) for key in some or ()] for some in (like, unlike))
            return opened.search_key(opened.key_of(query), like=liked, unlike=unliked, **selection)
        try:
            return opened.search(
                query,
                region=box,
                like=like,
                unlike=unlike or (),
                any_rotation=any_rotation,
                any_scale=any_scale,
                **selection,
            )
        except ImageError as error:
            return error

    queries, answered, failed = images or keys, [], False
    with _open([index, *(also or ())], scheduler) as opened:
        results = in_order(answer, queries, workers=1 if len(queries) == 1 else None)
        for query, hits in zip(queries, results, strict=True):
            if isinstance(hits, ImageError):
                say(str(hits))
                failed = True
                continue
            if hits:
                _show(query, hits, json, titled=len(queries) > 1)
            else:
                among = " among the images that pass the filters" * bool(under or where)
                say(f"{query}: nothing similar{among}.")
            if sheet:
                answered.append((query, hits))
        if sheet and answered:
            _draw(sheet, opened, answered, box, by_key=bool(keys))
    if failed:
        raise typer.Exit(1)


def _open(paths: list[str], scheduler: str | None) -> Index | Shards:
    if len(paths) == 1 and scheduler is None:
        return open_index(paths[0])

    return Shards(paths, scheduler=scheduler) if scheduler else Shards(map(open_index, paths))


def _show(query: str, hits: list[Hit], json: bool, titled: bool) -> None:
    if json:
        for rank, hit in enumerate(hits, 1):
            print_json({"query": query, "rank": rank, **asdict(hit)})
    else:
        if titled:
            print(f"{safe(query)}:")
        rows = [
            (rank, f"{hit.score:.2f}", f"{hit.distance:.4g}", hit.key, _details(hit))
            for rank, hit in enumerate(hits, 1)
        ]
        print_table([("rank", "score", "distance", "key", ""), *rows], right=(0, 1, 2))


def _details(hit: Hit) -> str:
    parts = (
        hit.box and "at " + ",".join(map(str, hit.box)),
        hit.mirrored and "mirrored",
        hit.angle and f"turned {hit.angle:g}",
        hit.zoom != 1 and f"zoomed {hit.zoom:.2f}x",
        *(f"{name}={value}" for name, value in hit.meta.items()),
    )
    return "  ".join(part for part in parts if isinstance(part, str))


def _draw(
    path: str,
    index: Index | Shards,
    answered: list[tuple[str, list[Hit]]],
    box: Any,
    by_key: bool,
) -> None:

    rows = [
        [
            Cell(query, "query", box, not by_key or index.is_file(index.key_of(query))),
            *(
                Cell(h.key, f"{n}. score {h.score:.2f}", h.box, index.is_file(h.key))
                for n, h in enumerate(hits, 1)
            ),
        ]
        for query, hits in answered
    ]
    draw_sheet(path, rows, index.settings.reading)
