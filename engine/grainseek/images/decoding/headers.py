"""The few header fields that choose a decoder, read at a tenth of the cost of a library's parser.

Each function raises `struct.error` where a header runs past the end of its data.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

lazy from grainseek.images.decoding.colors import coded_profile, named_profile

ORIENTATION, XMP, PROFILE = 274, 700, 34675  # TIFF tags
START_OF_IMAGE, END_OF_IMAGE, START_OF_SCAN = 0xD8, 0xD9, 0xDA  # JPEG markers
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

_MARKERS = {*range(0xC0, 0xD0), *range(0xD8, 0xFF)}  # but for restarts, which belong to a scan
_MARKER = re.compile(b"\xff[%b]" % bytes(_MARKERS))
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:=["']|>)([1-8])""")
# Cameras embed no profile for Adobe RGB: EXIF's color space is "uncalibrated", and its
# interoperability index is R03. These are the two entries, in each byte order.
_ADOBE_RGB = (
    (b"\x01\xa0\3\0\1\0\0\0\xff\xff", b"\2\0\4\0\0\0R03\0"),
    (b"\xa0\x01\0\3\0\0\0\1\xff\xff", b"\0\2\0\0\0\4R03\0"),
)
_PNG_TEXT = (b"iTXt", b"tEXt", b"zTXt")
_PICTURES = 0xB002  # the tag of a multi-picture list
_MOST_INFLATED = 16 << 20


class Header(NamedTuple):
    width: int
    height: int
    bits: int
    plain: bool  # gray or RGB, with no palette and no transparency
    orientation: int
    profile: bytes | None = None
    alpha: bool = False
    pages: int = 1


def tiff_tags(data: bytes) -> dict[int, tuple[int, ...]]:
    """The first directory of a classic TIFF. Tags other than SHORT and LONG are left empty,
    but for text and bytes, which are given as where they start and end."""
    order, start, end = _first_directory(data)
    tags: dict[int, tuple[int, ...]] = {}
    entry = order + "HHII"
    for at in range(start, min(end, start + 12 * 512), 12):
        tag, kind, count, offset = struct.unpack_from(entry, data, at)
        if kind in (1, 2, 7):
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


def is_last_directory(data: bytes) -> bool:
    """Whether a classic TIFF has no page after its first."""
    return data.startswith(bytes(4), _first_directory(data)[2])


def _first_directory(data: bytes) -> tuple[str, int, int]:
    """The byte order, and where the entries start and end."""
    order = "<" if data[:2] == b"II" else ">"
    (start,) = struct.unpack_from(order + "I", data, 4)
    (entries,) = struct.unpack_from(order + "H", data, start)
    return order, start + 2, start + 2 + 12 * entries


def orientation_of(exif: bytes, xmp: bytes) -> int:
    """EXIF's orientation, or else XMP's. With neither, the image stays as it is stored."""
    if exif:
        try:
            (orientation,) = tiff_tags(exif.removeprefix(b"Exif\0\0"))[ORIENTATION]
            return orientation
        except struct.error, LookupError, ValueError:
            pass
    found = _XMP_ORIENTATION.search(xmp)
    return int(found[1]) if found else 1


def webp_header(data: bytes) -> Header:
    """It is plain, with or without alpha, unless it has frames or metadata."""
    _, length, kind, _, start = struct.unpack_from("<4sI8sI10s", data)
    if kind == b"WEBPVP8 ":
        (width, height), plain = struct.unpack_from("<HH", start, 6), True
    elif kind == b"WEBPVP8X":
        width, height = (int.from_bytes(start[at : at + 3], "little") + 1 for at in (4, 7))
        plain = start[0] == 0x10  # the flag for alpha
    else:
        bits = int.from_bytes(start[1:5], "little")
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        plain = kind == b"WEBPVP8L"
    return Header(width, height, 8, plain and length + 8 <= len(data), 1)


def png_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's kind, and where its content starts and ends. The end marker may be missing."""
    at, kind = 8, b""
    while kind != b"IEND" and not (kind == b"IDAT" and 0 <= len(data) - at < 8):
        length, kind = struct.unpack_from(">I4s", data, at)
        if not kind.isalpha():
            raise struct.error("not a chunk")
        yield kind, at + 8, at + 8 + length
        at += length + 12


def png_header(data: bytes) -> Header:
    """Walk every chunk: EXIF may follow the pixels, and a file cut short has no last chunk."""
    width, height, bits, color = struct.unpack_from(">IIBB", data, 16)
    alpha, exif, xmp, profile = color in (4, 6), b"", b"", None
    found: dict[bytes, tuple[bytes, bytes]] = {}  # by kind, or by a text's keyword
    for kind, start, end in png_chunks(data):
        if kind in _PNG_TEXT:
            keyword, _, text = data[start:end].partition(b"\0")
            found[keyword] = kind, text
        elif kind in (b"tRNS", b"eXIf", b"iCCP", b"cICP", b"acTL"):
            found[kind] = kind, data[start:end]
    if found:
        alpha |= b"tRNS" in found
        if b"eXIf" in found:
            exif = found[b"eXIf"][1]
        elif b"Raw profile type exif" in found:  # as ImageMagick writes it, after a name and length
            digits = b"".join(_png_text(*found[b"Raw profile type exif"]).split(b"\n")[3:])
            exif = (
                bytes.fromhex(digits.decode())
                if re.fullmatch(rb"(?:[0-9a-f]{2})*+", digits)
                else b""
            )
        if b"XML:com.adobe.xmp" in found:
            xmp = _png_text(*found[b"XML:com.adobe.xmp"])
        if b"iCCP" in found:
            profile = _inflated(found[b"iCCP"][1].partition(b"\0")[2][1:])
        elif b"cICP" in found:
            profile = coded_profile(*struct.unpack_from("BB", found[b"cICP"][1]))
    plain = color in (0, 2) and not alpha
    bits = 8 if color == 3 else bits
    pages = int.from_bytes(found[b"acTL"][1][:4]) if b"acTL" in found else 1
    return Header(width, height, bits, plain, orientation_of(exif, xmp), profile, alpha, pages)


def _png_text(kind: bytes, text: bytes) -> bytes:
    if kind == b"iTXt":  # two flags, a language and a translated keyword come first
        content = text[2:].split(b"\0", 2)[-1]
        return _inflated(content) if text.startswith(b"\1") else content
    return _inflated(text[1:]) if kind == b"zTXt" else text


def _inflated(data: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, _MOST_INFLATED)
    except zlib.error:
        return b""  # damaged metadata leaves the pixels sound


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker, and where its content starts and ends. What lies between is passed over."""
    at, last = 2, len(data) - 4
    while True:
        if at > last or data[at] != 0xFF or data[at + 1] not in _MARKERS:
            if not (found := _MARKER.search(data, at)):
                return
            at = found.start()
        end = at + 2 + (data[at + 2] << 8 | data[at + 3] if at <= last else 2)
        yield data[at + 1], at + 4, end
        at = end


def later_jpegs(data: bytes) -> list[bytes]:
    """The images that a multi-picture file lists after its first."""
    for marker, start, end in jpeg_segments(data):
        if marker == START_OF_SCAN:
            break
        if marker == 0xE2 and data.startswith(b"MPF\0", start):
            listing = data[start + 4 : end]
            first, last = tiff_tags(listing)[_PICTURES]
            entries = listing[first:last]
            places = struct.iter_unpack(_first_directory(listing)[0] + "4xII4x", entries[16:256])
            return [data[start + 4 + at : start + 4 + at + length] for length, at in places]
    return []


def jpeg_header(data: bytes) -> Header:
    """Walk the segments up to the first scan."""
    frame, exif, xmp, parts = None, b"", b"", []
    for marker, start, end in jpeg_segments(data):
        if marker in FRAME_MARKERS:
            frame = struct.unpack_from(">BHHB", data, start)
        elif marker == 0xE1 and data.startswith(b"Exif\0\0", start):
            exif = exif or data[start:end]
        elif marker == 0xE1:
            xmp = xmp or data[start:end]
        elif marker == 0xE2 and data.startswith(b"ICC_PROFILE\0", start):
            parts.append(data[start + 12 : end])  # its number, how many there are, its bytes
        elif marker == START_OF_SCAN and frame:
            bits, height, width, components = frame
            profile = b"".join([part[2:] for part in sorted(parts)]) if parts else None
            if exif and not profile and any(all(mark in exif for mark in m) for m in _ADOBE_RGB):
                profile = named_profile("adobergb")
            orientation = orientation_of(exif, xmp)
            return Header(width, height, bits, components in (1, 3), orientation, profile)
    raise struct.error("no scan")
