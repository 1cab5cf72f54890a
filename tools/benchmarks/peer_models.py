"""The peers: each turns a picture into a vector of unit length. Needs torch and scikit-image."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grainseek.images import read, warp

IMAGENET = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Peer:
    name: str
    prepare: Callable  # from a source to the picture that the peer sees
    room: int  # the most pixels in such a picture
    embed: Callable  # from a batch of equal-sized pixel arrays to vectors

    def cached(self, pixels, folder: Path):
        digest = hashlib.sha1(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        file = folder / self.name / f"{digest}.npy"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            np.save(file, self.embed(pixels[None])[0])
        return np.load(file)


def dinov2():
    """`facebook/dinov2-small` on the middle square at 224 pixels, tokens averaged."""
    torch, model = _network("facebook/dinov2-small")

    def prepare(source):
        picture = read(source)
        side = min(picture.width, picture.height)
        square = picture.cut((picture.width - side) // 2, (picture.height - side) // 2, side, side)
        return warp(square, zoom=224 / side)

    def embed(pixels):
        with torch.inference_mode():
            tokens = model(torch.from_numpy(_standardized(pixels))).last_hidden_state
        return _unit(tokens.mean(1).numpy())

    return Peer("DINOv2-small", prepare, 224 * 224, embed)


def resnet50():
    """`microsoft/resnet-50`, third stage averaged. The fourth stage is not run."""
    torch, model = _network("microsoft/resnet-50")
    stages = torch.nn.Sequential(model.embedder, *model.encoder.stages[:3])
    stages = stages.to(memory_format=torch.channels_last)

    def embed(pixels):
        with torch.inference_mode():
            maps = stages(torch.from_numpy(_standardized(pixels)))
        return _unit(maps.mean((2, 3)).numpy())

    return Peer("ResNet-50", _at_most_256, 256 * 256, embed)


def lbp():
    """scikit-image's uniform patterns at radii 1, 2 and 3, compared by Hellinger's distance."""
    from skimage.feature import local_binary_pattern

    def histogram(pixels):
        gray = pixels if pixels.ndim == 2 else pixels @ np.float32([0.299, 0.587, 0.114])
        gray = np.rint(gray).astype(np.uint8)
        codes = {8 * r: local_binary_pattern(gray, 8 * r, r, "uniform") for r in (1, 2, 3)}
        counts = [np.bincount(c.astype(int).ravel(), minlength=n + 2) for n, c in codes.items()]
        return np.sqrt(np.concatenate(counts))

    def embed(pixels):
        return _unit(np.array([histogram(one) for one in pixels]))

    return Peer("LBP", _at_most_256, 256 * 256, embed)


def _network(name):
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    return torch, AutoModel.from_pretrained(name).eval()


def _at_most_256(source):
    return read(source, area=256 * 256)


def _standardized(pixels):
    rgb = (pixels.reshape(*pixels.shape[:3], -1) / np.float32(255) - IMAGENET[0]) / IMAGENET[1]
    return rgb.transpose(0, 3, 1, 2)


def _unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
