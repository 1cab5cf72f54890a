"""Random file handling, against a model of which picture owns which metadata.

The model follows each file by what was done to it, which a sync never sees. Some sequences leave
no evidence, such as a file that is both moved and edited between two syncs. The model then knows
only that no label may be lost, doubled, or put on a picture that had no part in them.
Set GRAINSEEK_SEEDS for a longer run.
"""

import io
import os
import random
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import grainseek
from collection import texture
from grainseek import Index

ROOTS = ["north", "süd"]
NAMES = ["a.bmp", "b.bmp", "é.bmp", "sub/a.bmp", "sub/c.bmp", "deep/er/a.bmp", os.fsdecode(b"\xe9")]
SEEDS = range(int(os.environ.get("GRAINSEEK_SEEDS", 10)))
STEPS = 60


@cache
def bytes_of(content):
    Image.fromarray(texture(content, (32, 32))).save(data := io.BytesIO(), "BMP")
    return data.getvalue()


@cache
def signature_of(content):
    return grainseek.method("nwst").signatures([bytes_of(content)])[0]


@dataclass(eq=False)
class File:
    content: int
    family: int
    """Shared with its copies and links."""
    label: int | None = None
    linked: bool = False
    left: Path | None = None


@dataclass
class Round:
    """What has happened since the last full sync."""

    families: set = field(default_factory=set)
    paths: dict = field(default_factory=dict)  # the family that was last there
    unsure: set = field(default_factory=set)


class Desk:
    def __init__(self, folder, seed, abroad):
        self.folder, self.random, self.abroad = folder, random.Random(seed), abroad
        self.numbers, self.round = count(), Round()
        self.files, self.away, self.deleted = {}, {}, []
        self.labels = set()
        self.roots = [folder / root for root in ROOTS]
        for root in [*self.roots, folder / "away"]:
            root.mkdir()
        for root in self.roots:  # or it would look like an unplugged drive
            (root / "stays.bmp").write_bytes(bytes_of(999))
        self.index = Index.create(folder / "idx", "nwst")
        self.index.sync(self.roots)
        for _ in range(5):
            self.create()
        self.sync()

    # Choosing

    def some(self, linked=True):
        paths = [path for path, file in self.files.items() if linked or not file.linked]
        return self.random.choice(paths)

    def free(self):
        paths = [root / name for root in self.roots for name in NAMES]
        path = self.random.choice([path for path in paths if path not in self.files])
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def touch(self, file, *paths, harmless=False):
        """Twice in a round, to one family or at one path, may be past telling."""
        now = self.round
        if file.family in now.families and not harmless:
            now.unsure.add(file.family)
        now.families.add(file.family)
        for path in paths:
            if now.paths.setdefault(path, file.family) != file.family:
                now.unsure |= {file.family, now.paths[path]}

    def write(self, path, content, mtime=10**9):
        """All files have one size and most one time, as when they come from an archive."""
        path.write_bytes(bytes_of(content))
        os.utime(path, (mtime, mtime))

    def missing(self, file):
        """The files that left, for which this one could be taken."""
        return [one for one in [*self.away.values(), *self.deleted] if one.content == file.content]

    def moved(self, file, old, new):
        self.files[new] = file
        self.touch(file, old, new)
        self.doubt_at(new, file)

    def doubt_at(self, path, file):
        if any(one.left == path for one in self.missing(file)):
            self.round.unsure.add(file.family)

    # What people do

    def create(self):
        path, number = self.free(), next(self.numbers)
        self.write(path, number)
        self.files[path] = File(number, number)
        self.touch(self.files[path], path)

    def copy(self, source=None, how=shutil.copy2):
        source, path = source or self.some(), self.free()
        how(source, path)
        original = self.files[source]
        self.files[path] = File(original.content, original.family)
        self.touch(original, path)
        if self.missing(original):
            self.round.unsure.add(original.family)
        return path

    def link(self):
        path = self.copy(source := self.some(), os.link)
        self.files[source].linked = self.files[path].linked = True

    def edit(self, path=None, harmless=False):
        file = self.files[path := path or self.some()]
        file.content = next(self.numbers)
        in_place = self.random.random() < 0.5 and not file.linked
        self.write(draft := path if in_place else self.folder / "draft", file.content, file.content)
        draft.replace(path)
        self.touch(file, path, harmless=harmless)

    def keep_the_original_and_edit(self):
        self.copy(path := self.some())
        self.edit(path, harmless=True)

    def move(self):
        old, new = self.some(), self.free()
        self.random.choice([os.rename, across_drives])(old, new)
        self.moved(self.files.pop(old), old, new)

    def move_and_reuse_the_name(self):
        old, new, number = self.some(), self.free(), next(self.numbers)
        old.rename(new)
        self.moved(self.files[old], old, new)
        self.write(old, number)
        self.files[old] = File(number, self.files[new].family)

    def swap(self):
        one, other = self.random.sample(sorted(self.files), 2)
        one.rename(self.folder / "draft")
        other.rename(one)
        (self.folder / "draft").rename(other)
        for path, new in ((one, other), (other, one)):
            self.touch(self.files[path], path)
            self.doubt_at(new, self.files[path])
        self.files[one], self.files[other] = self.files[other], self.files[one]

    def take_away(self):
        path, place = self.some(), self.folder / "away" / str(next(self.numbers))
        self.random.choice([os.rename, across_drives])(path, place)
        self.away[place] = self.files.pop(path)
        self.touch(self.away[place], path)
        self.away[place].left = path

    def bring_back(self):
        place, path = self.random.choice(sorted(self.away)), self.free()
        place.rename(path)
        file = self.files[path] = self.away.pop(place)
        self.touch(file, path)
        if self.missing(file):
            self.round.unsure.add(file.family)

    def delete(self):
        (path := self.some()).unlink()
        self.deleted.append(self.files.pop(path))
        self.touch(self.deleted[-1], path)
        self.deleted[-1].left = path

    def move_a_folder(self):
        old, new = (root / "sub" for root in self.random.sample(self.roots, 2))
        if old.exists() and not any(path.parent == new for path in self.files):
            old.replace(new)
            for path in [path for path in self.files if path.parent == old]:
                self.moved(self.files.pop(path), path, new / path.name)

    def move_a_root_and_leave_a_link(self):
        self.sync()
        old = self.roots.pop(self.random.randrange(2))
        self.roots.append(new := old.rename(self.folder / f"big-{next(self.numbers)}"))
        old.symlink_to(new)
        for path in [path for path in self.files if path.is_relative_to(old)]:
            self.files[new / path.relative_to(old)] = self.files.pop(path)
        self.sync()

    # What they ask of the index

    def sync_a_part(self):
        root = self.random.choice(self.roots)
        self.index.sync(root)
        there = {key for key in sorted(self.index.keys()) if key.startswith(f"{root}/")}
        assert there == {str(p) for p in [*self.files, root / "stays.bmp"] if root in p.parents}

    def sync_and_be_stopped(self):
        """Between two commits, which is all that a kill can do."""
        store, commits = self.index.store, count(self.random.randrange(4), -1)

        def write():
            if next(commits) <= 0:
                raise KeyboardInterrupt
            return type(store).write(store)

        store.write = write
        with suppress(KeyboardInterrupt):
            self.index.sync()
        del store.write

    def compact(self):
        self.index.compact()

    def go_on_with_a_merged_copy(self):
        copy = Index.create(self.folder / f"idx-{next(self.numbers)}", "nwst")
        copy.merge(self.index.path)
        self.index = copy

    def sync_in_another_locale(self):
        self.sync(lambda: self.abroad(self.index.path))

    def sync(self, how=None):
        (how or self.index.sync)()
        rows = self.index.export()
        found = {key: row for key, *row in zip(*rows[:3], strict=True) if "stays.bmp" not in key}
        assert found.keys() == {*map(str, self.files)}
        everyone = [*self.files.values(), *self.away.values(), *self.deleted]
        in_doubt = {file.label for file in everyone if file.family in self.round.unsure}
        for path, file in self.files.items():
            signature, meta = found[str(path)]
            assert np.array_equal(signature, signature_of(file.content)), path
            allowed = {None, *in_doubt} if file.family in self.round.unsure else {file.label}
            assert meta.get("label") in allowed, path
        shown = [meta["label"] for _, meta in found.values() if meta]
        with self.index.store.generation.snapshot() as snapshot:
            shelved = [record for record in snapshot.shelf() if record.meta]
        assert len(shown) == len({*shown})
        assert {*shown} | {label for r in shelved for label in r.meta.values()} >= self.labels
        self.settle(found, shelved)

    def settle(self, found, shelved):
        """Forget what was left in doubt, and describe most of the files that are new."""
        unsure, self.round = self.round.unsure, Round()
        expected = {f.label for f in [*self.away.values(), *self.deleted] if f.family not in unsure}
        doubtful = [record for record in shelved if record.meta["label"] not in expected]
        with self.index.store.generation.snapshot() as snapshot, self.index.store.write() as writer:
            for one in snapshot.shelved():
                if one.record in doubtful:
                    writer.forget(one)
                    self.labels.discard(one.record.meta["label"])
        for file in [*self.away.values(), *self.deleted]:
            file.label = None if file.family in unsure else file.label
        for path, file in self.files.items():
            file.label = found[str(path)][1].get("label")
            if file.label is None and self.random.random() < 0.7:
                file.label = next(self.numbers)
                self.labels.add(file.label)
                self.index.set_meta(str(path), {"label": file.label})

    def step(self):
        actions = {self.sync: 8, self.sync_a_part: 3, self.sync_in_another_locale: 1}
        actions |= {
            self.sync_and_be_stopped: 2,
            self.compact: 0.5,
            self.go_on_with_a_merged_copy: 0.3,
        }
        actions |= {self.move_a_folder: 1, self.move_a_root_and_leave_a_link: 0.3}
        some, room = len(self.files) > 1, len(self.files) < 2 * len(NAMES) - 1
        if some:
            actions |= dict.fromkeys([self.edit, self.swap, self.take_away, self.delete], 1)
        if room:
            actions |= {self.create: 1, self.bring_back: 2 * bool(self.away)}
        if some and room:
            actions |= dict.fromkeys([self.copy, self.link, self.move], 1)
            actions |= {self.keep_the_original_and_edit: 1, self.move_and_reuse_the_name: 1}
        (action,) = self.random.choices([*actions], [*actions.values()])
        before = self.state()
        action()
        after = self.state()
        print(action.__name__, before - after, after - before)

    def state(self):
        files = self.files.items()
        return {(str(path.relative_to(self.folder)), f.content, f.label) for path, f in files}


def across_drives(old, new):
    shutil.copy2(old, new)
    old.unlink()


@pytest.fixture(scope="module")
def abroad():
    """Syncs an index in a process whose file names are not UTF-8."""
    program = """
import sys, grainseek
assert sys.getfilesystemencoding() == "ascii"
for line in sys.stdin:
    with grainseek.Index.open(line.strip(), writable=True) as index:
        print(len(index.sync().skipped), flush=True)
"""
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], env=env, **pipes) as child:

        def sync(path):
            print(path, file=child.stdin, flush=True)
            assert child.stdout.readline() == "0\n"

        yield sync


@pytest.mark.parametrize("seed", SEEDS)
def test_metadata_stays_with_its_picture(tmp_path, abroad, seed):
    desk = Desk(tmp_path, seed, abroad)
    for _ in range(STEPS):
        desk.step()
    desk.sync()
    desk.index.check()
