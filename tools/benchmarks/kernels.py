"""The kernels against their peers and against the core's own limit, on one core.

python -m tools.benchmarks kernels DATA
"""

import math
import sys
from functools import partial
from pathlib import Path

import numba
import numpy as np
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from PIL import Image

import grainseek
from grainseek.families.block import CAP
from grainseek.runtime.simd import full, total
from grainseek.transforms.morlet import POOL_RADII, WAVELET_RADII
from grainseek.transforms.scattering import Scattering, steps_of
from tools.benchmarks.timing import race


def signatures(data):
    nwst = grainseek.method("nwst")
    photos = [np.asarray(Image.open(f).convert("L")) for f in sorted(data.glob("uiuc*/*/*_01.jpg"))]
    photos = [np.vstack([photo, photo[::-1]]) for photo in photos]

    def crops(height, width, count):
        return [photos[i % len(photos)][i : i + height, :width].copy() for i in range(count)]

    kymatio, planes = ScatteringNumPy2D(4, (128, 128), L=4), np.float32(crops(128, 128, 16))
    cases = {f"Kymatio, batch of {n}": (partial(kymatio, planes[:n]), n) for n in (1, 4, 16)}
    sizes = (128, 128, 64), (128, 128, 1), (64, 64, 64), (64, 64, 1), (333, 517, 1), (512, 512, 1)
    for h, w, n in sizes:
        some = crops(h, w, n)
        run = partial(lambda some: [nwst.signatures(some) for _ in range(8)], some)
        cases[f"nwst, {h}x{w}, batch of {n}"] = run, 8 * n * h * w / 128**2
    best = race({name: run for name, (run, _) in cases.items()})
    each = {name: best[name] / count for name, (_, count) in cases.items()}
    peer = min(seconds for name, seconds in each.items() if name.startswith("Kymatio"))
    for name, seconds in each.items():
        print(f"{name:32} {1e3 * seconds:6.2f} ms per 128x128 pixels {peer / seconds:5.1f}x")
    return nwst.signatures(crops(128, 128, 400))


@numba.njit(fastmath=True)
def libm_loop(queries, rows):
    """The Weibull bands alone, on (ln scale, k), in float32."""
    out, bands = np.zeros((len(queries), len(rows)), np.float32), rows.shape[1] // 2
    one, two, cap, gamma = np.float32(1), np.float32(2), np.float32(CAP), np.float32(np.euler_gamma)
    for i, q in enumerate(queries):
        for j, x in enumerate(rows):
            for b in range(bands):
                d, k1, k2 = q[b] - x[b], q[bands + b], x[bands + b]
                r, t = k2 / k1, k1 / k2
                u = math.exp(min(k2 * d + math.lgamma(one + r), cap))
                v = math.exp(min(math.lgamma(one + t) - k1 * d, cap))
                out[i, j] += ((k1 - k2) * d + gamma * (r + t - two) + u + v - two) / two
    return out


def divergence(rows):
    nwst, plain = grainseek.method("nwst"), np.hstack([rows[:, 2:114], np.exp(rows[:, 114:])])
    best = race(
        {
            "libm": partial(libm_loop, plain[:40], plain),
            "ours": partial(nwst.distances, rows[:40], rows),
        }
    )
    libm, ours = (1e9 * seconds / 40 / len(rows) for seconds in best.values())
    print(f"divergence: {ours:.0f} ns a pair, libm loop {libm:.0f} ns, {libm / ours:.1f}x")


@numba.njit
def multiply_adds(count, x):
    """Twelve independent chains, which is enough to keep every multiply-add unit busy."""
    a, b, c, d, e, f = (
        full(x, 16),
        full(x + 1, 16),
        full(x + 2, 16),
        full(x + 3, 16),
        full(x + 4, 16),
        full(x + 5, 16),
    )
    m = full(x / 2, 16)
    for _ in range(count // 96):
        a, b, c, d, e, f = a * m + m, b * m + m, c * m + m, d * m + m, e * m + m, f * m + m
    return total(a + b + c + d + e + f)


def arithmetic(scattering, side):
    """The products that the cascade computes for one image, each fused with a sum."""
    count = 0
    for _, _, level, octaves, *_ in steps_of(scattering):
        pixels = (side >> level) ** 2
        if octaves < 0:
            step = 8 >> level
            count += (POOL_RADII[3 - level] + 1) * (pixels / step + pixels / step**2)
        else:
            step, radius = 1 << octaves, WAVELET_RADII[octaves]
            count += (5 * radius + 3) * pixels / step + (9 * radius + 15) * pixels / step**2
    return int(count)


def share_of_peak():
    scattering, planes = Scattering(), np.random.default_rng(0).random((16, 128, 128), np.float32)
    count = arithmetic(scattering, 128)
    best = race(
        {
            "peak": partial(multiply_adds, 16 * count, 0.5),
            "ours": partial(scattering, planes),
        },
        rounds=30,
    )
    rate = 16 * count / best["peak"] / 1e9
    print(f"transform: {count:,} multiply-adds in {1e3 * best['ours'] / 16:.3f} ms;", end=" ")
    print(f"the core does {rate:.1f} billion a second: {best['peak'] / best['ours']:.0%} of it")


if __name__ == "__main__":
    divergence(signatures(Path(sys.argv[1])))
    share_of_peak()
