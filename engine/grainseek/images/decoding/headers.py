"""The few header fields that choose a decoder, read at a tenth of the cost of a library's parser.

Each function raises `struct.error` where a header runs past the end of its data.
"""

import struct
from typing import IO, NamedTuple

PNG = b"\x89PNG\r\n\x1a\n"
JPEG = b"\xff\xd8\xff"
TIFF = (b"II*\0", b"MM\0*")
BIGTIFF = (b"II+\0", b"MM\0+")
ORIENTATION = 274

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Header(NamedTuple):
    width: int
    height: int
    bits: int
    plain: bool  # gray or RGB, with no palette and no transparency
    orientation: int


def tiff_tags(data: bytes) -> dict[int, tuple[int, ...]]:
    """The first directory of a classic TIFF. Tags other than SHORT and LONG are left empty,
    but for text, which is given as where it starts and ends."""
    order = "<" if data[:2] == b"II" else ">"
    (start,) = struct.unpack_from(order + "I", data, 4)
    (entries,) = struct.unpack_from(order + "H", data, start)
    tags: dict[int, tuple[int, ...]] = {}
    entry = order + "HHII"
    for at in range(start + 2, start + 2 + 12 * entries, 12):
        tag, kind, count, offset = struct.unpack_from(entry, data, at)
        if kind == 2:
            tags[tag] = (offset, offset + count)
            continue
        if kind == 3 and count < 1024:
            layout, inline = f"{order}{count}H", count <= 2
        elif kind == 4 and count < 1024:
            layout, inline = f"{order}{count}I", count <= 1
        else:
            layout, inline = "", True
        tags[tag] = struct.unpack_from(layout, data, at + 8 if inline else offset)
    return tags


def exif_orientation(exif: bytes) -> int:
    """The orientation tag of an EXIF block. A damaged block leaves the image as it is stored."""
    try:
        return tiff_tags(exif.removeprefix(b"Exif\0\0"))[ORIENTATION][0]
    except struct.error, LookupError:
        return 1


def png_header(file: IO[bytes]) -> Header:
    """Walk every chunk: EXIF may follow the pixels, and a file cut short has no last chunk."""
    file.seek(16)
    width, height, bits, color = struct.unpack(">IIBB", file.read(10))
    plain, orientation, at, kind = color in (0, 2), 1, 33, b"IHDR"
    while kind != b"IEND":
        file.seek(at)
        length, kind = struct.unpack(">I4s", file.read(8))
        if not kind.isalpha():
            raise struct.error("not a chunk")
        if kind == b"tRNS":
            plain = False
        elif kind == b"eXIf":
            orientation = exif_orientation(file.read(min(length, 1 << 20)))
        at += length + 12
    return Header(width, height, bits, plain, orientation)


def jpeg_header(data: bytes) -> Header:
    """Walk the segments up to the frame header and on to the first scan."""
    at, orientation, frame = 2, 0, None
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or length < 2:
            raise struct.error("not a segment")
        if marker in _FRAME_MARKERS:
            frame = struct.unpack_from(">BHHB", data, at + 4)
        elif marker == 0xE1 and not orientation and data.startswith(b"Exif\0\0", at + 4):
            orientation = exif_orientation(data[at + 4 : at + 2 + length])
        elif marker == 0xDA and frame:
            bits, height, width, components = frame
            return Header(width, height, bits, components in (1, 3), orientation or 1)
        at += length + 2
