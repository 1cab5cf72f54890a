"""Fit the weights of `color` and `gray`, or cross-validate the recipe that fits them.

    python -m tools.training.fit_weights DATA             # writes the package's two weight files
    python -m tools.training.fit_weights DATA --validate  # writes nothing

Only `usptex-half`, `dtd-sample` and, to validate, `eurosat-sample` are read.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.linalg

from grainseek import methods
from grainseek.methods import color, color_fits
from grainseek.methods.color_fits import COLUMNS
from tools.training.views import STILL, Camera, load, restyled, shrunk, view

SEED = 0
FOLDS = 3
SCATTERING = ("uneven", "layer 1", "layer 2", "dependence", "contrast")
SHAPES = ("shapes", "alignment", "contrast")


@dataclass(frozen=True)
class Group:
    """Axes learned from some of the fitted numbers, apart from the other groups' axes."""

    parts: tuple[str, ...]
    axes: int
    weight: float
    softness: float = 0.3  # 0 puts every image at unit length; more keeps some of its length
    flatness: float = 1.0  # above 1, the axes that separate surfaces best count for less
    robustness: float = 1.3  # how far surfaces unlike all others are kept from choosing the axes


@dataclass(frozen=True)
class Recipe:
    groups: tuple[Group, ...]
    brightness: float = 2.7
    weibulls: float = 0.004
    ridge: float = 0.005


TEXTURE = (
    Group(SCATTERING + SHAPES, 56, 0.5),
    Group(SCATTERING, 26, 0.25),
    Group(SHAPES, 26, 0.25),
    Group(("contrast",), 1, 0.2, softness=3),
)
COLORS = Group(("colors", "contrast"), 10, 0.45, softness=0.5, flatness=1.5, robustness=0)
RECIPES = {"color": Recipe((*TEXTURE, COLORS)), "gray": Recipe(TEXTURE)}


@dataclass(frozen=True)
class Views:
    """Fitted numbers, with the class that each view should match and the photo it came from."""

    fitted: np.ndarray
    labels: np.ndarray
    sources: np.ndarray

    @classmethod
    def of(cls, views):
        rows = [(_fitted(pixels), label, source) for pixels, label, source in views]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def __getitem__(self, chosen):
        return Views(self.fitted[chosen], self.labels[chosen], self.sources[chosen])

    def seen_by(self, name):
        width = COLUMNS["colors"].start if name == "gray" else None
        return Views(self.fitted[:, :width], self.labels, self.sources)


def _fitted(pixels):
    maps = color_fits.transform(np.asarray(pixels)[None], colored=True)
    return color_fits.fitted(color_fits.measure([m.samples() for m in maps], white_known=True))[0]


def training_views(tiles, photos, rng, camera=Camera()):  # noqa: B008
    label = 0
    for source, surface in enumerate(tiles + photos):
        for style in range(8 if source < len(tiles) else 3):
            shown = surface if source < len(tiles) else [shrunk(surface, rng.uniform(200, 330))]
            shown, label = restyled(shown, rng) if style else shown, label + 1
            for _ in range(8 if style else 20):
                yield view(shown, 128, camera, rng), label, source


def fit(views, recipe):
    """The weights that `grainseek.methods.color.build` takes."""
    x = color.features(views.fitted).astype(np.float64)
    extra = x.shape[1] - views.fitted.shape[1]
    columns = {"uneven": range(extra)}
    columns |= {name: range(extra + s.start, extra + s.stop) for name, s in COLUMNS.items()}
    origins, blocks, points = [], [], []
    for group in recipe.groups:
        used = sorted({i for part in group.parts for i in columns[part]})
        radii = (
            color_fits.colorfulness(views.fitted)
            if "colors" in group.parts
            else np.ones((len(x), 1))
        )
        shown = radii[:, 0] > 0.5
        origin, axes = discriminant(x[shown][:, used], views.labels[shown], group, recipe.ridge)
        # One more coordinate is constant, so that the sphere keeps some trace of a point's length.
        blocks.append(np.zeros((x.shape[1], group.axes + 1)))
        blocks[-1][used, :-1] = axes
        origins.append(np.append(origin @ axes, np.sqrt(group.softness)))
        z = x @ blocks[-1] - origins[-1]
        points.append(z * radii / np.linalg.norm(z, axis=1, keepdims=True))

    # The pattern's groups overlap, so their leading principal axes hold nearly all that they say.
    # Color keeps its whole sphere apart, so that a query can weigh it.
    counts = [group.axes + 1 for group in recipe.groups]
    gains = np.repeat([np.sqrt(2 * group.weight) for group in recipe.groups], counts)
    covariance = np.cov(np.hstack(points) * gains, rowvar=False)
    plain = sum("colors" not in group.parts for group in recipe.groups)
    end, colors = sum(counts[:plain]), sum(counts[plain:])
    patterns = color.COORDINATES - colors
    leading = np.linalg.eigh(covariance[:end, :end])[1][:, ::-1][:, :patterns]
    weights = {
        "axes": np.hstack(blocks),
        "origin": np.concatenate(origins),
        "groups": np.repeat(np.arange(len(counts)), counts),
        "mix": gains[:, None] * scipy.linalg.block_diag(leading, np.eye(colors)),
        "colors_from": [plain, patterns],
        "brightness": [2 * recipe.brightness],
        "weibulls": np.full(len(columns["layer 2"]) // 2, recipe.weibulls),
    }
    return {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()}


def discriminant(x, labels, group, ridge):
    """Fisher's axes and their origin. Labels are sorted.

    A second pass gives outlying views and classes less say.
    """
    deviation = x.std(axis=0)
    x = x / deviation
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.add.reduceat(x, sizes.cumsum() - sizes) / sizes[:, None]
    residuals = x - means[labels]
    strays, reaches = (residuals**2).sum(axis=1), np.ones(len(means))
    for _ in range(2):
        tamed = residuals / np.sqrt(0.5 + 0.5 * strays / strays.mean())[:, None]
        within = tamed.T @ tamed / len(tamed) + ridge * np.eye(x.shape[1])
        say = reaches**-group.robustness
        origin = np.average(means, axis=0, weights=np.sqrt(say))
        between = ((means - origin).T * say) @ (means - origin) / say.sum()
        ratios, axes = (a[..., ::-1][..., : group.axes] for a in scipy.linalg.eigh(between, within))
        axes = axes * np.sqrt(ratios / (1 + ratios) ** group.flatness)
        strays, reaches = (((y @ axes) ** 2).sum(axis=1) for y in (residuals, means - origin))
    return origin * deviation, axes / deviation[:, None] / np.sqrt(np.median(reaches))


def validation_views(tiles, photos, land, rng):
    """Retrieval tasks. EuroSAT is never fitted on, so its views have no source to hold out."""
    surfaces = tiles + [[shrunk(photo, 300)] for photo in photos]
    half_jpeg = Camera(**vars(STILL) | {"jpeg": 0.5})
    anywhere = Camera(turn=1, nudge=1, zoom=0.7, tilt=0.7, light=0.7, gray=1)
    nearer = Camera(turn=0, nudge=1, zoom=1, tilt=0.5, light=1, blur=0.4, gray=1)

    def each_tile(change):
        return ((change(tile), n, n) for n, surface in enumerate(tiles) for tile in surface)

    def five_views(side, camera, first=0):
        numbers = np.arange(first, len(surfaces)).repeat(5)
        return ((view(surfaces[n], side, camera, rng), n, n) for n in numbers)

    return {
        "USPTex": each_tile(lambda tile: tile),
        "half JPEG": each_tile(lambda tile: view([tile], 128, half_jpeg, rng)),
        "DTD crops": five_views(100, STILL, len(tiles)),
        "turned": five_views(160, anywhere),
        "zoomed": five_views(160, nearer),
        "EuroSAT": ((image, n, -1) for n, images in enumerate(land) for image in images),
    }


def validate(name, recipe, training, tasks):
    """Retrieval rates of held-out queries among all of a task's views, averaged over the folds."""
    rates = {task: [] for task in tasks}
    for fold in range(FOLDS):
        weights = fit(training[training.sources % FOLDS != fold].seen_by(name), recipe)
        method = methods.build(name, weights)
        for task, views in tasks.items():
            rows = color.Weighing(**weights).signatures(views.seen_by(name).fitted)
            held = np.where(views.sources < 0, np.arange(len(rows)), views.sources) % FOLDS == fold
            distances = method.distances(rows[held], rows)
            distances[np.arange(held.sum()), held.nonzero()[0]] = np.inf
            wanted = np.count_nonzero(views.labels == views.labels[0]) - 1
            nearest = np.argpartition(distances, wanted, axis=1)[:, :wanted]
            rates[task].append(100 * np.mean(views.labels[nearest] == views.labels[held, None]))
    return {task: np.mean(values) for task, values in rates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    rng = np.random.default_rng(SEED)
    tiles = load(options.data, "usptex-half")
    photos = [photo for folder in load(options.data, "dtd-sample") for photo in folder]
    training = Views.of(training_views(tiles, photos, rng))
    if options.validate:
        tasks = validation_views(tiles, photos, load(options.data, "eurosat-sample"), rng)
        tasks = {task: Views.of(views) for task, views in tasks.items()}
        for name, recipe in RECIPES.items():
            rates = validate(name, recipe, training, tasks)
            print(name, *(f"{task} {rate:.1f}" for task, rate in rates.items()), sep="  ")
        return
    for name, recipe in RECIPES.items():
        file = Path(color.__file__).with_name(f"{name}-{color.VERSION}.npz")
        np.savez_compressed(file, **fit(training.seen_by(name), recipe))
        print(f"{file.name}: {file.stat().st_size:,} bytes from {len(training.labels):,} views")


if __name__ == "__main__":
    main()
