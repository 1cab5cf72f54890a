"""The peers, each of which turns pixels into a vector of unit length.

They need a Python of their own, since ONNX Runtime has no build for 3.15:

    uv venv --python 3.14 PEERS
    uv pip install --python PEERS torch transformers onnx onnxscript onnxruntime

`Peers` runs this file there, and calls `embed_files` and `seconds` through a pipe.
"""

import json
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

NAMES = ("ResNet-50 int8", "DINOv2-small")
IMAGENET = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class Peers:
    """The process that runs the peers. `store` keeps the quantized network and embeddings."""

    def __init__(self, python, data, store):
        self._data, self._store = data, store
        command = [python, "-P", __file__, data, store]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def embeddings(self, name, folder):
        """A row for each file of a set, in the order of their paths."""
        kept = self._store / name / f"{folder}.npy"
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            files = sorted(map(str, (self._data / folder).glob("*/*")))
            self._call("embed_files", name, files, str(kept))
        return np.load(kept)

    def seconds(self, name, side, count=1):
        """Processor time an image on one core, for a batch of `count` decoded squares."""
        return self._call("seconds", name, side, count)

    def _call(self, *request):
        print(json.dumps(request), file=self._process.stdin)
        return json.loads(self._process.stdout.readline())


def embed_files(peer, files, out):
    prepare, embed = peer
    np.save(out, [embed(prepare(Image.open(file).convert("RGB"))[None])[0] for file in files])


def seconds(peer, side, count):
    prepare, embed = peer
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    batch = np.array([prepare(Image.fromarray(noise))] * count)
    embed(batch)
    start = time.process_time()
    embed(batch)
    return (time.process_time() - start) / count


def dinov2():
    """`facebook/dinov2-small` on the middle square at 224 pixels in bfloat16, tokens averaged."""
    torch, model = _network("facebook/dinov2-small")
    model = model.bfloat16()

    def embed(pixels):
        with torch.inference_mode():
            tokens = model(torch.from_numpy(_standardized(pixels)).bfloat16()).last_hidden_state
        return _unit(tokens.float().mean(1).numpy())

    return lambda image: np.asarray(ImageOps.fit(image, (224, 224))), embed


def resnet50(data, store):
    """`microsoft/resnet-50` in int8, third stage averaged. The fourth stage is not run."""
    import onnxruntime

    if not (file := store / "resnet-50-int8.onnx").exists():
        _quantize(file, sorted(data.glob("dtd-sample/*/*"))[::5])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    return _at_most_256, lambda pixels: _unit(session.run(None, {"x": _standardized(pixels)})[0])


def _quantize(file, photos):
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    torch, model = _network("microsoft/resnet-50")
    pooling = torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
    stages = torch.nn.Sequential(model.embedder, *model.encoder.stages[:3], *pooling).eval()
    exported, free = file.with_name("resnet-50.onnx"), {"x": {0: "n", 2: "height", 3: "width"}}
    example = (torch.zeros(2, 3, 128, 128),)
    torch.onnx.export(stages, example, exported, input_names=["x"], dynamic_axes=free, dynamo=False)
    squares = (np.asarray(Image.open(photo).convert("RGB").resize((192, 192))) for photo in photos)

    class Photos(CalibrationDataReader):
        def get_next(self):
            return next(({"x": _standardized(pixels[None])} for pixels in squares), None)

    kinds = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QInt8}
    quantize_static(exported, file, Photos(), per_channel=True, **kinds)


def _network(name):
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    return torch, AutoModel.from_pretrained(name).eval()


def _at_most_256(image):
    scale = min(1, 256 / np.sqrt(image.width * image.height))
    return np.asarray(image.resize([round(scale * n) for n in image.size], Image.LANCZOS))


def _standardized(pixels):
    rgb = (pixels / np.float32(255) - IMAGENET[0]) / IMAGENET[1]
    return np.ascontiguousarray(rgb.transpose(0, 3, 1, 2))


def _unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def serve(data, store):
    makers = dict(zip(NAMES, (lambda: resnet50(data, store), dinov2), strict=True))
    peer, calls = (
        cache(lambda name: makers[name]()),
        {"embed_files": embed_files, "seconds": seconds},
    )
    answers, sys.stdout = sys.stdout, sys.stderr  # the libraries print as they load
    for call, name, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(calls[call](peer(name), *arguments)), file=answers, flush=True)


if __name__ == "__main__":
    serve(*map(Path, sys.argv[1:]))
