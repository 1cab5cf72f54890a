"""How long work reports on itself. The library prints nothing; the command line draws bars."""

from collections.abc import Callable

# Called with what is being done, how many are done, and of how many (None if not yet known).
type Progress = Callable[[str, int, int | None], None]


def silent(task: str, done: int, total: int | None) -> None:
    """The default: report to nobody."""
