"""A whole batch against good parts: its findings, and a sheet of those that are flagged."""

from dataclasses import dataclass

import numpy as np
lazy from PIL import Image

from grainseek.analysis import glow
from grainseek.analysis.inspection.inspector import (
    FALSE_ALARMS,
    Finding,
    Inspector,
    checked_rate,
    each,
)
from grainseek.analysis.inspection.lenses import lens_for
from grainseek.analysis.inspection.parts import Part, Parts, Skipped, batch_of
from grainseek.errors import UsageError
from grainseek.metadata.conditions import Filter
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import in_order
lazy from grainseek.analysis.contact_sheet import Cell, sheet

MOST_DRAWN = 200  # images on a sheet, which keeps it within what JPEG can hold
_SIDE = 256


@dataclass(frozen=True, eq=False)
class Inspection:
    inspector: Inspector
    parts: dict[str, Part]
    findings: list[Finding]
    """Worst first."""

    def sheet(self, findings: list[Finding]) -> Image.Image:
        """A row each: the image, its heat map, its worst tile, and the nearest good tile."""
        good = {part.key: part.image for part in self.inspector.good}

        def row(rank: int) -> list[Cell]:
            one = findings[rank]
            key, image, near = one.key, self.parts[one.key].image, one.nearest
            lead = f"{rank + 1}. distance {one.distance:.2f}"
            return [
                Cell(key, lead, None, False, one.box, image),
                Cell(key, "heat map", file=False, drawn=self._heat(one)),
                Cell(key, "worst tile", one.box, False, source=image),
                Cell(near.key, "nearest good tile", near.box, False, source=good[near.key]),
            ]

        title = "distance of tiles" if findings else "nothing is flagged"
        scale = glow.scale(title, ("good", "threshold", "worse"), 14)
        rows = [*in_order(row, range(min(len(findings), MOST_DRAWN)))]
        return sheet(rows, self.inspector.lens.reading, _SIDE, scale)

    def _heat(self, finding: Finding) -> Image.Image | None:
        if (image := self.parts[finding.key].image) is None:
            return None
        ratio = self.inspector.field(image, _SIDE) / finding.threshold
        heat = (1 - 1 / (1 + ratio.astype(np.float64) ** 4)).astype(np.float32)
        return glow.over_image(image, self.inspector.lens.reading, heat)


def inspect(
    new: Parts,
    good: Parts | Inspector,
    false_alarms: float | None,
    passing: Filter,
    progress: Progress,
    skipped: Skipped,
) -> Inspection:
    rate = checked_rate(FALSE_ALARMS if false_alarms is None else false_alarms)
    batch = batch_of("new", new, skipped, passing)
    if isinstance(good, Inspector):
        inspector = good
    else:
        known = batch_of("against", good, skipped)
        inspector = Inspector(
            known, progress=progress, skipped=skipped, lens=lens_for(known, batch)
        )
    if batch.method and not inspector.lens.takes_rows_of(batch):
        raise UsageError(
            f"{batch.name}: holds images without their files, so the good ones must be indexed "
            "with the same options"
        )
    threshold = inspector.threshold(rate)
    found = each(
        lambda p: inspector.finding(p, threshold), batch.parts, "checking", progress, skipped
    )
    findings = sorted(found, key=lambda one: -one.distance)
    return Inspection(inspector, {part.key: part for part in batch.parts}, findings)
