"""Scores as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from seg_core.evaluation.comparison import ScoredModel, model_letter, worsened_frames
from seg_core.model.class_mapping import equivalent_class
from seg_core.model.class_tree import ClassTree

Column = Mapping[str, float | None]
SHARED_MEAN = "mIoU, shared classes"


def _number(value: float | None, sign: str = "") -> str:
    return "absent" if value is None else f"{value:{sign}.2f}"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column to the left, and the others to the right."""
    widths = [max(6, *map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()


def score_lines(model: ScoredModel) -> Iterator[str]:
    yield f"IoU in percent, with {model.segmenter.backend}"
    yield from _aligned([(name, _number(value)) for name, value in (*model.iou.items(), *model.overall.items())])


def _iou_by_baseline_names(baseline: ScoredModel, model: ScoredModel) -> Column:
    """Renames the model's classes to the baseline's names for them, such as person to pedestrian."""
    classes = ClassTree(tuple(baseline.iou))
    twins = {name: equivalent_class(name, classes) for name in model.iou}
    return {twin if twin and twin not in model.iou else name: model.iou[name] for name, twin in twins.items()}


def _difference(baseline: Column, column: Column, name: str) -> float | None:
    before, after = baseline.get(name), column.get(name)
    return None if before is None or after is None else after - before


def _rows(columns: Sequence[Column]) -> Iterator[list[str]]:
    for name in dict.fromkeys(name for column in columns for name in column):
        row = [name, _number(columns[0].get(name))]
        for column in columns[1:]:
            difference = _difference(columns[0], column, name)
            row += [_number(column.get(name)), "" if difference is None else _number(difference, "+")]
        yield row


def _shared_means(ious: Sequence[Column]) -> list[Column]:
    """Each model's mean over the classes that all have, if their classes differ and so their mIoUs do not compare."""
    present = [{name: value for name, value in iou.items() if value is not None} for iou in ious]
    shared = set(present[0]).intersection(*present)
    if not shared or all(len(iou) == len(shared) for iou in present):
        return [{}]
    return [{SHARED_MEAN: fmean(iou[name] for name in shared)} for iou in present]


def _worsened_rows(baseline: ScoredModel, model: ScoredModel) -> list[tuple[str, float, float]]:
    """Each frame's file, and its percentage of wrong pixels before and after."""
    before, after = baseline.evaluation.errors, model.evaluation.errors
    return [
        (str(model.frames.pairs[index][0]), 100 * before[index], 100 * after[index])
        for index in worsened_frames(baseline, model)
    ]


def comparison_lines(models: Sequence[ScoredModel]) -> Iterator[str]:
    for index, model in enumerate(models):
        yield f"{model_letter(index)}: {model.name}, with {model.segmenter.backend}"
    others = [model_letter(index) for index in range(1, len(models))]
    heading = ["IoU in percent", "A", *(title for other in others for title in (other, f"{other}-A"))]
    ious = [_iou_by_baseline_names(models[0], model) for model in models]
    speeds = [{"ms a frame": model.evaluation.frame_ms, "FPS": 1000 / model.evaluation.frame_ms} for model in models]
    parts = (ious, _shared_means(ious), [model.overall for model in models], speeds)
    yield from _aligned([heading, *(row for columns in parts for row in _rows(columns))])

    for other, model in zip(others, models[1:], strict=True):
        yield ""
        rows = [
            (file, _number(before), _number(after), _number(after - before, "+"))
            for file, before, after in _worsened_rows(models[0], model)
        ]
        if rows:
            heading = [f"Frames that got worse with {other} (% of pixels wrong)", "A", other, f"{other}-A"]
            yield from _aligned([heading, *rows])
        else:
            yield f"No frame is worse with {other}."


def _json_of(model: ScoredModel) -> dict[str, Any]:
    return {
        **{name.lower(): value for name, value in model.overall.items()},
        "iou": model.iou,
        "frames": len(model.frames),
        "backend": str(model.segmenter.backend),
        "frame_ms": model.evaluation.frame_ms,
    }


def as_json(models: Sequence[ScoredModel]) -> dict[str, Any]:
    baseline = models[0]
    if len(models) == 1:
        return _json_of(baseline)
    entries = [{"model": model.name, **_json_of(model)} for model in models]
    for entry, model in zip(entries[1:], models[1:], strict=True):
        iou = _iou_by_baseline_names(baseline, model)
        entry["iou_difference"] = {name: _difference(baseline.iou, iou, name) for name in iou}
        entry["worse"] = [
            dict(zip(("image", "before", "after"), row, strict=True)) for row in _worsened_rows(baseline, model)
        ]
    return {"models": entries}
