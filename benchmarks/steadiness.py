"""Flicker, mIoU and time with and without steady labels. python -m benchmarks.steadiness CAMVID [FOOTAGE]...

Flicker is the share of pixels whose class differs from the frame before, moved by a fine optical flow.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
import cv2
import numpy as np

from seg_core.media.images import list_images, read_rgb
from seg_core.media.opening import open_source
from seg_core.model.label_sets import CAMVID
from seg_core.runtime.segmenter import Segmenter

CAMVID_HZ = 15
FOLDER_HZ = 10
MOST_FRAMES = 100


class Run(NamedTuple):
    labels: list[np.ndarray]
    steady_ms: float


def at_dusk(camvid: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """CamVid's consecutive val frames, mirrored, darkened and with noise, and their true labels."""
    random = np.random.default_rng(0)
    frames = [read_rgb(path)[:, ::-1] for path in list_images(camvid / "val")]
    dark = [np.clip(0.3 * rgb + random.normal(0, 5, rgb.shape), 0, 255).astype(np.uint8) for rgb in frames]
    return dark, [read_rgb(path)[:, ::-1, 0] for path in list_images(camvid / "valannot")]


def label(segmenter: Segmenter, frames: Sequence[np.ndarray], hertz: float, **settings: object) -> Run:
    stream = segmenter.stream(None, **settings)
    results = [stream(rgb, "labels", time=index / hertz) for index, rgb in enumerate(frames)]
    return Run([result.labels for result in results], median(result.stage_ms.get("steady", 0) for result in results))


def flickers(frames: Sequence[np.ndarray], runs: Sequence[Run]) -> np.ndarray:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    places = np.indices(frames[0].shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    shares = []
    for index, (before, after) in enumerate(pairwise(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in frames)):
        across, down = cv2.split(places + flow.calc(after, before, None))  # type: ignore[call-overload]
        moved = [
            cv2.remap(run.labels[index], across, down, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            for run in runs
        ]
        shares.append([(old != run.labels[index + 1]).mean() for old, run in zip(moved, runs, strict=True)])
    return np.mean(shares, 0)


def ious(run: Run, truths: Sequence[np.ndarray]) -> np.ndarray:
    """Of labels in CamVid's ids."""
    classes = len(CAMVID.names)
    judged = np.array(truths) < classes
    found, truth = np.array(run.labels)[judged], np.array(truths)[judged]
    both = np.bincount(truth[found == truth], minlength=classes)
    return 100 * both / (np.bincount(truth, minlength=classes) + np.bincount(found, minlength=256)[:classes] - both)


def report_flicker(name: str, frames: Sequence[np.ndarray], alone: Run, steady: Run) -> None:
    before, after = flickers(frames, [alone, steady])
    click.echo(
        f"{name}: flicker {before:.2%} to {after:.2%}, cut by {1 - after / before:.0%}; {steady.steady_ms:.2f} ms"
    )


@click.command(help=__doc__)
@click.argument("camvid", type=click.Path(exists=True, path_type=Path))
@click.argument("footage", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--model")
def main(camvid: Path, footage: tuple[Path, ...], model: str | None) -> None:
    segmenter = Segmenter(model)
    frames, truths = at_dusk(camvid)
    alone, steady = (label(segmenter, frames, CAMVID_HZ, steady=on, label_set="camvid") for on in (False, True))
    report_flicker("CamVid at dusk", frames, alone, steady)
    before, after = ious(alone, truths), ious(steady, truths)
    person = CAMVID.names.index("pedestrian")
    click.echo(
        f"  mIoU {before.mean():.2f} to {after.mean():.2f}; pedestrian {before[person]:.1f} to {after[person]:.1f}"
    )
    for path in footage:
        source = open_source(path)
        frames = [frame.read() for frame in islice(source.frames(), MOST_FRAMES)]
        alone, steady = (label(segmenter, frames, source.fps or FOLDER_HZ, steady=on) for on in (False, True))
        report_flicker(str(path), frames, alone, steady)


if __name__ == "__main__":
    main()
