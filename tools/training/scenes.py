"""Made-up photos of a sample, in which the place of the sample and of the staging is known."""

import math

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC
SURFACE, STAGING, OTHER = range(3)
LUMA = np.float32([0.3, 0.59, 0.11])


class Canvas:
    """Draws random surfaces and lights, of `side` squared pixels."""

    def __init__(self, rng, photos, side, aspect):
        self.rng, self.photos = rng, photos
        self.size = self.w, self.h = int(side * aspect**0.5), int(side / aspect**0.5)
        self.x = np.linspace(-0.5, 0.5, self.w, dtype=np.float32)[None, :, None]
        self.y = np.linspace(-0.5, 0.5, self.h, dtype=np.float32)[:, None, None] / aspect

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        """Log-uniform."""
        return float(low * (high / low) ** self.rng.random())

    def color(self):
        hue = self.rng.normal(0, self.between(0.02, 0.6), 3)
        warm = self.rng.uniform(0, 0.4) * self.chance(0.5) * np.array([1, 0, -1.3])
        return np.float32(np.minimum(self.rng.uniform(25, 220) * np.exp(hue + warm), 245))

    def ramp(self):
        angle = self.rng.uniform(0, 2 * math.pi)
        return self.x * math.cos(angle) + self.y * math.sin(angle)

    def clouds(self, across, down=None):
        coarse = self.rng.standard_normal((max(2, down or across), max(2, across)), np.float32)
        return np.asarray(Image.fromarray(coarse).resize(self.size, BICUBIC))[..., None]

    def soft_shadow(self):
        inside = (self.ramp() - self.rng.uniform(-0.1, 0.3)) / self.between(0.03, 0.3)
        return 1 - self.rng.uniform(0.05, 0.28) * (1 + np.tanh(inside))

    def texture(self):
        """A photo, often in other colors and fainter, or a pattern of noise, stripes or tiles."""
        if self.chance(0.3):
            return self.color() * (1 + self.pattern())
        group = self.photos[int(self.chance(0.3))]
        photo = group[self.rng.integers(len(group))]
        turn = self.rng.uniform(0, 7) if self.chance(0.4) else self.rng.integers(4) * math.pi / 2
        step = min(self.between(0.35, 1.5), photo.width / math.hypot(*self.size))
        a, b, middle = step * math.cos(turn), step * math.sin(turn), photo.width / 2
        w, h = self.w / 2, self.h / 2
        matrix = a, b, middle - a * w - b * h, -b, a, middle + b * w - a * h
        pixels = np.asarray(photo.transform(self.size, Image.Transform.AFFINE, matrix, BILINEAR))
        if self.chance(0.45):
            return pixels.astype(np.float32)
        relief = pixels / np.float32(pixels[::8, ::8].mean(axis=(0, 1)) + 10) - 1
        if self.chance(0.6):
            relief = (relief @ LUMA)[..., None]
        return self.color() * (1 + self.between(0.04, 1.2) * relief)

    def pattern(self):
        fine = int(self.between(30, self.w))
        relief = self.between(0.003, 0.25) * self.clouds(
            fine, int(fine / self.between(1, 12) ** self.chance(0.4))
        )
        relief = relief + self.between(0.002, 0.08) * self.clouds(int(self.between(3, 30)))
        if self.chance(0.4):
            turn, count = self.rng.normal(0, self.between(0.005, 0.8)), self.between(3, 40)
            u = count * (self.x * math.cos(turn) + self.y * math.sin(turn)) + self.rng.random()
            v = count * (self.y * math.cos(turn) - self.x * math.sin(turn)) + self.rng.random()
            u = u * self.rng.choice([0, 0.3, 0.5, 1, 1]) + 0.5
            if self.chance(0.5):
                return relief + self.between(0.05, 0.45) * (
                    np.sign(u % 1 - 0.5) + np.sign(v % 1 - 0.5)
                )
            tones = self.rng.normal(0, self.between(0.01, 0.25), (64, 64)).astype(np.float32)
            joints = np.minimum(u % 1, v % 1) < self.between(0.03, 0.15)
            tiles = tones[np.floor(u).astype(int) % 64, np.floor(v).astype(int) % 64]
            relief = relief + np.where(joints, np.float32(self.rng.uniform(-0.8, 0.8)), tiles)
        return relief

    def flashed(self, pixels, x=0.0, y=0.0, extent=1.0):
        """Perhaps lit from near by: darker outward, with a highlight."""
        if self.chance(0.5):
            return pixels * (1 + self.between(0.02, 0.6) * self.ramp())
        x, y = (float(at + self.rng.normal(0, 0.06 * extent)) for at in (x, y))
        far = ((self.x - x) ** 2 * self.between(0.6, 1.6) + (self.y - y) ** 2) / extent**2
        pixels = pixels / (1 + self.between(0.5, 7) * far)
        for _ in range(self.rng.choice(3, p=[0.35, 0.45, 0.2])):
            glints = 1 + self.between(0.01, 0.4) * self.clouds(int(self.between(20, self.w)))
            glow = (1 + far / self.between(0.012, 0.25) ** 2) ** -self.between(1, 3)
            pixels = pixels + self.between(30, 400) * glow * glints
        return pixels


class Scene(Canvas):
    """Painted back to front. `roles` says what each pixel shows."""

    def __init__(self, rng, photos):
        side, aspect = rng.choice([128, 180, 256, 256]), rng.choice([1, 4 / 3, 4 / 3, 1.5, 1.78])
        super().__init__(rng, photos, side, aspect)
        self.image, self.roles = Image.new("RGB", self.size), Image.new("L", self.size, SURFACE)
        if self.chance(0.5):
            self.lay_piece()
        else:
            self.image = image_of(self.flashed(self.texture()))
        if self.chance(0.1):
            self.add_caption()
        for _ in range(rng.choice(3, p=[0.62, 0.3, 0.08])):
            rng.choice([self.add_label, self.add_label, self.add_ruler, self.add_finger])()
        if self.chance(0.3):
            self.image = image_of(np.asarray(self.image) * self.soft_shadow())
        if self.chance(0.3):
            self.image = self.image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.1)))
        if self.chance(0.12):
            self.image = self.image.convert("L")

    def outline(self, x, y, w, h, turn, round_=0.0):
        """The mask of a shape about (x, y), in widths: a rectangle askew, or a round one."""
        if self.chance(round_):
            angles = np.linspace(0, 2 * math.pi, count := self.rng.choice([6, 9, 40]), False)
            radii = 1.15 + self.rng.normal(0, 0.6 / count, (count, 1))
            points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii
        else:
            points = self.rng.normal([(-1, -1), (1, -1), (1, 1), (-1, 1)], 0.08 * self.chance(0.3))
        cos, sin = math.cos(turn), math.sin(turn)
        points = (points * (w / 2, h / 2)) @ [[cos, sin], [-sin, cos]] + (x, y)
        mask = Image.new("L", (2 * self.w, 2 * self.h))
        ImageDraw.Draw(mask).polygon((2 * self.w * points + self.size).ravel().tolist(), 255)
        return mask.reduce(2)

    def paint(self, image, mask, role):
        self.image.paste(image, mask=mask)
        self.roles.paste(
            role, mask=mask.point(lambda value: 255 * (value > (250 if role == SURFACE else 20)))
        )

    def lay_piece(self):
        kind, role = self.rng.random(), OTHER
        if kind < 0.5:
            ground = self.texture() * (1 + self.between(0.02, 0.5) * self.ramp())
        elif kind < 0.62:
            room = self.clouds(int(self.between(2, 12))) + 0.4 * np.dstack(
                [self.clouds(4) for _ in range(3)]
            )
            ground = self.color() * np.exp(0.5 * room)
        else:
            paper = [
                np.float32([255] * 3),
                np.float32([self.rng.uniform(0, 250)] * 3),
                self.color(),
            ]
            shading = self.between(0.03, 0.6) * (
                self.ramp() - self.rng.random() * (self.x**2 + self.y**2)
            )
            ground, role = paper[self.rng.integers(3)] * (1 + shading * self.chance(0.55)), STAGING
        self.image = image_of(ground)
        self.roles.paste(role, (0, 0, *self.size))
        if self.chance(0.15):
            self.add_finger(palm=True)
        share, tall = self.rng.uniform(0.48, 0.95), self.h / self.w
        w, h = share * np.exp(self.rng.normal(0, 0.12, 2) * self.chance(0.5)) * (1, tall)
        x, y = self.rng.uniform(-0.55, 0.55, 2) * (1 - share) * (1, tall) * self.rng.random() ** 0.4
        if self.chance(0.15):  # it runs out of the frame
            w, h, (x, y) = 1.5 * w, 1.5 * h, self.rng.uniform(-0.4, 0.4, 2) * (w, h)
        turn = self.rng.normal(0, self.rng.choice([0, 0, 0.06, 0.15, 0.4]))
        mask = self.outline(x, y, w, h, turn, round_=0.2)
        if self.chance(0.8 if role == STAGING else 0.5):
            cast = ImageChops.offset(
                mask, *np.rint(self.rng.normal(0, 0.018, 2) * self.w).astype(int).tolist()
            )
            cast = cast.filter(ImageFilter.GaussianBlur(self.w * self.between(0.004, 0.035)))
            depth = self.rng.uniform(0.15, 0.85)
            self.image.paste("black", mask=cast.point(lambda value: int(depth * value)))
        self.paint(image_of(self.flashed(self.texture(), x, y, share)), mask, SURFACE)

    def printed(self, paper, height):
        """A sheet of the scene's size, with lines of text and perhaps bars."""
        draw = ImageDraw.Draw(sheet := Image.new("RGB", self.size, tuple(map(int, paper))))
        ink = "white" if paper @ LUMA < 100 else self.rng.choice(["black", "black", "#333", "#a00"])
        font, top = ImageFont.load_default(max(5, int(height))), -self.rng.uniform(0, height)
        while top < self.h:
            if self.chance(0.15):
                for x in range(0, self.w, 3):
                    draw.rectangle((x, top, x + self.rng.integers(2), top + height), ink)
            else:
                draw.text((0, top), self.words(int(2.5 * self.w / height)), ink, font)
            top += height * self.rng.uniform(1.2, 3)
        return sheet

    def words(self, count):
        return "".join(self.rng.choice([*"0123456789$.ABEKMRSaceilmnorstu     "], count))

    def paper(self):
        white = np.float32(self.rng.uniform(205, 255) - self.rng.uniform(0, 8, 3))
        bright = np.float32([250, self.rng.uniform(40, 235), self.rng.uniform(20, 130)])
        return [white, white, white, bright, self.color()][self.rng.integers(5)]

    def anywhere(self):
        return self.rng.uniform(-0.42, 0.42, 2) * (1, self.h / self.w)

    def add_label(self):
        w, paper, (x, y) = self.rng.uniform(0.1, 0.45), self.paper(), self.anywhere()
        h = min(w * self.rng.uniform(0.3, 1), 0.12 / w * self.h / self.w)
        turn = self.rng.normal(0, self.rng.choice([0, 0.1, 0.5]))
        self.paint(tuple(map(int, paper)), mask := self.outline(x, y, w, h, turn, 0.15), OTHER)
        if self.chance(0.85):
            inner = self.outline(x, y, *np.multiply((w, h), self.rng.uniform(0.5, 0.95)), turn)
            sheet = self.printed(paper, max(5, self.w * h * self.rng.uniform(0.12, 0.5)))
            self.image.paste(sheet, mask=ImageChops.darker(inner, mask))

    def add_ruler(self):
        turn = self.rng.integers(2) * math.pi / 2 + self.rng.normal(0, self.between(0.005, 0.6))
        w, h, (x, y) = self.rng.uniform(0.5, 1.6), self.rng.uniform(0.04, 0.13), self.anywhere()
        along = (self.x - x) * math.cos(turn) + (self.y - y) * math.sin(turn)
        across = (self.y - y) * math.cos(turn) - (self.x - x) * math.sin(turn)
        marks = (along / self.between(0.008, 0.05) % 1 < 0.3) & (
            across < self.rng.uniform(-0.3, 0.1) * h
        )
        stuff = self.paper() if self.chance(0.5) else self.color()
        self.paint(image_of(stuff * (1 - 0.8 * marks)), self.outline(x, y, w, h, turn), OTHER)

    def add_finger(self, palm=False):
        angle, mask = self.rng.uniform(0, 2 * math.pi), Image.new("L", self.size)
        way = np.array([math.cos(angle), math.sin(angle)])
        way, draw = way / abs(way).max() * self.size, ImageDraw.Draw(mask)
        radius = self.w * (self.rng.uniform(0.15, 0.3) if palm else self.rng.uniform(0.035, 0.085))
        for n in range(1 if palm else self.rng.choice([1, 1, 2, 4])):
            base = np.divide(self.size, 2) + 2.1 * n * radius * np.array(
                [-math.sin(angle), math.cos(angle)]
            )
            tip = base + way * self.rng.uniform(0.15, 0.42) + self.rng.normal(0, 0.3 * radius, 2)
            draw.line((*(base + way), *tip), 255, int(2 * radius))
            draw.circle(tip, radius, 255)
        skin = self.rng.normal([225, 170, 142], 9) * self.rng.uniform(0.35, 1.08)
        relief = self.between(0.005, 0.12) * self.clouds(9) + self.between(
            0.003, 0.03
        ) * self.clouds(120)
        self.paint(image_of(skin * (1 + relief)), mask.filter(ImageFilter.BoxBlur(0.5)), OTHER)

    def add_caption(self):
        bar = int(self.h * self.rng.uniform(0.06, 0.25))
        top, paper = (self.h - bar) * self.chance(0.8), self.paper() * self.chance(0.75)
        draw, box = ImageDraw.Draw(self.image, "RGBA"), (0, top, self.w, top + bar)
        draw.rectangle(box, (*map(int, paper), 255 if self.chance(0.8) else 170))
        self.roles.paste(STAGING, box)
        height = max(5, int(bar * self.rng.uniform(0.3, 0.7)))
        words = self.words(self.rng.integers(4, int(2 * self.w / height)))
        left = self.rng.uniform(0.01, 0.5) * max(self.w - 0.55 * height * len(words), 8)
        ink = "white" if paper @ LUMA < 100 else "black"
        draw.text((left, top + (bar - height) / 2.5), words, ink, ImageFont.load_default(height))


def image_of(pixels):
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))


def photos_of(data):
    """Squares: tiles of `usptex-half`, each mirrored to nine times its area, and `dtd-sample`."""
    tiles = (
        np.asarray(Image.open(f).convert("RGB")) for f in sorted(data.glob("usptex-half/*/*"))[::2]
    )
    webs = (Image.open(f).convert("RGB") for f in sorted(data.glob("dtd-sample/*/*")))
    return (
        [Image.fromarray(np.pad(t, ((128, 128), (128, 128), (0, 0)), "symmetric")) for t in tiles],
        [web.resize((384, 384), BICUBIC, (0, 0, min(web.size), min(web.size))) for web in webs],
    )
