"""Telling a file's format from its first bytes. This needs no decoder."""

import os

from grainseek.errors import ImageError
from grainseek.images.picture import MIN_SIDE
lazy from grainseek.images.header_facts import size

_NOT_READ = {
    "camera raw": "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2"
    " rwl sr2 srf srw x3f",
    "microscope format": "czi dm3 dm4 emd ims isyntax lif mrc mrxs nd2 oib oir ser vms vsi zvi",
    "medical or scientific format": "dcm dicom fits nii nrrd",
    "vector drawing": "ai cdr emf eps svg wmf",
    "editor's own format": "afphoto kra ora xcf",
    "GDAL overview or mask": "msk ovr",
    "rare format": "basis dpx ecw hdr ico jxr ktx ktx2 pcx qoi sgi sid wdp",
}
UNSUPPORTED = frozendict(  # suffixes of images that a scan passes over, with what they are
    {f".{suffix}": kind for kind, suffixes in _NOT_READ.items() for suffix in suffixes.split()}
)
OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
HEAD = 64  # bytes that are enough
PNG = b"\x89PNG\r\n\x1a\n"
JPEG = b"\xff\xd8\xff"
TIFF = (b"II*\0", b"MM\0*")

_STARTS = {  # the names are those of Pillow's plugins, where it has one
    (JPEG,): "Jpeg",
    (PNG,): "Png",
    (*TIFF, b"II+\0", b"MM\0+"): "Tiff",
    (b"GIF87a", b"GIF89a"): "Gif",
    (b"BM",): "Bmp",
    (b"DDS ",): "Dds",
    (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6", b"Pf"): "Ppm",
    (b"\0\0\0\x0cjP  \r\n\x87\n", b"\xff\x4f\xff\x51"): "Jpeg2K",
    (b"\0\0\0\x0cJXL \r\n\x87\n", b"\xff\x0a"): "JpegXl",
    (b"v/1\x01",): "Exr",
    (b"8BPS",): "Psd",
}
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_EASILY_MISTAKEN = ("Bmp", "Ppm", "Tga", "JpegXl")  # their signatures are two bytes, or none
_RAW_STARTS = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILMCCD-RAW", b"FOVb", b"\0MRM")


def format_of(head: bytes) -> str | None:
    """The format's name; "Raw" for a camera's raw file."""
    if head.startswith(_RAW_STARTS) or head[4:12] in (b"ftypcrx ", b"\x10\0\0\0CR\2\0"):
        return "Raw"
    for starts, name in _STARTS.items():
        if head.startswith(starts):
            return name
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "WebP"
    if head[4:8] == b"ftyp":
        if b"avif" in head or b"avis" in head:
            return "Avif"
        return "Heif" if any(brand in head for brand in _HEIF_BRANDS) else None
    # TGA has no signature: go by its palette flag, image type and depth.
    tga = len(head) >= 18 and head[1] <= 1 and head[2] in (1, 2, 3, 9, 10, 11)
    return "Tga" if tga and head[16] in (1, 8, 16, 24, 32) else None


def is_image(path: str) -> bool:
    """Whether a file of any name holds an image. For most others this costs one short read."""
    try:
        descriptor = os.open(path, OPEN_FLAGS)
        try:
            kind = format_of(os.pread(descriptor, HEAD, 0))
        finally:
            os.close(descriptor)
        if kind in _EASILY_MISTAKEN:
            return min(size(path)) >= MIN_SIDE
    except OSError, ValueError, ImageError:
        return False
    return kind is not None
