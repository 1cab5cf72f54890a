"""Accuracy and time beside DINOv2, ResNet-50 and LBP, on the same files.

    pip install torch transformers scikit-image    # none is a dependency of Grainseek
    python -m tools.benchmarks peers DATA CACHE rates  # 20 minutes; embeddings are kept in CACHE
    python -m tools.benchmarks peers DATA CACHE times
    python -m tools.benchmarks peers DATA CACHE chart  # docs/accuracy.png, from the two runs above

Every contender is scored with and without the zooms of `color`, and refined by the same code.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import grainseek
from grainseek.images import read
from grainseek.methods.color import ZOOMS
from grainseek.query.poses import ANY_ZOOMS, posed
from grainseek.query.refine import refine, shortlist_length
from tools.benchmarks.peer_models import dinov2, lbp, resnet50
from tools.benchmarks.timing import race

SETS = ("vistex40", "kth-tips", "uiuc-sample")
OURS = ("color", "gray", "nwst")
CHART = Path(__file__).parents[2] / "docs" / "accuracy.png"


def contenders(cache):
    """name: (source to picture, most pixels, picture to vector, vectors to distances)."""
    for method in map(grainseek.method, OURS):
        describe = partial(lambda m, picture: m.describe([picture])[0], method)
        yield method.name, (method.prepare, method.area, describe, method.distances)
    for peer in (lbp(), resnet50(), dinov2()):
        describe = partial(lambda p, picture: p.cached(picture.pixels, cache), peer)
        yield peer.name, (peer.prepare, peer.room, describe, partial(cdist, metric="sqeuclidean"))


def retrieval_rate(to_query, between, labels, refined=False):
    shares = []
    for query, distances in enumerate(to_query):
        wanted = np.count_nonzero(labels == labels[query]) - 1
        nearest = np.argsort(distances, kind="stable")
        nearest = nearest[nearest != query][: shortlist_length(wanted)]
        if refined:
            nearest = nearest[refine(distances[nearest], between[np.ix_(nearest, nearest)])]
        shares.append(np.mean(labels[nearest[:wanted]] == labels[query]))
    return 100 * np.mean(shares)


def rates(data, cache, any_pose):
    zooms, results = ZOOMS + (ANY_ZOOMS if any_pose else ()), {}
    for name, (prepare, room, describe, distances) in contenders(cache):
        for folder in SETS:
            files = sorted((data / folder).glob("*/*"))
            labels = np.array([file.parent.name for file in files])
            poses = (posed(prepare(file), zooms, room, any_pose, any_pose) for file in files)
            queries = [np.array([describe(picture) for _, picture in each]) for each in poses]
            rows = np.array([query[0] for query in queries])
            between = distances(rows, rows)
            least = np.array([distances(query, rows).min(axis=0) for query in queries])
            results.setdefault(name, {})[folder] = found = [
                [retrieval_rate(to_query, between, labels, refined) for refined in (False, True)]
                for to_query in (between, least)
            ]
            line = "as it is {:.1f}, refined {:.1f}; in poses {:.1f}, refined {:.1f}"
            print(name, folder, line.format(*np.ravel(found)), sep="  ", flush=True)
    return results


def times(data):
    """Milliseconds for one decoded 128x128 image on one core, alone or in a batch if faster."""
    tiles = [read(file).pixels for file in sorted((data / "vistex40").glob("*/*"))[::80]]
    runs = {}
    for count in (1, len(tiles)):
        for method in map(grainseek.method, OURS):
            runs[method.name, count] = partial(method.signatures, tiles[:count])
    for peer in (lbp(), resnet50(), dinov2()):
        batch = np.array([peer.prepare(tile).pixels for tile in tiles])
        for count in (1, len(tiles)):
            runs[peer.name, count] = partial(peer.embed, batch[:count])
    results = {}
    with threadpool_limits(1):
        for (name, count), seconds in race(runs, rounds=5).items():
            results[name] = min(results.get(name, np.inf), 1000 * seconds / count)
    for name, ms in results.items():
        print(f"{name}  {ms:.2f} ms  {ms / results['color']:.1f}x color")
    return results


def chart(rates, times):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10.5, 3.7), layout="constrained")
    for axes, folder in zip(figure.subplots(1, 3), SETS, strict=True):
        for name in (name for name in times if name != "gray"):
            ms, (plain, refined) = times[name], rates[name][folder][0]  # one signature a query
            ink = "#c2410c" if name == "color" else "#0f766e" if name in OURS else "#64748b"
            axes.plot([ms, ms], [plain, refined], color=ink, linewidth=1)
            (dot,) = axes.plot(ms, plain, "o", color=ink)
            (ring,) = axes.plot(ms, refined, "o", color=ink, markerfacecolor="white")
            place = {"xytext": (0, -14), "textcoords": "offset points", "ha": "center"}
            label = name.removesuffix("-small").removesuffix("-50")
            axes.annotate(label, (ms, min(plain, refined)), color=ink, fontsize=9, **place)
        axes.set(title=folder, xscale="log", xlim=(0.12, 900), xlabel="ms for 128 x 128, one core")
        axes.margins(y=0.14)
        axes.set_ylim(top=min(axes.get_ylim()[1], 101))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("retrieval rate, %")
    figure.axes[0].legend([ring, dot], ["with --refine", "without"], frameon=False, loc=7)
    figure.savefig(CHART, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("step", choices=["rates", "times", "chart"])
    parser.add_argument("--any-pose", action="store_true", help="all angles and zooms; takes hours")
    options = parser.parse_args()
    data, cache = options.data, options.cache
    cache.mkdir(parents=True, exist_ok=True)
    if options.step == "chart":
        chart(*(json.loads((cache / f"{step}.json").read_text()) for step in ("rates", "times")))
    else:
        results = times(data) if options.step == "times" else rates(data, cache, options.any_pose)
        (cache / f"{options.step}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
