"""The precision-recall plot."""

from collections.abc import Sequence
from pathlib import Path

lazy from matplotlib.figure import Figure

from grainseek.analysis.evaluate import Evaluation
from grainseek.errors import UsageError
from grainseek.images.drawings import PLOT_METADATA


def check_plot(path: str, folder: str) -> None:
    """Refuse, before the work, a path that cannot take the plot or that lies in a class."""
    target, top = Path(path).absolute(), Path(folder).resolve()
    if target.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"{path}: give a name that ends in .png, .svg or .pdf")
    if not target.parent.is_dir():
        raise UsageError(f"{path}: its folder does not exist")
    if top in target.resolve().parent.parents or top in target.parent.parents:
        raise UsageError(f"{path}: this lies among the images scored. Give another place.")


def draw_curves(path: str, evaluations: Sequence[Evaluation]) -> None:
    """One curve a method. Its dot is the retrieval rate, where precision equals recall."""

    figure = Figure((7.5, 5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for number, one in enumerate(evaluations):
        rate, dashes = one.retrieval_rate, "-" if number < 10 else "--"  # colors repeat after ten
        (line,) = axes.plot(one.recall, one.precision, dashes, label=f"{one.method} ({rate:.1f})")
        axes.plot(rate, rate, "o", color=line.get_color())
    axes.set(xlabel="recall (%)", ylabel="precision (%)", xlim=(0, 101), ylim=(0, 101))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", title="retrieval rate")
    figure.savefig(path, metadata=dict(PLOT_METADATA))
