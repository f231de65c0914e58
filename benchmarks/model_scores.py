"""Scores a model as the model card does, and with --write puts the scores into its model.json.

python -m benchmarks.model_scores --data DATA [--model MODEL] [--test] [--write]
"""

from __future__ import annotations

from pathlib import Path

import click
import numpy as np

from benchmarks.obstacles import score_covers, score_obstacles
from benchmarks.road_users import score_road_users
from seg_core import Segmenter
from seg_core.datasets.frames import open_dataset
from seg_core.evaluation.scoring import score
from seg_core.media.images import list_images
from seg_core.model.folder import Model


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path), help="The recipes' own.")
@click.option("--model", "name")
@click.option("--precision", default="auto", help="By default the one that a CPU runs.")
@click.option("--test", is_flag=True, help="Also score CamVid's test split. Choose nothing by it.")
@click.option("--boxes/--no-boxes", default=True, help="Score the 400 frames with boxes, which is slow with large.")
@click.option("--write", is_flag=True)
def main(data: Path, name: str | None, precision: str, test: bool, boxes: bool, write: bool) -> None:
    segmenter = Segmenter(name, "openvino", precision)
    model = segmenter.model
    sets = {"kitti_held_out": open_dataset(data / "kitti_semantic", "val", "folder", "cityscapes")}
    if test:
        sets["camvid_test"] = open_dataset(data / "camvid", "test")
    scores = {}
    for set_name, frames in sets.items():
        found = score(segmenter, frames.mapped_to(model.class_tree, {}))[0]
        scores[f"{set_name}_miou"] = round(found.miou, 2)
        by_class = zip(model.class_names, found.iou, strict=True)
        click.echo(f"{set_name}: " + ", ".join(f"{name} {iou:.1f}" for name, iou in by_class if not np.isnan(iou)))
    scores.update(score_obstacles(segmenter, data / "road_obstacles"))
    scores.update(score_covers(segmenter, list_images(data / "bdd/val")))
    if boxes:
        road_users = score_road_users(segmenter, data / "bdd/val", data / "bdd/val.json")
        scores.update({f"bdd_val_{key}": value for key, value in road_users.items()})
    for key, value in scores.items():
        click.echo(f"{key}: {value}")
    if write:
        named = {f"{key}_{segmenter.backend.precision}": value for key, value in scores.items()}
        Model(model.folder, model.info.model_copy(update={"scores": named})).save_info()


if __name__ == "__main__":
    main()
