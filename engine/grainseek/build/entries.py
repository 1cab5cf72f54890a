"""Checking what a caller adds from Python: keys, metadata and boxes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grainseek.errors import UsageError
from grainseek.images import REVISION
from grainseek.metadata.values import checked_meta
from grainseek.query import checks
from grainseek.runtime.arrays import Floats
from grainseek_store.writer import Entry

type Rows = tuple[Floats, NDArray[Any]]  # an image's signatures and boxes


def gather(
    keys: Iterable[str],
    signatures: Floats,
    meta: Sequence[Mapping[str, Any] | None] | None,
    boxes: ArrayLike | None,
) -> tuple[list[Entry], Floats, NDArray[np.int64] | None]:
    """Rows with the same key become one image, with the metadata of all of them."""
    names = checks.texts("key", keys)
    places = None if boxes is None else _checked_boxes(boxes)
    if isinstance(meta, Mapping):
        raise UsageError("give one dict of metadata a key, in a list")
    meta = None if meta is None else [*checks.several(meta)]
    for what, given in (("signatures", signatures), ("metadata", meta), ("boxes", places)):
        if given is not None and len(given) != len(names):
            raise UsageError(f"{len(names)} keys came with {len(given)} rows of {what}")
    metas = [{}] * len(names) if meta is None else [checked_meta(one) for one in meta]
    if len(set(names)) == len(names):
        return (
            [Entry(n, 1, m, None, REVISION) for n, m in zip(names, metas, strict=True)],
            signatures,
            places,
        )
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows.setdefault(name, []).append(row)
    order = np.concatenate(list(rows.values()))
    entries = [
        Entry(
            name,
            len(own),
            {field: v for row in own for field, v in metas[row].items()},
            None,
            REVISION,
        )
        for name, own in rows.items()
    ]
    return entries, signatures[order], None if places is None else places[order]


def same_rows(one: Rows, other: Rows) -> bool:
    """Within the rounding that other weights, batches or processors bring."""
    return np.array_equal(one[1], other[1]) and np.allclose(one[0], other[0], 1e-4, 1e-4)


def _checked_boxes(boxes: Any) -> NDArray[np.int64]:
    """A box of None, or of zeros, stands for the whole image."""
    problem = UsageError("a box is four whole numbers: x and y from 0, width and height from 1")
    try:
        if not isinstance(boxes, np.ndarray):
            boxes = [(0, 0, 0, 0) if box is None else box for box in boxes]
        given = np.asarray(boxes, np.float64).reshape(len(boxes), 4)
    except TypeError, ValueError:
        raise problem from None
    whole = (given >= 0) & (given < 2**31) & (given == np.floor(given))
    if not (whole.all() and (given[:, 2:].all(axis=1) | ~given.any(axis=1)).all()):
        raise problem
    return given.astype(np.int64)
