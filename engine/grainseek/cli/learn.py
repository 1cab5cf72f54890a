"""`learn`."""

from contextlib import ExitStack
from dataclasses import asdict
from typing import Annotated

import typer

from grainseek.cli.arguments import Csv, Json, open_index
from grainseek.cli.output import counted, progress_bar, records, say
lazy from grainseek.index import Index
lazy from grainseek.learning.report import Report


def learn(
    indexes: Annotated[
        list[str],
        typer.Argument(metavar="INDEX...", help="Indexes or plain folders, to get one metric."),
    ],
    label: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Learn from the labels in this field.")
    ] = None,
    by_folder: Annotated[
        bool, typer.Option("--by-folder", help="Take each image's folder for its label.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Go back to the package's weights.")
    ] = False,
    weights_of: Annotated[
        str | None, typer.Option(metavar="INDEX", help="Take this index's weights instead.")
    ] = None,
    json: Json = False,
    csv: Csv = False,
) -> None:
    """Fit the distance to the collection. It reads no images, and searches go on meanwhile.

    \b
    grainseek learn slides.idx
    grainseek learn stones.idx --label finish
    """
    with records(json, csv) as emit, ExitStack() as stack:
        paths = [stack.enter_context(open_index(path)).path for path in indexes]
        first, *others = (stack.enter_context(Index.open(path, writable=True)) for path in paths)
        method = None if weights_of is None else stack.enter_context(open_index(weights_of)).method
        with progress_bar() as progress:
            report = first.learn(
                label,
                by_folder=by_folder,
                reset=reset,
                weights_of=method,
                also=others,
                progress=progress,
            )
        if emit:
            emit(asdict(report))
    say(_summary(report, reset))
    if report.rate_before is not None:
        say(
            f"Cross-validated retrieval rate: {report.rate_before:.1f} before, "
            f"{report.rate_after:.1f} after."
        )


def _summary(report: Report, reset: bool) -> str:
    if not report.changed:
        return f"Nothing changed. {report.reason}"
    if not report.signatures:
        return "Went back to the package's weights." if reset else "Took that index's weights."
    labels = f", and {report.labelled:,} labelled, with {counted(report.classes, 'label')}"
    little = " There is little evidence, so little has changed." * (report.share < 0.35)
    return (
        f"Learned {report.share:.0%} of the distance from {counted(report.signatures, 'signature')}"
        f": {counted(report.pairs, 'close pair')}{labels * bool(report.labelled)}.{little}"
    )
