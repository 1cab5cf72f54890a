"""Results to stdout, messages and progress to stderr. Users' text never acts on the terminal."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

lazy from numba.core import event
lazy from tqdm import tqdm

from grainseek.errors import UsageError
from grainseek.runtime.progress import Progress
lazy from grainseek.analysis.tables import as_csv

_PATIENCE = 1.0  # seconds before work counts as long


def safe(text: object) -> str:
    """Text with control characters, and bytes that are not UTF-8, spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    """One line on stderr, above any progress bar."""
    if tqdm := sys.modules.get("tqdm"):
        tqdm.tqdm.write(safe(message), file=sys.stderr)
    else:
        print(safe(message), file=sys.stderr)


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result))


@contextmanager
def records(json: bool, csv: bool) -> Iterator[Callable[[Mapping[str, Any]], None] | None]:
    """What prints a command's rows for other programs, or None if a person is to read them.

    CSV waits for the last row, since any row may add a column.
    """
    if json and csv:
        raise UsageError("give --json or --csv, not both")
    rows: list[Mapping[str, Any]] = []
    yield print_json if json else rows.append if csv else None
    if rows and sys.stdout.isatty():
        print(*map(safe, as_csv(rows).lstrip("\ufeff").rstrip("\n").split("\n")), sep="\n")
    elif rows:
        sys.stdout.buffer.write(as_csv(rows).encode())


def place_text(box: Sequence[int] | None) -> str:
    return "at " + ",".join(map(str, box)) if box else ""


def print_table(rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> None:
    """Aligned columns; those numbered in `right` are aligned to the right."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(width) if i in right else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_text(size: float) -> str:
    unit, name = next((u, n) for u, n in _UNITS if size >= u or u == 1)
    return f"{size / unit:,.{int(unit > 1)}f} {name}"


_UNITS = (1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "bytes")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the rate and the time left, for each task that takes over a second."""
    bar: Any = None
    current, began = "", 0.0

    def report(task: str, done: int, total: int | None) -> None:
        nonlocal bar, current, began
        if task != current:
            if bar is not None:
                bar.close()
            bar, current, began = None, task, time.monotonic()
        if bar is None:
            if time.monotonic() - began < _PATIENCE:
                return

            every = 0.2 if sys.stderr.isatty() else 5  # a log wants few lines
            bar = tqdm(desc=safe(task), total=total, initial=done, unit="", mininterval=every)
        bar.total = total
        bar.update(done - bar.n)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


@cache
def announce_compiling() -> None:
    """Say so when numba has to compile, which it does once for each install."""

    said: list[bool] = []

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if not said:
                said.append(True)
                say("Compiling for this processor. It takes up to half a minute, only this once.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())
