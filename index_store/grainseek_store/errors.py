"""The root of every Grainseek error, here because the store imports nothing from the engine."""


class GrainseekError(Exception):
    """Base class of all errors that Grainseek raises on purpose."""


class StoreError(GrainseekError):
    """An index cannot be opened, read or written."""


class DamagedError(StoreError):
    """An index's files are not as they were written."""
