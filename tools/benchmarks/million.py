"""The command line on 100,000 files and on a million: what grows faster than it must?

    python -m tools.benchmarks million DATA WORK [--files 100000 1000000]

The files are different 64 x 64 JPEG crops of the data's photos. WORK keeps them, in 4 GB.
"""

import argparse
import shutil
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from PIL import Image

from tools.benchmarks.index import images, python
from tools.benchmarks.service import server

SETS = "ambientcg", "dtd-sample", "fmd-half", "uc-merced-sample", "uiuc-sample", "flash-phone"
FOLDER, SIDE = 1000, 64


def crop(photo, rng):
    side = min(rng.uniform(0.8, 2) * SIDE, 0.8 * min(photo.size))
    x, y = (rng.uniform(0, length - side) for length in photo.size)
    cut = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, (x, y, x + side, y + side))
    return cut.transpose(turn) if (turn := rng.integers(8)) < 7 else cut


def fill(folder, photos, seed):
    """A folder's crops come from twenty photos, as a real folder's files are akin."""
    rng = np.random.default_rng(seed)
    chosen = [Image.open(photos[n]).convert("RGB") for n in rng.choice(len(photos), 20)]
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(FOLDER):
        crop(chosen[n % 20], rng).save(folder / f"{n:03}.jpg", quality=90)


def collection(data, work, count):
    """Folders of 100,000 files each, and the photos that they were cut from."""
    photos = [path for name in SETS for path in images(data / name)]
    for n in range(count // FOLDER):
        if not ((folder := work / f"files/{n // 100}/{n % 100:02}") / "999.jpg").exists():
            fill(folder, photos, n)
    return [work / f"files/{n}" for n in range(-(-count // 100_000))], photos


def first_screen(index):
    """What the page asks for as it opens, one request after the other, on a new server."""
    with server(index) as (_, port, _):
        connection, start = HTTPConnection("127.0.0.1", port), time.perf_counter()
        for path in ("/", "/api/info", "/api/images?limit=60"):
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            response.read()
        return time.perf_counter() - start


def measure(data, work, count):
    (roots, photos), index = collection(data, work, count), work / "million.idx"
    shutil.rmtree(index, ignore_errors=True)

    def command(what, *words):
        took, peak = python("-m", "grainseek", *words, stdout=subprocess.DEVNULL)
        print(f"{count:>9,} {what:18} {took:7.1f} s {peak:6.0f} MB private", flush=True)

    command("index", "index", index, *roots)
    command("nothing changed", "index", index)
    for root in roots:
        fill(root / "00", photos, time.time_ns())
    command("1% changed", "index", index)
    print(f"{count:>9,} {'first screen':18} {first_screen(index):7.3f} s", flush=True)
    command("compact", "compact", index)
    command("learn", "learn", index)
    command("duplicates", "duplicates", index)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[100_000, 1_000_000])
    args = parser.parse_args()
    for files in args.files:
        measure(args.data, args.work, files)
