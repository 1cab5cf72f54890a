"""The root of every Grainseek error, here because the store imports nothing from the engine."""


class GrainseekError(Exception):
    """Base class of all errors that Grainseek raises on purpose."""


class StoreError(GrainseekError):
    """An index cannot be opened, read or written."""


class DamagedError(StoreError):
    """An index's files are not as they were written."""

    def __init__(self, where: object, cause: str) -> None:
        super().__init__(where, cause)

    def __str__(self) -> str:
        where, cause = self.args
        return f"{where}: the index is damaged: {cause}. Restore a backup, or build it again."
