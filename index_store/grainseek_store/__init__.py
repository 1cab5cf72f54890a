"""Ids, bytes and vectors on disk, with no knowledge of images. See docs/format.md."""
