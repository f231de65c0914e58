"""Pictures that show where a model goes wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from seg_core.evaluation.comparison import ScoredModel, model_letter, worsened_frames, worst_frames
from seg_core.media.images import write_image
from seg_core.model.label_sets import UNLABELLED
from seg_core.runtime.masks.drawing import colorise

FILES_FOR_ONE_MODEL = ("confusion.png", "worst")
FILES_FOR_SEVERAL_MODELS = ("confusion", "worse")
ERROR_COLORS = {
    "right in both": (255, 255, 255),
    "newly wrong": (215, 40, 40),
    "newly right": (40, 110, 215),
    "wrong in both": (170, 170, 170),
    "not scored": (0, 0, 0),
}
PANEL_INCHES = 5


def draw_report(models: Sequence[ScoredModel], folder: Path) -> None:
    if len(models) == 1:
        _draw_confusion(models[0], folder / "confusion.png")
        _draw_worst_frames(models[0], folder / "worst")
        return
    for name in FILES_FOR_SEVERAL_MODELS:
        (folder / name).mkdir()
    for position, model in enumerate(models):
        _draw_confusion(model, folder / "confusion" / f"{model_letter(position)}.png")
        for rank, index in enumerate(worsened_frames(models[0], model), 1):
            name = f"{model_letter(position)}_{rank:02d}_{model.frames.pairs[index][0].stem}.png"
            _draw_change(models[0], model, index, folder / "worse" / name)


def _draw_confusion(model: ScoredModel, path: Path) -> None:
    scores = model.evaluation.scores
    ids, names = list(model.classes), list(model.classes.values())
    shares = 100 * scores.confusion / np.maximum(scores.confusion.sum(1, keepdims=True), 1)
    shares = shares[np.ix_(ids, ids)]
    side = min(3 + 0.4 * len(names), 40)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true", title=f"% of each true class; mIoU {scores.miou:.1f}")
    for row, column in np.argwhere(shares >= 0.5):
        color = "white" if shares[row, column] > 50 else "black"
        axes.text(column, row, f"{shares[row, column]:.0f}", ha="center", va="center", color=color)
    figure.savefig(path)


def _draw_worst_frames(model: ScoredModel, folder: Path) -> None:
    """Image, labels and prediction side by side."""
    for rank, index in enumerate(worst_frames(model.evaluation.errors), 1):
        rgb, *labels = model.frame_with_prediction(index)
        masks = [colorise(ids, model.segmenter.model.palette) for ids in labels]
        write_image(folder / f"{rank:02d}_{model.frames.pairs[index][0].stem}.png", np.hstack([rgb, *masks]))


def error_map(truths: Sequence[np.ndarray], predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Colours each pixel by which of two models got it wrong. Each has the labels in its own classes."""
    was_wrong, is_wrong = (truth != predicted for truth, predicted in zip(truths, predictions, strict=True))
    kinds = is_wrong + 2 * was_wrong  # An index into ERROR_COLORS.
    kinds[(truths[0] == UNLABELLED) | (truths[1] == UNLABELLED)] = len(ERROR_COLORS) - 1
    return np.array(list(ERROR_COLORS.values()), np.uint8)[kinds]


def _add_legend(axes: Any, colors: Mapping[str, Any], location: str, columns: int) -> Any:
    patches = [Patch(facecolor=np.divide(color, 255), edgecolor="grey") for color in colors.values()]
    legend = axes.legend(patches, list(colors), loc=location, ncols=columns, frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return legend


def _draw_change(baseline: ScoredModel, model: ScoredModel, index: int, path: Path) -> None:
    """Both predictions in one set of colours, beside the image, its labels and the error map."""
    rgb, truth_before, before = baseline.frame_with_prediction(index)
    _, truth, after = model.frame_with_prediction(index)
    colors = {}
    for owner in (model, baseline):
        colors.update({name: owner.segmenter.model.palette[class_id] for class_id, name in owner.classes.items()})
    shown: dict[str, Any] = {}

    def colored(labels: np.ndarray, owner: ScoredModel) -> np.ndarray:
        palette = np.zeros((256, 3), np.uint8)
        for class_id, name in owner.classes.items():
            palette[class_id] = colors[name]
            if (labels == class_id).any():
                shown[name] = colors[name]
        return colorise(labels, palette)

    panels = [
        (model.frames.pairs[index][0].name, rgb),
        ("labels", colored(truth, model)),
        ("errors", error_map((truth_before, truth), (before, after))),
        (f"{baseline.name}: {baseline.evaluation.errors[index]:.1%} wrong", colored(before, baseline)),
        (f"{model.name}: {model.evaluation.errors[index]:.1%} wrong", colored(after, model)),
    ]
    panel_height = min(max(PANEL_INCHES * rgb.shape[0] / rgb.shape[1], 2), 2 * PANEL_INCHES)
    figure = Figure((3 * PANEL_INCHES, 2 * panel_height + 0.7))
    figure.subplots_adjust(0.005, 0.01, 0.995, 1 - 0.35 / figure.get_figheight(), 0.02, 0.35 / panel_height)
    grid: Any = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []})
    for axes, (title, image) in zip(grid.flat, panels, strict=False):
        axes.imshow(image, interpolation="nearest")
        axes.set_title(title.encode(errors="replace").decode(), parse_math=False)
    grid[1, 2].set_axis_off()
    grid[1, 2].add_artist(_add_legend(grid[1, 2], ERROR_COLORS, "upper left", 3))
    _add_legend(grid[1, 2], shown, "lower left", 4)
    figure.savefig(path)
