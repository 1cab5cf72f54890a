"""Where tiles start along one side of an image. Nothing here grows with the side's length."""

from collections.abc import Iterator


class Side:
    """A tile every `stride` pixels, and a last one pushed in, as near the edge as `grid` allows.

    The tiles are dealt into runs of at most `most`, as evenly as can be, the longer runs first.
    """

    def __init__(self, length: int, tile: int, stride: int, grid: int, most: int) -> None:
        self._tile, self._stride = tile, stride
        self._last = max(0, length - tile) // grid * grid
        self._tiles = -(-self._last // stride) + 1
        self._run, self._longer = divmod(self._tiles, -(-self._tiles // most))

    def runs(self, start: int, length: int) -> Iterator[tuple[int, list[int]]]:
        """Each run's number and its tiles' origins, among the tiles that touch a stretch."""
        tile = min(max(0, (start - self._tile) // self._stride + 1), self._tiles - 1)
        end = start + length
        stop = self._tiles if end > self._last else -(-end // self._stride)
        while tile < stop:
            run = max(tile // (self._run + 1), (tile - self._longer) // self._run)
            until = min(stop, (run + 1) * self._run + min(run + 1, self._longer))
            yield run, [min(i * self._stride, self._last) for i in range(tile, until)]
            tile = until
