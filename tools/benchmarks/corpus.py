"""Real signatures for the scale benchmarks: a corpus, and queries from photos outside it.

    python -m tools.benchmarks corpus DATA OUT.npz --method nwst --rows 1000000

Tiles of one photo, and photos of one surface, stay on the same side of the split.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from grainseek.analysis.corpus import extract
from grainseek.images import SUFFIXES, read
from grainseek.methods import method

# set: whether a class is one photo cut into tiles, many photos of one surface, or unrelated photos
SETS = {
    "vistex40": "tiles",
    "usptex-half": "tiles",
    "kth-tips": "surface",
    "uiuc-sample": "surface",
    "dtd-sample": "unrelated",
    "eurosat-sample": "unrelated",
}


def split(data, name):
    """(corpus files, query files, corpus photos, query photos), with a fifth held out."""
    files = sorted(p for p in (data / name).glob("*/*") if p.suffix.lower() in SUFFIXES)
    owners = [file if SETS[name] == "unrelated" else file.parent for file in files]
    held = set(sorted(set(owners))[2::5])
    sides = [[f for f, o in zip(files, owners, strict=True) if (o in held) == h] for h in (0, 1)]
    photos = [len({f.parent if SETS[name] == "tiles" else f for f in side}) for side in sides]
    return *sides, *photos


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--method", default="nwst")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=2_000)
    args = parser.parse_args()
    chosen = method(args.method)
    rows, sets, queries, photos = [], [], [], np.zeros(2, int)
    start = time.process_time()
    for number, name in enumerate(SETS):
        inside, outside, *counts = split(args.data, name)
        photos += counts
        inside, outside = ([read(f, area=1 << 19) for f in side] for side in (inside, outside))
        share, asked = (-(-n // (4 * len(SETS))) * 4 for n in (args.rows, args.queries))
        rows.append(extract(chosen, inside, share, [number, 0]))
        queries.append(extract(chosen, outside, 4 * asked, [number, 1])[::4])  # one a patch
        sets.append(np.full(share, number))
    # Shuffled by patch, so that every prefix is a smaller corpus of the same photos.
    rng = np.random.default_rng(0)
    order = (rng.permutation(len(SETS) * share // 4)[:, None] * 4 + np.arange(4)).ravel()
    np.savez(
        args.out,
        method=args.method,
        rows=np.concatenate(rows)[order[: args.rows]],
        sets=np.concatenate(sets)[order[: args.rows]],
        queries=rng.permutation(np.concatenate(queries))[: args.queries],
        photos=photos,
    )
    print(f"{photos[0]} photos in the corpus, {photos[1]} for queries;", end=" ")
    print(f"{time.process_time() - start:.0f} s of processor time")


if __name__ == "__main__":
    main()
