"""The scattering paper's Figures 3, 6 and 7."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import weibull_min

from grainseek.methods import method
from grainseek.transforms.scattering import Scattering

SURFACES = ("bark2", "floor1", "floor2", "pebbles", "glass2", "water", "carpet1", "corduroy")


def histograms(patches):
    """Figure 3: a subband of each layer, and the Weibull that the `wst` signature holds for it."""
    wst, paths = method("wst"), Scattering().paths
    figure = Figure((12, 7), layout="constrained")
    for surface, pair in zip(SURFACES, figure.subplots(4, 4).reshape(-1, 2), strict=True):
        picture = next(picture for name, picture in patches if name.endswith(surface))
        subbands = wst.transform(picture.pixels[None])[-1].samples()[0] / picture.pixels.std()
        scales, shapes = np.exp(wst.describe([picture])[0, 2:]).reshape(2, -1)
        for path, axes in zip([((0, 0),), ((0, 0), (1, 0))], pair, strict=True):
            band = paths.index(path)
            x = np.linspace(0, 1.2 * subbands[band].max(), 200)
            axes.hist(subbands[band], 24, density=True)
            axes.plot(x, weibull_min.pdf(x, shapes[band - 1], scale=scales[band - 1]), "red")
            axes.set_title(f"{surface}, layer {len(path)}")
    return figure


def class_rates(scores):
    """Figure 6, from {method: Scores}."""
    figure = Figure((12, 4.5), layout="constrained")
    axes = figure.subplots()
    for i, (name, result) in enumerate(scores.items()):
        places = np.arange(result.classes) + 0.8 * ((i + 0.5) / len(scores) - 0.5)
        rates = [one.retrieval_rate for one in result.per_class]
        axes.bar(places, rates, 0.8 / len(scores), label=name)
    axes.set_xticks(range(result.classes), [one.name for one in result.per_class], rotation=90)
    axes.set(ylabel="retrieval rate (%)", xlim=(-1, result.classes))
    figure.legend(loc="outside upper center", ncols=len(scores))
    return figure


def blur(sigmas, rates):
    """Figure 7, from {method: a retrieval rate for each sigma}."""
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for name, line in rates.items():
        axes.plot(sigmas, line, "o-", label=name)
    axes.set(xlabel="standard deviation of the blur (px)", ylabel="retrieval rate (%)")
    axes.legend()
    return figure
