"""What `seg adapt` gains, on labelled frames that neither the model nor the adaptation has seen.

python -m benchmarks.adapting --data DATA --frames camvid|kitti [--unchanged] [-- OPTIONS OF SEG ADAPT]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import cv2
import numpy as np

from seg_core import Segmenter
from seg_core.datasets.frames import LabelledFrames, open_dataset
from seg_core.evaluation.metrics import Scores, confusion_matrix
from seg_core.media.images import write_image
from seg_core.model.label_sets import CAMVID, UNLABELLED

Frames = list[tuple[np.ndarray, np.ndarray]]


def through_another_camera(rgb: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Monochrome, with a wide lens's barrel distortion and dark corners."""
    height, width = labels.shape
    down, across = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
    radius_squared = across**2 + down**2
    stretch = 0.8 * (1 + 0.35 * radius_squared)
    places = ((across * stretch + 1) * (width - 1) / 2, (down * stretch + 1) * (height - 1) / 2)
    grey = cv2.remap(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), *places, cv2.INTER_LINEAR) * (1 - 0.25 * radius_squared)
    bent_labels = cv2.remap(labels, *places, cv2.INTER_NEAREST, borderValue=(UNLABELLED,))
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB), bent_labels


def _all(frames: LabelledFrames) -> Frames:
    mapped = frames.mapped_to(CAMVID.tree, {})
    return [mapped[index] for index in range(len(mapped))]


def footage_and_held_out(data: Path, name: str) -> tuple[Frames, Frames]:
    if name == "kitti":
        root = data / "kitti_semantic"
        return _all(open_dataset(root, "train", "folder", "cityscapes")), _all(
            open_dataset(root, "val", "folder", "cityscapes")
        )
    test = open_dataset(data / "camvid", "test")
    frames = _all(test)
    drives = np.array([image.stem.partition("_")[0] for image, _ in test.pairs])
    halves = [np.array_split(np.flatnonzero(drives == drive), 2) for drive in np.unique(drives)]
    first, second = ([frames[index] for half in halves for index in half[part]] for part in (0, 1))
    return first, second


def miou(model: Path | None, frames: Frames) -> float:
    segmenter = Segmenter(model)
    stream = segmenter.stream(label_set="camvid")
    classes = len(CAMVID.names)
    total = np.zeros((classes, classes + 1), np.int64)
    for rgb, truth in frames:
        total += confusion_matrix(truth, np.minimum(stream(rgb, "labels").labels, classes), classes + 1)[:classes]
    return Scores(total).miou


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path), help="The recipe lite's.")
@click.option("--frames", "name", default="camvid", type=click.Choice(["camvid", "kitti"]))
@click.option("--unchanged", is_flag=True, help="Adapt to the familiar camera itself.")
@click.argument("options", nargs=-1)
def main(data: Path, name: str, unchanged: bool, options: tuple[str, ...]) -> None:
    footage, held_out = footage_and_held_out(data, name)
    scored = {"the familiar camera": held_out}
    if not unchanged:
        footage = [through_another_camera(*frame) for frame in footage]
        scored["the monochrome wide-angle camera"] = [through_another_camera(*frame) for frame in held_out]
    with tempfile.TemporaryDirectory() as folder:
        for number, (rgb, _) in enumerate(footage):
            write_image(Path(folder, f"drive/{number}.png"), rgb)
        began = time.monotonic()
        command = [sys.executable, "-m", "seg_core", "adapt", f"{folder}/drive", "--out", f"{folder}/model", *options]
        subprocess.run(command, check=True, stdout=sys.stderr)
        click.echo(f"Adapted to {len(footage)} frames in {(time.monotonic() - began) / 60:.1f} minutes")
        for camera, frames in scored.items():
            click.echo(
                f"{camera}: mIoU {miou(None, frames):.1f} before, {miou(Path(folder, 'model'), frames):.1f} after"
            )


if __name__ == "__main__":
    main()
