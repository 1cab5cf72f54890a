"""Accuracy and time beside int8 ResNet-50 and DINOv2, both stock and learned.

python -m tools.benchmarks peers DATA CACHE PYTHON [rates] [times] [chart]

PYTHON is that of the peers' own environment; see peer_models.py. Embeddings and results are kept
in CACHE, and the chart goes to docs/accuracy.png. The folds are those of `learning`, and a peer
learns with no labels, through the same graph and discriminants.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import grainseek
from grainseek.images import read
from grainseek.learning import fitting, graph
from grainseek.learning.fisher import discriminant
from tools.benchmarks.learning import FOLDS, SETS, Bench, folds, show
from tools.benchmarks.peer_models import NAMES, Peers

OURS = ("color", "gray")
CHARTED = {"color": "#c2410c", "ResNet-50 int8": "#475569", "DINOv2-small": "#0f766e"}
CHART = Path(__file__).parents[2] / "docs" / "accuracy.png"


def learned(points, indexed):
    """All the points, under the metric that the indexed ones teach."""
    stock, unlabelled = points[indexed], np.full(indexed.sum(), graph.NO_LABEL)
    neighbors = graph.nearest(stock)
    share = fitting.share_of(graph.close_pairs(stock, neighbors, unlabelled), unlabelled)
    limit = graph.reach(stock, neighbors)
    for _ in range(fitting.ROUNDS):
        axes, origin = discriminant(stock, graph.evidence(neighbors, stock, limit, unlabelled), 40)
        new = points @ axes - origin
        new /= np.linalg.norm(new, axis=1, keepdims=True)
        both = np.hstack([(1 - share) ** 0.5 * points, (2 * share) ** 0.5 * new])
        neighbors = graph.nearest(both[indexed])
    return both


def peer_rates(vectors, labels, usual):
    """Stock and learned. Distances are scaled to `color`'s, which the graph's limits are in."""
    points = vectors * (usual / np.median(graph.all_divergences(vectors, vectors))) ** 0.5
    found = []
    for asked in folds(labels) == np.arange(FOLDS)[:, None]:
        both = points, learned(points, ~asked)
        distances = (graph.all_divergences(own[asked], own[~asked]) for own in both)
        found.append([fitting.rates(own, labels[asked], labels[~asked]) for own in distances])
    return np.mean(found, axis=0)


def rates(data, cache, peers):
    """By contender: (sets, stock and learned, retrieval rate and first hits)."""
    results, usual, classes = {}, {}, {}
    for name in (*OURS, *NAMES):
        cells, bench = [], Bench(data, cache, name if name in OURS else "color")
        for folder in SETS:
            if name in OURS:
                _, queries, classes[folder] = bench.load(folder)
                rows = np.concatenate([query.signatures for query in queries])
                usual.setdefault(folder, float(np.median(bench.method.distances(rows, rows))))
                cells.append([bench.folded(queries, classes[folder], way) for way in (None, 0)])
            else:
                vectors = peers.embeddings(name, folder)
                cells.append(peer_rates(vectors, classes[folder], usual[folder]))
        results[name] = np.array(cells).tolist()
        for title, row in zip((name, "  learned"), zip(*cells, strict=True), strict=True):
            show(title, row)
    return results


def times(data, cache, peers):
    """Processor ms for a decoded 128x128 image on one core, alone or in a batch if faster."""
    tiles = [read(file).pixels for file in sorted((data / "vistex40").glob("*/*"))[::80]]

    def seconds(name, count):
        if name not in OURS:
            return peers.seconds(name, 128, count)
        grainseek.method(name).signatures(tiles[:count])
        start = time.process_time()
        grainseek.method(name).signatures(tiles[:count])
        return (time.process_time() - start) / count

    results = dict.fromkeys((*OURS, *NAMES), np.inf)
    with threadpool_limits(1):
        for count in (1, len(tiles)) * 4:
            for name, best in results.items():
                results[name] = min(best, 1000 * seconds(name, count))
    for name, ms in results.items():
        print(f"{name:22}{ms:7.2f} ms {ms / results['color']:6.1f}x color")
    return results


def chart(rates, times):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10.5, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3.4, 1))
    for place, (name, ink) in enumerate(CHARTED.items()):
        each = np.array(rates[name])[..., 0]
        stock, after = np.vstack([each, each.mean(axis=0)]).T
        x = np.arange(len(stock)) + 0.24 * (place - 1)
        left.vlines(x, stock, after, color=ink, linewidth=1.2)
        (ring,) = left.plot(x, stock, "o", color=ink, markerfacecolor="white")
        (dot,) = left.plot(x, after, "o", color=ink)
        right.bar_label(right.barh(name, times[name], color=ink), fmt="%.3g", padding=3)
        if not place:
            left.legend([dot, ring], ["with learn, no labels", "stock"], frameon=False, loc=3)
    left.set_xticks(range(len(SETS) + 1), [*(s.removesuffix("-sample") for s in SETS), "mean"])
    left.set(ylabel="retrieval rate, %")
    left.grid(axis="y", alpha=0.25)
    right.set(xscale="log", xlim=(0.1, 900), xlabel="ms for 128 x 128, one core")
    right.xaxis.set_major_formatter("{x:g}")
    right.invert_yaxis()
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("python")
    parser.add_argument("steps", nargs="*", choices=["rates", "times", "chart"])
    options = parser.parse_args()
    data, cache, steps = options.data, options.cache, options.steps or ["rates", "times", "chart"]
    cache.mkdir(parents=True, exist_ok=True)
    kept = {step: cache / f"{step.__name__}.json" for step in (rates, times)}
    with Peers(options.python, data, cache) as peers:
        for step, file in kept.items():
            if step.__name__ in steps:
                file.write_text(json.dumps(step(data, cache, peers)))
    if "chart" in steps:
        chart(*(json.loads(file.read_text()) for file in kept.values()))


if __name__ == "__main__":
    main()
