"""Between an image as it is stored and as it stands upright, by its EXIF orientation."""

from typing import Any, NamedTuple

from grainseek.images.decoding.raster import Raster
from grainseek.images.picture import Array, Box

_STEPS = {  # transpose, then flip x, flip y
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Turn(NamedTuple):
    size: tuple[int, int]  # upright
    transpose: bool
    flip_x: bool
    flip_y: bool

    @classmethod
    def of(cls, raster: Raster, level: int = 0) -> Turn:
        steps = _STEPS.get(raster.orientation, (False, False, False))
        width, height = raster.sizes[level]
        return cls((height, width) if steps[0] else (width, height), *steps)

    def stored_box(self, box: Box) -> Box:
        return self._transposed(*self._flipped(*box))

    def upright_box(self, box: tuple[Any, ...]) -> Box:
        """The four numbers may be arrays."""
        return self._flipped(*self._transposed(*box))

    def upright_array(self, array: Array) -> Array:
        array = array.swapaxes(0, 1) if self.transpose else array
        return array[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def _flipped(self, x: int, y: int, w: int, h: int) -> Box:
        width, height = self.size
        return width - x - w if self.flip_x else x, height - y - h if self.flip_y else y, w, h

    def _transposed(self, x: int, y: int, w: int, h: int) -> Box:
        return (y, x, h, w) if self.transpose else (x, y, w, h)
