"""Files that hold the same picture. Shortlists nominate pairs, and the pixels decide.

Signatures nominate copies of much the same working size. A copy shrunk further is another
texture to them, so a second shortlist, of sketches, nominates by light and dark.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
lazy from scipy.cluster.hierarchy import DisjointSet

from grainseek import images
from grainseek.analysis import copies, sketches
from grainseek.analysis.given import opened
from grainseek.errors import ImageError
from grainseek.index import Index, PathLike
from grainseek.metadata.conditions import Under, Where
from grainseek.query.request import Request
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import in_order
from grainseek.search.survey import Record, Survey

_NOMINEES = 3  # for each image, from each shortlist
_BATCH = 32  # images a job

type Pair = tuple[int, int]


@dataclass(frozen=True)
class Copy:
    key: str
    width: int
    height: int
    bytes: int


@dataclass(frozen=True)
class Duplicates:
    groups: tuple[tuple[Copy, ...], ...]
    """The largest group first. In each, the file to keep, and then copies of that very file."""
    unread: tuple[str, ...]
    """For each file that could not be compared, its name and the cause."""
    without_file: int
    """How many images were added under a key, and so have no pixels to compare."""


def duplicates(
    index: Index | PathLike,
    *,
    under: Under | None = None,
    where: Where | None = None,
    progress: Progress = silent,
) -> Duplicates:
    """Group the indexed files that are copies of one picture, resized or recompressed or not."""
    request = Request(under, where, k=_NOMINEES + 1, group_by="image")
    with opened(index, progress) as collection:
        survey = collection.survey()
        records = survey.images(request.filter)
        indexed = [record for record in records if record.file]
        files = _Files(_once_each(indexed))
        pairs = files.study(survey, request, progress)
    clusters = files.clusters(pairs, progress)
    groups = [group for some in in_order(files.groups, clusters) for group in some]
    groups.sort(key=lambda group: (-len(group), group[0].key))
    unread = tuple(sorted(files.unread.values()))
    return Duplicates(tuple(groups), unread, len(records) - len(indexed))


def _once_each(records: Iterable[Record]) -> list[Record]:
    """A link and its target are one file. It goes by the name that is no symbolic link."""
    names = defaultdict[object, list[Record]](list)
    for record in records:
        try:
            found = os.stat(record.key)
            names[(found.st_dev, found.st_ino) if found.st_ino else record.key].append(record)
        except OSError:  # reading it will give the cause
            names[record.key].append(record)
    return [
        min(same, key=lambda r: (os.path.realpath(r.key) != r.key, os.path.islink(r.key), r.key))
        if len(same) > 1
        else same[0]
        for same in names.values()
    ]


class _Files:
    """What is known of some files so far. Each goes by its place in the list."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records
        self.sketches = np.zeros((len(records), sketches.SIDE, sketches.SIDE), np.float16)
        self.tones = np.zeros((len(records), 3), np.float16)
        self.unread: dict[int, str] = {}
        self.incomplete: set[int] = set()
        self.copies_of = defaultdict[int, set[int]](set)

    def study(self, survey: Survey, request: Request, progress: Progress) -> list[Pair]:
        """Sketch each file. Returns the pairs that have the same bytes or near signatures."""
        numbers = {record.first: number for number, record in enumerate(self.records)}

        def study(start: int) -> list[Pair]:
            some = self.records[start : start + _BATCH]
            for number, record in enumerate(some, start):
                try:
                    gray, tone, complete = sketches.sketch(record.key)
                    self.sketches[number], self.tones[number] = gray, tone
                    self.incomplete.update(() if complete else [number])
                except ImageError as error:
                    self.unread[number] = str(error)
            middles = survey.signatures(np.array([r.first + r.count // 2 for r in some]))
            return [
                (number, numbers[image])
                for number, (ids, _) in enumerate(survey.nearest(middles, request), start)
                for image in survey.places(ids)[:, 0].tolist()
                if image in numbers
            ]

        near: list[Pair] = []
        for done, some in enumerate(in_order(study, range(0, len(numbers), _BATCH)), 1):
            near += some
            progress("reading", min(done * _BATCH, len(numbers)), len(numbers))
        firsts: dict[int, int] = {}
        same = [
            (first, number)
            for number, record in enumerate(self.records)
            if record.file and number not in self.unread
            if (first := firsts.setdefault(record.file.content, number)) != number
        ]
        return same + near

    def clusters(self, pairs: list[Pair], progress: Progress) -> list[set[int]]:
        """The files that chains of copies connect."""
        joined, tried = DisjointSet(range(len(self.records))), set[Pair]()

        def worth_reading(pair: Pair) -> bool:
            a, b = min(pair), max(pair)
            if a in self.unread or b in self.unread or (a, b) in tried or joined.connected(a, b):
                return False
            tried.add((a, b))
            if a in self.incomplete or b in self.incomplete:
                return True
            differ = sketches.tones_differ(self.tones[a], self.tones[b])
            return not differ and sketches.may_be_copy(self.sketches[a], self.sketches[b])

        # Many copies can fill each other's shortlists. So repeat with one copy of each cluster.
        heads = [number for number in range(len(self.records)) if number not in self.unread]
        while len(heads) > 1:
            alike = sketches.alike_pairs(self.sketches[heads], _NOMINEES)
            pairs += [(heads[a], heads[b]) for a, b in alike]
            verdicts = in_order(lambda p: (*p, self.is_copy(*p)), filter(worth_reading, pairs))
            for done, (a, b, is_copy) in enumerate(verdicts, 1):
                progress("comparing", done, None)
                if is_copy:
                    joined.merge(a, b)
                    self.copies_of[a].add(b)
                    self.copies_of[b].add(a)
            before, heads, pairs = heads, [n for n in heads if joined[n] == n], []
            if len(heads) == len(before):
                break
        return [cluster for cluster in joined.subsets() if len(cluster) > 1]

    def is_copy(self, a: int, b: int) -> bool:
        first, second = self.records[a].key, self.records[b].key
        try:
            return b in self.copies_of.get(a, ()) or copies.is_copy(first, second)
        except ImageError as error:  # changed meanwhile
            self.unread[a if str(error).startswith(first) else b] = str(error)
            return False

    def groups(self, cluster: set[int]) -> list[tuple[Copy, ...]]:
        """Two different pages can share a thumbnail, so each copy must be one of the kept file."""
        left = dict(self._ranked(cluster))
        order, groups = {number: place for place, number in enumerate(left)}, []
        for kept in filter(left.__contains__, order):
            group, seen = [kept], {kept}
            for member in group:  # which grows meanwhile
                others = [n for n in self.copies_of[member] if n in left and n not in seen]
                seen.update(others)
                group += [other for other in others if self.is_copy(kept, other)]
            groups.append(tuple(map(left.pop, sorted(group, key=order.__getitem__))))
        return [group for group in groups if len(group) > 1]

    def _ranked(self, numbers: Iterable[int]) -> Iterator[tuple[int, Copy]]:
        """The best to keep first. A symbolic link holds nothing."""
        found = []
        for number in sorted(numbers, key=lambda number: self.records[number].key):
            record = self.records[number]
            try:
                facts = images.facts(record.key)
            except ImageError as error:
                self.unread[number] = str(error)
                continue
            copy = Copy(record.key, *facts.size, record.file.size if record.file else 0)
            sound = not os.path.islink(record.key), number not in self.incomplete
            found.append(((sound, copies.worth(facts), copy.bytes), number, copy))
        found.sort(key=lambda entry: entry[0], reverse=True)
        return ((number, copy) for _, number, copy in found)
