"""A signature and a whole search, beside the fastest honest peer: ResNet-50 in int8. One core.

    python -m tools.benchmarks headline DATA WORK PEERS/bin/python

`peer_models.py` says how to make the peer's environment. WORK keeps its network, and an index.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from grainseek import Index
from tools.benchmarks.index import images
from tools.benchmarks.peer_models import NAMES, Peers

SETS = "ambientcg", "eurosat-sample", "usptex-half", "kth-tips", "uc-merced-sample", "fmd-half"
ROUNDS = 7


def each(work, inputs):
    """Processor time an input."""
    start = time.process_time()
    for one in inputs:
        work(one)
    return (time.process_time() - start) / len(inputs)


def arrays(files, size):
    return [np.asarray(ImageOps.fit(Image.open(file).convert("RGB"), size)) for file in files]


def main(data, work, python):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    if not (path := work / "headline.idx").exists():
        Index.create(path).close()
    index = Index.open(path, writable=True)
    index.sync(*(data / name for name in SETS))
    tiles = arrays(images(data / "vistex40")[::20], (128, 128))
    samples = arrays(images(data / "dtd-sample")[::10], (296, 222))
    print(f"{len(index):,} images")
    with Peers(python, data, work) as peers:

        def peer(side, counts):
            return min(peers.seconds(NAMES[0], side, count) for count in counts)

        races = {
            "a signature at 128 x 128": (
                lambda: each(index.method.signatures, [tiles]) / len(tiles),
                partial(peer, 128, (1, 4, 16)),
            ),
            "a default search": (partial(each, index.search, samples), partial(peer, 224, [1])),
            "with any_rotation": (
                partial(each, partial(index.search, any_rotation=True), samples),
                partial(peer, 224, [1]),
            ),
        }
        for what, rivals in races.items():
            ours, theirs = np.min([[run() for run in rivals] for _ in range(ROUNDS)], axis=0)
            print(f"{what}: {1e3 * ours:.2f} ms, the peer {1e3 * theirs:.2f}: {theirs / ours:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work", "python"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
