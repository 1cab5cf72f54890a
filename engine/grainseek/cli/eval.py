"""`eval`."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek import methods
from grainseek.cli.arguments import Csv, Json, numbers
from grainseek.cli.options import with_search_options
from grainseek.cli.output import announce_compiling, print_table, progress_bar, records, safe, say
from grainseek.errors import UsageError
from grainseek.query.request import CHOOSING
lazy from grainseek.analysis import evaluate as analysis
lazy from grainseek.analysis.curves import check_plot, draw_curves
lazy from grainseek.analysis.evaluate import Evaluation
lazy from grainseek.analysis.rates import RATES

_WIDEST_MATRIX = 50  # classes; beyond this the confusions are listed


def _as_for_index(metavar: str) -> Any:
    return typer.Option(metavar=metavar, help="As for `index`.")


@with_search_options(*CHOOSING)
def evaluate(
    folder: Annotated[
        str, typer.Argument(metavar="FOLDER", help="Images, in one subfolder a class.")
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help="The method. Repeat it, or use commas, to compare several."),
    ] = None,
    *,
    options: dict[str, Any],
    learn: Annotated[
        bool, typer.Option("--learn", help="Learn from three folds, and query with the fourth.")
    ] = False,
    by_folder: Annotated[
        bool, typer.Option("--by-folder", help="Learn from those folds' classes too.")
    ] = False,
    group: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="Keep apart the images whose paths match alike."),
    ] = None,
    per_class: Annotated[bool, typer.Option("--per-class", help="Show each class's rate.")] = False,
    confusion: Annotated[
        bool, typer.Option("--confusion", help="Show the nearest neighbor's confusion matrix.")
    ] = False,
    plot: Annotated[
        str | None, typer.Option(metavar="OUT.png", help="Draw precision against recall.")
    ] = None,
    range: Annotated[str | None, _as_for_index("BLACK,WHITE")] = None,
    bands: Annotated[str | None, _as_for_index("R,G,B")] = None,
    crop: Annotated[str | None, _as_for_index("L,T,R,B")] = None,
    json: Json = False,
    csv: Csv = False,
) -> None:
    """Measure how well methods find the other images of each image's class.

    \b
    grainseek eval labelled/
    grainseek eval labelled/ --method nwst,dtcwt --per-class --plot curves.png
    grainseek eval tissue/ --learn --by-folder --group 'slide[0-9]+'
    """

    announce_compiling()
    names = dict.fromkeys(n.strip() for n in ",".join(method or [methods.DEFAULT]).split(","))
    for name in names:  # a misspelt last name should not wait for the others' work
        methods.method(name)
    if plot:
        check_plot(plot, folder)
    if csv and per_class and confusion:
        raise UsageError("a CSV file holds one table; give --per-class or --confusion, not both")
    results: list[Evaluation] = []
    with records(json, csv) as emit:
        for name in names:
            with progress_bar() as progress:
                result = analysis.evaluate(
                    folder,
                    name,
                    learn=learn,
                    by_folder=by_folder,
                    group=group,
                    long_curve=bool(plot),
                    range=numbers("--range", range, float),
                    bands=numbers("--bands", bands),
                    crop=numbers("--crop", crop),
                    progress=progress,
                    **options,
                )
            for problem in () if results else result.skipped:
                say(f"Skipped {problem}")
            results.append(result)
            if emit:
                for row in _csv_rows(result, per_class, confusion) if csv else [asdict(result)]:
                    emit({"method": name, **row})
    if not emit:
        _show_summary(results)
        if per_class:
            _show_classes(results)
        for result in results if confusion else ():
            _show_confusion(result)
    if plot:
        draw_curves(plot, results)


def _csv_rows(result: Evaluation, per_class: bool, confusion: bool) -> list[dict[str, Any]]:
    if confusion:
        cells = ((c.name, *cell) for c in result.per_class for cell in c.assigned.items())
        return [dict(zip(("class", "nearest", "images"), cell, strict=True)) for cell in cells]
    if per_class:
        return [{k: v for k, v in vars(c).items() if k != "assigned"} for c in result.per_class]
    return [{k: v for k, v in vars(result).items() if not isinstance(v, tuple | None)}]


def _show_summary(results: Sequence[Evaluation]) -> None:
    first = results[0]
    flags = " ".join(_flag(name, value) for name, value in first.options.items() if _is_set(value))
    print(
        f"{first.images:,} images in {first.classes:,} classes; options: {safe(flags) or 'none'}\n"
    )
    header = "method", "retrieval rate", "with query", "nearest neighbor", "balanced"
    rows: list[Sequence[str]] = [(*header, "ms/image", "ms/search")]
    for one in results:
        if one.before:
            rows.append((one.method, *map(_figure, (*one.before.values(), None, None))))
        figures = *(getattr(one, name) for name in RATES), one.signature_ms, one.search_ms
        rows.append((one.method + ", learned" * bool(one.before), *map(_figure, figures)))
    print_table(rows, right=range(1, len(rows[0])))


def _is_set(value: Any) -> bool:
    return value is not None and value is not False  # a weight of 0 is set


def _flag(name: str, value: Any) -> str:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, str):
        return f"{flag} {shlex.quote(value)}"
    shown = value if isinstance(value, tuple) else [value]
    return flag if value is True else f"{flag} {','.join(f'{number:g}' for number in shown)}"


def _show_classes(results: Sequence[Evaluation]) -> None:
    print("\nRetrieval rate by class:")
    rates = [{c.name: c.retrieval_rate for c in one.per_class} for one in results]
    header = "class", "images", *(one.method for one in results)
    rows = [
        (c.name, c.images, *(_figure(by_class.get(c.name)) for by_class in rates))
        for c in results[0].per_class
    ]
    print_table([header, *rows], right=range(1, len(header)))


def _show_confusion(result: Evaluation) -> None:
    print(f"\nThe class of each image's nearest neighbor, by {result.method}:")
    classes = result.per_class
    if len(classes) > _WIDEST_MATRIX:
        pairs = [(c.name, *cell) for c in classes for cell in c.assigned.items()]
        print_table([("class", "nearest", "images"), *pairs], right=(2,))
        return
    header = "", "class", *range(1, len(classes) + 1)
    rows = [
        (number, true.name, *(true.assigned.get(c.name, ".") for c in classes))
        for number, true in enumerate(classes, 1)
    ]
    print_table([header, *rows], right=(0, *range(2, len(header))))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
