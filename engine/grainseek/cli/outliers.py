"""`outliers`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import Csv, IndexPath, Json, Sheet, Under, Where, open_index
from grainseek.cli.output import (
    announce_compiling,
    counted,
    place_text,
    print_table,
    progress_bar,
    records,
    say,
)
from grainseek.cli.places import GeoJson, say_written
from grainseek.errors import GrainseekError, UsageError
from grainseek.metadata.conditions import Filter
lazy from grainseek.analysis import outliers as analysis
lazy from grainseek.analysis.contact_sheet import Cell, draw_sheet
lazy from grainseek.analysis.geojson import Mark, check_folder, write_geojson
lazy from grainseek.analysis.inspection.inspector import FALSE_ALARMS, Finding
lazy from grainseek.analysis.inspection.report import MOST_DRAWN, Inspection, inspect
lazy from grainseek.analysis.outliers import Outlier
lazy from grainseek.images.drawings import check_output, save
lazy from grainseek.index import Index

type Emit = Callable[[dict[str, Any]], None] | None


def outliers(
    index: IndexPath,
    k: Annotated[
        int | None, typer.Option("-k", min=1, help="How many to show: 10, or with --against, all.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="GOOD", help="Compare with this index or folder of good images."),
    ] = None,
    false_alarms: Annotated[
        str | None,
        typer.Option(metavar="RATE", help="The share of good images to flag; 5% by default."),
    ] = None,
    neighbors: Annotated[
        int | None, typer.Option(min=1, help="How many nearest others each is compared with: 3.")
    ] = None,
    under: Under = None,
    where: Where = None,
    sheet: Sheet = None,
    json: Json = False,
    csv: Csv = False,
    geojson: GeoJson = None,
) -> None:
    """Find the images or tiles least like any other, or least like good ones: defects, strays.

    \b
    grainseek outliers ~/textures --sheet odd.png
    grainseek outliers today/ --against good/ --sheet flagged.png
    """
    rate = _rate(false_alarms)
    analysis.check_options(against, rate, neighbors)
    if sheet:
        check_output(sheet)
    if geojson is not None:
        check_folder(geojson)
    errors: list[GrainseekError] = []

    def skipped(error: GrainseekError) -> None:
        errors.append(error)
        say(f"Skipped {error}")

    with records(json, csv) as emit:
        if against is None:
            with open_index(index) as opened:
                for message in opened.unknown_fields(where):
                    say(message)
                with progress_bar() as progress:
                    found = analysis.outliers(
                        opened, k, neighbors=neighbors, under=under, where=where, progress=progress
                    )
                _show_outliers(found, emit, flat=csv)
                _save_outliers(opened, found, sheet, geojson)
        else:
            announce_compiling()
            with progress_bar() as progress:
                done = inspect(index, against, rate, Filter.of(under, where), progress, skipped)
            _show_findings(done.findings[:k], emit)
            _say_verdict(done, rate or FALSE_ALARMS)
            _save_findings(done, [one for one in done.findings[:k] if one.flagged], sheet, geojson)
    if errors:
        raise typer.Exit(1)


def _rate(text: str | None) -> float | None:
    try:
        return None if text is None else float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise UsageError(f"--false-alarms {text}: give a share, such as 0.05 or 5%") from None


def _show_outliers(found: Sequence[Outlier], emit: Emit, flat: bool) -> None:
    if not found:
        say("Too few images to compare.")
    elif emit:
        for rank, one in enumerate(found, 1):
            nearest = {"nearest": {"key": one.nearest[0].key, "box": one.nearest[0].box}}
            emit({"rank": rank, **asdict(one), **(nearest if flat else {})})
    else:
        rows = (
            (rank, f"{one.ratio:.1f}x", f"{one.distance:.4g}", one.key, place_text(one.box))
            for rank, one in enumerate(found, 1)
        )
        print_table([("rank", "ratio", "distance", "key", ""), *rows], right=(0, 1, 2))


def _save_outliers(
    index: Index, found: Sequence[Outlier], sheet: str | None, geojson: str | None
) -> None:
    files = index.files_among(
        [one.key for one in found] + [h.key for one in found for h in one.nearest]
    )
    if sheet and found:
        cells = [
            [
                Cell(one.key, f"{rank}. {one.ratio:.1f}x", one.box, one.key in files),
                *(Cell(hit.key, "nearest", hit.box, hit.key in files) for hit in one.nearest),
            ]
            for rank, one in enumerate(found, 1)
        ]
        draw_sheet(sheet, cells, index.settings.reading)
    if geojson:
        marks = []
        for rank, one in enumerate(found, 1):
            about = {"rank": rank, "distance": one.distance, "ratio": one.ratio, "meta": one.meta}
            name = f"outlier {rank}"
            marks.append(Mark(one.key, name, "Outlier", about, one.box, file=one.key in files))
        say_written(write_geojson(geojson, marks), geojson)


def _show_findings(found: Sequence[Finding], emit: Emit) -> None:
    if emit:
        for rank, one in enumerate(found, 1):
            emit({"rank": rank, **asdict(one)})
    elif found:
        rows = (
            (
                rank,
                f"{one.distance:.2f}",
                "yes" if one.flagged else "no",
                one.key,
                place_text(one.box),
            )
            for rank, one in enumerate(found, 1)
        )
        print_table([("rank", "distance", "flagged", "key", ""), *rows], right=(0, 1))


def _say_verdict(done: Inspection, rate: float) -> None:
    flagged, good = sum(one.flagged for one in done.findings), len(done.inspector.good)
    say(
        f"Flagged {flagged:,} of {counted(len(done.findings), 'image')}: those over "
        f"{done.inspector.threshold(rate):.2f}, for {100 * rate:g}% of false alarms."
    )
    if (needed := round(1 / rate) - 1) > good:
        say(f"That rate is an estimate: it takes {needed:,} good images to hold it, not {good:,}.")


def _save_findings(
    done: Inspection, flagged: list[Finding], sheet: str | None, geojson: str | None
) -> None:
    if sheet:
        check_output(sheet, [*done.parts, *(part.key for part in done.inspector.good)])
        save(done.sheet(flagged), sheet)
        if len(flagged) > MOST_DRAWN:
            say(f"The sheet shows the worst {MOST_DRAWN}.")
    if geojson:
        marks = []
        for rank, one in enumerate(flagged, 1):
            about = {"rank": rank, "distance": one.distance, "threshold": one.threshold}
            file = done.parts[one.key].image is not None
            marks.append(Mark(one.key, f"flagged {rank}", "Flagged", about, one.box, file=file))
        say_written(write_geojson(geojson, marks), geojson)
