"""Scores a model's people and vehicles on BDD100K's boxes, by day and by night.

python -m benchmarks.road_users --images DATA/bdd/val --boxes DATA/bdd/val.json [--model FOLDER]
"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from seg_core import Segmenter
from seg_core.media.images import list_images, read_rgb
from seg_core.support.progress import progress
from seg_core.training.labelling.coco_boxes import ImageBox, read_boxes

NIGHT_UNDER = 55
ROWS = 360
SHORTEST_BOX_ROWS = 24
MARGIN_PIXELS = 3


class Kind(NamedTuple):
    classes: tuple[str, ...]
    sought: tuple[str, ...]
    fitting: tuple[str, ...]
    least_fill: float
    share_of_rows: float


KINDS = {
    "people": Kind(("pedestrian", "bicyclist"), ("person", "rider"), ("person", "rider", "bike", "motor"), 0.25, 1.0),
    # The bonnet has no box, so the lowest rows count towards no precision.
    "vehicles": Kind(("car",), ("car", "bus", "truck"), ("car", "bus", "truck"), 0.5, 0.7),
}


def count(claimed: np.ndarray, boxes: list[ImageBox], kind: Kind) -> Counter[str]:
    """`claimed` is true where the model gives one of the kind's classes."""
    counts: Counter[str] = Counter()
    near_a_box = np.zeros_like(claimed)
    for box in boxes:
        if box.category in kind.fitting:
            near_a_box[box.window(claimed.shape, MARGIN_PIXELS * len(claimed) / ROWS)] = True
        inside = claimed[box.window(claimed.shape)]
        if box.category in kind.sought and round((box.bottom - box.top) * ROWS, 3) >= SHORTEST_BOX_ROWS and inside.size:
            counts["boxes"] += 1
            counts["found"] += int(inside.mean() >= kind.least_fill)
    judged = slice(round(len(claimed) * kind.share_of_rows))
    counts["pixels"] = int(claimed[judged].sum())
    counts["right"] = int((claimed & near_a_box)[judged].sum())
    return counts


def score_road_users(segmenter: Segmenter, images: Path, boxes_file: Path) -> dict[str, float]:
    boxes, _ = read_boxes(boxes_file)
    totals: dict[str, Counter[str]] = {f"{time}_{name}": Counter() for time in ("day", "night") for name in KINDS}
    for path in progress(list_images(images), "Scoring road users"):
        rgb = read_rgb(path)
        result = segmenter(rgb, "labels")
        time = "night" if rgb.mean() < NIGHT_UNDER else "day"
        for name, kind in KINDS.items():
            claimed = np.any([result.mask(class_name) for class_name in kind.classes], 0)
            totals[f"{time}_{name}"].update(count(claimed, boxes[path.stem], kind))
    scores = {}
    for name, total in totals.items():
        scores[f"{name}_found"] = round(100 * total["found"] / max(total["boxes"], 1), 1)
        scores[f"{name}_precision"] = round(100 * total["right"] / max(total["pixels"], 1), 1)
    return scores


@click.command(help=__doc__)
@click.option("--images", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--boxes", required=True, type=click.Path(exists=True, path_type=Path), help="COCO JSON.")
@click.option("--model", type=click.Path(exists=True, path_type=Path))
def main(images: Path, boxes: Path, model: Path | None) -> None:
    for name, score in score_road_users(Segmenter(model), images, boxes).items():
        click.echo(f"{name:<26}{score:5.1f}")


if __name__ == "__main__":
    main()
