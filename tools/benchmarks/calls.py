"""The calls that change or read a whole index, and the HTTP routes, each beside its floor.

    python -m tools.benchmarks calls DATA SCRATCH [changes] [routes]

Run it on an idle machine, with SCRATCH on the kind of disk that an index would use.
"""

import io
import os
import shutil
import sys
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from urllib.parse import quote

import lmdb
from PIL import Image

import grainseek
from grainseek import Index
from grainseek.analysis import corpus
from grainseek.images import read
from tools.benchmarks.service import server
from tools.benchmarks.timing import race, show


def fresh(path):
    shutil.rmtree(path, ignore_errors=True)
    return path


def changes(data, scratch):
    method, photos = grainseek.method(), sorted(data.glob("dtd-sample/*/*"))
    real = corpus.extract(method, [*map(read, photos)], 4000, [0])
    bare = lmdb.open(str(fresh(scratch / "bare")))

    def commit():
        with bare.begin(write=True) as txn:
            txn.put(b"key", real[0].tobytes())

    for size in (1000, 100_000):
        rows, keys = corpus.synthesize(real, size, [0]), [f"key-{n}" for n in range(size)]

        def fill(rows=rows, keys=keys):
            index = Index.create(fresh(scratch / "changed"))
            index.add_signatures(keys, rows)
            return index

        def write(rows=rows):
            with (scratch / "plain").open("wb") as file:
                file.write(rows)
                os.fsync(file.fileno())

        def time(what, ours, floor, against, rounds, size=size):
            show(f"{size:,} rows, {what}", *race({0: ours, 1: floor}, rounds).values(), against)

        whole = partial(time, floor=write, against="writing its signatures to a file", rounds=2)
        whole("add_signatures, all", fill)
        index, numbers, removed = fill(), count(), iter(keys)
        whole("publish", lambda index=index: index.publish(fresh(scratch / "copy")))
        whole("merge", lambda: Index.create(fresh(scratch / "merged")).merge(scratch / "changed"))
        whole("compact", index.compact)
        for call in (index.check, index.export, index.keys):
            time(call.__name__, call, (scratch / "plain").read_bytes, "reading that file", 2)

        def add(index=index, numbers=numbers):
            index.add(f"new-{next(numbers)}", photos[0])

        def described():
            method.signatures(photos[:1])
            commit()

        time("add", add, described, "its signature and a bare commit", 20)
        small = partial(time, floor=commit, against="a bare LMDB commit", rounds=20)
        small("add_signatures, one", partial(index.add_signatures, ["one"], rows[:1]))
        small("set_meta", lambda index=index, n=numbers: index.set_meta("one", {"n": next(n)}))
        small("remove", lambda index=index, removed=removed: index.remove(next(removed)))


def routes(data, scratch):
    with Index.create(fresh(scratch / "served")) as index:
        index.sync(data / "dtd-sample")
    index, sample = Index.open(scratch / "served"), next(data.glob("vistex40/*/*")).read_bytes()
    key, unseen, added = index.keys()[0], iter(index.keys()), count()
    photo = Path(key).read_bytes()

    def shrink(side):
        image = Image.open(io.BytesIO(photo))
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        image.save(io.BytesIO(), "JPEG", quality=90)

    with server(index.path, "--writable") as (_, port, _):
        connection = HTTPConnection("127.0.0.1", port)

        def ask(verb, path, body=None):
            connection.request(verb, path() if callable(path) else path, body)
            with connection.getresponse() as response:
                assert response.status < 300, response.read()
                response.read()

        own, local = Index.open(index.path, writable=True), count()
        heat = partial(grainseek.heatmap, sample, key, workers=1)
        cases = {
            "GET /health": ("/health", None, index.__len__),
            "GET /metrics": ("/metrics", None, index.__len__),
            "GET /": ("/", None, index.__len__),
            "GET /api/info": ("/api/info", None, index.info),
            "GET /api/images": ("/api/images?limit=200", None, index.keys),
            "GET /api/search": (
                f"/api/search?key={quote(key)}",
                None,
                partial(index.search_key, key),
            ),
            "POST /api/search": ("/api/search", photo, partial(index.search, photo)),
            "GET /api/thumbnail": (
                lambda: f"/api/thumbnail?key={quote(next(unseen))}&side=256",
                None,
                partial(shrink, 256),
            ),
            "POST /api/preview": ("/api/preview", photo, partial(shrink, 1024)),
            "POST /api/heatmap": (f"/api/heatmap?image={quote(key)}", sample, heat),
            "PUT /api/images": (
                lambda: f"/api/images?key=new-{next(added)}",
                photo,
                lambda: own.add(f"own-{next(local)}", photo),
            ),
            "DELETE /api/images": (
                lambda n=count(): f"/api/images?key=new-{next(n)}",  # noqa: B008
                None,
                lambda n=count(): own.remove(f"own-{next(n)}"),  # noqa: B008
            ),
        }
        for name, (path, body, direct) in cases.items():
            ours, floor = race(
                {0: partial(ask, name.split()[0], path, body), 1: direct}, 10
            ).values()
            show(name, ours, floor, f"the work in Python, and {1e3 * (ours - floor):+.2f} ms")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (changes, routes)}
    Path(sys.argv[2]).mkdir(exist_ok=True)
    for name in sys.argv[3:] or steps:
        steps[name](Path(sys.argv[1]), Path(sys.argv[2]))
