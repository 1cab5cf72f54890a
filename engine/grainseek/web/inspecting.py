"""The work of the route that checks one image against an index of good parts."""

from dataclasses import asdict
from functools import lru_cache
from threading import Lock

from grainseek.analysis.inspection.inspector import Inspector, checked_rate
from grainseek.errors import UsageError
from grainseek.index import Index
from grainseek.runtime.stopping import shielded
from grainseek.web.call import Answer, Call
from grainseek.web.parameters import Inspect

_MOST_GOOD = 2000  # each is read twice, while a request waits
_learning = Lock()


def inspect(asked: Inspect, call: Call) -> Answer:
    image, rate, index = call.uploads.required(), checked_rate(asked.false_alarms), call.index
    if len(index) > _MOST_GOOD:
        raise UsageError(
            f"the server inspects against {_MOST_GOOD:,} good images at most, and this index has "
            f"{len(index):,}. Serve an index of a few dozen good parts."
        )
    with _learning:
        inspector = shielded(lambda: _inspector(index, index.stamp))
    finding = asdict(inspector.check(image, rate))
    del finding["key"]
    return finding


@lru_cache(1)
def _inspector(index: Index, _: str) -> Inspector:
    return Inspector(index)
