"""Fit the network that finds a photo's dominant surface, and write cells.npz. Seeded.

python -m tools.training.fit_cells DATA [--scenes 14000] [--steps 36000] [--cache FILE]
"""

import argparse
import math
import pickle
from pathlib import Path

import numpy as np
from scipy.special import expit

from grainseek.images.geometry import cells
from grainseek.images.geometry.cells import CHANNELS, GAPS, TRAITS, add_layer
from grainseek.runtime.simd import ahead, full, load, pointer, store
from grainseek_jit import kernel
from tools.training.scenes import STAGING, SURFACE, Scene, photos_of

BATCH, RATE = 4, 0.003
NO_FLOOR, NO_BIAS = -1e9, np.zeros(CHANNELS, np.float32)


def example(scene):
    """A scene's traits, and for each cell whether it is all surface and whether it has staging."""
    pixels = np.array(scene.image)
    traits, side = cells.traits(pixels), cells.cell_side(pixels)
    rows, columns, _ = traits.shape
    roles = np.asarray(scene.roles)[: rows * side, : columns * side].reshape(rows, side, -1, side)
    truth = (roles == SURFACE).all(axis=(1, 3)), (roles == STAGING).any(axis=(1, 3))
    return traits.astype(np.float16), np.dstack(truth)


def flipped(traits, truth, rng):
    down, across = rng.choice([-1, 1], 2)
    traits, truth = traits[::down, ::across].astype(np.float32), truth[::down, ::across]
    if rng.random() < 0.5:
        traits, truth = traits.swapaxes(0, 1), truth.swapaxes(0, 1)
        traits[..., TRAITS - 1 :: TRAITS] *= -1  # the one that tells across from down
    return np.ascontiguousarray(traits), truth


@kernel
def add_slopes(inputs, slope, gap, taps, bias):
    """Add the slopes of one layer's taps and bias, given those of its output."""
    rows, columns, _ = inputs.shape
    for tap in range(9):
        down, across = (tap // 3 - 1) * gap, (tap % 3 - 1) * gap
        for first in (0, 8):
            a = b = c = d = e = f = g = h = full(0.0, 16)
            for y in range(max(0, -down), rows - max(0, down)):
                for x in range(max(0, -across), columns - max(0, across)):
                    at = ahead(pointer(inputs), ((y + down) * columns + x + across) * 16 + first)
                    s = load(pointer(slope), (y * columns + x) * 16, 16)
                    a, b, c, d = a + s * at[0], b + s * at[1], c + s * at[2], d + s * at[3]
                    e, f, g, h = e + s * at[4], f + s * at[5], g + s * at[6], h + s * at[7]
            to = ahead(pointer(taps), (tap * 16 + first) * 16)
            for k, vector in enumerate((a, b, c, d, e, f, g, h)):
                store(to, 16 * k, load(to, 16 * k, 16) + vector)
    sums = load(pointer(bias), 0, 16)
    for cell in range(rows * columns):
        sums += load(pointer(slope), 16 * cell, 16)
    store(pointer(bias), 0, sums)


def backpropagate(traits, truth, taps, biases, tap_slopes, bias_slopes):
    """Add the slopes of one example's cross-entropy, and return that."""
    state, inputs = np.zeros_like(traits), [traits]
    for n, gap in enumerate(GAPS):
        add_layer(inputs[n], NO_FLOOR, taps[n], biases[n], gap, state)
        inputs.append(np.maximum(state, 0))
    slope, chances = np.zeros_like(state), expit(state[..., :2].clip(-15, 15))
    slope[..., :2] = (chances - truth) / truth.size
    for n, gap in reversed([*enumerate(GAPS)]):
        add_slopes(inputs[n], slope, gap, tap_slopes[n], bias_slopes[n])
        if n:
            back = np.zeros_like(slope)
            reverse = np.ascontiguousarray(taps[n, ::-1, ::-1].swapaxes(2, 3))
            add_layer(slope, NO_FLOOR, reverse, NO_BIAS, gap, back)
            slope += back * (inputs[n] > 0)
    return -np.log(1e-7 + np.where(truth, chances, 1 - chances)).mean()


def fit(examples, steps, rng):
    """Adam, at a rate that warms up and then falls along a cosine."""
    taps = rng.normal(0, 0.03, (len(GAPS), 3, 3, CHANNELS, CHANNELS)).astype(np.float32)
    weights = taps, np.zeros((len(GAPS), CHANNELS), np.float32)
    means, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
    losses = []
    for step in range(1, steps + 1):
        slopes = [np.zeros_like(w) for w in weights]
        for i in rng.integers(len(examples), size=BATCH):
            losses.append(backpropagate(*flipped(*examples[i], rng), *weights, *slopes))
        rate = RATE * min(step / 200, 1) * (1 + math.cos(math.pi * step / steps)) / 2
        for weight, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += max(0.01, 1 / step) * (slope * slope - square)
            weight -= rate * (mean / (np.sqrt(square) + 1e-8) + 0.02 * weight)
        if step % 1000 == 0:
            print(f"step {step}: cross-entropy {np.mean(losses):.4f}", flush=True)
            losses.clear()
    return weights


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenes", type=int, default=14000)
    parser.add_argument("--steps", type=int, default=36000)
    parser.add_argument("--cache", type=Path, help="keeps the scenes' traits between runs")
    options = parser.parse_args()
    if options.cache and options.cache.exists():
        examples = pickle.loads(options.cache.read_bytes())
    else:
        photos = photos_of(options.data)
        examples = [example(Scene(np.random.default_rng(n), photos)) for n in range(options.scenes)]
        if options.cache:
            options.cache.write_bytes(pickle.dumps(examples))
    taps, biases = fit(examples, options.steps, np.random.default_rng(0))
    out = Path(cells.__file__).with_name("cells.npz")
    np.savez(out, taps=taps.astype(np.float16), biases=biases.astype(np.float16))


if __name__ == "__main__":
    main()
