"""Recall and latency on a lopsided collection, for queries like it and unlike it.

    python -m tools.benchmarks mixes DATA CACHE [--mix gray] [--method color] [--rows 1000000]

Rows are crops, as in corpus.py. `--real` of them are extracted, and the rest synthesized from
those. Signatures and the index are kept in CACHE. Times are the thread's processor time.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np

import grainseek
from grainseek import Index
from grainseek.analysis.corpus import extract, synthesize
from grainseek.images import SUFFIXES, read
from grainseek.query.view import Query
from grainseek.runtime.threads import batched
from grainseek.search.heaps import vacant
from grainseek.search.scan import in_order, offer, posed

# By set: its share of the rows, and the step at which its photos are taken.
MIXES = {
    "gray": {"uiuc-sample": (1 / 3, 1), "kth-tips": (1 / 3, 1), "dtd-sample": (1 / 3, 3)},
    "satellite": {"eurosat-sample": (0.99, 1), "dtd-sample": (0.01, 3)},
    "tissue": {"colorectal-sample": (0.999, 1), "kth-tips": (0.001, 1)},
}
OTHERS = "ambientcg", "eurosat-sample", "colorectal-sample", "usptex-half"
WEIGHTS = {"color": 0}, {"lightness": 0}, {"color": 10}, {"lightness": 10}
QUERIES = 150


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def crops(data, mix, method, count, held_out):
    """Shuffled by patch. Every seventh photo is held out."""
    parts = []
    for number, (name, (share, step)) in enumerate(MIXES[mix].items()):
        chosen = [f for i, f in enumerate(files(data / name)[::step]) if (i % 7 == 3) == held_out]
        photos = [read(file, area=1 << 19) for file in chosen]
        parts.append(extract(method, photos, int(count * share / 4 + 1) * 4, [number, held_out]))
    patches = np.concatenate(parts).reshape(-1, 4, method.width)
    return np.random.default_rng(0).permutation(patches).reshape(-1, method.width)[:count]


def photos(folder, method):
    every = files(folder)
    return method.signatures(every[:: len(every) // QUERIES][:QUERIES])


def cached(path, make):
    if not path.exists():
        np.save(path, make())
    return np.load(path)


def build(path, method, real, size):
    with Index.create(path, method.name) as index, index.bulk():
        for numbers in batched(range(size), 20_000):
            rows = real[numbers.start : numbers.stop]
            more = synthesize(real, len(numbers) - len(rows), [2, numbers.start])
            index.add_signatures(map(str, numbers), method.reweigh(np.vstack([rows, more])))


def timed(work):
    start = time.thread_time()
    return work(), 1e3 * (time.thread_time() - start)


def true_distances(index, queries, **weights):
    """Each query's least ten, by a scan that serves all of them from each stretch of rows."""
    table = index.method.weighted(**weights).metric.distance_table
    heaps = [(posed(Query(row[None])), vacant(10)) for row in queries]
    with index.store.generation.snapshot() as snapshot:
        for ids in batched(snapshot.live(), 2048):
            rows = snapshot.addresses(ids)
            for query, heap in heaps:
                offer(table, *query, rows, ids, heap)
    return np.array([in_order(heap)[1] for _, heap in heaps])


def report(index, what, queries, flat, **weights):
    truth = true_distances(index, queries := index.method.checked(queries), **weights)
    for _ in range(2):
        runs = [timed(partial(index.search_signatures, one, **weights)) for one in queries]
    found = np.array([[hit.distance for hit in hits] for (hits,), _ in runs], np.float32)
    recall, first = np.mean(found <= truth[:, -1:]), np.mean(found[:, 0] <= truth[:, 0])
    p50, p99 = np.percentile([ms for _, ms in runs], [50, 99])
    what += "".join(f", {trait} {weight}" for trait, weight in weights.items())
    print(f"| {what} | {recall:.4f} | {first:.3f} ", end="")
    print(f"| {p50:.2f} | {p99:.2f} | {flat / p50:.0f} |", flush=True)


def flat_scan(size, width):
    """Milliseconds for FAISS, in proportion to those for 200,000 vectors."""
    flat, vectors = faiss.IndexFlatL2(width), np.ones((200_000, width), np.float32)
    flat.add(vectors)
    return min(timed(partial(flat.search, vectors[:1], 10))[1] for _ in range(3)) * size / 200_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--mix", choices=MIXES, default="gray")
    parser.add_argument("--method", default="color")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--real", type=int, default=150_000)
    parser.add_argument("--weights", action="store_true", help="also weigh color and lightness")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    faiss.omp_set_num_threads(1)
    method, stem = grainseek.method(args.method), f"{args.method}-{args.mix}"
    cut = partial(crops, args.data, args.mix, method)
    if not (path := args.cache / f"{stem}-{args.real}-{args.rows}.idx").exists():
        real = cached(args.cache / f"{stem}-{args.real}.npy", partial(cut, args.real, False))
        build(path, method, real, args.rows)
    queries = {"familiar": cached(args.cache / f"{stem}.npy", lambda: cut(4 * QUERIES, True)[::4])}
    for name in (name for name in OTHERS if name not in MIXES[args.mix]):
        make = partial(photos, args.data / name, method)
        queries[name] = cached(args.cache / f"{args.method}-{name}.npy", make)
    flat = flat_scan(args.rows, 384 if method.name == "color" else method.width)
    print("| queries | recall@10 | first hit | p50, ms | p99, ms | times a flat scan |")
    print("|---" * 6 + "|")
    with Index.open(path) as index:
        for name, asked in queries.items():
            report(index, name, asked, flat)
        for weights in WEIGHTS if args.weights else ():
            for name in ("familiar", OTHERS[0]):
                report(index, name, queries[name], flat, **weights)


if __name__ == "__main__":
    main()
