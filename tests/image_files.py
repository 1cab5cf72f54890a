"""Image files as bytes, made by libraries other than the reader's own code, or from the specs."""

import io
import struct

import imagecodecs
import numpy as np
import rasterio
import tifffile
from PIL import Image


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def retagged(data, **values):
    """A TIFF with other values in some tags of its first page."""
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as parsed:
        for name, value in values.items():
            parsed.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def by_gdal(path, pixels, mask=None, overviews=(), **options):
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    options = {"driver": "GTiff", "transform": rasterio.Affine(2, 0, 5, 0, -2, 9), **options}
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(path, "w", dtype=bands.dtype, **shape, **options) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
        file.build_overviews(list(overviews))
    return path


def psd(pixels, mode=3, packed=False, resources=b"", layers=b""):
    planes = np.atleast_3d(pixels).transpose(2, 0, 1).astype(pixels.dtype.newbyteorder(">"))
    head = struct.pack(">4sH6xHIIHHI", b"8BPS", 1, *planes.shape, 8 * pixels.itemsize, mode, 0)
    sections = b"".join(struct.pack(">I", len(part)) + part for part in (resources, layers))
    if not packed:
        return head + sections + b"\0\0" + planes.tobytes()
    rows = [imagecodecs.packbits_encode(row.tobytes()) for plane in planes for row in plane]
    lengths = np.array([*map(len, rows)], ">u2").tobytes()
    return head + sections + b"\0\1" + lengths + b"".join(rows)


def exr(channels):
    """Uncompressed scan lines of float16 or float32 channels, by name."""
    names = sorted(channels)
    height, width = channels[names[0]].shape
    listed = b"".join(
        name.encode() + struct.pack("<xiB3xii", channels[name].itemsize // 2, 0, 1, 1)
        for name in names
    )
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    head = b"v/1\x01\x02\0\0\0"
    for name, value in {
        b"channels\0chlist": listed + b"\0",
        b"compression\0compression": b"\0",
        b"dataWindow\0box2i": window,
        b"displayWindow\0box2i": window,
        b"lineOrder\0lineOrder": b"\0",
        b"pixelAspectRatio\0float": struct.pack("<f", 1),
        b"screenWindowCenter\0v2f": bytes(8),
        b"screenWindowWidth\0float": struct.pack("<f", 1),
    }.items():
        head += name + struct.pack("<xi", len(value)) + value
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    rows = [struct.pack("<ii", y, len(row)) + row for y, row in enumerate(rows)]
    offsets = len(head) + 1 + 8 * height + len(rows[0]) * np.arange(height, dtype="<u8")
    return head + b"\0" + offsets.tobytes() + b"".join(rows)


def heic(pixels, **options):
    import pillow_heif

    file = io.BytesIO()
    mode = {3: "RGB", 4: "RGBA"}[pixels.shape[2]] + ";16" * (pixels.itemsize == 2)
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.save(file, quality=95, chroma=444, enc_params={"preset": "ultrafast"}, **options)
    return file.getvalue()
