"""Whether an image departs from good ones, at a threshold that the good ones alone set."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from grainseek.analysis.grid import Grid
from grainseek.analysis.inspection.bank import Bank
from grainseek.analysis.inspection.lenses import Lens, lens_for
from grainseek.analysis.inspection.parts import (
    Batch,
    Part,
    Parts,
    Skipped,
    batch_of,
    part_of,
    warned,
)
from grainseek.analysis.inspection.traits import Tiling
from grainseek.errors import ImageError, UsageError
from grainseek.images import Box, ImageInput, size
from grainseek.query import checks
from grainseek.runtime.arrays import Doubles, Floats, Ids
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.stopping import checkpoint
from grainseek.runtime.threads import in_order

FALSE_ALARMS = 0.05
FEWEST = 3  # good images
BANK = 4096  # good tiles of each size; for large images, up to four times as many
_WORST = 4  # tiles whose mean stands for an image, since a point lies in four
_LEADING = 2  # tile sizes that count for an image: those at which it is strangest
_LEAST_SPREAD = 0.02  # of the logs of the good images' strangeness


@dataclass(frozen=True)
class Place:
    key: str
    box: Box | None


@dataclass(frozen=True)
class Finding:
    key: str
    distance: float
    """How far its worst tiles lie from good ones. A typical good image has 1."""
    box: Box | None
    """The worst tile. None only for an index that holds neither pixels nor tiles."""
    flagged: bool
    """Whether `distance` is over `threshold`."""
    threshold: float
    nearest: Place
    """The good tile that is most like the worst one."""


class _Seen(NamedTuple):
    """An image's tiles of one size, beside the good ones."""

    strangeness: Floats
    nearest: Ids
    boxes: Ids


class Inspector:
    """What good parts look like, from an index, a folder or a list of images.

    Making one reads each image twice. Then any number of threads may `check` images with it.
    """

    def __init__(
        self,
        good: Parts | Batch,
        *,
        progress: Progress = silent,
        skipped: Skipped = warned,
        lens: Lens | None = None,
    ) -> None:
        batch = batch_of("good", good, skipped)
        self.lens = lens or lens_for(batch)

        def sample(part: Part) -> tuple[int, Part, list[Tiling]]:
            tilings = self.lens.tilings(part)
            digest = xxh3_64_intdigest(tilings[0].points.tobytes())
            return digest, part, [_sampled(one, len(batch.parts), digest) for one in tilings]

        samples: dict[int, tuple[Part, list[Tiling]]] = {}
        for digest, part, tilings in each(sample, batch.parts, "reading good", progress, skipped):
            samples.setdefault(digest, (part, tilings))  # a copy would vouch for its original
        if len(samples) < FEWEST:
            raise UsageError(
                f"{batch.name}: holds {len(samples)} different good images. Give at least "
                f"{FEWEST}, and a few dozen if you can."
            )
        self.good = [part for part, _ in samples.values()]
        by_size = zip(*(tilings for _, tilings in samples.values()), strict=True)
        self._banks = [self._bank(tilings) for tilings in by_size]

        numbers = {part: number for number, part in enumerate(self.good)}

        def left_out(part: Part) -> Doubles:
            return _logs(self._look(part, without=numbers[part]))

        logs = np.array([*each(left_out, self.good, "setting the threshold", progress, skipped)])
        self._usual = np.median(logs, axis=0)
        spreads = logs.std(axis=0) + _LEAST_SPREAD
        self._gains = spreads.mean() / spreads
        self.distances = np.sort([self._distance(one) for one in logs])
        """Of each good image from the others."""

    def _bank(self, tilings: Sequence[Tiling]) -> Bank:
        owners = np.repeat(np.arange(len(tilings)), [len(one.points) for one in tilings])
        points = np.concatenate([one.points for one in tilings])
        return Bank(points, owners, np.concatenate([t.boxes for t in tilings]), self.lens.groups)

    def threshold(self, false_alarms: float = FALSE_ALARMS) -> float:
        """The distance that this share of unseen good images is expected to pass, at most.

        An unseen good image is as likely to take any rank among the n known ones, so it passes the
        r-th greatest with a chance of r / (n + 1). A lower rate than 1 / (n + 1) can only be
        estimated, here from a power law that is fitted to the worst fifth.
        """
        rate, known = checked_rate(false_alarms), self.distances
        if rank := math.floor(rate * (len(known) + 1) + 1e-9):
            return float(known[-min(rank, len(known))])
        tail = np.log(known[-max(3, len(known) // 5) :])
        reach = np.mean(tail[1:] - tail[0]) * -math.log(rate * (len(known) + 1))
        return float(known[-1] * math.exp(min(reach, 50)))

    def check(self, image: ImageInput, false_alarms: float = FALSE_ALARMS) -> Finding:
        """Inspect a path, bytes, a PIL image or an array."""
        return self.finding(part_of(image, "image"), self.threshold(false_alarms))

    def finding(self, part: Part, threshold: float) -> Finding:
        seen = self._look(part)
        distance = self._distance(logs := _logs(seen))
        leading = int(np.argmax((logs - self._usual) * self._gains))
        (strangeness, nearest, boxes), bank = seen[leading], self._banks[leading]
        worst = int(strangeness.argmax())
        like = Place(self.good[bank.owners[nearest[worst]]].key, _box(bank.boxes[nearest[worst]]))
        return Finding(
            part.key, distance, _box(boxes[worst]), distance > threshold, threshold, like
        )

    def field(self, image: ImageInput, side: int = 1024) -> Floats:
        """At each pixel, the distance of the tiles there, for at most `side` pixels a side."""
        fields, whole = [], size(image)
        looks = zip(self._look(part_of(image, "image")), self._usual, self._gains, strict=True)
        for (strangeness, _, boxes), usual, gain in looks:
            boxes = boxes if boxes.any() else np.array([[0, 0, *whole]])
            grid = Grid.around(boxes, whole, int(boxes[0, 2:].max()) / 2)
            distances = ((strangeness / np.exp(usual)) ** gain).astype(np.float32)
            fields.append(grid.field(grid.table(boxes, distances, blank=0), side))
        return np.asarray(np.max(fields, axis=0))

    def _look(self, part: Part, without: int = -1) -> list[_Seen]:
        seen = []
        for tiling, bank in zip(self.lens.tilings(part), self._banks, strict=True):
            checkpoint()
            seen.append(_Seen(*bank.strangeness(tiling.points, without), tiling.boxes))
        return seen

    def _distance(self, logs: Doubles) -> float:
        """Each tile size is first brought to one center and one spread over the good images."""
        return math.exp(np.sort((logs - self._usual) * self._gains)[-_LEADING:].mean())


def checked_rate(false_alarms: float) -> float:
    if not 0 < (rate := checks.number(1)("false_alarms", false_alarms)) < 1:
        raise UsageError(f"false_alarms {rate:g}: give a share between 0 and 1, such as 0.05")
    return rate


def each[T](
    work: Callable[[Part], T], parts: list[Part], task: str, progress: Progress, skipped: Skipped
) -> Iterator[T]:
    """`work` on every core, for all the parts that can be read."""

    def attempt(part: Part) -> T | ImageError:
        try:
            return work(part)
        except ImageError as error:
            return error

    for done, result in enumerate(in_order(attempt, parts), 1):
        progress(task, done, len(parts))
        if isinstance(result, ImageError):
            skipped(result)
        else:
            yield result


def _sampled(tiling: Tiling, images: int, seed: int) -> Tiling:
    """One image's share of the bank. It does not depend on the order of the images."""
    count = len(tiling.points)
    share = -(-min(max(BANK, 4 * count), 4 * BANK) // images)
    chosen = np.random.default_rng(seed).permutation(count)[:share]
    return Tiling(tiling.points[chosen], tiling.boxes[chosen])


def _logs(seen: Sequence[_Seen]) -> Doubles:
    return np.log([float(np.sort(one.strangeness)[-_WORST:].mean()) + 1e-4 for one in seen])


def _box(numbers: Ids) -> Box | None:
    x, y, width, height = numbers.tolist()
    return (x, y, width, height) if width else None
