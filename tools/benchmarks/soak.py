"""Many clients search a server while another process adds, removes and retrains.

    python -m tools.benchmarks soak INDEX FOLDER_OF_QUERY_IMAGES --seconds 600

The run uses a copy of INDEX's signatures. Two thirds of them stay; the rest pass through a sliding
window, so that what was in the index during any request is known, and every answer is checked
against brute force. Each client pauses between requests, and now and then all send at once.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil

from grainseek import Index
from grainseek.query.request import Request
from grainseek.query.resolve import of_image
from grainseek.query.view import Query
from tools.benchmarks.service import ask, query_images, server

K, STEP = 10, 100  # hits a search; rows a commit
BURST_EVERY, BURST = 10, 4  # seconds; requests a client
ADDING, ADDED, REMOVING, REMOVED, COMMITS, RETRAINED = range(6)


def write(path, passing, marks, stop, retrain_every):
    """Key `cN` holds `passing[N % len(passing)]`. The marks bracket every commit."""
    index = Index.open(path, writable=True)
    index.warmup()
    trained = time.monotonic()
    while not stop.wait(0.5):
        new = np.arange(marks[ADDED], marks[ADDED] + STEP)
        marks[ADDING] += STEP
        index.add_signatures([f"c{n}" for n in new], passing[new % len(passing)])
        marks[ADDED] += STEP
        marks[COMMITS] += 1
        if marks[ADDED] - marks[REMOVED] > len(passing) // 2:
            marks[REMOVING] += STEP
            index.remove(*(f"c{n}" for n in range(marks[REMOVED], marks[REMOVING])))
            marks[REMOVED] += STEP
            marks[COMMITS] += 1
        if time.monotonic() - trained > retrain_every:
            index.compact()  # a new generation, with a newly trained shortlist
            marks[RETRAINED] += 1
            trained = time.monotonic()


def distances_of(method, query, rows):
    penalties = 1 if query.penalties is None else query.penalties[:, None]
    return (method.distances(query.signatures, rows) * penalties).min(axis=0)


def judge(hits, distances, staying, before, after, exact):
    """What is wrong with an answer, if anything, and its recall among the rows certainly there."""

    def row_of(number):
        return staying + number % (len(distances) - staying)

    named = [(hit["key"][0], int(hit["key"][1:])) for hit in hits]
    got = np.array([hit["distance"] for hit in hits])
    if len(set(named)) != K or (np.diff(got) < 0).any():
        return "short, repeated or out of order", 0
    if any(kind == "c" and not before[REMOVED] <= n < after[ADDING] for kind, n in named):
        return "a removed image", 0
    rows = [n if kind == "s" else row_of(n) for kind, n in named]
    if not np.allclose(got, distances[rows], rtol=1e-3, atol=1e-4):
        return "a wrong distance", 0
    certain = np.r_[:staying, row_of(np.arange(after[REMOVING], before[ADDED]))]
    recall = np.mean(got <= np.partition(distances[certain], K - 1)[K - 1] * 1.001 + 1e-4)
    return "an exact search missed a row" if exact and recall < 1 else None, recall


def soak(args, path):
    source, images = Index.open(args.index), query_images(args.queries, 64)
    method, rows = source.method, source.export().signatures
    staying = len(rows) * 2 // 3
    with Index.create(path, method) as index:
        index.add_signatures([f"s{n}" for n in range(staying)], rows[:staying])
        queries = [of_image(index.method, index.settings, image, Request()) for image in images]
        queries += map(Query, rows[:64, None])
        truth = [distances_of(index.method, query, rows) for query in queries]
    context = multiprocessing.get_context("spawn")
    marks, stop = context.Array("q", 6), context.Event()
    job = path, rows[staying:], marks, stop, min(60, args.seconds / 4)
    writer = context.Process(target=write, args=job, daemon=True)

    def client(seed):
        rng, outcomes, recalls, burst = random.Random(seed), Counter(), [], 1
        while not stop.is_set():
            due = began + burst * BURST_EVERY - time.monotonic()
            pause = rng.expovariate(1 / args.pause)
            time.sleep(max(0, min(pause, due)))
            if due <= pause:
                burst = 1 + max(burst, int((time.monotonic() - began) / BURST_EVERY))
            for _ in range(BURST if due <= pause else 1):
                query, exact, before = rng.randrange(len(truth)), rng.random() < 0.1, marks[:]
                body = images[query] if query < len(images) else None
                url = f"/api/search?exact={exact}" + (
                    "" if body else f"&key=s{query - len(images)}"
                )
                try:
                    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
                        status, answer = ask(connection, url, body)
                except Exception as error:
                    status = repr(error)
                if status == 200:
                    wrong, recall = judge(
                        answer["hits"], truth[query], staying, before, marks[:], exact
                    )
                    status = wrong or "right"
                    recalls += [] if exact else [recall]
                outcomes[status] += 1
        return outcomes, recalls

    with server(path) as (pid, port, said), ThreadPoolExecutor(args.clients) as pool:
        writer.start()
        while writer.is_alive() and not marks[COMMITS]:
            time.sleep(0.1)
        began, megabytes, watched = time.monotonic(), [], psutil.Process(pid)
        processor = -sum(watched.cpu_times()[:2])
        clients = pool.map(client, range(args.clients))
        try:
            for tenth in range(1, 11):
                time.sleep(max(0, began + args.seconds * tenth / 10 - time.monotonic()))
                memory = watched.memory_info()
                megabytes.append(round((memory.rss - memory.shared) / 1e6))
        finally:
            stop.set()
        processor += sum(watched.cpu_times()[:2])
        results = list(clients)
        writer.join()
    outcomes = sum((own for own, _ in results), Counter())
    print(f"{args.clients} clients, {args.seconds:g} s, {method.name}: {dict(outcomes)}")
    print(f"recall through the shortlist: {np.mean([r for _, own in results for r in own]):.4f}")
    print(f"the server used {processor / args.seconds:.0%} of a core")
    print(f"the writer: {marks[COMMITS]} commits, {marks[RETRAINED]} retrainings")
    print(f"the server's private memory after each tenth, MB: {megabytes}")
    print(*said, sep="", end="")
    return set(outcomes) <= {"right", 503} and not said and writer.exitcode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index")
    parser.add_argument("queries", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--pause", type=float, default=1, help="mean seconds between requests")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not soak(parser.parse_args(), Path(folder) / "soak.idx"))
