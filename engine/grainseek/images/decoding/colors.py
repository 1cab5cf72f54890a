"""From other color spaces to sRGB, by Little CMS."""

import io
from functools import cache, lru_cache

import imagecodecs
import numpy as np
lazy from PIL import Image, ImageCms

from grainseek.images.decoding.shaper import LEVELS, shaped
from grainseek.images.picture import Array

_PRIMARIES = {  # x and y of red, green and blue, by their code in ITU-T H.273
    1: (0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
_SRGB, _D65 = 1, (0.3127, 0.3290)
_LINEAR, _PQ, _HLG = 8, 16, 18  # its codes for transfer curves
_LATTICE = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 48 + 15).astype(np.uint8)  # of colors


@cache
def named_profile(name: str) -> bytes:
    return imagecodecs.cms_profile(name)  # type: ignore[arg-type]


@lru_cache(16)
def coded_profile(primaries: int, transfer: int) -> bytes:
    """The profile that two H.273 codes stand for. HDR is clipped at the white of paper."""
    signal = np.linspace(0, 1, 1024)
    if transfer == _PQ:
        power = signal ** (32 / 2523)
        light = (np.maximum(power - 107 / 128, 0) / (2413 - 2392 * power) * 128) ** (8192 / 1305)
        light *= 10_000 / 203
    elif transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = (np.where(signal <= 0.5, signal**2 / 3, bright) / 0.265) ** 1.2
    else:
        light = signal
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=_D65,
        primaries=_PRIMARIES.get(primaries, _PRIMARIES[_SRGB]),
        transferfunction=np.rint(np.minimum(light, 1) * 65535).astype(np.uint16)
        if transfer in (_LINEAR, _PQ, _HLG)
        else "srgb",
    )


def is_srgb(profile: bytes | None) -> bool:
    """Whether RGB pixels need no converting. An unusable profile counts as none."""
    return not profile or _transform(profile) is None


def to_srgb(pixels: Array, profile: bytes) -> Array:
    """(H, W, 3) uint8 or float32 pixels on a scale of 0 to 255."""
    transform = _transform(profile)
    if transform is None:
        return pixels
    if (lights := _lights(profile)) is not None:
        return shaped(pixels, lights)
    whole = pixels if pixels.dtype == np.uint8 else np.rint(pixels).astype(np.uint8)
    return np.array(transform.apply(Image.fromarray(whole)), pixels.dtype)


@lru_cache(16)
def _lights(profile: bytes) -> Array | None:
    """The linear sRGB that each level of each band gives, if they simply add up."""
    linear = imagecodecs.cms_profile("rgb", whitepoint=_D65, primaries=_PRIMARIES[_SRGB], gamma=1.0)
    ramps = np.eye(3)[:, None] * np.linspace(0, 1, LEVELS)[:, None]
    lights = imagecodecs.cms_transform(ramps.astype(np.float32), profile, linear, planar=False)
    lights[1:] -= lights[0, 0]  # black counts once
    transform = _transform(profile)
    if transform is None or not np.isfinite(lights).all():
        return None
    expected = np.asarray(transform.apply(Image.fromarray(_LATTICE)), int)
    return lights if np.abs(shaped(_LATTICE, lights) - expected).mean() < 0.5 else None


@lru_cache(16)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Building one takes milliseconds, and most files carry one of a few profiles."""
    if profile[16:20] != b"RGB ":
        return None
    try:
        screen = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(io.BytesIO(profile), screen, "RGB", "RGB")
    except ImageCms.PyCMSError:
        return None
    change = np.asarray(transform.apply(Image.fromarray(_LATTICE)), int) - _LATTICE
    return transform if np.abs(change).mean() > 0.5 else None


def gamut(profile: bytes | None) -> float:
    """The area between a profile's primaries over that of sRGB, or 1 if it names none."""
    primaries = None if is_srgb(profile) else imagecodecs.cms_info(profile or b"")["primaries"]
    if not primaries:
        return 1.0
    corners = np.array(primaries)[:, :2], np.reshape(_PRIMARIES[_SRGB], (3, 2))
    theirs, ours = (abs(np.linalg.det(xy[1:] - xy[0])) for xy in corners)
    return round(float(theirs / ours), 2) if np.isfinite(theirs) else 1.0


def cmyk_to_rgb(inks: Array, profile: bytes | None) -> Array:
    """8-bit RGB by the file's own profile; without one, each ink takes away its color."""
    image = _image("CMYK", inks)
    if profile:
        try:
            screen = ImageCms.createProfile("sRGB")
            return np.asarray(
                ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
            )
        except ImageCms.PyCMSError:
            pass  # a damaged profile, or one left over from the RGB original
    return np.asarray(image.convert("RGB"))


def ycbcr_to_rgb(values: Array) -> Array:
    return np.asarray(_image("YCbCr", values).convert("RGB"))


def lab_to_rgb(values: Array, signed: bool) -> Array:
    """8-bit RGB. Unless they are `signed`, a and b have their zero at half the type's range."""
    lab: Array
    if values.dtype.kind == "f":
        lab = values * (2.55, 1, 1) + (0, 128, 128)
    else:
        step = 256 ** (values.dtype.itemsize - 1)
        lab = values.astype(f"u{values.dtype.itemsize}")
        lab[..., 1:] ^= lab.dtype.type(128 * step * signed)
        lab = lab / np.array([(256 * step - 1) / 255, step, step], np.float32)
    lab = np.rint(np.clip(lab, 0, 255)).astype(np.uint8)
    profiles = named_profile("lab4"), named_profile("srgb")
    return imagecodecs.cms_transform(lab, *profiles, colorspace="lab", planar=False)


def _image(mode: str, values: Array) -> Image.Image:
    if values.dtype != np.uint8:
        full = np.iinfo(values.dtype).max if values.dtype.kind in "ui" else 1
        values = np.rint(np.clip(values * np.float32(255 / full), 0, 255)).astype(np.uint8)
    return Image.frombytes(mode, values.shape[1::-1], values.tobytes())
