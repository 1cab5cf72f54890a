"""How well a method bears copies, crops, frames and compression.

python -m tools.benchmarks robustness DATA [--method color] [--only copies|surrounds]
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import grainseek
from grainseek.analysis.evaluate import evaluate


def scaled(image, factor):
    return image.resize([round(n * factor) for n in image.size], Image.Resampling.LANCZOS)


def middle(image, share):
    left, top = (round(n * (1 - share) / 2) for n in image.size)
    return image.crop((left, top, image.width - left, image.height - top))


def jpeg(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cut_round(image):
    hole = Image.new("L", image.size, 255)
    ImageDraw.Draw(hole).ellipse((0, 0, image.width - 1, image.height - 1), fill=0)
    return Image.composite(Image.new("RGB", image.size, "white"), image, hole)


def black_corner(image):
    image = image.copy()
    ImageDraw.Draw(image).polygon([(0, 0), (image.width // 2, 0), (0, image.height // 2)], "black")
    return image


COPIES = {
    "half size": lambda image: scaled(image, 1 / 2),
    "JPEG 60": lambda image: jpeg(image, 60),
    "middle half": lambda image: middle(image, 1 / 2),
    "20% darker": lambda image: image.point(lambda value: round(0.8 * value)),
    "12 bits in 16": lambda image: np.asarray(image).astype(np.uint16) * 13 + 7,
    "gray": lambda image: image.convert("L"),
    "another colorway": lambda image: np.roll(image, 1, axis=2),
    "a third the size": lambda image: scaled(image, 1 / 3),
    "top left quarter": lambda image: image.crop((0, 0, image.width // 2, image.height // 2)),
}
SURROUNDS = {
    "white frame": lambda image: ImageOps.expand(ImageOps.crop(image, 6), 6, "white"),
    "cut out round": cut_round,
    "black corner": black_corner,
    "JPEG 75": lambda image: jpeg(image, 75),
}


def copies(folder, method, scratch):
    """The share of changed copies that find their original first, with no option."""
    files = sorted(folder.glob("*/*"))
    with grainseek.Index.create(scratch / "copies.idx", method=method) as index:
        index.sync(folder)
        for name, change in COPIES.items():
            firsts = (index.search(change(Image.open(f).convert("RGB")), k=1)[0] for f in files)
            found = [file.samefile(hit.key) for file, hit in zip(files, firsts, strict=True)]
            print(f"{folder.name}, {name}: {100 * np.mean(found):.1f}% first", flush=True)


def surrounds(folder, method, scratch):
    """The retrieval rate with every second file changed."""
    plain = evaluate(folder, method).retrieval_rate
    print(f"{folder.name}: {plain:.1f}", flush=True)
    for name, change in SURROUNDS.items():
        for n, file in enumerate(sorted(folder.glob("*/*"))):
            image, copy = Image.open(file).convert("RGB"), scratch / name / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            (change(image) if n % 2 else image).save(copy.with_suffix(".png"), compress_level=1)
        rate = evaluate(scratch / name, method).retrieval_rate
        print(f"{folder.name}, {name}: {rate:.1f} ({rate - plain:+.1f})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", default="color")
    parser.add_argument("--only", choices=["copies", "surrounds"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "surrounds":
            copies(options.data / "dtd-sample", options.method, Path(scratch))
        if options.only != "copies":
            surrounds(options.data / "vistex40", options.method, Path(scratch))


if __name__ == "__main__":
    main()
