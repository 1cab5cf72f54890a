"""Every interface on small and large inputs, each beside its floor. Run it on an idle machine.

    python -m tools.benchmarks interfaces DATA SCRATCH [signatures] [searches] [methods] [commands]

The inputs are mosaics and crops of the DTD and UIUC photos, at shapes that nothing was tuned on.
"""

import io
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import grainseek
from grainseek.analysis import corpus
from grainseek.images import read, surface
from grainseek.methods import METHODS
from grainseek.methods.base import addresses_of
from grainseek.query.poses import variants
from tools.benchmarks.timing import race, show

SHAPES = (32, 32), (47, 211), (300, 401), (3000, 4000)

BARE = """
import numpy, faiss, lmdb, numba
@numba.njit(cache=True)
def one(x): return x + 1
one(1)
"""


def mosaic(data, height, width):
    files = sorted(data.glob("dtd-sample/*/*"))
    tiles = [np.asarray(Image.open(file).convert("RGB"))[:300, :300] for file in files[::4][:48]]
    block = np.vstack([np.hstack(tiles[row : row + 8]) for row in range(0, 48, 8)])
    return np.tile(block, (2, 2, 1))[:height, :width].copy()


def jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def signatures(data, scratch):
    """A JPEG to its signature, against Pillow's decoding plus the method's bare transform."""
    files = {shape: jpeg(mosaic(data, *shape)) for shape in SHAPES}
    print(f"{'ms, and ratio to the floor':26}", *(f"{f'{w}x{h}':>16}" for h, w in SHAPES))
    for method in map(grainseek.method, METHODS):
        cells = []
        for file in files.values():
            pixels = surface(read(file, area=method.area)).pixels[None]

            def floor(file=file, pixels=pixels, method=method):
                image = Image.open(io.BytesIO(file))
                image.draft(None, pixels.shape[2:0:-1])
                image.load()
                method.transform(pixels)

            rounds = 1 if method.name == "kymatio" else 4
            ours, least = race({0: partial(method.signatures, [file]), 1: floor}, rounds).values()
            cells.append(f"{1e3 * ours:9.2f} {ours / least:5.2f}x")
        print(f"{method.name:26}", *cells, flush=True)


def against_a_scan(name, index, rows, queries, cases):
    scan = partial(index.method.metric.distances, queries[:1], addresses_of(rows))
    for options in cases:

        def run(options=options):
            return [index.search_signatures(query, **options) for query in queries]

        ours, floor = race({0: run, 1: scan}, 3).values()
        show(f"{name}, {options}", ours / len(queries), floor, "a bare scan")


def searches(data, scratch):
    """The default method, against the arithmetic that a search cannot avoid."""
    method = grainseek.method()
    photos = [read(file) for file in sorted(data.glob("dtd-sample/*/*"))]
    real, asked = corpus.extract(method, photos[::2], 4000, [0]), photos[1::2][:20]
    queries = corpus.extract(method, asked, 80, [1])[::4]
    for size in (1, 1000, 100_000):
        rows = corpus.synthesize(real, size, [0])
        shutil.rmtree(scratch / f"rows-{size}", ignore_errors=True)
        index = grainseek.Index.create(scratch / f"rows-{size}")
        index.add_signatures(map(str, range(size)), rows, [{"n": n % 100} for n in range(size)])
        cases = [{"k": k} for k in (1, 10, 100, 1000) if k <= size]
        if size > 1:
            cases += [{"where": "n<50"}, {"where": "n=7"}, {"refine": True}, {"exact": True}]
        against_a_scan(f"{size:,} rows", index, rows, queries, cases)
    image = asked[0].pixels
    for options in ({}, {"any_scale": True}, {"any_rotation": True}):
        poses = len(variants(method, image, index.settings.reading, **options).poses)
        ours, one = race(
            {0: partial(index.search, image, **options), 1: partial(method.signatures, [image])}, 2
        ).values()
        show(f"an image, {options}", ours, poses * one, f"the signatures of its {poses} poses")


def methods(data, scratch):
    """A search of 20,000 rows by each method, against the bare kernel on every row."""
    photos = [read(file) for file in sorted(data.glob("dtd-sample/*/*"))]
    for method in map(grainseek.method, METHODS):
        real = corpus.extract(method, photos[::2], 1000, [0])
        queries = corpus.extract(method, photos[1::2], 80, [1])[::4]
        rows = corpus.synthesize(real, 20_000, [0])
        shutil.rmtree(scratch / "method", ignore_errors=True)
        index = grainseek.Index.create(scratch / "method", method.name)
        index.add_signatures(map(str, range(len(rows))), rows)
        against_a_scan(method.name, index, rows, queries, [{}, {"exact": True}])


def commands(data, scratch):
    """Whole processes on 200 photos, against one that only imports and calls a cached kernel."""
    (scratch / "bare.py").write_text(BARE)
    index, folder = scratch / "photos.idx", data / "dtd-sample"
    sample, other = sorted(folder.glob("*/*"))[:2]
    shutil.rmtree(index, ignore_errors=True)

    def process(*args):
        return partial(subprocess.run, [sys.executable, *args], check=True, capture_output=True)

    lines = {
        "--help": [],
        "methods": [],
        "index": [index, folder],
        "search": [index, sample],
        "search --sheet": [scratch / "sheet.png", index, sample],
        "search --any-rotation": [index, sample],
        "classify": [index, sample],
        "info": [index],
        "check": [index],
        "compact": [index],
        "duplicates": [index],
        "outliers": [index],
        "heatmap -o": [scratch / "map.png", sample, other],
    }
    runs = {name: process("-m", "grainseek", *name.split(), *args) for name, args in lines.items()}
    best = race({"bare": process(scratch / "bare.py"), **runs}, 2)
    for name in lines:
        show(name, best[name], best["bare"], "the bare process")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (signatures, searches, methods, commands)}
    Path(sys.argv[2]).mkdir(exist_ok=True)
    for name in sys.argv[3:] or steps:
        steps[name](Path(sys.argv[1]), Path(sys.argv[2]))
