"""Errors that name what went wrong, and what to do about it."""

from grainseek_store.errors import GrainseekError

__all__ = [
    "ConflictError",
    "GrainseekError",
    "ImageError",
    "MissingKeyError",
    "ShardError",
    "UsageError",
]


class ImageError(GrainseekError):
    """An image cannot be read or described. The message is `NAME: cause`."""


class UsageError(GrainseekError, ValueError):
    """An argument or option cannot be used as given."""


class ConflictError(UsageError):
    """A key belongs to a synced file, which only a sync may give other contents."""


class MissingKeyError(GrainseekError, LookupError):
    """No image in the index has that key."""


class ShardError(GrainseekError):
    """One of several indexes that are searched together gave no answer."""
