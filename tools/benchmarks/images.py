"""Time reading against Pillow, and measure what `surface` leaves out.

python -m tools.benchmarks images speed DATA
python -m tools.benchmarks images margins DATA
python -m tools.benchmarks images huge DATA

DATA holds one folder a set and one a class; `vistex40` must be among the sets.
"""

import argparse
import io
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from grainseek.images import SUFFIXES, Viewer, open_plane, read, surface, warp

AREA = 256 * 256


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def best(function, items, threads=1, repeats=3):
    """Microseconds an item, in the fastest of a few passes."""

    def run(part):
        for item in items[part::threads]:
            function(item)

    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(repeats):
            start = time.perf_counter()
            list(pool.map(run, range(threads)))
            times.append(time.perf_counter() - start)
    return min(times) / len(items) * 1e6


def pillow(path, reduced=None):
    with Image.open(path) as image:
        if reduced:
            image.draft(None, reduced)
        return np.asarray(image)


def mosaic(patches, rows, columns):
    order = np.random.default_rng(0).integers(len(patches), size=(rows, columns))
    return np.vstack([np.hstack([patches[i] for i in row]) for row in order])


def speed(data, scratch):
    patches = [read(path).pixels for path in files(data / "vistex40")]
    print("128x128 RGB, us a file: Pillow, read (ratio); gain from a second thread")
    for name, options in {
        "png": {},
        "jpg": {"quality": 90},
        "tif": {},
        "lzw.tif": {"compression": "tiff_lzw"},
    }.items():
        paths = [scratch / f"{i}.{name}" for i in range(320)]
        for path, patch in zip(paths, patches[::2], strict=True):
            Image.fromarray(patch).save(path, **options)
        (p1, p2), (r1, r2) = (
            [best(function, paths * 2, threads) for threads in (1, 2)]
            for function in (pillow, partial(read, area=AREA))
        )
        print(f"{name:8} {p1:5.0f} {r1:5.0f} ({p1 / r1:.1f}x); {p1 / p2:.2f}x, {r1 / r2:.2f}x")

    photo = scratch / "photo.jpg"
    Image.fromarray(mosaic(patches, 24, 32)[:3000, :4000]).save(photo, quality=90)
    for side in (256, 384, 512):
        picture = read(photo, area=side**2)
        theirs = best(partial(pillow, reduced=(picture.width, picture.height)), [photo], repeats=5)
        ours = best(partial(read, area=side**2), [photo], repeats=5)
        print(
            f"12 MP JPEG to {side}^2: Pillow's reduced decoding {theirs / 1e3:.0f} ms,"
            f" read {ours / 1e3:.0f} ms ({ours / theirs:.2f} of it)"
        )

    pictures = [read(patch) for patch in patches]
    each = [best(surface, [picture] * 10, repeats=2) for picture in pictures]
    print(f"surface: median {np.median(each):.1f} us, mean {best(surface, pictures):.1f} us")
    print(f"warp by 30 degrees: {best(partial(warp, angle=30), pictures[:50]):.0f} us")


def surrounds(height, width):
    y, x = np.indices((height, width))
    side = min(height, width)
    return {
        "white frame": ((np.minimum(x, y) < 6) | (x >= width - 6) | (y >= height - 6), 255),
        "round on white": (np.hypot(x - (width - 1) / 2, y - (height - 1) / 2) > side / 2, 255),
        "black corner": (x + y < 0.45 * side, 0),
        "half gray": (y > height // 2, 128),
    }


def removed(pixels, outside, color, quality):
    """Whether 98% of a painted surround is left out, and 80% of the rest is kept."""
    source = pixels.copy()
    source[outside] = color
    if quality:
        file = io.BytesIO()
        Image.fromarray(source).save(file, "JPEG", quality=quality)
        source = file.getvalue()
    picture = surface(read(source))
    x, y, w, h = picture.box
    kept = np.zeros_like(outside)
    kept[y : y + h, x : x + w] = True if picture.valid is None else picture.valid
    return kept[outside].mean() <= 0.02 and kept[~outside].mean() >= 0.8


def margins(data, _):
    for folder in sorted(path for path in data.iterdir() if path.is_dir()):
        pictures = (read(path, area=AREA) for path in files(folder))
        touched = [surface(picture) is not picture for picture in pictures]
        print(f"{folder.name}: {sum(touched)} of {len(touched)} originals are changed")
    patches = [read(path).pixels for path in files(data / "vistex40")]
    for name, (outside, color) in surrounds(128, 128).items():
        clean, jpeg = (np.mean([removed(p, outside, color, q) for p in patches]) for q in (0, 75))
        print(f"vistex40, {name}: removed from {clean:.1%}; after JPEG 75, {jpeg:.1%}")


def huge(data, scratch):
    patches = [read(path).pixels for path in files(data / "vistex40")[::10]]
    tile, path = mosaic(patches, 4, 4), scratch / "slide.tif"
    tiles = (tile for _ in range(40 * 40))
    shape = (20_000, 20_000, 3)
    tifffile.imwrite(path, tiles, shape=shape, dtype="u1", tile=(512, 512), compression="jpeg")
    print(
        f"512 px region: {best(partial(read, region=(9000, 9000, 512, 512)), [path]) / 1e3:.0f} ms"
    )
    print(f"whole, shrunk: {best(partial(read, area=AREA), [path], repeats=1) / 1e6:.1f} s")
    with open_plane(path) as plane:
        boxes = [(x, y, 2000, 2000) for y in range(0, 20_000, 2000) for x in range(0, 20_000, 2000)]
        each = best(lambda box: plane.read(*box), boxes, threads=2, repeats=1)
    print(f"every pixel, two threads: {each * len(boxes) / 1e6:.1f} s")
    with Viewer(path) as viewer:
        for side in (20_000, 8000, 2000):
            draw = partial(viewer.render, size=(2000, 1000))
            first, again = (best(draw, [(0, 0, side, side // 2)], repeats=1) for _ in range(2))
            print(f"{side} px across a screen: {first / 1e3:.0f} ms, then {again / 1e3:.0f} ms")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, margins, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs[arguments.job](arguments.data, Path(scratch))
