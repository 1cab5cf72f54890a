"""What can be told of an image without decoding it."""

from dataclasses import dataclass

from grainseek.images.decoding import colors
from grainseek.images.decoding.sources import blaming
from grainseek.images.picture import AS_IS, Box, ImageInput, Picture, Reading
from grainseek.images.plane import checked_kept, opened, upright_size
from grainseek.images.turning import Turn


@dataclass(frozen=True)
class Facts:
    size: tuple[int, int]
    """The (width, height) of the upright image."""
    format: str
    bits: int
    """Of one sample."""
    bands: int
    """With any alpha."""
    alpha: bool
    gamut: float
    """The area between its primaries, over that of sRGB."""
    pages: int
    lossless: bool
    """False also where the header does not tell."""
    step: float | None
    """How coarsely it rounds broad detail: 0 if lossless, None if unknown or with a palette."""
    levels: int
    """Of its own pyramid, with the full size."""
    decoded: int
    """The pixels that decoding it costs, with the padding of tiles, and at four bands each."""
    pixel_size: float | None
    """In meters."""
    transform: tuple[float, ...] | None
    """(a, b, c, d, e, f): the corner (x, y) of a pixel lies at (ax + by + c, dx + ey + f)."""
    crs: str | None
    """The transform's coordinate system: an EPSG code or a PROJ string."""


def facts(source: ImageInput) -> Facts:
    with opened(source, AS_IS) as (name, raster), blaming(name):
        coding, (pixel_size, transform, crs) = raster.coding, raster.calibration()
        return Facts(
            upright_size(raster),
            raster.format,
            coding.bits,
            coding.bands,
            coding.alpha,
            colors.gamut(coding.profile),
            raster.pages,
            coding.lossless,
            0.0 if coding.lossless and not coding.palette else raster.coarseness(),
            len(raster.sizes) if raster.pyramid else 1,
            raster.decoded(),
            pixel_size,
            transform and _upright(transform, Turn.of(raster)),
            crs,
        )


def size(source: ImageInput) -> tuple[int, int]:
    """The (width, height) of the upright original."""
    if isinstance(source, Picture):
        return source.box[2:]
    with opened(source, AS_IS) as (_, raster):
        return upright_size(raster)


def kept(source: ImageInput, reading: Reading) -> Box:
    """The part of the upright original that is read: all but its `crop` or information bar."""
    if isinstance(source, Picture):
        return source.box
    with opened(source, reading) as (name, raster):
        return checked_kept(name, raster, reading)


def is_complete(source: ImageInput) -> bool:
    """False for a JPEG that lacks its end. Finding out decodes it at an eighth of its size."""
    with opened(source, AS_IS) as (name, raster), blaming(name):
        return raster.complete()


def _upright(transform: tuple[float, ...], turn: Turn) -> tuple[float, ...]:
    """A file's transform is for its pixels as they are stored."""
    a, b, c, d, e, f = transform
    origin, right, below = (turn.stored_box((x, y, 0, 0)) for x, y in ((0, 0), (1, 0), (0, 1)))
    steps = [(to[0] - origin[0], to[1] - origin[1], 0) for to in (right, below)]
    steps.append((origin[0], origin[1], 1))
    return tuple(p * x + q * y + r * z for p, q, r in ((a, b, c), (d, e, f)) for x, y, z in steps)
