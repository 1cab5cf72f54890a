"""Two threads against one, HTTP against Python, and two serving processes against one.

python -m tools.benchmarks service INDEX FOLDER_OF_QUERY_IMAGES
"""

import argparse
import itertools
import json
import multiprocessing
import os
import re
import selectors
import socket
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

from grainseek import Index
from grainseek.images import SUFFIXES
from tools.benchmarks.timing import race


def query_images(folder, count):
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return [path.read_bytes() for path in paths[:: max(1, len(paths) // count)][:count]]


@contextmanager
def server(index, *options):
    """`grainseek serve`. Yields its process id, its port and what it says."""
    command = [sys.executable, "-m", "grainseek", "serve", index, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready, said = next(line for line in process.stderr if line.startswith("Serving")), []
            later = (line for line in process.stderr if not line.startswith("Only you"))
            threading.Thread(target=said.extend, args=(later,), daemon=True).start()
            yield process.pid, int(re.search(r":(\d+)", ready)[1]), said
        finally:
            process.terminate()


def ask(connection, path, body=None):
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def threads(name, search, queries):
    def on(count):
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda _: [*map(search, queries)], range(2)))

    def forked():
        """The machine's ceiling: the same work with no GIL to share."""
        for pipe in pipes:
            pipe.send(True)
        for pipe in pipes:
            pipe.recv()

    def child(pipe):
        while pipe.recv():
            pipe.send(len([*map(search, queries)]))

    context = multiprocessing.get_context("fork")
    pipes, ends = zip(context.Pipe(), context.Pipe(), strict=True)
    for end in ends:
        context.Process(target=child, args=(end,), daemon=True).start()
    best = race({1: lambda: on(1), 2: lambda: on(2), "forked": forked}, rounds=5)
    for pipe in pipes:
        pipe.send(False)
    one, two, apart = (2 * len(queries) / seconds for seconds in best.values())
    print(f"{name}: {one:.0f} a second on one thread, {two:.0f} on two: {two / one:.2f}x", end="")
    print(f" (two processes: {apart / one:.2f}x)")


def batch(index):
    """One call with 1,000 signatures that lie between the index's own."""
    rows = index.export(index.keys()[:1000]).signatures
    queries, allowed = 0.85 * rows + 0.15 * rows[::-1], sorted(os.sched_getaffinity(0))

    def on(cores):
        os.sched_setaffinity(0, allowed[:cores])
        index.search_signatures(queries)
        os.sched_setaffinity(0, allowed)

    one, two = (len(rows) / s for s in race({1: lambda: on(1), 2: lambda: on(2)}, 5).values())
    print(f"a batch: {one:.0f} a second on one core, {two:.0f} on two: {two / one:.2f}x")


def overhead(name, direct, over_http, queries):
    times = {direct: [], over_http: []}
    for _ in range(5):
        for call, own in times.items():
            for query in queries:
                start = time.perf_counter()
                call(query)
                own.append(1000 * (time.perf_counter() - start))
    python, http = map(statistics.median, times.values())
    print(f"{name}: {python:.2f} ms in Python, {http:.2f} ms over HTTP: +{http - python:.2f} ms")


def load(port, requests, seconds=1.0, clients=8):
    """Answers a second. The clients share the server's cores, so they do as little as they can."""
    requests, answers = itertools.cycle(requests), 0
    with ExitStack() as stack:
        waiting = stack.enter_context(selectors.DefaultSelector())
        for _ in range(clients):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.sendall(next(requests))
            waiting.register(connection, selectors.EVENT_READ, bytearray())
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            for (connection, _, _, received), _ in waiting.select():
                received += connection.recv(1 << 16)
                assert received.startswith(b"HTTP/1.1 200"), received
                if received.endswith(b'"notes":[]}'):
                    answers += 1
                    received.clear()
                    connection.sendall(next(requests))
    return answers / seconds


def serving(index, images, keys):
    post = b"POST /api/search HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    get = "GET /api/search?key={} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    kinds = {
        "by image": [post % len(image) + image for image in images],
        "by key": [get.format(quote(key)).encode() for key in keys],
    }
    servers = {
        "one thread": ("--workers", "1"),
        "one process": (),
        "two processes": ("--processes", "2"),
    }
    with ExitStack() as stack:
        ports = [stack.enter_context(server(index, *own))[1] for own in servers.values()]
        for kind, requests in kinds.items():
            rounds = [[load(port, requests) for port in ports] for _ in range(4)]
            rates = zip(servers, map(max, *rounds, strict=True), strict=True)
            print(f"{kind}, a second:", "; ".join(f"{rate:.0f} on {name}" for name, rate in rates))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index")
    parser.add_argument("queries", type=Path)
    parser.add_argument("--count", type=int, default=30)
    args = parser.parse_args()
    index, images = Index.open(args.index), query_images(args.queries, args.count)
    index.warmup()
    keys = [index.search(image)[0].key for image in images]
    print(f"{len(index):,} images, {index.method.name}; {index.info()['search']}")
    threads("by image", index.search, images)
    threads("by key, exact", lambda key: index.search_key(key, exact=True), keys[:10])
    threads("by key", index.search_key, 4 * keys)
    batch(index)
    with server(args.index) as (_, port, _):
        connection = HTTPConnection("127.0.0.1", port)

        def hits(path, body=None):
            return ask(connection, path, body)[1]["hits"]

        assert [hits("/api/search", image)[0]["key"] for image in images] == keys
        overhead("by image", index.search, lambda image: hits("/api/search", image), images)
        overhead("by key", index.search_key, lambda k: hits(f"/api/search?key={quote(k)}"), keys)
    serving(args.index, images, keys)


if __name__ == "__main__":
    main()
