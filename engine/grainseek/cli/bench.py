"""`bench`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import Csv, Json, numbers
from grainseek.cli.output import (
    announce_compiling,
    print_table,
    progress_bar,
    records,
    say,
    size_text,
)
from grainseek.errors import UsageError
from grainseek.methods import DEFAULT
lazy from grainseek.analysis import bench as scale
lazy from grainseek.analysis.bench import Projection, Result
lazy from grainseek.analysis.bench_plot import plot_bench
lazy from grainseek.images.drawings import check_output
lazy from grainseek.index import is_index


def bench(
    target: Annotated[
        str, typer.Argument(metavar="INDEX|FOLDER", help="An index, or images to make corpora of.")
    ],
    sizes: Annotated[
        str | None, typer.Option(metavar="N,N", help="[default: 1000,10000,100000]")
    ] = None,
    method: Annotated[str | None, typer.Option(help=f"[default: {DEFAULT}]")] = None,
    queries: Annotated[int, typer.Option(min=1, help="How many to time.")] = 200,
    real: Annotated[
        int, typer.Option(min=2, help="Signatures to extract; any more are synthesized.")
    ] = 200_000,
    clients: Annotated[
        str | None,
        typer.Option(
            metavar="N,N", help="Processes searching at once. [default: 1, and one a core]"
        ),
    ] = None,
    project: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Estimate the cost of N images.")
    ] = None,
    scratch: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Where to build the test indexes.")
    ] = None,
    plot: Annotated[str | None, typer.Option(metavar="OUT.png", help="Draw the curves.")] = None,
    json: Json = False,
    csv: Csv = False,
) -> None:
    """Test how search scales on this machine and these images.

    \b
    grainseek bench photos/ --sizes 10000,100000 --project 50000000 --plot scaling.png
    grainseek bench stones.idx
    """

    announce_compiling()
    counts = numbers("--clients", clients) or ()
    if plot:
        check_output(plot, [])
    if is_index(Path(target)) or not Path(target).is_dir():
        if (sizes or method or project) and Path(target).exists():
            raise UsageError("--sizes, --method and --project need a folder of images")
        results = [scale.bench_index(target, queries, counts)]
    else:
        with progress_bar() as progress:
            runs = scale.bench_folder(
                target,
                numbers("--sizes", sizes) or scale.SIZES,
                method or DEFAULT,
                queries=queries,
                real=real,
                clients=counts,
                scratch=scratch,
                progress=progress,
                skipped=say,
            )
            results = list(runs)
    estimate = scale.project(results[-1], project) if project else None
    with records(json, csv) as emit:
        if emit:
            for result in results:
                flat = asdict(result)
                emit({**flat.pop("search"), **flat})
            if estimate:
                emit({"estimate": True, **asdict(estimate)})
        else:
            _show(results, estimate)
    if plot:
        plot_bench(results, plot)


def _column(result: Result) -> dict[str, str]:
    def cell(value: Any, form: str = "") -> str:
        return "-" if value is None else format(value, form) if form else size_text(value)

    def rates(name: str, by_count: dict[str, float]) -> dict[str, str]:
        return {f"{name}={count}": cell(rate, ",.0f") for count, rate in by_count.items()}

    search = result.search
    return {
        "signatures": cell(result.signatures, ","),
        "of which synthesized": cell(result.synthesized, ","),
        "extracted a second": cell(result.extract_per_second, ",.0f"),
        "stored and trained a second": cell(result.store_per_second, ",.0f"),
        "recall@10": cell(search.recall, ".4f"),
        "p50, ms": cell(search.p50_ms, ".2f"),
        "p99, ms": cell(search.p99_ms, ".2f"),
        "cold, ms": cell(search.cold_ms, ".1f"),
        "cold, read": cell(search.cold_read_bytes),
        "exact scan, ms": cell(search.exact_ms, ".2f"),
        "open and answer, ms": cell(search.open_ms, ".0f"),
        **rates("queries a second, threads", search.queries_per_second),
        **rates("queries a second, clients", search.clients_per_second),
        "by image, ms": cell(search.image_ms, ".2f"),
        **rates("by image a second, clients", search.image_clients_per_second),
        "private memory": cell(search.memory_bytes),
        "disk": cell(result.disk_bytes),
    }


def _show(results: list[Result], estimate: Projection | None) -> None:
    print(f"{results[0].method}, queried with {results[0].queries}")
    columns = [_column(result) for result in results]
    rows = ((name, *(column[name] for column in columns)) for name in columns[0])
    print_table(rows, right=range(1, len(columns) + 1))
    if estimate:
        minutes = estimate.build_seconds / 60
        took = f"{minutes:,.1f} minutes" if minutes < 120 else f"{minutes / 60:,.1f} hours"
        memory = f", {size_text(m)} a searching process" if (m := estimate.memory_bytes) else ""
        print(f"\nEstimate for {estimate.images:,} such images:", end=" ")
        print(f"{took} to build, {size_text(estimate.disk_bytes)} on disk{memory}.")
