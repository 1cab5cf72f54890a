"""Time and measure indexing. Each figure stands beside its reference, from the same run.

python -m tools.benchmarks index cores|resync|memory|cluster|photos|tiles|places|slide DATA WORK

DATA holds `vistex40`, `dtd-sample` and `uiuc-sample`. Test files are made in WORK, and kept.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import grainseek
from grainseek import Index
from grainseek.images import SUFFIXES
from tools.benchmarks.timing import race
from tools.loopback import dask_cluster


def images(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def small_files(args, count):
    """128x128 color crops of the DTD photos in `--format`, all different, 500 to a folder."""
    folder, rng = args.work / f"{args.format}-{count}", np.random.default_rng(0)
    if not folder.exists():
        photos = [Image.open(path).convert("RGB") for path in images(args.data / "dtd-sample")]
        for i in range(count):
            photo = photos[i % len(photos)]
            x, y = (int(rng.integers(side - 127)) for side in photo.size)
            (folder / f"{i // 500:03}").mkdir(parents=True, exist_ok=True)
            photo.crop((x, y, x + 128, y + 128)).save(
                folder / f"{i // 500:03}/{i:06}.{args.format}"
            )
    return folder


def fresh(args, name="bench.idx"):
    shutil.rmtree(args.work / name, ignore_errors=True)
    return args.work / name


def seconds(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def python(*words, cores=None, **options):
    """Run a process. Returns its wall time and its peak private memory in MB."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, *map(str, words)],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        **options,
    ) as process:
        while cores is None and process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2]
            peak = max(peak, int((status or "0").split()[0]))
            time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1000


def index_command(args, index, folder, *options, cores=None):
    words = "-m", "grainseek", "index", index, folder, "--method", args.method, *options
    return python(*words, cores=cores)


def cores(args):
    folder = small_files(args, 10_000)
    paths, method = [str(path) for path in images(folder)], grainseek.method(args.method)

    def command(files, cores):
        return lambda: index_command(args, fresh(args), files, cores=cores)

    runs = command(small_files(args, 1), 1), command(folder, 1), command(folder, 2)
    start, one, two, alone = race(
        dict(enumerate([*runs, lambda: method.signatures(paths)])), 2
    ).values()
    print(f"decoding and signatures {alone:.2f} s; a run on one file {start:.2f} s")
    print(
        f"one core {one:.2f} s, {one / alone:.2f}x that; two {two:.2f} s, {one / two:.2f}x faster"
    )
    one, two = one - start, two - start
    print(f"less start-up: {one / alone:.2f}x and {one / two:.2f}x")


def memory(args):
    for count in (10_000, 100_000):
        took, peak = index_command(args, fresh(args, "large.idx"), small_files(args, count))
        print(f"{count:,} files: {took:.0f} s, at most {peak:.0f} MB private")


def resync(args):
    folder, path = small_files(args, 100_000), args.work / "large.idx"
    index_command(args, path, folder)

    def walk(top=folder):
        for entry in os.scandir(top):
            walk(entry.path) if entry.is_dir() else entry.stat()

    with Index.open(path, writable=True) as index:
        runs = [(seconds(walk), seconds(index.sync, folder)) for _ in range(3)]
    bare, ours = np.min(runs, axis=0)
    print(f"scandir and stat {bare:.3f} s; sync {ours:.3f} s, {ours / bare:.2f}x")
    (empty := args.work / "empty").mkdir(exist_ok=True)
    runs = [[index_command(args, path, f, cores=2)[0] for f in (empty, folder)] for _ in range(3)]
    start, whole = np.min(runs, axis=0)
    print(f"the command {whole:.2f} s; its start-up, on an empty folder, {start:.2f} s")


def cluster(args):
    folder = small_files(args, 50_000)
    local = index_command(args, fresh(args), folder, cores=2)[0]
    with dask_cluster(args.work / "dask") as workers:
        address = workers.scheduler_address
        remote = index_command(args, fresh(args), folder, "--scheduler", address, cores=2)[0]
    print(f"2 threads {local:.1f} s; 2 workers {remote:.1f} s, {local / remote:.0%} of the rate")


def mosaic(args, across, down):
    tiles = [np.asarray(Image.open(p).convert("RGB")) for p in images(args.data / "vistex40")]
    rows = [[tiles[(y * across + x) % len(tiles)] for x in range(across)] for y in range(down)]
    return np.vstack([np.hstack(row) for row in rows])


def built(args, folder, **settings):
    """The time of a sync on one thread."""
    with Index.create(fresh(args), args.method, **settings) as index:
        return seconds(index.sync, folder, workers=1)


def photos(args):
    folder, method = args.work / "photos", grainseek.method(args.method)
    if not folder.exists():
        folder.mkdir(parents=True)
        photo = Image.fromarray(mosaic(args, 16, 12)).resize((4000, 3000), Image.Resampling.BICUBIC)
        for i in range(12):
            photo.save(folder / f"{i}.jpg", quality=85 + i // 2)
    working = method.prepare(images(folder)[0])

    def reference():
        for path in images(folder):
            with Image.open(path) as image:
                image.draft("RGB", (working.width, working.height))
                image.load()
            method.describe([working])

    bare, ours = np.min([(seconds(reference), built(args, folder)) for _ in range(3)], axis=0) / 12
    print(f"Pillow and a signature {bare * 1e3:.1f} ms; sync {ours * 1e3:.1f}, {ours / bare:.2f}x")


def tiles(args):
    pixels, method = mosaic(args, 24, 24), grainseek.method(args.method)
    for tile in args.tile:
        corners = range(0, len(pixels) - tile + 1, tile // 2)
        crops = [pixels[y : y + tile, x : x + tile].copy() for y in corners for x in corners]
        one, many = (args.work / f"{args.format}-{name}" for name in ("mosaic", f"tiles-{tile}"))
        for folder, pictures in ((one, [pixels]), (many, crops)):
            if not folder.exists():
                folder.mkdir(parents=True)
                for i, picture in enumerate(pictures):
                    Image.fromarray(picture).save(folder / f"{i}.{args.format}", compress_level=1)
        runs = [
            (built(args, one, tile=tile), built(args, many), seconds(method.signatures, crops))
            for _ in range(3)
        ]
        shared, files, arrays = np.min(runs, axis=0)
        print(
            f"{len(crops):,} tiles of {tile} in {shared:.2f} s: {files / shared:.2f}x faster than"
        )
        print(f"as files, and {arrays / shared:.2f}x than their signatures alone, from memory")


def places(args):
    paths, rng = images(args.data / "uiuc-sample"), np.random.default_rng(0)
    for tile in args.tile:
        with Index.create(fresh(args), args.method, tile=tile) as index:
            index.sync(args.data / "uiuc-sample")
            rows, own, anywhere = index.export(), [], []
            for i in rng.choice(len(rows.keys), args.queries, replace=False):
                box = tuple(rows.boxes[i].tolist())
                hit = index.search(rows.keys[i], 1, region=box)[0]
                own.append((hit.key, hit.box) == (rows.keys[i], box))
                path = paths[rng.integers(len(paths))].resolve()
                x, y = (int(rng.integers(n - tile + 1)) for n in Image.open(path).size)
                hit = index.search(path, 1, region=(x, y, tile, tile))[0]
                near = abs(hit.box[0] - x) < tile and abs(hit.box[1] - y) < tile
                anywhere.append(hit.key == str(path) and near)
        print(f"tile {tile}: own pixels {np.mean(own):.1%}, anywhere {np.mean(anywhere):.1%}")


def slide(args):
    folder, side = args.work / "slide", 20_000
    if not folder.exists():
        folder.mkdir(parents=True)
        pixels = mosaic(args, 24, 24)
        pieces = (
            pixels[y % 3072 : y % 3072 + 256, x % 3072 : x % 3072 + 256]
            for y in range(0, side, 256)
            for x in range(0, side, 256)
        )
        form = {"shape": (side, side, 3), "dtype": np.uint8, "tile": (256, 256)}
        tifffile.imwrite(folder / "slide.tif", pieces, compression="jpeg", bigtiff=True, **form)
    took, peak = index_command(args, fresh(args, "slide.idx"), folder, "--tile", 256)
    rows = Index.open(args.work / "slide.idx").info()["signatures"]
    print(f"{rows:,} tiles in {took:.0f} s, at most {peak:.0f} MB private")


if __name__ == "__main__":
    runs = {f.__name__: f for f in (cores, resync, memory, cluster, photos, tiles, places, slide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=runs)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--method", default="nwst")
    parser.add_argument("--format", default="png", choices=["png", "jpg", "tif"])
    parser.add_argument("--tile", type=int, nargs="+", default=[128, 256])
    parser.add_argument("--queries", type=int, default=300)
    arguments = parser.parse_args()
    runs[arguments.what](arguments)
