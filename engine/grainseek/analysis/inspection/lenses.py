"""Two ways to see a part as tiles: by its pixels, or where an index kept none, by signatures."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from grainseek.analysis.inspection import traits
from grainseek.analysis.inspection.parts import Batch, Part
from grainseek.analysis.inspection.traits import Group, Tiling
from grainseek.errors import ImageError
from grainseek.images import MIN_SIDE, Reader, Reading, kept, tile_zoom
from grainseek.images.picture import AS_IS
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.settings import Settings
from grainseek.tiling.tiles import rows_of

FINEST = 2048**2  # pixels, to which larger good images are shrunk
LARGEST = 8 * FINEST  # of any image after that
COARSEST = 200**2  # pixels that the last octave has at least
_MEASURED = 15  # good images whose sizes choose the scales


@dataclass(frozen=True)
class ByPixels:
    """All images are shrunk alike, since one camera is taken to have seen them all."""

    reading: Reading
    level: int
    zoom: float
    octaves: int
    groups: ClassVar[tuple[Group, ...]] = traits.GROUPS

    @classmethod
    def suiting(cls, good: Batch) -> Self:
        reading, level = (
            (good.settings.reading, good.settings.level) if good.settings else (AS_IS, 0)
        )
        sizes = []
        for part in good.parts[:: max(1, len(good.parts) // _MEASURED)]:
            with suppress(ImageError):  # told when it is read
                assert part.image is not None
                zoom = tile_zoom(part.image, reading, level)
                sizes.append([zoom * side for side in kept(part.image, reading)[2:]])
        width, height = np.median(sizes or [[MIN_SIDE] * 2], axis=0).tolist()
        zoom = min(1.0, math.sqrt(FINEST / (width * height)))
        room = zoom * min(math.sqrt(width * height / COARSEST), min(width, height) / 64)
        return cls(reading, level, zoom, 1 + max(0, math.floor(math.log2(room))))

    def takes_rows_of(self, batch: Batch) -> bool:
        return False

    def tilings(self, part: Part) -> list[Tiling]:
        assert part.image is not None
        zoom = self.zoom * tile_zoom(part.image, self.reading, self.level)
        with Reader(part.image, self.reading) as reader:
            width, height = reader.kept[2:]
            least = math.ceil(MIN_SIDE * 2 ** (self.octaves - 1) / zoom)
            if min(width, height) < least or width * height * zoom**2 > LARGEST:
                raise ImageError(
                    f"{part.key}: {width} x {height} pixels. To compare with these good images, "
                    f"it needs {least} a side, and at most {LARGEST / zoom**2 / 1e6:.0f} million"
                )
            return traits.tilings(reader.read(zoom=zoom), self.octaves)


@dataclass(frozen=True, eq=False)
class BySignatures:
    method: Method
    settings: Settings
    reference: Floats
    groups: ClassVar[tuple[Group, ...]] = ()

    @property
    def reading(self) -> Reading:
        return self.settings.reading

    @classmethod
    def suiting(cls, batch: Batch) -> Self:
        assert batch.method and batch.settings
        means = [part.rows[0].mean(axis=0) for part in batch.parts if part.rows]
        return cls(batch.method, batch.settings, np.mean(means, axis=0))

    def takes_rows_of(self, batch: Batch) -> bool:
        assert batch.settings
        return replace(batch.settings, recall=self.settings.recall) == self.settings

    def tilings(self, part: Part) -> list[Tiling]:
        if part.rows:
            signatures, boxes = self.method.checked(part.rows[0]), part.rows[1]
        else:
            assert part.image is not None
            signatures, found = rows_of(self.method, self.settings, part.image)
            boxes = np.zeros((1, 4), np.int64) if found is None else found
        if (tiles := boxes[:, 2] > 0).any():
            signatures, boxes = signatures[tiles], boxes[tiles]
        return [Tiling(self.method.metric.embed(signatures, self.reference), boxes)]


type Lens = ByPixels | BySignatures


def lens_for(good: Batch, new: Batch | None = None) -> Lens:
    """One that can see both. Where only the new images are indexed, that says how to read."""
    for batch in (good, new):
        if batch and batch.method:
            return BySignatures.suiting(batch)
    return ByPixels.suiting(
        replace(good, settings=good.settings or (new.settings if new else None))
    )
