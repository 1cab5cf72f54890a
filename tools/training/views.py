"""Groups of views that should match: the "fit and tune" sets, cut up and augmented.

A surface is one USPTex class or one DTD photo. Restyling it (colors, tones, stretch, zoom) makes
a new surface. A view of it is a random part, seen through a random camera.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

BT601 = np.float32([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Camera:
    """How often each change is made to a view."""

    turn: float = 0.05  # to any angle, and perhaps mirrored
    nudge: float = 0.3  # by as much as lies between two poses of a query
    zoom: float = 0.08
    tilt: float = 0.08
    light: float = 0.3
    blur: float = 0.12
    noise: float = 0.08
    jpeg: float = 0.25
    gray: float = 0.0


STILL = Camera(*[0] * 9)


def load(data: Path, name: str) -> list[list[Image.Image]]:
    """The images of each class of a set."""
    folders = sorted(folder for folder in (data / name).iterdir() if folder.is_dir())
    return [[Image.open(file).convert("RGB") for file in sorted(f.iterdir())] for f in folders]


def shrunk(photo, side):
    scale = side / np.sqrt(photo.width * photo.height)
    return photo.resize([round(n * scale) for n in photo.size], Image.Resampling.LANCZOS)


def restyled(photos, rng):
    """Another surface, made by changing all photos of this one alike."""
    order = rng.permutation(3) if rng.random() < 0.6 else np.arange(3)
    saturation = 0 if rng.random() < 0.25 else rng.uniform(0.3, 1.3)
    gamma, contrast = np.exp(rng.normal(0, 0.3)), min(1, np.exp(rng.normal(-0.2, 0.6)))
    negative, level = rng.random() < 0.35, rng.uniform(0.2, 0.8)
    stretch = np.exp(np.abs(rng.normal(0, 0.45, 2)) * (rng.random(2) < 0.5))
    flip = Image.Transpose(rng.integers(7))
    changed = []
    for photo in photos:
        x = np.asarray(photo, np.float32)[..., order] / 255
        y = (x @ BT601)[..., None]
        x = (y + saturation * (x - y)).clip(0, 1) ** np.float32(gamma)
        x = ((1 - x if negative else x) - level) * contrast + level
        size = [round(n * s) for n, s in zip(photo.size, stretch, strict=True)]
        changed.append(_image(255 * x).resize(size, Image.Resampling.BICUBIC).transpose(flip))
    return changed


def view(photos, side, camera, rng):
    """Up to `side` pixels square from one of the photos, as uint8 RGB."""

    def chance(name):
        return rng.random() < getattr(camera, name)

    photo, angle, zoom, tilt = photos[rng.integers(len(photos))], 0, 1, 1
    if chance("nudge"):
        angle, zoom = rng.normal(0, 0.1), np.exp(rng.normal(0, 0.12))
    if chance("turn"):
        angle = rng.uniform(0, 2 * np.pi)
        photo = photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else photo
    if chance("zoom"):
        zoom = np.exp(rng.normal(0, 0.35))
    if chance("tilt"):
        tilt = np.exp(rng.normal(0, 0.15))
    image = _part(photo, side, angle, zoom, tilt, rng)
    if chance("blur"):
        image = _blurred(image, rng)
    if chance("light"):
        image = _relit(image, rng)
    if chance("noise"):
        grain = rng.standard_normal((image.height, image.width, rng.choice([1, 3])), np.float32)
        image = _image(np.asarray(image) + rng.uniform(1, 4) * grain)
    if chance("gray"):
        image = image.convert("L").convert("RGB")
    if chance("jpeg"):
        image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(50, 92)))
        image = Image.open(file)
    return np.asarray(image)


def _part(photo, side, angle, zoom, tilt, rng):
    """A square that lies wholly inside the photo."""
    if (angle, zoom, tilt) == (0, 1, 1):
        side = min(side, *photo.size)
        x, y = (int(rng.integers(n - side + 1)) for n in photo.size)
        return photo.crop((x, y, x + side, y + side))
    axis = _rotation(rng.uniform(0, np.pi))
    back = _rotation(angle) @ axis @ np.diag([tilt, 1 / tilt]) @ axis.T
    reach = np.abs(back).sum(axis=1)
    zoom = max(zoom, 56 / min(photo.size / reach))
    side = int(min(side, zoom * min(photo.size / reach)))
    # Shrinking is left to a proper filter, since an affine transform would alias.
    drawn = round(side / min(zoom, 1))
    back *= side / zoom / drawn
    half = reach * side / zoom / 2
    center = half + rng.random(2) * (photo.size - 2 * half)
    matrix = np.column_stack([back, center - back.sum(axis=1) * drawn / 2]).ravel()
    image = photo.transform(
        (drawn, drawn), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC
    )
    return image.resize((side, side), Image.Resampling.LANCZOS)


def _blurred(image, rng):
    if rng.random() < 0.5:
        return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    smaller = shrunk(image, image.width * rng.uniform(0.5, 0.9))
    return smaller.resize(image.size, Image.Resampling.LANCZOS)


def _relit(image, rng):
    """Another exposure, tone curve and white balance, uneven and from one side."""
    x = np.asarray(image, np.float32) + 1
    ramp = np.linspace(-1, 1, image.width, dtype=np.float32)
    across, down, falloff = map(float, rng.normal(0, 0.08, 3))
    light = across * ramp + down * ramp[:, None] - abs(falloff) * (ramp**2 + ramp[:, None] ** 2)
    if rng.random() < 0.4:  # brightness stands in for the height of a relief
        height = np.log(
            np.asarray(image.convert("L").filter(ImageFilter.BoxBlur(1))) + np.float32(20)
        )
        light += sum(float(rng.normal(0, 0.6)) * slope for slope in np.gradient(height))
    x = x.mean() * (x / x.mean()) ** float(np.exp(rng.normal(0, 0.15)))
    gains = np.exp(
        rng.normal(-0.05, 0.2) + rng.normal(0, 0.025, 3) * (x[..., 0] != x[..., 2]).any()
    )
    return _image(x * np.exp(light)[..., None] * gains.astype(np.float32) - 1)


def _rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _image(values):
    return Image.fromarray((values + 0.5).clip(0, 255).astype(np.uint8))
