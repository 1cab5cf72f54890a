"""`classify`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import Also, IndexPath, Json, Scheduler, open_several
from grainseek.cli.options import with_search_options
from grainseek.cli.output import print_json, print_table, progress_bar, say
from grainseek.errors import ImageError
lazy from grainseek.analysis import classify as analysis
lazy from grainseek.analysis.classify import Classification
lazy from grainseek.runtime.threads import in_order


@with_search_options()
def classify(
    index: IndexPath,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="The images to label.")],
    k: Annotated[int, typer.Option("-k", min=1, help="How many neighbors vote.")] = 5,
    label: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Take labels from this metadata key, not folder names."),
    ] = None,
    *,
    options: dict[str, Any],
    also: Also = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Label images by a vote of their nearest neighbors.

    \b
    grainseek classify labelled/ unknown.jpg
    grainseek classify stones.idx new/*.jpg --label finish
    """

    def answer(image: str) -> Classification | ImageError:
        try:
            return analysis.classify(opened, image, k, label=label, **options)
        except ImageError as error:
            return error

    rows, failed = [], False
    with open_several([index, *(also or ())], scheduler) as opened, progress_bar() as progress:
        results = zip(images, in_order(answer, images), strict=True)
        for done, (image, result) in enumerate(results, 1):
            progress("classifying", done, len(images))
            if isinstance(result, ImageError):
                say(str(result))
                failed = True
            elif json:
                print_json({"query": image, **asdict(result)})
            else:
                rows.append((image, result.label or "-", _vote(result)))
    if rows:
        print_table([("image", "label", "vote (neighbors)"), *rows])
    if failed:
        raise typer.Exit(1)


def _vote(result: Classification) -> str:
    votes = (f"{vote.label} {vote.share:.0%} ({vote.neighbors})" for vote in result.votes)
    return ", ".join(votes) or "nothing similar"
