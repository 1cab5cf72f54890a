import numpy as np
import pytest
from PIL import Image
from scipy import stats

import grainseek
from grainseek.methods.scattering import EPSILON
from grainseek.transforms.scattering import Scattering
from samples import SAMPLE, TEXTURES

NAMES = ["nwst", "nwst3", "wst", "wst3"]


@pytest.mark.parametrize("name", NAMES)
def test_a_signature_is_scipys_fit_to_the_normalized_subbands(name):
    gray = np.asarray(Image.open(SAMPLE), float)
    scattering = Scattering(3 if "3" in name else 2)
    maps = scattering(np.float32((gray - gray.mean()) / gray.std())[None]).values[0].astype(float)
    signature = np.exp(grainseek.method(name).signatures([SAMPLE])[0])
    beta, _, alpha = stats.gennorm.fit(maps[0].ravel(), floc=0)
    assert signature[:2] == pytest.approx([alpha, beta], rel=2e-3)
    for band, path in list(enumerate(scattering.paths))[1::23]:
        x = maps[band] + EPSILON
        if name.startswith("n") and len(path) > 1:
            x /= maps[scattering.paths.index(path[1:])] + EPSILON
        k, _, scale = stats.weibull_min.fit(x.ravel(), floc=0)
        assert signature[2:].reshape(2, -1)[:, band - 1] == pytest.approx([scale, k], rel=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_degenerate_images_are_finite_and_never_first_for_a_texture(name):
    rng, method = np.random.default_rng(0), grainseek.method(name)
    half = np.array(Image.open(SAMPLE))
    half[:, 80:] = 255
    odd = [
        np.full((128, 128), 130),
        np.zeros((64, 96)),
        130 + rng.integers(-1, 2, (128, 128)),
        np.tile(np.arange(128) // 8 % 2 * 255, (128, 1)),
        np.tile(np.arange(128) % 2 * 255, (128, 1)).T,
    ]
    photos = sorted(TEXTURES.glob("*/*.png"))
    rows = method.signatures([*photos, *(image.astype(np.uint8) for image in odd), half])
    distances = method.distances(rows, rows)
    assert np.isfinite(rows).all() and np.isfinite(distances).all()
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    assert (distances[: len(photos), :-1].argmin(axis=1) < len(photos)).all()
    # A half-blank image counts as the surface that it shows, and as no other.
    assert photos[nearest[-1]].parent.name == "gravel"
    assert (nearest[:12] < len(photos)).all()


def test_every_kind_of_source_gives_the_same_signature():
    image = Image.open(SAMPLE)
    sources = [SAMPLE, str(SAMPLE), SAMPLE.read_bytes(), image, np.asarray(image.convert("RGB"))]
    rows = grainseek.method("nwst").signatures(sources)
    assert rows.dtype == np.float32 and rows.shape == (5, 226)
    assert (rows == rows[0]).all()
