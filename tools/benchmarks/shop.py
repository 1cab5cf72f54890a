"""How often a customer's photo, spoiled in one way, finds its product first.

python -m tools.benchmarks shop DATA [--seeds 2] [--tile PX [--whole]] [--only NAME ...]

The catalogue is `ambientcg` and the first photo of each `flash-phone` surface. The other photos
of those surfaces are the queries. With --catalogues the shop's own photos are spoiled instead.
"""

import argparse
import tempfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import grainseek
from tools.benchmarks.spoilings import OF_CATALOGUES, OTHERS, TEN

TABLES = ("Wood", "WoodFloor", "Planks", "Marble", "Concrete", "Fabric", "Terrazzo")


def catalogue(data):
    """One file a product."""
    return [*sorted(data.glob("ambientcg/*/*.jpg")), *sorted(data.glob("flash-phone/*/0.jpg"))]


def queries(data):
    """(a second photo, the catalogue's file of the same product)."""
    photos = sorted(data.glob("flash-phone/*/*.jpg"))
    return [(photo, photo.with_name("0.jpg")) for photo in photos if photo.name != "0.jpg"]


def spoiled(data, files, name, seed):
    """The files as RGB images, each spoiled in the way of that name."""
    tables = sorted(file for kind in TABLES for file in data.glob(f"ambientcg/{kind}/*.jpg"))
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    spoil = (TEN | OTHERS | OF_CATALOGUES)[name]
    return (spoil(Image.open(file).convert("RGB"), rng, tables) for file in files)


def first_hits(index, images, products):
    """Per hundred queries. A product is known by its folder and its file's stem."""
    firsts = (Path(index.search(image, k=1)[0].key) for image in images)
    pairs = zip(firsts, products, strict=True)
    return 100 * np.mean([(a.parent.name, a.stem) == (b.parent.name, b.stem) for a, b in pairs])


def spoil_queries(index, data, names, seeds):
    photos, products = zip(*queries(data), strict=True)
    rates = {}
    for name in names:
        runs = range(1 if name == "clean" else seeds)
        found = [first_hits(index, spoiled(data, photos, name, s), products) for s in runs]
        rates[name] = np.mean(found)
        lost = rates.get("clean", np.nan) - rates[name]
        print(f"{name:14}{rates[name]:6.1f} first, {lost:5.1f} lost against clean", flush=True)
    if rates.keys() >= TEN.keys():
        print(f"{'mean of ten':14}{np.mean([rates[name] for name in TEN]):6.1f}")


def spoil_catalogue(index, data, folder, seeds):
    """Clean queries, after the catalogue's phone photos are replaced by spoiled ones."""
    photos, products = zip(*queries(data), strict=True)
    files = sorted(data.glob("flash-phone/*/0.jpg"))
    for name in OF_CATALOGUES:
        found = []
        for seed in range(seeds):
            for file, image in zip(files, spoiled(data, files, name, seed), strict=True):
                image.save(folder / file.relative_to(data), quality=90)
            index.sync(folder, workers=1)
            found.append(first_hits(index, photos, products))
        print(f"catalogue with a {name:12}{np.mean(found):6.1f} first", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--method", default="color")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=[*TEN, *OTHERS], default=[*TEN, *OTHERS])
    parser.add_argument("--tile", type=int)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--catalogues", action="store_true")
    options = parser.parse_args()
    settings = {"method": options.method, "tile": options.tile}
    if options.whole:
        settings["whole"] = True
    with (
        tempfile.TemporaryDirectory() as scratch,
        grainseek.Index.create(Path(scratch, "shop.idx"), **settings) as index,
    ):
        folder = Path(scratch, "products")
        for file in catalogue(options.data):
            (copy := folder / file.relative_to(options.data)).parent.mkdir(
                parents=True, exist_ok=True
            )
            copy.write_bytes(file.read_bytes())
        index.sync(folder, workers=1)
        if options.catalogues:
            spoil_catalogue(index, options.data, folder, options.seeds)
        else:
            spoil_queries(index, options.data, options.only, options.seeds)


if __name__ == "__main__":
    main()
