"""The scalability test as a picture."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from grainseek.analysis.bench import Result
from grainseek.images.drawings import save

type Series = dict[str, Callable[[Result], float | None]]

_PANELS: dict[str, Series] = {
    "latency, ms": {
        "p50": lambda r: r.search.p50_ms,
        "p99": lambda r: r.search.p99_ms,
        "cold": lambda r: r.search.cold_ms,
        "exact scan": lambda r: r.search.exact_ms,
    },
    "recall@10": {"against the exact scan": lambda r: r.search.recall},
    "size, MB": {
        "disk": lambda r: r.disk_bytes / 1e6,
        "private memory": lambda r: (r.search.memory_bytes or 0) / 1e6,
    },
}


def plot_bench(results: Sequence[Result], path: str) -> None:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (title, series) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for label, value in series.items():
            shown = [(r.signatures, y, r.synthesized) for r in results if (y := value(r))]
            (line,) = axes.plot([x for x, *_ in shown], [y for _, y, _ in shown], "o-", label=label)
            for x, y, _ in filter(lambda point: point[2], shown):
                axes.plot(x, y, "o", color=line.get_color(), markerfacecolor="white")
        axes.set(title=title, xlabel="signatures", xscale="log")
        if title.startswith("recall"):
            axes.set_ylim(min(0.97, *(r.search.recall - 0.01 for r in results)), 1.002)
        else:
            axes.set_yscale("log")
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    hollow = "; hollow points are partly synthesized" * any(r.synthesized for r in results)
    figure.suptitle(f"{results[0].method}, queried with {results[0].queries}{hollow}")
    figure.set_dpi(110)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    save(Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3]), path)  # type: ignore[no-untyped-call]
