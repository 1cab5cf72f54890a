"""Files that hold the same picture. Shortlists nominate pairs, and the pixels decide.

Signatures nominate copies of much the same working size. A copy shrunk further is another
texture to them, so a second shortlist, of sketches, nominates by light and dark.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
lazy from scipy.cluster.hierarchy import DisjointSet

from grainseek import images
from grainseek.analysis import copies
from grainseek.errors import ImageError
from grainseek.index import Index
from grainseek.metadata.conditions import Under, Where
from grainseek.query.request import Request
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import in_order
from grainseek.search.survey import Record

_NOMINEES = 3  # for each image, from each shortlist
_BATCH = 32  # images a job

Pair = tuple[int, int]


@dataclass(frozen=True)
class Copy:
    key: str
    width: int
    height: int
    bytes: int


@dataclass(frozen=True)
class Duplicates:
    groups: tuple[tuple[Copy, ...], ...]
    """The largest group first, and in each, the copy with the most pixels and then bytes."""
    unread: tuple[str, ...]
    """For each file that could not be compared, its name and the cause."""
    without_file: int
    """How many images were added under a key, and so have no pixels to compare."""


def duplicates(
    index: Index,
    *,
    under: Under | None = None,
    where: Where | None = None,
    progress: Progress = silent,
) -> Duplicates:
    """Group the indexed files that are copies of one picture, resized or recompressed or not."""
    survey, request = index.survey(), Request(under, where, k=_NOMINEES + 1, group_by="image")
    records, reading = survey.images(request.filter), survey.settings.reading
    files = [record for record in records if record.file]
    numbers = {record.first: number for number, record in enumerate(files)}
    sketches = np.zeros((len(files), copies.SKETCH, copies.SKETCH), np.float16)
    unread: dict[int, str] = {}

    def study(start: int) -> list[Pair]:
        some = files[start : start + _BATCH]
        for number, record in enumerate(some, start):
            try:
                sketches[number] = copies.sketch(record.key, reading)
            except ImageError as error:
                unread[number] = str(error)
        middles = survey.signatures(np.array([r.first + r.count // 2 for r in some]))
        return [
            (number, numbers[image])
            for number, (ids, _) in enumerate(survey.nearest(middles, request), start)
            for image in survey.places(ids)[:, 0].tolist()
            if image in numbers
        ]

    pairs: list[Pair] = []
    for done, some in enumerate(in_order(study, range(0, len(files), _BATCH)), 1):
        pairs += some
        progress("reading", min(done * _BATCH, len(files)), len(files))

    groups, tried = DisjointSet(range(len(files))), set[Pair]()

    def worth_reading(pair: Pair) -> bool:
        a, b = min(pair), max(pair)
        if a in unread or b in unread or (a, b) in tried or groups.connected(a, b):
            return False
        tried.add((a, b))
        return copies.may_be_copy(sketches[a], sketches[b])

    def confirm(pair: Pair) -> Pair | None:
        try:
            return pair if copies.is_copy(files[pair[0]].key, files[pair[1]].key, reading) else None
        except ImageError as error:  # changed meanwhile
            unread[pair[0] if str(error).startswith(files[pair[0]].key) else pair[1]] = str(error)
            return None

    # Many copies can fill each other's shortlists. So repeat with one copy of each group.
    heads = [number for number in range(len(files)) if number not in unread]
    while len(heads) > 1:
        pairs += [(heads[a], heads[b]) for a, b in copies.alike_pairs(sketches[heads], _NOMINEES)]
        for done, pair in enumerate(in_order(confirm, filter(worth_reading, pairs)), 1):
            progress("comparing", done, None)
            if pair:
                groups.merge(*pair)
        before, heads, pairs = heads, [n for n in heads if groups[n] == n], []
        if len(heads) == len(before):
            break

    found = [_described(files[n] for n in group) for group in groups.subsets() if len(group) > 1]
    found.sort(key=lambda group: (-len(group), group[0].key))
    return Duplicates(tuple(found), tuple(sorted(unread.values())), len(records) - len(files))


def _described(records: Iterable[Record]) -> tuple[Copy, ...]:
    group = (Copy(r.key, *images.size(r.key), r.file.size) for r in records if r.file)
    return tuple(sorted(group, key=lambda c: (-c.width * c.height, -c.bytes, c.key)))
