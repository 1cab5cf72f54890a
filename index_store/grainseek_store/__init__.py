"""Ids, bytes and vectors on disk. Nothing here knows about images; docs/format.md has the layout."""
