"""Search at scale, on the signatures that tools/benchmarks/corpus.py wrote.

    python -m tools.benchmarks scale CORPUS.npz SCRATCH STEP...

build   indexes of 1,000 rows up to the whole corpus, each with the longest tail that is allowed
recall  against brute force
speed   against a flat scan and the bare kernel, with memory and cold reads
recipe  against FAISS over raw log-parameters with a NumPy re-rank (nwst only)
stress  filters and identical rows
drift   an index of one set, doubled with another
huge    ten times the corpus, synthesized
"""

import shutil
import subprocess
import sys
import threading
import time
from functools import cached_property, partial
from pathlib import Path

import faiss
import numpy as np
from scipy.special import gammaln

import grainseek
from grainseek import Index
from grainseek.analysis.bench import fill
from grainseek.analysis.probe import evict, proc_number
from grainseek.families.block import CAP
from grainseek.methods.base import addresses_of
from grainseek.search.shortlist.upkeep import longest_tail
from tools.benchmarks.timing import race

SAMPLE = Path(__file__).parents[2] / "examples" / "sample.png"


class Corpus:
    def __init__(self, path, scratch):
        self.file, self.scratch = np.load(path), Path(scratch)
        self.method = grainseek.method(self.file["method"].item())
        self.queries = self.method.reweigh(self.file["queries"])  # the weights may be newer
        self.sizes = sorted({1000, 10_000, 100_000, len(self.file["sets"])})
        self.scratch.mkdir(exist_ok=True)

    @cached_property
    def rows(self):
        return self.method.reweigh(self.file["rows"])

    def fresh(self, name):
        shutil.rmtree(self.scratch / str(name), ignore_errors=True)
        return Index.create(self.scratch / str(name), self.method.name)

    def open(self, name):
        return Index.open(self.scratch / str(name))

    def tenths(self, queries, rows, start=None):
        """Each query's ten least distances, by brute force."""
        least = np.full((len(queries), 10), np.inf, np.float32) if start is None else start
        for first in range(0, len(rows), 500):
            both = np.hstack([least, self.method.distances(queries, rows[first : first + 500])])
            least = np.partition(both, 9)[:, :10]
        return least

    def bars(self, size):
        """The true tenth distance in the first `size` rows, kept on disk once computed."""
        path, least = self.scratch / "truth.npz", None
        if not path.exists():
            found = {}
            for first, last in zip([0, *self.sizes], self.sizes, strict=False):
                least = self.tenths(self.queries, self.rows[first:last], least)
                found[str(last)] = least.max(axis=1)
            np.savez(path, **found)
        return np.load(path)[str(size)]


def ask(index, queries, **options):
    """Each query's hits, and its milliseconds."""
    answers, times = [], []
    for query in queries:
        start = time.perf_counter()
        answers.append(index.search_signatures(query[None], 10, **options)[0])
        times.append(1e3 * (time.perf_counter() - start))
    return answers, np.array(times)


def share(answers, bars):
    return np.mean(
        [sum(h.distance <= b for h in a) / 10 for a, b in zip(answers, bars, strict=True)]
    )


def build(corpus):
    for size in corpus.sizes:
        head = next(n for n in range(size * 99 // 100 - 500, size) if n + longest_tail(n) >= size)
        with corpus.fresh(size) as index:
            rows, start = corpus.rows, time.process_time()
            fill(index, rows, head)
            index.add_signatures([f"crop-{i}" for i in range(head, size)], rows[head:size])
            took, facts = time.process_time() - start, index.info()
        ratio = facts["disk_bytes"] / size / (facts["signature_bytes"] + len(f"crop-{size - 1}"))
        print(f"{size:,}: {took:.1f} s of processor time; disk {ratio:.2f}x; {facts}")


def recall(corpus):
    for size in corpus.sizes:
        index = corpus.open(size)
        found = share(ask(index, corpus.queries)[0], corpus.bars(size))
        print(f"{size:,}: recall {found:.4f}; info shows {index.info()['measured_recall']}")


def speed(corpus):
    size, queries = corpus.sizes[-1], corpus.queries
    with corpus.open(1000) as small:
        ask(small, queries[:50])
    before, index = proc_number("status", "RssAnon"), corpus.open(size)
    ask(index, queries[:1])
    cold = []
    for query in queries[1:41]:
        evict(index)
        read = proc_number("io", "read_bytes")
        cold.append((ask(index, [query])[1][0], (proc_number("io", "read_bytes") - read) / 1e6))
    (ms, read), most = np.median(cold, axis=0), np.max(cold, axis=0)[1]
    print(f"cold: {ms:.0f} ms, {read:.1f} MB at the median, {most:.1f} MB at most")
    index.close()
    index = corpus.open(size)
    ask(index, queries[:1], exact=True)
    ask(index, queries)
    print(f"memory: {(proc_number('status', 'RssAnon') - before) * 1024 / size:.0f} bytes a row")

    # `color` stands against the vectors of a small network, and the rest against their own numbers.
    rows, width = corpus.rows, 384 if corpus.method.name == "color" else corpus.method.width
    flat, at = faiss.IndexFlatL2(width), addresses_of(rows)
    flat.add(rows[:, np.arange(width) % rows.shape[1]])
    times, flats = [], []
    ask(index, queries)  # setting up the flat scan may have cooled the cache
    for part in np.array_split(queries, 10):  # in turns, so that both meet the same noise
        times += list(ask(index, part)[1])
        flats += race({0: partial(flat.search, np.resize(part[0], (1, width)), 10)}, 1).values()
    (p50, p99), scan = np.percentile(times, [50, 99]), 1e3 * np.median(flats)
    print(f"p50 {p50:.2f} ms, p99 {p99:.2f} ms; flat scan {scan:.0f} ms, {scan / p50:.0f}x")
    exact, bare = race(
        {
            "exact": partial(index.search_signatures, queries[:1], exact=True),
            "bare": partial(corpus.method.metric.distances, queries[:1], at),
        },
        3,
    ).values()
    print(f"exact {1e3 * exact:.0f} ms, {exact / bare:.2f}x the bare kernel")
    for smaller in corpus.sizes[:-1]:
        with corpus.open(smaller) as index:
            ask(index, queries[:1], exact=True)
            p50, p99 = np.percentile(ask(index, queries)[1], [50, 99])
        print(f"{smaller:,}: p50 {p50:.2f} ms, p99 {p99:.2f} ms")

    def process(rows):
        command = [sys.executable, "-m", "grainseek", "search", corpus.scratch / str(rows), SAMPLE]
        return partial(subprocess.run, command, check=True, capture_output=True)

    large, little = race({size: process(size), 1000: process(1000)}, 3).values()
    print(f"whole process {large:.2f} s, {large / little:.2f}x that on 1,000 rows")


def numpy_weibulls(query, rows):
    """The Weibull bands of `nwst`, as one would write them."""
    d, k1, k2 = query[2:114] - rows[:, 2:114], np.exp(query[114:]), np.exp(rows[:, 114:])
    r = k2 / k1
    tails = np.exp(np.minimum(k2 * d + gammaln(1 + r), CAP))
    tails += np.exp(np.minimum(gammaln(1 + 1 / r) - k1 * d, CAP))
    return ((k1 - k2) * d + np.float32(np.euler_gamma) * (r + 1 / r - 2) + tails - 2).sum(1) / 2


def recipe(corpus):
    rows, queries, saved = corpus.rows, corpus.queries[:200], corpus.scratch / "recipe.faiss"
    if not saved.exists():
        usual = faiss.index_factory(rows.shape[1], "IVF2000,Flat")
        usual.cp.niter = 8
        usual.train(rows[:80_000])
        usual.add(rows)
        faiss.write_index(usual, str(saved))
    usual, bars = faiss.read_index(str(saved)), corpus.bars(len(rows))[:200]
    for probes, length in [(p, n) for p in (32, 64, 128) for n in (2000, 4000)]:
        usual.nprobe, times, right = probes, [], 0
        for query, bar in zip(queries, bars, strict=True):
            start = time.perf_counter()
            ids = usual.search(query[None], length)[1][0]
            middle = time.perf_counter()
            np.argpartition(numpy_weibulls(query, rows[ids]), 10)
            times.append((time.perf_counter() - start, time.perf_counter() - middle))
            # The recipe gets the credit for every true neighbor in its list.
            right += min(10, (corpus.method.distances(query, rows[ids]) <= bar).sum())
        p50, rerank = 1e3 * np.median(times, axis=0)
        print(f"{probes} probes, {length} rows: recall {right / 2000:.4f},", end=" ")
        print(f"p50 {p50:.1f} ms, of which the re-rank {rerank:.1f}")
    index = corpus.open(len(rows))
    ask(index, queries)
    answers, times = ask(index, queries)
    print(f"ours: recall {share(answers, bars):.4f}, p50 {np.median(times):.2f} ms")


def judge(corpus, what, index, among, asked=None, **options):
    asked = corpus.queries[:400] if asked is None else asked
    ask(index, asked[:1], **options)
    answers, times = ask(index, asked, **options)
    assert all(len(hits) == 10 for hits in answers)
    found = share(answers, corpus.tenths(asked, among).max(axis=1))
    print(f"{what}: recall {found:.4f}, p50 {np.median(times):.2f} ms")


def stress(corpus):
    size, queries, sets = 200_000, corpus.queries[:400], corpus.file["sets"]
    rows = corpus.rows[:size]
    report = partial(judge, corpus)
    lots = np.random.default_rng(0).random(size)
    with corpus.fresh("stress") as index:
        meta = [{"lot": lot, "set": s} for lot, s in zip(lots, sets[:size], strict=True)]
        index.add_signatures(map(str, range(size)), rows, meta)
        for part in (0.5, 0.1, 0.01, 0.0001):
            report(f"{part:.2%} qualify", index, rows[lots < part], where=f"lot<{part}")
        report("only satellite crops qualify", index, rows[sets[:size] == 5], where="set=5")
        copies = np.repeat(
            rows[corpus.method.distances(queries[:10], rows).argmin(1)], 5000, axis=0
        )
        index.add_signatures([f"copy-{i}" for i in range(len(copies))], copies)
        report("5,000 copies of the best hit", index, np.vstack([rows, copies]), queries[:10])
        report("other queries beside them", index, np.vstack([rows, copies]), queries[10:200])


def drift(corpus):
    sets, report = corpus.file["sets"], partial(judge, corpus)
    gray, satellite = (corpus.rows[sets == number][:50_000] for number in (3, 5))
    with corpus.fresh("stress") as index:
        index.add_signatures(map(str, range(len(gray))), gray)
        for first in range(0, 50_000, 5000):
            keys = [f"new-{i}" for i in range(first, first + 5000)]
            index.add_signatures(keys, satellite[first : first + 5000])
            if first in (0, 5000, 20_000, 45_000):
                among = np.vstack([gray, satellite[: first + 5000]])
                report(f"50,000 rows and {first + 5000:,} of another set", index, among)


def huge(corpus):
    size, queries = 10 * corpus.sizes[-1], corpus.queries[:300]
    if not (corpus.scratch / "huge").exists():
        peak, building = [0], True

        def watch():
            while building:
                peak.append(max(peak.pop(), proc_number("status", "RssAnon")))
                time.sleep(0.05)

        threading.Thread(target=watch, daemon=True).start()
        with corpus.fresh("huge") as index:
            fill(index, corpus.rows, size)
            building = False
            print(
                f"{time.process_time():.0f} s of processor time, {max(peak) / 2**20:.1f} GB private"
            )
            print(index.info())
    both = corpus.open("huge"), corpus.open(corpus.sizes[-1])
    for _ in range(2):
        large, small = (np.median(ask(index, queries)[1]) for index in both)
    print(f"{size:,} synthesized: p50 {large:.2f} ms, {large / small:.1f}x that of a tenth of it")


if __name__ == "__main__":
    faiss.omp_set_num_threads(1)
    steps = {step.__name__: step for step in (build, recall, speed, recipe, stress, drift, huge)}
    *earlier, last = sys.argv[3:]
    for name in earlier:  # a process each, or the heap that one step frees hides the next one's use
        subprocess.run([sys.executable, "-m", __spec__.name, *sys.argv[1:3], name], check=True)
    steps[last](Corpus(*sys.argv[1:3]))
