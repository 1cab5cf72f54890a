"""Whatever holds rows. There are three kinds: `Local`, `Several` and `Remote`."""

from collections.abc import Callable
from typing import Protocol

from grainseek.methods.base import Method
from grainseek.settings import Settings


class Source(Protocol):
    @property
    def method(self) -> Method: ...

    @property
    def settings(self) -> Settings: ...

    def read[T](self, work: Callable[..., T], /, *args: object) -> T:
        """`work(view, *args)`, where the view shows all of the source as one `View`."""

    def ask[T](self, question: Callable[..., T], /, *args: object) -> list[T]:
        """`question(view, *args)` of each index's `LocalView`. All of it may cross a network."""
