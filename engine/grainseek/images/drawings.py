"""The pictures that Grainseek draws carry a mark, so that none is ever taken for a user's image."""

import os

lazy from PIL import Image, PngImagePlugin

from grainseek.errors import UsageError

MARK = "Grainseek drawing"
PLOT_METADATA = frozendict(Title=MARK)  # for Matplotlib's `savefig`

_MARK, _REACH = MARK.encode(), 256  # PNG and JPEG have it near their start, WebP at its end


def check_output(path: str, inputs: list[str] | tuple[str, ...] = ()) -> None:
    """Refuse a path that names no image format, or would overwrite one of the inputs."""
    if os.path.splitext(path)[1].lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise UsageError(f"{path}: give a name that ends in .png, .jpg or .webp")
    if os.path.exists(path) and any(
        os.path.exists(i) and os.path.samefile(i, path) for i in inputs
    ):
        raise UsageError(f"{path}: this is one of the images shown. Give another name.")


def save(image: Image.Image, path: str) -> None:
    """Each format takes the mark in the one way that it knows."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", MARK)
    image.save(path, pnginfo=text, comment=MARK, xmp=f"<x>{MARK}</x>".encode())


def is_drawing(file: str | bytes) -> bool:
    """From a path, or from all of a file's bytes. False for what cannot be read."""
    if isinstance(file, bytes):
        return _MARK in file[:_REACH] or _MARK in file[-_REACH:]
    try:
        with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as opened:
            end = max(0, os.fstat(opened.fileno()).st_size - _REACH)
            return any(_MARK in os.pread(opened.fileno(), _REACH, at) for at in (0, end))
    except OSError:
        return False
