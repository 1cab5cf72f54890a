"""Telling what a sync did."""

from grainseek.cli.output import counted, say
lazy from grainseek.build.report import Report

_SHOWN = 20  # unmatched rows; --json has them all


def say_problems(report: Report, hidden: bool = False) -> None:
    """What a user may want to act on. A plain folder's absent images are `hidden`."""
    for path, cause in report.skipped.items():
        what, _, advice = cause.partition(". ")
        say(f"{path}: {what}; skipped." + f" {advice}." * bool(advice))
    for absent in report.absent:
        images = counted(absent.images, "image")
        outcome = f"kept its {images}. If they are gone for good, run again with --prune."
        outcome = f"left out its {images}." if hidden else outcome
        say(f"{absent.folder}: the folder is {absent.cause}; {outcome}")
    for message in [*report.unmatched[:_SHOWN], *report.doubts]:
        say(message)
    if report.shrunk:
        say(
            f"{counted(report.shrunk, 'image')} shrank to a quarter of the width or less, which "
            "loses fine grain. To search at full resolution, build an index with --tile 256."
        )


def say_summary(report: Report, images: int) -> None:
    if report.ignored:
        common = sorted(report.ignored, key=report.ignored.__getitem__, reverse=True)[:5]
        kinds = ", ".join(suffix or "no extension" for suffix in common)
        say(f"Passed over {counted(sum(report.ignored.values()), 'other file')} ({kinds}).")
    if report.blank_tiles:
        say(f"Left out {counted(report.blank_tiles, 'blank tile')}.")
    if report.remembered:
        images_gone = counted(report.remembered, "removed image")
        say(f"Kept the metadata of {images_gone}, in case of a return. --prune forgets it.")
    if report.described or report.unmatched:
        rows = counted(len(report.unmatched), "row")
        say(f"The sheet describes {counted(report.described, 'image')}; {rows} matched none.")
    counts = {
        **{name: getattr(report, name) for name in ("added", "changed", "moved", "removed")},
        "refreshed": report.refreshed,
        "unchanged": report.unchanged,
        "skipped": len(report.skipped),
    }
    done = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    if report.returned:
        done += f" ({report.returned:,} came back)"
    say(f"{done or 'Found no images'}. The index holds {counted(images, 'image')}.")
