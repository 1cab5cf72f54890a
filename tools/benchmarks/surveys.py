"""`duplicates` and `outliers`: how their time grows, and which copies are found.

    python -m tools.benchmarks surveys scaling DATA WORK --method nwst
    python -m tools.benchmarks surveys copies DATA WORK
    python -m tools.benchmarks surveys kinds DATA WORK

WORK keeps the files and indexes, which `service` and `soak` can use too.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
from PIL import Image

from grainseek import Index, duplicates, methods, outliers
from grainseek.analysis.corpus import crops
from grainseek.images import SUFFIXES, read
from tools.benchmarks.pairs import COPIES, OTHERS

FOLDER = 10_000  # files, of which one in a hundred is a copy
CHANGES = {  # name: (scale, JPEG quality)
    "JPEG 75": (1, 75),
    "JPEG 30": (1, 30),
    "1.5x, JPEG 75": (1.5, 75),
    "0.75x": (0.75, None),
    "0.5x": (0.5, None),
    "0.5x, JPEG 60": (0.5, 60),
    "0.25x, JPEG 75": (0.25, 75),
}


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def save_copy(image, stem, scale, quality):
    small = image.convert("RGB").resize([max(32, round(side * scale)) for side in image.size])
    path = stem.with_suffix(".jpg" if quality else ".png")
    small.save(path, quality=quality)
    return path


def share_found(found, pairs):
    groups = {copy.key: number for number, group in enumerate(found.groups) for copy in group}
    return np.mean([groups.get(str(a), -1) == groups.get(str(b), -2) for a, b in pairs])


def collection(args, count):
    """An index of random crops of the data's photos."""
    folders = [args.work / f"crops/{number:02}" for number in range(count // FOLDER)]
    missing = [(n, folder) for n, folder in enumerate(folders) if not folder.exists()]
    photos = [read(path, area=1 << 19) for path in files(args.data)] if missing else []
    for number, folder in missing:
        folder.mkdir(parents=True)
        for i, crop in enumerate(crops(photos, FOLDER * 99 // 100, np.random.default_rng(number))):
            image = Image.fromarray(crop.pixels.round().astype(np.uint8))
            image.save(folder / f"{i}.jpg", quality=90)
            if i % 99 == 0:
                save_copy(image, folder / f"copy-{i}", 0.75, 75)
    path = args.work / f"{args.method}-{count}.idx"
    index = Index.open(path, writable=True) if path.exists() else Index.create(path, args.method)
    index.sync(*folders)
    copies = [copy for folder in folders for copy in folder.glob("copy-*")]
    return index, [(copy, copy.with_name(copy.name.removeprefix("copy-"))) for copy in copies]


def scaling(args):
    first = {}
    for count in args.images:
        index, planted = collection(args, count)
        index.warmup()
        duplicates(index, where="none=1")  # its imports
        for question in (duplicates, outliers):
            wall, processor = time.perf_counter(), time.process_time()
            found = question(index)
            wall, processor = time.perf_counter() - wall, time.process_time() - processor
            growth = processor / first.setdefault(question, processor)
            note = (
                f", {share_found(found, planted):.1%} of copies" if question is duplicates else ""
            )
            print(
                f"{question.__name__}, {len(index):,} images: {processor:.1f} s of processor time "
                f"({growth:.1f}x), {wall:.1f} s in all{note}",
                flush=True,
            )


def copies(args):
    """Each set alone, and then with one changed copy of each of about 280 of its files."""
    for name in args.sets:
        work, originals = args.work / "copies", files(args.data / name)
        shutil.rmtree(work, ignore_errors=True)
        (work / "files").mkdir(parents=True)
        index = Index.create(work / "index", args.method)
        index.sync(args.data / name)
        alone = [[Path(copy.key).name for copy in group] for group in duplicates(index).groups]
        print(f"{name}: {len(originals)} files, {len(alone)} groups", *alone)
        planted = {change: [] for change in CHANGES}
        for i, original in enumerate(originals[:: max(1, len(originals) // 280)]):
            change = list(CHANGES)[i % len(CHANGES)]
            copy = save_copy(Image.open(original), work / f"files/{i}", *CHANGES[change])
            planted[change].append((original.resolve(), copy.resolve()))
        index.sync(work / "files")
        found = duplicates(index)
        for change, pairs in planted.items():
            print(f"  {change}: {share_found(found, pairs):.0%} of {len(pairs)}")
        everything = [pair for pairs in planted.values() for pair in pairs]
        source = {str(copy): str(original) for original, copy in everything}
        mixed = sum(len({source.get(c.key, c.key) for c in group}) > 1 for group in found.groups)
        print(f"  all: {share_found(found, everything):.1%}; groups of several originals: {mixed}")


def kinds(args):
    """Forty catalogue photos, made into each kind of pair in turn."""
    photos = files(args.data / "ambientcg")
    for kind in (*COPIES, *OTHERS):
        work, rng = args.work / "kinds", np.random.default_rng(0)
        shutil.rmtree(work, ignore_errors=True)
        (work / "files").mkdir(parents=True)
        pairs = [
            kind(Image.open(photos[n]).convert("RGB"), work.resolve() / f"files/{n}", rng)
            for n in rng.choice(len(photos), 40, replace=False)
        ]
        with Index.create(work / "index", args.method) as index:
            index.sync(work / "files")
            found = duplicates(index)
        kept = {group[0].key for group in found.groups}
        order = f", the original first in {sum(str(a) in kept for a, _ in pairs)}"
        count = round(40 * share_found(found, pairs))
        print(f"{kind.__name__}: {count} of 40 grouped{order * (kind in COPIES)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scaling", "copies", "kinds"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--method", default=methods.DEFAULT)
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--sets", nargs="+", default=["vistex40", "kth-tips", "uiuc-sample"])
    arguments = parser.parse_args()
    {"scaling": scaling, "copies": copies, "kinds": kinds}[arguments.what](arguments)
