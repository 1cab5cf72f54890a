"""Work that nobody waits for any more stops at its next `checkpoint`."""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Event

_unwanted = ContextVar[Event | None]("unwanted", default=None)


class Stopped(BaseException):
    """Not an `Exception`, so that no handler takes it for a fault of the image at hand."""


def checkpoint() -> None:
    """Call this between the steps of work that may take long and changes nothing on disk."""
    if (unwanted := _unwanted.get()) and unwanted.is_set():
        raise Stopped


def until[T](unwanted: Event, work: Callable[[], T]) -> T:
    """`work()`, whose checkpoints on this thread raise `Stopped` once the event is set."""
    with _unwanted.set(unwanted):
        checkpoint()
        return work()


def shielded[T](work: Callable[[], T]) -> T:
    """`work()`, to its end: others will need what it makes."""
    return until(Event(), work)
