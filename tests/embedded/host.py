"""A program that embeds Grainseek. Run as `host.py CHECK INDEX`; it is silent if all is well."""

import gc
import io
import logging
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings

import numpy as np
from PIL import Image, ImageFile

from grainseek import GrainseekError, Index, duplicates, outliers


def encoded(image, form):
    out = io.BytesIO()
    image.save(out, form)
    return out.getvalue()


def inputs():
    """One of each kind that takes its own path through the code."""
    rng = np.random.default_rng(1)
    color = rng.integers(256, size=(90, 100, 3), dtype=np.uint8)
    large = rng.integers(256, size=(600, 700, 3), dtype=np.uint8)
    disc = np.hypot(*np.mgrid[-45:45, -50:50])[..., None] < 42
    yield from (color, color[..., 0], large, large[..., 0], large[..., 0] / 255)
    yield from (color.astype(np.uint16) * 16, np.where(disc, color, 255))
    yield np.dstack([color, disc * np.uint8(255)])
    for form in ("PNG", "JPEG", "TIFF"):
        yield encoded(Image.fromarray(color), form)


def use(index):
    images = list(inputs())
    for image in images:
        index.search(image)
    for image in images[:2]:
        index.search(image, region=(8, 8, 64, 64), refine=True, unlike=images[5:6])
        index.search(image, any_rotation=True, exact=True, where="lot=1")
        hits = index.search(image, any_scale=True)
    index.search_key(hits[0].key, exclude=[hits[0].key])
    index.search_signatures(index.export([hit.key for hit in hits]).signatures)
    if index.store.writable:
        for image in images:
            index.add("new", image, {"lot": 1})
        index.search(images[0], where="lot=1")
        index.remove("new")
        index.search(images[0])


def kernels():
    from numba.core.ccallback import CFunc
    from numba.core.registry import CPUDispatcher

    found = (one for one in gc.get_objects() if type(one) in (CPUDispatcher, CFunc))
    ours = (one for one in found if one.__wrapped__.__module__.startswith("grainseek"))
    return {(one.__qualname__, str(s)) for one in ours for s in getattr(one, "signatures", [""])}


def warm(path):
    index = Index.open(path, writable=True)
    index.warmup()
    before = kernels()
    use(index)
    some = index.export(index.keys()[:1]).signatures[0]
    grown = some + np.random.default_rng(0).normal(0, 0.05, (6000, len(some)))
    index.add_signatures([f"grown-{n}" for n in range(6000)], grown)
    index.search_signatures(some)
    assert kernels() == before, sorted(kernels() - before)


def settings():
    import faiss
    import threadpoolctl

    return {
        "pools": {p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()},
        "faiss": faiss.omp_get_max_threads(),
        "environment": dict(os.environ),
        "logging": (logging.root.level, [*logging.root.handlers], logging.root.manager.disable),
        "warnings": [*warnings.filters],
        "pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist()),
        "python": (gc.get_threshold(), sys.getswitchinterval(), random.getstate(), os.getcwd()),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "threads": threading.active_count(),
    }


def quiet(path):
    # Importing these adds their own warning filters and thread pools, whoever does it.
    import numba  # noqa: F401
    import scipy.cluster  # noqa: F401

    before = settings()
    with Index.open(path, writable=True) as index:
        use(index)
        for form in ("PNG", "JPEG", "TIFF"):
            try:
                index.search(encoded(Image.fromarray(next(inputs())), form)[:2000])
            except GrainseekError:
                continue
            sys.exit(f"read a {form} that is cut short")
        index.compact()
        duplicates(index)
        outliers(index, under="/")
    after = settings()
    assert after == before, {n: (before[n], after[n]) for n in before if after[n] != before[n]}


def forks(path):
    index, image = Index.open(path), next(inputs())
    context = multiprocessing.get_context("fork")

    def answer():
        hits = index.search(image)
        return hits, index.search_signatures(index.export([h.key for h in hits]).signatures)

    def in_child():
        ours, theirs = context.Pipe()
        child = context.Process(target=lambda: (theirs.send(answer()), index.close()), daemon=True)
        child.start()
        theirs.close()
        assert ours.poll(120), "the child hangs"
        result = ours.recv()
        child.join()
        return result

    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    assert in_child() == answer() == in_child()  # after opening, and after searching
    expected, stop = answer(), threading.Event()

    def busy():
        while not stop.is_set():
            assert answer() == expected

    thread = threading.Thread(target=busy, daemon=True)
    thread.start()
    assert all(in_child() == expected for _ in range(5))  # and in the middle of a search
    stop.set()
    thread.join()


def locked_down(path):
    for folder in (path, os.environ["HOME"]):
        assert not os.access(folder, os.W_OK)
    with Index.open(path) as index:
        assert index.search_key("7")[0].key == "7"
        assert len(index.search(next(inputs()))) == 10


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
