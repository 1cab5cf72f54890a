import pytest

from grainseek import Index
from grainseek.analysis.corpus import synthesize
from grainseek.search.shortlist.upkeep import LEAST_ROWS
from samples import TEXTURES, crop_signatures


@pytest.fixture(scope="session")
def rows():
    """Enough signatures for a shortlist, and then for its retraining."""
    return synthesize(crop_signatures(240), 2 * LEAST_ROWS + 1000, [0])


@pytest.fixture(scope="session")
def path(tmp_path_factory, rows):
    with Index.create(tmp_path_factory.mktemp("embedded") / "stones.idx", "nwst") as index:
        index.sync(TEXTURES)
        index.add_signatures(map(str, range(LEAST_ROWS)), rows[:LEAST_ROWS])
        assert "cells" in index.info()
        return index.path
