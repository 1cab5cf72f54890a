"""Folders of small, distinct textures, and what an index holds, for the tests of indexing."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from grainseek import Index


def texture(seed, shape=(48, 48)):
    rng = np.random.default_rng(seed)
    grain = gaussian_filter(rng.normal(size=shape), rng.uniform(0.5, 2.5, 2))
    return (128 + 40 * grain / grain.std()).clip(0, 255).astype(np.uint8)


def put(path, seed, shape=(48, 48)):
    """An uncompressed file, so that all are of one size and only their bytes tell them apart."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(texture(seed, shape)).save(path, "BMP")
    return path


def fill(folder, names):
    return [put(folder / name, seed) for seed, name in enumerate(names)]


def contents(index):
    """By key and box, each row's signature."""
    rows = index.export()
    pairs = zip(rows.keys, rows.boxes.tolist(), rows.signatures, strict=True)
    found = {(key, *box): signature.tobytes() for key, box, signature in pairs}
    assert len(found) == len(rows.keys)
    return found


def built(path, *folders, **settings):
    index = Index.create(path, "nwst", **settings)
    index.sync(*folders)
    return index


def computed(index):
    """How many rows were ever written. A file that is recomputed adds to it."""
    facts = index.info()
    return facts["signatures"] + facts["removed_signatures"]
