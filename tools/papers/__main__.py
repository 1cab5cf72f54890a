"""Redo the experiments of both papers: print their tables in Markdown, and draw their figures.

    python -m tools.papers DATA OUT

DATA holds vistex40, uiuc-sample and kth-tips, one folder a class. The figures go into OUT.
"""

import argparse
from pathlib import Path

import numpy as np

from grainseek.analysis.rates import score
from grainseek.methods import method
from tools.papers import figures as paper_figures
from tools.papers import sets as paper_sets

# The scattering paper's Table I, on D1 and D2, and the curvelet paper's Tables 1 to 3.
TABLE_I = {
    "wavelet": (77.40, 53.28),
    "dtcwt": (80.38, 59.89),
    "wst": (78.93, 67.00),
    "wst3": (77.92, 65.72),
    "nwst": (82.22, 64.56),
    "nwst3": (83.34, 63.67),
}
CURVELETS = {"curvelet-energy": 78, "curvelet-moments": 84, "curvelet": 87}
COMPARED = ("dtcwt", "wst", "nwst")
SIGMAS = (0, 0.4, 0.8, 1.2, 1.6)


def run(name, patches):
    """Leave one out, by exact distances."""
    names = list(dict.fromkeys(label for label, _ in patches))
    labels = np.array([names.index(label) for label, _ in patches])
    signatures = method(name).signatures(picture for _, picture in patches)
    distances = method(name).distances(signatures, signatures)
    np.fill_diagonal(distances, np.inf)
    return score(names, labels, enumerate(distances.argsort(kind="stable")[:, :-1]))


def table(title, header, rows):
    print(f"\n## {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)


def scattering_paper(data, out):
    d1, d2 = paper_sets.d1(data), paper_sets.d2(data)
    names = [*TABLE_I, "curvelet", "kymatio"]
    on_d1, on_d2 = ({name: run(name, patches) for name in names} for patches in (d1, d2))
    rows = []
    for name in names:
        first, second = TABLE_I.get(name, ("", ""))
        rows.append([name, on_d1[name].retrieval_rate, first, on_d2[name].retrieval_rate, second])
    table("Table I: retrieval rate", ["method", "D1", "paper", "our D2", "paper's D2"], rows)

    compared = {name: on_d1[name] for name in COMPARED}
    classes = zip(*(result.per_class for result in compared.values()), strict=True)
    rows = [[row[0].name, *(one.retrieval_rate for one in row)] for row in classes]
    table("Figure 6: retrieval rate by class of D1", ["class", *COMPARED], rows)

    softer = [paper_sets.blurred(d2, sigma) for sigma in SIGMAS]
    rates = {name: [run(name, patches).retrieval_rate for patches in softer] for name in COMPARED}
    rows = [[name, *line] for name, line in rates.items()]
    table("Figure 7: retrieval rate on D2, by blur", ["method", *map(str, SIGMAS)], rows)

    paper_figures.histograms(d2).savefig(out / "histograms.png", dpi=80)
    paper_figures.class_rates(compared).savefig(out / "class-rates.png", dpi=80)
    paper_figures.blur(SIGMAS, rates).savefig(out / "blur.png", dpi=80)


def curvelet_paper(data):
    patches = paper_sets.kth(data)
    for name, theirs in CURVELETS.items():
        result = run(name, patches)
        names = [one.name for one in result.per_class]
        rows = [
            [one.name, *(one.assigned.get(n, 0) for n in names), one.nearest_neighbor_accuracy]
            for one in result.per_class
        ]
        title = f"KTH-TIPS, {name}: {result.nearest_neighbor_accuracy:.1f}% (paper: {theirs}%)"
        table(title, ["true \\ assigned", *names, "agree"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    for name in ("vistex40", "uiuc-sample", "kth-tips"):
        if not (args.data / name).is_dir():
            parser.error(f"{args.data} has no folder {name}")
    args.out.mkdir(parents=True, exist_ok=True)
    scattering_paper(args.data, args.out)
    curvelet_paper(args.data)


if __name__ == "__main__":
    main()
