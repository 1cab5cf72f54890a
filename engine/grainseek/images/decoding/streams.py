"""Images that come as open files or through pipes, and so can be read only once."""

import io
import os
import stat
from typing import Any

from grainseek.errors import ImageError, UsageError
from grainseek.images.decoding.formats import OPEN_FLAGS

_MOST_BYTES = 2 << 30
_PIECE = 1 << 20


class NamedBytes(bytes):
    """A file's contents, with what messages should call them."""

    name: str


def held(source: Any) -> Any:
    """A source that can be read any number of times, from any thread or process."""
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.BytesIO) and not source.closed and not hasattr(source, "name"):
        return source.getvalue()
    if isinstance(source, str | os.PathLike):
        return _piped(source) if _is_pipe(source) else source
    return _drained(source, stream_name(source)) if hasattr(source, "read") else source


def stream_name(stream: Any) -> str:
    name = getattr(stream, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else "<file>"


def _is_pipe(path: str | os.PathLike[Any]) -> bool:
    try:
        return stat.S_ISFIFO(os.stat(path).st_mode)
    except OSError, ValueError:
        return False  # reading it will name the cause


def _piped(path: str | os.PathLike[Any]) -> NamedBytes:
    """A pipe that nobody writes to is empty: opening it does not wait."""
    try:
        with open(os.open(path, OPEN_FLAGS), "rb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            return _drained(pipe, os.fsdecode(path))
    except OSError as error:
        raise ImageError(f"{os.fsdecode(path)}: {error.strerror}".lower()) from error


def _drained(stream: Any, name: str) -> NamedBytes:
    """All of a file, wherever its position is, which stays. Of a stream, what is left."""
    if isinstance(stream, io.TextIOBase):
        raise UsageError(f"{name}: is open as text. Open it in binary mode, with 'rb'")
    whole = io.BytesIO()
    try:
        position = stream.tell() if getattr(stream, "seekable", bool)() else None
        if position is not None:
            stream.seek(0)
        while whole.tell() <= _MOST_BYTES and (piece := stream.read(_PIECE)):
            whole.write(piece)
        if position is not None:
            stream.seek(position)
    except (OSError, ValueError, TypeError) as error:
        raise ImageError(f"{name}: cannot be read ({error})") from error
    if whole.tell() > _MOST_BYTES:
        raise ImageError(f"{name}: too large: an open file or pipe may hold 2 GiB. Give its path")
    data = NamedBytes(whole.getbuffer())
    data.name = name
    return data
