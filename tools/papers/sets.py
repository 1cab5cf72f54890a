"""The papers' test sets, cut from the public data. Each is a list of (class, picture)."""

import re

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from grainseek.images import Picture, read

NOT_IN_D2 = ("T03", "T04", "T08", "T15", "T21")

# The curvelet paper's abbreviations, in the order of its tables.
KTH_CLASSES = {
    "sandpaper": "sn", "aluminium_foil": "af", "styrofoam": "sf", "sponge": "sp", "corduroy": "cd",
    "linen": "ln", "cotton": "ct", "brown_bread": "bb", "orange_peel": "op", "cracker": "cr",
}  # fmt: skip


def d1(data):
    """VisTex: 40 photos, each cut into 16 tiles."""
    return [(file.parent.name, read(file)) for file in sorted(data.glob("vistex40/*/*.tif"))]


def d2(data):
    """UIUC: the four corners and the center, 256 px halved, of 20 classes' first two photos."""
    patches = []
    for folder in sorted(data.glob("uiuc-sample/T*")):
        for file in [] if folder.name.startswith(NOT_IN_D2) else sorted(folder.glob("*.jpg"))[:2]:
            photo = Image.open(file).convert("F")
            right, bottom = photo.width - 256, photo.height - 256
            for x, y in [
                (0, 0),
                (right, 0),
                (0, bottom),
                (right, bottom),
                (right // 2, bottom // 2),
            ]:
                patch = photo.crop((x, y, x + 256, y + 256)).resize((128, 128), Image.BICUBIC)
                patches.append(
                    (folder.name, Picture(np.array(patch), None, True, (x, y, 256, 256)))
                )
    return patches


def blurred(patches, sigma):
    return [
        (name, Picture(gaussian_filter(picture.pixels, sigma), None, True, picture.box))
        for name, picture in patches
    ]


def kth(data):
    """KTH-TIPS: the 128x128 centers at scales 1, 3, 5, 7 and 9. A few photos are narrower."""
    patches = []
    for folder, name in KTH_CLASSES.items():
        for file in sorted(data.glob(f"kth-tips/{folder}/*.png")):
            if re.search(r"scale_[13579]_", file.name):
                photo = read(file)
                w, h = min(128, photo.width), min(128, photo.height)
                patches.append(
                    (name, photo.cut((photo.width - w) // 2, (photo.height - h) // 2, w, h))
                )
    return patches
