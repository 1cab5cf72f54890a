"""Time each baseline method's signature against its library's transform and SciPy's fits.

    python -m tools.benchmarks methods DATA [--method M]...

One core, 128x128 VisTex tiles. A signature starts from decoded RGB pixels and includes the search
for margins; the peers start from float32 gray. Each side gets its better batch size, 1 or 16.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pywt
from curvelets.numpy import UDCT
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from scipy import stats
from threadpoolctl import threadpool_limits

from grainseek.images import read
from grainseek.methods import method
from grainseek.methods.luma import luma
from grainseek.transforms.dtcwt import dtcwt

NAMES = ("wavelet", "dtcwt", "curvelet", "curvelet-energy", "curvelet-moments", "kymatio")


def fit_ggds(bands):
    return [stats.gennorm.fit(band.ravel(), floc=0) for band in bands]


def peer(name):
    """(planes to coefficients, one plane's coefficients to SciPy's fits or None)."""
    if name == "wavelet":
        return (
            lambda planes: pywt.wavedec2(planes, "db2", "periodization", 3),
            lambda c: fit_ggds([c[0] - c[0].mean(), *(band for level in c[1:] for band in level)]),
        )
    if name == "dtcwt":  # no library does it, so the fits follow our own transform
        return dtcwt, lambda c: fit_ggds(b - b.mean() for maps in c for b in maps.values[0])
    if name == "kymatio":
        return ScatteringNumPy2D(J=3, shape=(128, 128), L=8), lambda c: [
            fit_ggds([c[0, 0] - c[0, 0].mean()]),
            *(stats.weibull_min.fit(band.ravel(), floc=0) for band in c[0, 1:]),
        ]
    plan = UDCT((128, 128), num_scales=4, wedges_per_direction=6, high_frequency_mode="wavelet")

    def fit_wedges(c):
        *middle, finest = (wedge for scale in c[0][1:] for cone in scale for wedge in cone)
        return fit_ggds([*(np.stack([w.real, w.imag]) for w in middle), finest.real])

    return lambda planes: [
        plan.forward(p) for p in planes
    ], fit_wedges if name == "curvelet" else None


def milliseconds(work, items, batches=(1, 16), rounds=3):
    """The least time an item."""
    times = []
    for batch in batches * rounds:
        start = time.perf_counter()
        for i in range(0, len(items), batch):
            work(items[i : i + batch])
        times.append(time.perf_counter() - start)
    return 1000 * min(times) / len(items)


def row(name, pixels):
    planes, (transform, fit) = luma(pixels), peer(name)
    ours = milliseconds(method(name).signatures, pixels)
    alone = milliseconds(transform, planes)
    cells = [name, f"{ours:.2f}", f"{alone:.2f}", f"{ours / alone:.2f}x, {ours - alone:+.2f} ms"]
    if fit is None:
        return [*cells, "", ""]
    fitted = milliseconds(lambda plane: fit(transform(plane)), planes[::4], (1,), 1)
    return [*cells, f"{fitted:.0f}", f"{fitted / ours:.0f}x"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", action="append", choices=NAMES)
    args = parser.parse_args()
    pixels = np.array([read(f).pixels for f in sorted(args.data.glob("vistex40/*/*.tif"))[::40]])
    warnings.simplefilter("ignore", RuntimeWarning)  # SciPy's optimizer overflows on its way
    print("| method | signature, ms | transform, ms | over it | with SciPy's fits, ms | faster |")
    print("|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for name in args.method or NAMES:
            print("|", " | ".join(row(name, pixels)), "|", flush=True)


if __name__ == "__main__":
    main()
