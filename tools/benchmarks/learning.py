"""What `learn` gains and loses, on queries that it did not learn from.

python -m tools.benchmarks learning DATA CACHE [TABLE ...] [--method gray] [--zooms] [--sets ...]

Three folds are indexed and learned from, and the fourth queries them, four times over. Each cell
is the retrieval rate and the nearest neighbor's accuracy. Signatures are kept in CACHE.
"""

import argparse
import pickle
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import grainseek
from grainseek.learning.fitting import rates
from grainseek.methods.base import addresses_of
from grainseek.query.request import Request
from grainseek.query.resolve import of_image
from grainseek.query.view import Query
from grainseek.settings import Settings

SETS = (
    *("vistex40", "kth-tips", "uiuc-sample"),
    *("eurosat-sample", "uc-merced-sample", "colorectal-sample"),
)
FOLDS = 4
LABELS = {"none": 0, "3": 3, "10": 10, "all": 10**9}


class Bench:
    def __init__(self, data, cache, method, zooms=False):
        self.data, self.cache, self.method = data, cache, grainseek.method(method)
        self.zooms = zooms

    def load(self, name):
        """A set's files, a query for each, and their classes."""
        files = sorted((self.data / name).glob("*/*"))
        kept = self.cache / f"{self.method.name}{'-zooms' * self.zooms}" / f"{name}.pickle"
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(pickle.dumps([*map(self.query, files)]))
        labels = np.unique([file.parent.name for file in files], return_inverse=True)[1]
        return files, np.array(pickle.loads(kept.read_bytes())), labels

    def query(self, file):
        if self.zooms:
            return of_image(self.method, Settings(self.method.name), file, Request())
        return Query(self.method.signatures([file]))

    @contextmanager
    def index(self, rows, names=()):
        with (
            tempfile.TemporaryDirectory() as scratch,
            grainseek.Index.create(Path(scratch, "index"), self.method) as index,
        ):
            meta = [{"class": name} if name else None for name in names] or None
            index.add_signatures(map(str, range(len(rows))), rows, meta)
            yield index

    def trial(self, queries, labels, indexed, asked, given):
        """Rates after learning with `given` labels a class, or with None, without learning."""
        rows, method = np.array([query.signatures[0] for query in queries[indexed]]), self.method
        if given is not None:
            known = few(labels[indexed], given)
            names = [
                str(label) * on for label, on in zip(labels[indexed], known.tolist(), strict=True)
            ]
            with self.index(rows, names) as index:
                index.learn("class" if given else None)
                method = index.method
        return rates(least(method, queries[asked], rows), labels[asked], labels[indexed])

    def folded(self, queries, labels, given):
        turns = folds(labels)
        trials = (self.trial(queries, labels, turns != n, turns == n, given) for n in range(FOLDS))
        return np.mean([*trials], axis=0)


def folds(labels):
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    return np.argsort(order) % FOLDS


def few(labels, count, seed=0):
    """A mask of up to `count` of each class."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    return np.argsort(order) - np.searchsorted(labels[order], labels) < count


def least(method, queries, rows):
    """Each query's distance to each row: the least over its poses, which keep their tolls."""
    posed, rows = np.concatenate([query.signatures for query in queries]), method.checked(rows)
    tolls = posed - grainseek.method(method.name).checked(posed)
    each = method.metric.distances(method.checked(posed) + tolls, addresses_of(rows))
    counts = [len(query.signatures) for query in queries]
    starts = np.cumsum(counts) - counts
    for query, start, count in zip(queries, starts, counts, strict=True):
        if query.penalties is not None:
            each[start : start + count] *= query.penalties[:, None]
    return np.minimum.reduceat(each, starts)


def show(title, cells):
    cells = [*cells, np.mean(cells, axis=0)] if len(cells) > 1 else cells
    print(f"{title:22}", *(f"{rate:5.1f} {first:5.1f} " for rate, first in cells), flush=True)


def by_labels(bench, options):
    sets = [bench.load(name)[1:] for name in options.sets]
    for title, given in [("stock", None), *((f"labels: {n}", LABELS[n]) for n in options.labels)]:
        show(title, [bench.folded(*one, given) for one in sets])


def sparse(bench, options):
    """Only one or two images of each class are indexed, and all the others are queries."""
    sets = [bench.load(name)[1:] for name in options.sets]
    for count in (1, 2):
        for title, given in (("stock", None), ("no labels", 0), ("labels", count)):
            cells = []
            for queries, labels in sets:
                masks = (few(labels, count, seed) for seed in range(FOLDS))
                cells.append(
                    np.mean([bench.trial(queries, labels, m, ~m, given) for m in masks], 0)
                )
            show(f"{count} a class, {title}", cells)


def mixed(bench, options):
    """All sets in one index."""
    _, queries, labels = zip(*map(bench.load, options.sets), strict=True)
    labels = np.concatenate([1000 * number + own for number, own in enumerate(labels)])
    for title, given in (("stock", None), ("no labels", 0), ("all labels", LABELS["all"])):
        show(f"mixed, {title}", [bench.folded(np.concatenate(queries), labels, given)])


def shop(bench, options):
    """`flash-phone`'s second photos, in a catalogue of its first ones and `ambientcg`."""
    (_, materials, _), (files, photos, products) = map(bench.load, ("ambientcg", "flash-phone"))
    queries = np.concatenate([photos, materials])
    labels = np.append(products, 1000 + np.arange(len(materials)))
    indexed = np.append([file.name == "0.jpg" for file in files], np.ones(len(materials), bool))
    for title, given in (("stock", None), ("no labels", 0)):
        show(f"shop, {title}", [bench.trial(queries, labels, indexed, ~indexed, given)])


def seconds(bench, options):
    """For 10,000 rows: the sets' own, and blends of each with another of its class."""
    _, queries, labels = zip(*map(bench.load, options.sets), strict=True)
    rows = np.array([query.signatures[0] for query in np.concatenate(queries)])
    labels = np.concatenate([1000 * number + own for number, own in enumerate(labels)])
    rng = np.random.default_rng(0)
    picked = rng.integers(len(rows), size=10_000)
    others = [rng.choice(np.flatnonzero(labels == label)) for label in labels[picked]]
    rows = bench.method.reweigh(0.7 * rows[picked] + 0.3 * rows[others])
    for title in options.labels:
        known = few(labels[picked], LABELS[title]).tolist()
        with bench.index(
            rows, [str(n) * on for n, on in zip(labels[picked], known, strict=True)]
        ) as index:
            start, used = time.perf_counter(), time.process_time()
            index.learn("class" if any(known) else None)
            wall, used = time.perf_counter() - start, time.process_time() - used
            print(f"10,000 rows, labels: {title:5}{wall:5.1f} s, {used:.1f} s of processor time")


TABLES = {table.__name__: table for table in (by_labels, sparse, mixed, shop, seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("tables", nargs="*", choices=TABLES)
    parser.add_argument("--method", default="color")
    parser.add_argument("--zooms", action="store_true", help="query in a search's default poses")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--labels", nargs="+", choices=LABELS, default=LABELS, help="a class")
    options = parser.parse_args()
    bench = Bench(options.data, options.cache, options.method, options.zooms)
    print(f"{'':22}", *(f"{name[:11]:12}" for name in (*options.sets, "mean")))
    for name in options.tables or TABLES:
        TABLES[name](bench, options)


if __name__ == "__main__":
    main()
