"""Build a small index that every later release must open and answer in the same way.

python tools/make_format_fixture.py METHOD

It goes to tests/store/formats/, where the tests find it. Make one when a format or a method's
version is new; never make one again.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from dataclasses import asdict, replace
from pathlib import Path

from grainseek import Index
from grainseek_store.store import FORMAT

ROOT = Path(__file__).parents[1]
FOLDER = "/collection"  # where the fixture's files once lay
SEARCHES = [
    {"k": 5},
    {"k": 4, "group_by": "none"},
    {"where": "finish=honed"},
    {"where": "width>2"},
    {"under": f"{FOLDER}/grass"},
]


def build(method, work):
    for kind in ("brick", "grass", "gravel"):
        (work / "images" / kind).mkdir(parents=True)
        for path in sorted((ROOT / "examples/textures" / kind).iterdir())[:2]:
            shutil.copy(path, work / "images" / kind)
    with Index.create(work / "draft", method, tile=128, stride=32) as index:
        index.sync(work / "images")
        with index.store.generation.snapshot() as snapshot, index.store.write() as writer:
            for record in snapshot.records():
                writer.update(
                    record, replace(record, key=record.key.replace(str(work / "images"), FOLDER))
                )
            writer.set_roots([FOLDER])
            for name, _ in snapshot.notes():
                writer.drop_note(name)
        index.compact()  # which leaves no trace of the paths above
        keys = index.keys()
        index.set_meta(keys[0], {"finish": "honed", "width": 2.5, "tags": ["é", 7]})
        index.add("sku-17", work / "images/grass" / Path(keys[2]).name, {"finish": "honed"})
        index.remove(keys[1])
        index.publish(work / "index", writable=True)


def main(method):
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        build(method, work)
        with Index.open(work / "index") as index:
            sample = ROOT / "examples/sample.png"
            searches = [[s, [asdict(hit) for hit in index.search(sample, **s)]] for s in SEARCHES]
            expected = {"keys": index.keys(), "searches": searches}
            name = f"format-{FORMAT}-{method}-{index.method.version}.zip"
        (folder := ROOT / "tests/store/formats").mkdir(exist_ok=True)
        with zipfile.ZipFile(folder / name, "x", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("expected.json", json.dumps(expected, indent=1))
            archive.write(sample, "sample.png")
            for file in ("index/GRAINSEEK", "index/generation-1/data.mdb"):
                archive.write(work / file, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
