"""Fit how a slight blur shifts the fitted numbers, and write sharpening.npz. Seeded.

python -m tools.training.fit_sharpening DATA [--pairs 2000]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import grainseek
from grainseek.methods import color_poses
from tools.training.scenes import Canvas, image_of, photos_of

SIDE, RANK, RIDGE = 128, 16, 1.0


def pair(rng, photos):
    """A surface, sharp and then blurred by half a pixel to one."""
    canvas = Canvas(rng, photos, SIDE, 1)
    grain = rng.uniform(0, 1.5) * rng.standard_normal((SIDE, SIDE, 1), np.float32)
    sharp, blur = canvas.flashed(canvas.texture()).clip(0, 255) + grain, rng.uniform(0.45, 1)
    return image_of(sharp + 0.5), image_of(gaussian_filter(sharp, (blur, blur, 0)) + 0.5)


def regression(sharp, blurred):
    """Ridge regression of reduced rank: sharp - blurred = blurred @ down @ up + shift."""
    mean, deviation = blurred.mean(axis=0), blurred.std(axis=0)
    x, y = (blurred - mean) / deviation, (sharp - blurred) / deviation
    slopes = np.linalg.solve(x.T @ x + RIDGE * len(x) * np.eye(x.shape[1]), x.T @ y)
    axes = np.linalg.svd(x @ slopes, full_matrices=False).Vh[:RANK]
    down, up = slopes @ axes.T / deviation[:, None], axes * deviation
    return {"down": down, "up": up, "shift": y.mean(axis=0) * deviation - mean @ down @ up}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=2000)
    options = parser.parse_args()
    rng, photos = np.random.default_rng(0), photos_of(options.data)
    images = (image for _ in range(options.pairs) for image in pair(rng, photos))
    numbers = grainseek.method("gray").signatures(images)[:, color_poses.PATTERNED].astype(float)
    arrays = regression(numbers[::2], numbers[1::2])
    out = Path(color_poses.__file__).with_name("sharpening.npz")
    np.savez(out, **{name: array.astype(np.float32) for name, array in arrays.items()})


if __name__ == "__main__":
    main()
