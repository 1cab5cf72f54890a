"""Recall@10 of each paper method's search at 50,000 signatures, for queries from unseen photos.

    python -m tools.benchmarks methods_recall DATA CACHE [--method M]... [--rows 50000]

Rows are random turned and zoomed crops, as in corpus.py. Their signatures are kept in CACHE.
Kymatio is too slow to transform a crop for each row, so each of its crops gives up to nine windows.
"""

import argparse
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

import grainseek
from grainseek.analysis.corpus import crops
from grainseek.images import MIN_SIDE, read
from grainseek.methods import method
from tools.benchmarks.corpus import SETS, split

SHARING_A_TRANSFORM = (
    ("nwst", "wst"),
    ("nwst3", "wst3"),
    ("wavelet",),
    ("dtcwt",),
    ("curvelet", "curvelet-energy", "curvelet-moments"),
    ("kymatio",),
)
QUERIES = 600


def windows(side):
    """Three by three, or fewer where they would be smaller than any image."""
    step = max(8, side * 3 // 16 // 8 * 8)
    window = max(MIN_SIDE, side - 2 * step)
    starts = range(0, side - window + 1, step)
    return [(x, y, window, window) for x, y in product(starts, starts)]


def signatures(names, photos, count, seed, keep):
    """`count` rows for each method. A crop gives `keep` of its windows, if it is cut into any."""
    rows, windowed = {name: [] for name in names}, names == ("kymatio",)
    rng = np.random.default_rng(seed)
    while (missing := count - len(rows[names[0]])) > 0:
        by_side = {}
        for crop in crops(photos, -(-missing // keep) if windowed else missing, rng):
            by_side.setdefault(crop.pixels.shape, []).append(crop.pixels)
        for (side, *_), alike in by_side.items():
            boxes = windows(side)[:keep] if windowed else [(0, 0, side, side)]
            for i in range(0, len(alike), 8):
                maps = method(names[0]).transform(np.array(alike[i : i + 8]))
                for box, name in product(boxes, names):
                    samples = [m.window(*box).samples() for m in maps]
                    rows[name].extend(method(name).finish(method(name).fit(samples, True)))
    return {name: np.array(found[:count]) for name, found in rows.items()}


def extract(data, cache, names, count):
    rows, queries = [], []
    for number, folder in enumerate(SETS):
        inside, outside = (
            [read(f, area=1 << 19) for f in side] for side in split(data, folder)[:2]
        )
        rows.append(signatures(names, inside, -(-count // len(SETS)), [number, 0], keep=9))
        queries.append(signatures(names, outside, QUERIES // len(SETS), [number, 1], keep=1))
    for name in names:
        stacked, asked = (np.concatenate([one[name] for one in sets]) for sets in (rows, queries))
        shuffled = np.random.default_rng(0).permutation(stacked)[:count]
        np.savez(cache / f"{name}-{count}.npz", rows=shuffled, queries=asked)


def measure(name, rows, queries):
    """Recall@10 against brute force, then milliseconds a query: by default, and exact."""
    tenth = np.partition(method(name).distances(queries, rows), 9)[:, 9]
    with tempfile.TemporaryDirectory() as folder:
        with grainseek.Index.create(Path(folder) / "index", method=name) as index:
            index.add_signatures([str(i) for i in range(len(rows))], rows)
        with grainseek.Index.open(Path(folder) / "index") as index:
            hits, times = index.search_signatures(queries, k=10), []
            for exact, some in ((False, queries), (True, queries[::10])):
                start = time.process_time()
                for query in some:
                    index.search_signatures(query[None], k=10, exact=exact)
                times.append(1000 * (time.process_time() - start) / len(some))
    found = np.array([[hit.distance for hit in row] for row in hits])
    return (found <= tenth[:, None] * (1 + 1e-6)).mean(), *times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--method", action="append", choices=sum(SHARING_A_TRANSFORM, ()))
    parser.add_argument("--rows", type=int, default=50_000)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    print("| method | recall@10 | a query, ms | with `exact`, ms |\n|---|---|---|---|")
    for names in SHARING_A_TRANSFORM:
        for name in (name for name in names if name in (args.method or names)):
            file = args.cache / f"{name}-{args.rows}.npz"
            if not file.exists():
                extract(args.data, args.cache, names, args.rows)
            recall, default, exact = measure(name, **np.load(file))
            print(f"| {name} | {recall:.4f} | {default:.2f} | {exact:.2f} |", flush=True)


if __name__ == "__main__":
    main()
