"""One contender's median milliseconds for each call, as JSON. The release that it imports may be an earlier one.

python benchmarks/library.py FRAMES.npy seg_ros CHECKOUT [MODEL], or FRAMES.npy ultralytics CHECKOUT EXPORT PRECISION
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import cv2
import numpy as np

ROUNDS = 5


def milliseconds(run: Callable[[np.ndarray], object], frames: list[np.ndarray]) -> float:
    times = []
    for rgb in frames * (1 + ROUNDS):
        began = time.perf_counter()
        run(rgb)
        times.append(time.perf_counter() - began)
    return 1000 * median(times[len(frames) :])


def main(frames_file: str, kind: str, checkout: str, model: str | None = None, precision: str = "") -> dict[str, float]:
    sys.path.insert(0, checkout)
    frames = list(np.load(frames_file))
    if kind == "ultralytics":
        from benchmarks.peer import Peer

        peer = Peer(Path(model or ""), precision)
        return {
            "overlay": milliseconds(peer, frames),
            "labels alone": milliseconds(lambda rgb: peer(rgb, overlay=False), frames),
        }
    from seg_core import Segmenter

    segmenter = Segmenter(model, backend="openvino")
    small = [cv2.resize(rgb, (640, 360)) for rgb in frames]
    return {
        "overlay": milliseconds(lambda rgb: segmenter(rgb, ["labels", "overlay"]), frames),
        "labels alone": milliseconds(lambda rgb: segmenter(rgb, ["labels"]), frames),
        "with confidence": milliseconds(lambda rgb: segmenter(rgb, ["labels", "overlay", "confidence"]), frames),
        "640x360 to labels": milliseconds(lambda rgb: segmenter(rgb, ["labels"]), small),
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
