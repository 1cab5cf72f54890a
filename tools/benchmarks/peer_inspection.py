"""A PatchCore-style ResNet-50 in int8. `inspection` runs this file in the peers' Python.

A patch is the second and third stages, pooled 3 x 3, on the third's grid. An image's score is the
distance of its patch that lies farthest from 15,000 good ones. That search is in int8 too.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from PIL import Image

from tools.benchmarks.peer_models import _network, _standardized

BANK = 15_000


class Stages(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.early = torch.nn.Sequential(model.embedder, *model.encoder.stages[:2])
        self.third = model.encoder.stages[2]

    def forward(self, x):
        second, pool = self.early(x), torch.nn.functional.avg_pool2d
        return torch.cat([pool(second, 3, 2, 1), pool(self.third(second), 3, 1, 1)], 1)


def prepared(path, area):
    image = Image.open(path)
    if (scale := np.sqrt(area / (image.width * image.height))) < 1:
        image = image.resize([round(scale * n) for n in image.size], Image.BILINEAR)
    return _standardized(np.asarray(image.convert("RGB"))[None]).astype(np.float32)


def quantize(file, photos):
    exported, free = file.with_suffix(".float.onnx"), {"x": {2: "height", 3: "width"}}
    stages, example = Stages(_network("microsoft/resnet-50")[1]).eval(), torch.zeros(1, 3, 128, 128)
    torch.onnx.export(
        stages, (example,), exported, input_names=["x"], dynamic_axes=free, dynamo=False
    )
    inputs = ({"x": prepared(photo, np.inf)} for photo in photos)

    class Photos(CalibrationDataReader):
        def get_next(self):
            return next(inputs, None)

    kinds = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QInt8}
    quantize_static(exported, file, Photos(), per_channel=True, **kinds)


def serve(file, area, *good):
    """For each path on stdin: its score, and the processor's seconds for the network and in all."""
    answers, sys.stdout = sys.stdout, sys.stderr  # the libraries print as they load
    torch.set_num_threads(1)
    if not Path(file).exists():
        quantize(Path(file), good[:: max(1, len(good) // 8)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)

    def patches(path):
        (maps,) = session.run(None, {"x": prepared(path, float(area))})
        return torch.from_numpy(maps[0].reshape(maps.shape[1], -1).T)

    def rounded(points):
        return (points / unit).round().clamp(-127, 127).to(torch.int8).contiguous()

    bank = torch.cat([patches(path) for path in good])
    bank = bank[np.random.default_rng(0).permutation(len(bank))[:BANK]]
    unit = bank.max() / 127
    bank = rounded(bank)
    halves = bank.int().square().sum(1, dtype=torch.int32) // 2
    for path in map(json.loads, sys.stdin):
        start = time.process_time()
        own = patches(path)
        network, own = time.process_time() - start, rounded(own)
        best = torch._int_mm(own, bank.T).sub_(halves).amax(1)
        score = (own.int().square().sum(1) - 2 * best).max().item()
        print(json.dumps([score, network, time.process_time() - start]), file=answers, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
