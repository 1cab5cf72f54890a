"""Tiling one large file on every core, with commits along the way for a rerun to resume from."""

import time
from dataclasses import replace
from functools import partial

from grainseek.build import commits
from grainseek.build.extract import observe_plane
from grainseek.build.paths import on_disk
from grainseek.build.report import Report
from grainseek.build.walk import ImageFile
from grainseek.images import REVISION, open_plane
from grainseek.methods.base import Method
from grainseek.runtime.files import content_of
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import in_order
from grainseek.settings import Settings
from grainseek.tiling.tiles import Tiles, all_blank, blocks_of, describe_block, whole_of
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store
from grainseek_store.writer import Entry


def resumable(snapshot: Snapshot) -> Record | None:
    """The half-indexed file that can take more rows, which only the newest image can."""
    last = snapshot.live(max(0, snapshot.counts.rows - 1))
    record = snapshot.record(int(snapshot.places(last)[0, 0])) if len(last) else None
    begun = record and record.file and record.file.resume and record.revision == REVISION
    return record if begun else None


def add_large(
    store: Store,
    method: Method,
    settings: Settings,
    found: ImageFile,
    workers: int | None,
    progress: Progress,
    report: Report,
) -> None:
    with store.generation.snapshot() as snapshot:
        record = resumable(snapshot)
    path, earlier = on_disk(found.path), None
    if record and record.file and found == ImageFile.recorded(record.key, record.file):
        file = record.file
    else:
        record, file = None, found.facts(content_of(path))
    whole = [] if record else [whole_of(method, settings, path)]
    with open_plane(path, settings.reading, settings.level) as plane:
        blocks = blocks_of(method, settings, plane.width, plane.height, plane.written())
        done, since = file.resume, time.monotonic()
        waiting: list[Tiles] = []
        for part in in_order(partial(describe_block, method, plane), blocks[done:], workers):
            waiting.append(part)
            report.blank_tiles += part.blank
            done += 1
            if done == len(blocks) or time.monotonic() - since > commits.SECONDS:
                tiles, file = Tiles.join(waiting), replace(file, resume=done % len(blocks))
                waiting, since = [], time.monotonic()
                with store.write() as writer:
                    if record:
                        record = writer.extend(record, tiles.signatures, tiles.boxes, file)
                    elif len(tiles.boxes):
                        earlier = writer.earlier([found.path]).get(found.path)
                        tiles, meta = Tiles.join([*whole, tiles]), earlier.meta if earlier else {}
                        entry = Entry(found.path, len(tiles.boxes), meta, file, REVISION)
                        writer.add([entry], tiles.signatures, tiles.boxes)
                        record = writer.find(found.path)
            progress(f"Tiling {found.path[-40:]}", done, len(blocks))
        observe_plane(report, settings, found.path, plane)
    if record is None:
        raise all_blank(path)
    commits.count(report, earlier, file)
