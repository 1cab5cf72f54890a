"""How much address space a database's map takes. It costs no memory or disk, but it can run out.

Kernels hold addresses in a map, so it can move only while no transaction is open. Each one
therefore has room to grow: plenty, unless `ulimit -v` or hundreds of indexes make it scarce.
"""

import mmap
from contextlib import suppress
from pathlib import Path
lazy import resource

PLENTY = 1 << 38
_ADDRESSABLE = 1 << 47
_UNIT = 1 << 20


def room(writing: bool) -> int:
    """The bytes to map beyond a database's end. A writer's must hold a whole commit."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    free = _ADDRESSABLE if limit < 0 else min(limit, _ADDRESSABLE)
    with suppress(OSError):
        free -= int(Path("/proc/self/statm").read_bytes().split()[0]) * mmap.PAGESIZE
    return min(PLENTY, max(free // (3 if writing else 256), _UNIT)) // _UNIT * _UNIT


def fits(more: int) -> bool:
    """Whether a map can grow by so much. LMDB loses the one that it has if it tries in vain."""
    try:
        mmap.mmap(-1, max(more, 1), mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        return False
    return True
