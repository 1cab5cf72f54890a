"""What every decoder offers: raw samples, a window at a time, at one or more resolutions."""

import io
from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from PIL import Image, ImageCms

from grainseek.images.picture import MAX_PIXELS, Array, Box, Mask

Bands = tuple[int, ...] | None


class Unreadable(Exception):
    """The cause alone. The caller, who knows the source's name, raises the `ImageError`."""


@dataclass(frozen=True)
class Samples:
    """(H, W, 1) gray or (H, W, 3) RGB in the file's own type, with higher values brighter."""

    values: Array
    valid: Mask | None = None


class Raster(Protocol):
    """An open image, as stored: before its orientation is applied."""

    orientation: int  # as in EXIF
    pyramid: bool  # whether the file itself holds the smaller sizes
    sizes: list[tuple[int, int]]  # (width, height) of each level, the full size first

    def samples(self, level: int, box: Box) -> Samples: ...

    def probes(self, level: int) -> list[Box] | None:
        """Windows that stand for an image too large to look at whole, or else None."""


def check_limit(width: int, height: int, what: str = "") -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(
            f"too large: {what}{width:,} x {height:,} pixels, past the limit of {MAX_PIXELS:,} for"
            " decoding at once. Save it as a tiled TIFF, which has no limit"
        )


def cut_short(length: int) -> Unreadable:
    return Unreadable(f"cut short after {length:,} bytes. Copy it again")


def pick_bands(count: int, alpha: int | None, bands: Bands) -> tuple[list[int], int | None]:
    """Which of `count` bands are the picture, and which, if any, still acts as alpha."""
    colors = [band for band in range(count) if band != alpha]
    if bands is None:
        return colors[: 3 if len(colors) >= 3 else 1], alpha
    if len(colors) == 1 and max(bands) <= 3:  # gray is its own red, green and blue
        return colors, alpha
    if max(bands) > count:
        raise Unreadable(f"has no band {max(bands)}, only {count}. Check --bands")
    chosen = [band - 1 for band in bands]
    return chosen, None if alpha in chosen else alpha


def to_samples(values: Array, alpha: int | None, bands: Bands, valid: Mask | None) -> Samples:
    """Choose bands from (H, W, C) values, and mark what is transparent or not a number."""
    chosen, alpha = pick_bands(values.shape[2], alpha, bands)
    if alpha is not None:
        valid = both(valid, values[..., alpha] > 0)
    leading = chosen == list(range(len(chosen)))
    values = values[..., : len(chosen)] if leading else values[..., chosen]
    if values.dtype.kind == "b":
        values = (values.view(np.uint8) != 0) * np.uint8(255)
    elif values.dtype.kind == "f":
        finite = np.isfinite(values)
        if not finite.all():
            valid = both(valid, np.asarray(finite.all(axis=2)))
    elif values.dtype.kind not in "ui":
        raise Unreadable(f"holds {values.dtype} values, not real numbers")
    return Samples(values, valid)


def both(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second


def cmyk_to_rgb(inks: Array, profile: bytes | None) -> Array:
    """8-bit RGB by the file's own profile; without one, each ink takes away its color."""

    if inks.dtype != np.uint8:
        full = np.iinfo(inks.dtype).max if inks.dtype.kind in "ui" else 1
        inks = np.rint(np.clip(inks * np.float32(255 / full), 0, 255)).astype(np.uint8)
    image = Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes())
    if profile:
        try:
            screen = ImageCms.createProfile("sRGB")
            return np.asarray(
                ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
            )
        except ImageCms.PyCMSError:
            pass  # a damaged profile, or one left over from the RGB original
    return np.asarray(image.convert("RGB"))
