"""The colors in which values from 0 to 1 are drawn over an image, and their scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from PIL import Image, ImageDraw, ImageFont

from grainseek.images import ImageInput, Reading, read
from grainseek.images.picture import UNCROPPED
from grainseek.runtime.arrays import Floats

SIDE = 4096  # of a picture, at most
STOPS = (
    (0.0, (8, 10, 40, 165)),
    (0.5, (190, 40, 60, 142)),
    (0.8, (250, 140, 20, 129)),
    (1.0, (255, 235, 90, 120)),
)
"""Values with their RGBA, between which the colors run linearly."""


def glow(field: Floats) -> Image.Image:
    """An RGBA image in which high values glow, and the rest dims what lies below."""
    values, colors = [value for value, _ in STOPS], np.array([color for _, color in STOPS])
    bands = [np.interp(np.linspace(0, 1, 256), values, band) for band in colors.T]
    palette = np.stack(bands, axis=1).astype(np.uint8)
    return Image.fromarray(palette[np.rint(field.clip(0, 1) * 255).astype(np.uint8)])


def over(image: Image.Image, layer: Image.Image) -> Image.Image:
    """The image in gray, at the layer's size, under the layer."""
    gray = image.convert("L").resize(layer.size).convert("RGBA")
    return Image.alpha_composite(gray, layer).convert("RGB")


def backdrop(image: ImageInput | None, reading: Reading, size: tuple[int, int]) -> Image.Image:
    """All of an image at about that size, or plain gray for none."""
    if image is None:
        return Image.new("L", size, 128)
    whole = read(image, replace(reading, crop=UNCROPPED.crop), area=max(size[0] * size[1], 128**2))
    return Image.fromarray(whole.rounded())


def over_image(image: ImageInput | None, reading: Reading, field: Floats) -> Image.Image:
    layer = glow(field)
    return over(backdrop(image, reading, layer.size), layer)


def scale(title: str, ticks: Sequence[str], text: int = 12) -> Image.Image:
    """A bar of the colors, as they look over middle gray, with evenly spaced `ticks` below it."""
    width, pad = 12 * text, text // 2
    legend = Image.new("RGB", (width + 2 * pad, 4 * text + pad), "#1c1c1a")
    ramp = glow(np.linspace(0, 1, width, dtype=np.float32)[None].repeat(text, axis=0))
    legend.paste(over(Image.new("L", ramp.size, 128), ramp), (pad, text + 3 * pad // 2))
    pen, font = ImageDraw.Draw(legend), ImageFont.load_default(text)
    pen.text((pad, pad // 2), title, "white", font)
    for share, tick in zip(np.linspace(0, 1, len(ticks)), ticks, strict=True):
        left = pad + share * (width - pen.textlength(tick, font))
        pen.text((left, 3 * text), tick, "white", font)
    return legend


def add_scale(picture: Image.Image, field: Floats, title: str, ticks: Sequence[str]) -> None:
    """Draw the scale in the corner where it hides the least glow."""
    legend = scale(title, ticks, max(10, max(picture.size) // 70))
    legend.thumbnail((picture.width, max(1, picture.height // 2)))
    w, h = legend.size
    corners = [(x, y) for y in (picture.height - h, 0) for x in (picture.width - w, 0)]
    hidden = [round(float(field[y : y + h, x : x + w].mean()), 1) for x, y in corners]
    picture.paste(legend, corners[int(np.argmin(hidden))])
