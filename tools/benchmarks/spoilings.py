"""What customers and shops do to a photo of a surface, drawn at random.

Each spoiling takes an RGB image, a NumPy generator and the files of some tileable table tops.
"""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

BICUBIC, LANCZOS = Image.Resampling.BICUBIC, Image.Resampling.LANCZOS


def lit(image, gains):
    return Image.fromarray(np.clip(np.asarray(image) * gains + 0.5, 0, 255).astype(np.uint8))


def ramp(size, rng):
    """Each pixel's distance from the middle in a random direction, in widths."""
    angle, (x, y) = rng.uniform(0, 2 * math.pi), (np.arange(n) - n / 2 for n in size)
    return ((x * math.cos(angle) + y[:, None] * math.sin(angle)) / size[0])[..., None]


def laid(ground, piece, rng, turn, shade=0.0, roam=1.0):
    """`piece` turned by up to `turn` degrees and put anywhere on `ground`, over its shadow."""
    piece = piece.convert("RGBA").rotate(rng.uniform(-turn, turn), BICUBIC, expand=True)
    room = np.subtract(ground.size, piece.size)
    at = (room * (0.5 + roam * rng.uniform(-0.5, 0.5, 2))).astype(int)
    ground, cast = ground.copy(), Image.new("L", ground.size)
    if shade:
        cast.paste(round(255 * shade), tuple(at + rng.integers(4, 18, 2)), piece)
        ground.paste("black", mask=cast.filter(ImageFilter.GaussianBlur(rng.uniform(5, 14))))
    ground.paste(piece, tuple(at), piece)
    return ground


def smaller(image, rng, low, high):
    """The sample as a part of the frame: seen from further away, or a smaller piece of it."""
    size = [
        round(n * share) for n, share in zip(image.size, [rng.uniform(low, high)] * 2, strict=True)
    ]
    if rng.random() < 0.7:
        return image.resize(size, LANCZOS)
    left, top = (np.subtract(image.size, size) // 2).tolist()
    return image.crop((left, top, left + size[0], top + size[1]))


def table_top(size, rng, tables):
    side = int(rng.integers(200, 640))
    top = Image.open(tables[rng.integers(len(tables))]).convert("RGB").resize((side, side), BICUBIC)
    tiled = np.tile(top, (-(-size[1] // side), -(-size[0] // side), 1))[: size[1], : size[0]]
    return lit(tiled, 1 + 0.3 * ramp(size, rng) + rng.normal(0, 0.02, (size[1], size[0], 1)))


def color_cast(image, rng, tables):
    warmth = rng.choice([-1, 1]) * rng.uniform(0.03, 0.11)
    return lit(image, np.exp([warmth, rng.normal(0, 0.015), -1.2 * warmth]))


def shadow(image, rng, tables):
    inside = (ramp(image.size, rng) - rng.uniform(0, 0.25)) / rng.uniform(0.05, 0.2)
    return lit(image, 1 - rng.uniform(0.25, 0.45) * (1 + np.tanh(inside)) / 2)


def price_label(image, rng, tables):
    width = round(image.width * rng.uniform(0.18, 0.38))
    height = round(width * rng.uniform(0.4, 0.65))
    paper = [(250, 250, 248), (238, 235, 225), (250, 220, 60), (245, 130, 60)][rng.integers(4)]
    draw = ImageDraw.Draw(label := Image.new("RGB", (width, height), paper))
    price = f"${rng.integers(5, 99)}.{rng.integers(10, 99)}"
    draw.text((width // 10, height // 10), price, "black", ImageFont.load_default(height // 3))
    for x in range(width // 10, width * 9 // 10, 6):
        draw.rectangle((x, height * 0.6, x + rng.integers(0, 4), height * 0.88), "black")
    return laid(image, label, rng, turn=12)


def on_a_table(image, rng, tables):
    ground = table_top(image.size, rng, tables)
    return laid(ground, smaller(image, rng, 0.62, 0.92), rng, 6, rng.uniform(0, 0.3), roam=0.8)


def drop_shadow(image, rng, tables):
    ground = Image.new("RGB", image.size, "white")
    return laid(ground, smaller(image, rng, 0.78, 0.92), rng, 0, rng.uniform(0.1, 0.35), roam=0.5)


def shaded_backdrop(image, rng, tables):
    paper = np.full((image.height, image.width, 3), rng.uniform(120, 240))
    ground = lit(paper, 1 + rng.uniform(0.1, 0.5) * ramp(image.size, rng))
    return laid(ground, smaller(image, rng, 0.55, 0.85), rng, 15, rng.uniform(0.3, 0.7))


def turned(image, rng, tables):
    """By any angle, and cut to an upright frame within it."""
    quarters, angle = int(rng.integers(4)), rng.choice([-1, 1]) * rng.uniform(30, 45)
    cos, sin = math.cos(math.radians(angle)), abs(math.sin(math.radians(angle)))
    (w, h), share = image.size, image.height / (image.width * sin + image.height * cos)
    box = [round(n * (1 + sign * share) / 2) for sign in (-1, 1) for n in (w, h)]
    frame = image.rotate(angle, BICUBIC).crop(box).resize(image.size, BICUBIC)
    return frame.rotate(90 * quarters, expand=True)


def tilted(image, rng, tables):
    """The frame's corners, as they fall on a surface that leans away."""
    (w, h), lean = image.size, rng.uniform(0.08, 0.2)
    corners = np.array([(0, 0), (0, h), (w, h), (w, 0)], float)
    side = int(rng.integers(4))
    a, b = corners[side].copy(), corners[side - 1].copy()
    corners[side], corners[side - 1] = a + lean * (b - a), b + lean * (a - b)
    return image.transform(image.size, Image.Transform.QUAD, corners.ravel().tolist(), BICUBIC)


def blurred(image, rng, tables):
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.9, 1.9)))


def close_up(image, rng, tables):
    """Any part of the surface: cut out of the photo, or filling the frame."""
    size = (np.multiply(image.size, rng.uniform(0.22, 0.38))).astype(int)
    corner = rng.integers(0, np.subtract(image.size, size))
    part = image.crop([*corner.tolist(), *(corner + size).tolist()])
    return part.resize(image.size, BICUBIC) if rng.random() < 0.5 else part


def ruler(image, rng, tables):
    width, height = round(image.width * rng.uniform(0.7, 1)), int(rng.integers(40, 70))
    stuff = [(235, 235, 230), (215, 180, 110), (150, 155, 160)][rng.integers(3)]
    draw = ImageDraw.Draw(strip := Image.new("RGB", (width, height), stuff))
    for n, x in enumerate(range(8, width, 7)):
        draw.line((x, 0, x, height // (4 if n % 5 else 2)), "black", 2)
        if n % 10 == 0:
            draw.text((x, height // 2), str(n // 10), "black", ImageFont.load_default(height // 3))
    return laid(image, strip, rng, turn=25)


def in_a_hand(image, rng, tables):
    """Held up before a room that is out of focus, with a thumb on it."""
    room = rng.integers(30, 230, (3, 4, 1)) + rng.integers(-25, 25, (3, 4, 3))
    ground = Image.fromarray(room.astype(np.uint8)).resize(image.size, BICUBIC)
    hand = Image.new("L", image.size)
    (w, h), draw = image.size, ImageDraw.Draw(hand)
    x = w * rng.uniform(0.25, 0.75)
    draw.ellipse((x - 0.25 * w, 0.7 * h, x + 0.25 * w, 1.4 * h), 255)
    skin = np.multiply([225, 172, 145], rng.uniform(0.45, 1.05))
    skin = lit(
        np.full((h, w, 3), skin), 1 + 0.5 * ramp((w, h), rng) + rng.normal(0, 0.02, (h, w, 1))
    )
    ground.paste(skin, mask=hand)
    held = laid(ground, smaller(image, rng, 0.62, 0.8), rng, turn=12, roam=0.8)
    draw.rectangle((0, 0, w, h), 0)
    tip = x + w * rng.uniform(-0.1, 0.1), h * rng.uniform(0.62, 0.75)
    draw.line((x, h, *tip), 255, 80)
    draw.circle(tip, 40, 255)
    held.paste(skin, mask=hand.filter(ImageFilter.GaussianBlur(1.5)))
    return held


def caption(image, rng, tables):
    """A line of text on a bar below the photo, or over its foot."""
    bar, over = round(image.height * rng.uniform(0.1, 0.2)), rng.random() < 0.5
    paper, ink = [("white", "black"), ("black", "white"), ("#234", "white")][rng.integers(3)]
    page = Image.new("RGB", (image.width, image.height + (0 if over else bar)))
    page.paste(image)
    draw, top = ImageDraw.Draw(page), page.height - bar
    draw.rectangle((0, top, *page.size), paper)
    words = f"Art. {rng.integers(1000, 9999)} natural, matt"[: rng.integers(9, 24)]
    draw.text((bar // 3, top + bar // 5), words, ink, ImageFont.load_default(bar // 2))
    return page


TEN = {
    "clean": lambda image, rng, tables: image,
    "color cast": color_cast,
    "shadow": shadow,
    "price label": price_label,
    "on a table": on_a_table,
    "drop shadow": drop_shadow,
    "turned": turned,
    "tilted": tilted,
    "blurred": blurred,
    "close-up": close_up,
}
OTHERS = {"ruler": ruler, "in a hand": in_a_hand, "backdrop": shaded_backdrop}
OF_CATALOGUES = {"drop shadow": drop_shadow, "caption": caption}
