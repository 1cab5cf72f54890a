"""Telling what a sync did."""

import os
import re
from collections import Counter, defaultdict

from grainseek.cli.output import counted, say
lazy from grainseek.build.report import Report
lazy from grainseek.images import UNSUPPORTED

_SHOWN = 20  # unmatched rows; --json has them all
_NAMED = 3  # files of each cause, where they are only counted


def say_problems(report: Report, hidden: bool = False) -> None:
    """What a user may want to act on. A plain folder's absent images are `hidden`."""
    if hidden:
        _say_unseen(report.skipped, report.ignored)
    else:
        for path, cause in report.skipped.items():
            what, _, advice = cause.partition(". ")
            say(f"{path}: {what}; skipped." + f" {advice}." * bool(advice))
        _say_unseen({}, report.ignored)
    for path in report.incomplete:
        say(f"{path}: incomplete; indexed by the rows that it has.")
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


def _say_unseen(skipped: dict[str, str], ignored: dict[str, int]) -> None:
    """One line that counts, by cause, the image files that are not in the index."""
    counts: Counter[str] = Counter()
    examples = defaultdict(list)
    for path, why in skipped.items():
        counts[cause := re.split(r"[:;,(]|\. | after ", why)[0].strip()] += 1
        examples[cause].append(os.path.basename(path))
    for suffix in sorted(ignored.keys() & UNSUPPORTED.keys()):
        counts[cause := f"unsupported {UNSUPPORTED[suffix]}"] += ignored[suffix]
        examples[cause].append(suffix)
    if counts:
        parts = (f"{n:,} {cause} ({_some(examples[cause])})" for cause, n in counts.most_common())
        say(f"Did not look at {counted(counts.total(), 'image file')}: {'; '.join(parts)}.")


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)


def _say_scales(report: Report, one_scale: bool) -> None:
    sizes = Counter(report.pixel_sizes).most_common()
    if sizes:
        listed = _some([f"{size} ({counted(count, 'file')})" for size, count in sizes])
        advice = " --tile with --pixel-size would bring them to one scale."
        say(f"Recorded pixel size: {listed}." + advice * (len(sizes) > 1 and not one_scale))
    if len(report.factors) > 1:
        listed = _some([f"{factor} times ({path})" for factor, path in report.factors.items()])
        say(f"--level shrinks files by different factors: {listed}. --pixel-size gives one scale.")


def say_summary(report: Report, images: int, one_scale: bool) -> None:
    """`one_scale` is for an index with a pixel size."""
    _say_scales(report, one_scale)
    if others := Counter({s: n for s, n in report.ignored.items() if s not in UNSUPPORTED}):
        kinds = ", ".join(suffix or "no extension" for suffix, _ in others.most_common(5))
        say(f"Passed over {counted(others.total(), 'other file')} ({kinds}).")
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
