"""Keeping working memory in the process between images."""

from functools import cache

import numpy as np


@cache
def reuse_freed_memory() -> None:
    """glibc hands freed blocks back to the system unless it has seen a larger one freed. Without
    this one, every image pays for its working memory again in page faults: a third of its time."""
    np.empty(24 << 20, np.uint8)
