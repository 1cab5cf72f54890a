"""Inspection against good parts: separation, boxes, false alarms, and time beside ResNet-50.

    python -m tools.benchmarks inspection DATA/kolektor-sdd DATA/elpv-poly
    python -m tools.benchmarks inspection SET... --peer PEERS/bin/python --store CACHE

A set has `good`, `test/good`, other folders in `test` for defects, and perhaps `masks`.
`peer_models.py` says how to make PEERS. Times are the processor's on one core, from the file, with
the two taking turns on each image.
"""

import argparse
import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import grainseek

RATES = (0.01, 0.05, 0.1)


def auroc(scores, defective):
    bad, good = np.array(scores)[defective], np.array(scores)[~defective][:, None]
    return 100 * np.mean((bad > good) + (bad == good) / 2)


def touches(finding, masks):
    mask = np.asarray(Image.open(masks / f"{Path(finding.key).stem}.png"))
    x, y, w, h = finding.box
    return mask[y : y + h, x : x + w].any()


def false_alarms(every_good, known, splits):
    """The mean share of unseen good images that is flagged, over random choices of the known."""
    shares = []
    for seed in range(splits):
        order = np.random.default_rng(seed).permutation(every_good).tolist()
        inspector = grainseek.Inspector(order[:known])
        unseen = np.array([inspector.check(file).distance for file in order[known:]])
        shares.append([np.mean(unseen > inspector.threshold(rate)) for rate in RATES])
    return np.mean(shares, axis=0)


@contextmanager
def peer_of(options, folder, good):
    if options.peer is None:
        yield None
        return
    options.store.mkdir(parents=True, exist_ok=True)
    model = options.store / f"patches-{folder.name}.onnx"
    command = [
        options.peer,
        "-m",
        f"{__package__}.peer_inspection",
        model,
        str(options.peer_area),
        *good,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, **pipes) as process:

        def ask(file):
            print(json.dumps(str(file)), file=process.stdin)
            return json.loads(process.stdout.readline())

        yield ask


def measure(folder, options):
    good, files = sorted(folder.glob("good/*")), sorted(folder.glob("test/*/*"))
    defective = np.array([file.parent.name != "good" for file in files])
    inspector, found, seconds, theirs = grainseek.Inspector(good), [], [], []
    with peer_of(options, folder, good) as peer:
        for file in files:
            start = time.process_time()
            found.append(inspector.check(file))
            seconds.append(time.process_time() - start)
            theirs += [peer(file)] if peer else []
    ours, flagged = np.median(seconds), np.array([one.flagged for one in found])
    print(f"{folder.name}: AUROC {auroc([one.distance for one in found], defective):.1f}")
    print(f"  {1e3 * ours:.1f} ms an image")
    for name, among in (("defective", defective), ("good", ~defective)):
        print(f"  flagged {flagged[among].sum()} of {among.sum()} {name}")
    if (masks := folder / "masks").exists():
        touched = np.array(
            [bad and touches(one, masks) for one, bad in zip(found, defective, strict=True)]
        )
        print(f"  the box touches the mask in {touched.sum()}, flagged {touched[flagged].sum()}")
    if theirs:
        scores, network, total = np.transpose(theirs)
        print(f"  ResNet-50 int8: AUROC {auroc(scores, defective):.1f}")
        for name, each in (("in all", np.median(total)), ("for its network", np.median(network))):
            print(f"    {1e3 * each:.1f} ms {name}, {each / ours:.1f} times as long")
    if options.splits:
        shares = false_alarms(
            [*good, *sorted(folder.glob("test/good/*"))], len(good), options.splits
        )
        for rate, share in zip(RATES, shares, strict=True):
            print(f"  false alarms at {rate:.0%}, over {options.splits} splits: {share:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--splits", type=int, default=20, help="of all the good images")
    parser.add_argument("--peer", help="the peers' Python")
    parser.add_argument("--store", type=Path, help="for its int8 networks")
    parser.add_argument("--peer-area", type=float, default=np.inf, help="shrink to so many pixels")
    options = parser.parse_args()
    if options.peer and not options.store:
        parser.error("--peer needs --store")
    with threadpool_limits(1):
        for folder in options.sets:
            measure(folder, options)


if __name__ == "__main__":
    main()
