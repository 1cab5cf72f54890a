"""Whether a score of 0.5 parts stocked products from others, and how much lightness counts.

python -m tools.benchmarks scores DATA [--method gray]

The catalogue and the queries are those of `shop`, and are measured again after `learn`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

import grainseek
from tools.benchmarks.shop import catalogue, queries

UNRELATED = {
    "tissue": "colorectal-sample/*/*",
    "steel": "kolektor-sdd/good/*",
    "solar cells": "elpv-poly/good/*",
    "aerial": "uc-merced-sample/*/*",
}


def refusals(index, data):
    def refused(images, excluded):
        pairs = zip(images, excluded, strict=True)
        return np.mean([not index.search(one, 1, min_score=0.5, exclude=key) for one, key in pairs])

    photos, products = zip(*queries(data), strict=True)
    firsts = ([hit.key for hit in index.search(photo, 1, min_score=0.5)] for photo in photos)
    found = np.mean([keys == [str(own)] for keys, own in zip(firsts, products, strict=True)])
    print(
        f"  {found:.0%} find their product; {refused(photos, products):.0%} get no hit without it"
    )
    for name, pattern in UNRELATED.items():
        files = sorted(data.glob(pattern))
        files = files[:: 1 + len(files) // 60]
        print(f"  {refused(files, [None] * len(files)):.0%} of {name} get no hit", flush=True)


def lightness(file):
    """The mean L*."""
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.open(file).convert("RGB"), *profiles, outputMode="LAB")
    return np.mean(lab.getchannel("L")) / 2.55


def unlike_in_lightness(index, data, lights):
    """For every fifth material, in its default poses."""
    far, found, files = [], [], [*lights][::5]
    for file in files:
        hits = index.search(file, under=data / "ambientcg", exclude=file)
        far += [abs(lights[hit.key] - lights[file]) > 25 for hit in hits]
        darker = Image.open(file).convert("RGB").point(lambda level: 0.8 * level)
        found.append(index.search(darker, 1)[0].key == file)
    print(f"  {np.mean(far):.1%} of the top ten differ by over 25 in L*")
    print(f"  {np.mean(found):.1%} of copies 20% darker find their original first", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--method", default="color")
    options = parser.parse_args()
    data = options.data
    lights = {str(file): lightness(file) for file in sorted(data.glob("ambientcg/*/*.jpg"))}
    with (
        tempfile.TemporaryDirectory() as scratch,
        grainseek.Index.create(Path(scratch, "shop.idx"), options.method) as index,
    ):
        index.sync(data / "ambientcg", workers=1)
        for file in catalogue(data):
            if file not in index:
                index.add(file, file)
        for title, how in (("stock", None), ("learn", {}), ("by folder", {"by_folder": True})):
            report = None if how is None else index.learn(**how)
            print(f"{title}: {(report and report.reason) or ''}")
            if report is None or report.changed:
                refusals(index, data)
                unlike_in_lightness(index, data, lights)


if __name__ == "__main__":
    main()
