import os
import shutil

import pytest

from grainseek import Index
from samples import SAMPLE, TEXTURES
from servers import serving


@pytest.fixture(scope="session")
def odd_names():
    return ['<img src=x onerror="window.ran=1">&amp;#+%20.png', os.fsdecode(b"caf\xe9.png")]


@pytest.fixture(scope="module")
def photos(tmp_path_factory, odd_names):
    folder = shutil.copytree(TEXTURES, tmp_path_factory.mktemp("web") / "photos")
    for number, name in enumerate(odd_names, 5):
        (folder / f"gravel/gravel-{number}.png").rename(folder / "gravel" / name)
    return folder


@pytest.fixture(scope="module")
def index(photos):
    """Read-only. It has one key that spells the path of an image, but was not synced."""
    with Index.create(photos.with_name("photos.idx"), "nwst") as made:
        made.sync(photos)
        made.warmup()
        made.add(str(SAMPLE), TEXTURES / "grass/grass-1.png", {"note": "<b>bold</b>"})
        for number in range(1, 7):
            made.set_meta(str(photos / f"brick/brick-{number}.png"), {"lot": number % 2})
    return Index.open(made.path)


@pytest.fixture(scope="module")
def client(index):
    with serving(index) as client:
        yield client
