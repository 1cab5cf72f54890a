"""Any sequence of changes, against a dictionary and brute force."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from grainseek import Index
from samples import crop_signatures

KEYS = st.sampled_from(["a", "b", "é", "\udcff", "k" * 600, "/a/path.png", "\0"])
METAS = st.fixed_dictionaries({}, optional={"tag": st.sampled_from(["x", "y", ["x", "y"], 1])})
POOL = 400
ROW = st.integers(0, POOL - 1)


class Changes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.index = Index.create(self.folder / "idx", "nwst")
        self.reader = Index.open(self.index.path)
        self.pool = crop_signatures(POOL)
        self.model = {}  # key: (rows of the pool, metadata)

    def teardown(self):
        self.index.check()
        shutil.rmtree(self.folder)

    # 150 rows are more than a block holds.
    @rule(key=KEYS, start=ROW, count=st.sampled_from([1, 1, 2, 150]), meta=METAS)
    def add_or_replace(self, key, start, count, meta):
        rows = (start + np.arange(count)) % POOL
        boxes = [(40 * i, 0, 32, 32) for i in range(count)]
        self.index.add_signatures([key] * count, self.pool[rows], [meta] * count, boxes)
        self.model.pop(key, None)
        self.model[key] = rows, meta

    @precondition(lambda self: self.model)
    @rule(data=st.data())
    def remove(self, data):
        key = data.draw(st.sampled_from(sorted(self.model)))
        self.index.remove(key)
        del self.model[key]

    @precondition(lambda self: self.model)
    @rule(data=st.data(), meta=METAS)
    def set_meta(self, data, meta):
        key = data.draw(st.sampled_from(sorted(self.model)))
        self.index.set_meta(key, meta)
        self.model[key] = self.model[key][0], meta

    @rule()
    def reopen(self):
        self.index.close(), self.reader.close()
        self.index = Index.open(self.folder / "idx", writable=True)
        self.reader = Index.open(self.folder / "idx")

    @rule()
    def compact(self):
        self.index.compact()

    @rule(row=ROW, k=st.integers(1, 8), tag=st.sampled_from([None, "x", "y"]))
    def search(self, row, k, tag):
        query, distances = self.pool[row], self.index.method.distances
        nearest = {
            key: float(distances(query, self.pool[rows]).min())
            for key, (rows, meta) in self.model.items()
            if tag is None or meta.get("tag") in (tag, ["x", "y"])
        }
        expected = sorted(nearest.items(), key=lambda pair: pair[1])[:k]
        hits = self.reader.search_signatures(query, k, where=tag and {"tag": tag}, group_by="image")
        assert [(hit.key, hit.distance) for hit in hits[0]] == expected

    @invariant()
    def holds_what_the_dictionary_does(self):
        assert self.reader.keys() == list(self.model)
        for key, (rows, meta) in self.model.items():
            stored = self.reader.export([key])
            assert (stored.signatures == self.pool[rows]).all() and stored.meta[0] == meta


TestChanges = Changes.TestCase
TestChanges.settings = settings(
    max_examples=8, stateful_step_count=25, deadline=None, derandomize=True, database=None
)
