"""Telling a file by its bytes."""

import os

from xxhash import xxh3_64


def content_of(path: str) -> int:
    """The hash that an index keeps of a file. A pipe in the file's place is not waited for."""
    digest = xxh3_64()
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.intdigest()
