"""The folders that an index follows, and the part of them that one sync covers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from grainseek.build.paths import checked_path, is_folder, is_within, key_of, on_disk, real
from grainseek.errors import GrainseekError, UsageError
from grainseek_store.layout import is_index
from grainseek_store.store import Store

type Folders = Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Scope:
    walked: list[str]
    elsewhere: list[str]
    """The followed folders that this sync leaves alone."""
    former: list[str]
    """Followed folders that have become links. Where they lead is walked, and followed from now."""

    @classmethod
    def of(cls, folders: Folders, known: Sequence[str]) -> Scope:
        now = {root: real(root) if is_folder(root) else root for root in known}
        former = [root for root in known if now[root] != root]
        given = {*(roots_of(folders, known) or now.values()), *(now[root] for root in former)}
        walked = given | {root for root in now.values() if is_within(root, *given)}
        return cls(sorted(walked), sorted({*now.values()} - walked), former)

    @property
    def followed(self) -> list[str]:
        return [*self.walked, *self.elsewhere]

    @property
    def covered(self) -> list[str]:
        """An indexed file in one of these is met by the walk, or is not there."""
        return [*self.walked, *self.former]


def roots_of(folders: Folders, known: Sequence[str] = ()) -> list[str]:
    """The real paths of folders to sync. One that is not there must be part of a `known` one."""
    roots = []
    for given in folders:
        if os.path.isfile(name := checked_path("folder", given)):
            raise UsageError(f"{name}: a file, not a folder. Give the folder that holds it.")
        if is_index(name):
            raise UsageError(f"{name}: an index, not a folder of images. The index comes first.")
        roots.append(root := real(key_of(name)))
        related = is_within(root, *known) or any(is_within(other, root) for other in known)
        if not related and not os.path.isdir(on_disk(root)):
            raise GrainseekError(f"{name}: no such folder. Check the path, or mount its drive.")
    return roots


def follow(store: Store, scope: Scope) -> None:
    """Take up the scope's folders, and let go of those that are gone and left nothing behind."""
    with store.generation.snapshot() as snapshot:
        known = {*snapshot.roots()}
        roots = {*filter(is_folder, scope.followed)}
        for root in known - roots:
            shelf = () if root in scope.former else snapshot.shelf()
            if len(snapshot.files_under(root)) or any(is_within(r.key, root) for r in shelf):
                roots.add(root)
    if roots != known:
        with store.write() as writer:
            writer.set_roots(sorted(roots))
