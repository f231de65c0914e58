from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.support.errors import SegError
from seg_core.support.result_folder import ResultFolder

if TYPE_CHECKING:
    from seg_core.evaluation.comparison import ScoredModel

EPILOG = """\b
Examples:
  seg eval --data cvat_export --model models/mine
  seg eval --data bdd100k --classes cityscapes --report report
  seg eval --data cvat_export --model lite --model models/mine --report report

\b
Layouts:
  camvid, camvid-color, camvid-color-12, cityscapes, etrims, voc, folder,
  cvat, coco, roboflow, labelme, labelme-voc, yolo, ultralytics, drawn

\b
Class sets:
  street, camvid, camvid-32, cityscapes, cityscapes-label-ids, cityscapes-train-ids, carla-0.9.14, voc, etrims
"""


@click.command("eval", epilog=EPILOG)
@click.option("--data", required=True, type=options.PATH, help="The data set's folder.")
@click.option("--split", default="val", help="train, val, test, all, or one of the data's own; join several with +.")
@click.option("--layout", default="auto", help="One of the layouts below, if it is not detected.")
@click.option("--classes", help="A class file, or one of the class sets below.  [default: the data's own]")
@click.option(
    "--map",
    "renames",
    nargs=2,
    multiple=True,
    metavar="FROM TO",
    help="Score the data set's class FROM as the model's class TO, which may be 'ignore'.",
)
@click.option("--multi-scale", is_flag=True, help="Sum over scales 0.5, 0.75, 1 and 1.25, as the SANet paper does.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.option("--report", type=options.PATH, help="A folder for the confusion matrix and the worst frames.")
@click.option("--submission", type=options.PATH, help="Write Cityscapes submission files here instead of scoring.")
@options.overwrite
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar=options.MODEL,
    help="A model's folder or name. Repeat it to compare others with the first.  [default: lite]",
)
@options.backend_options
def command(
    data: Path,
    split: str,
    layout: str,
    classes: str | None,
    renames: tuple[tuple[str, str], ...],
    multi_scale: bool,
    as_json: bool,
    report: Path | None,
    submission: Path | None,
    overwrite: bool,
    models: tuple[str, ...],
    **engine: Any,
) -> None:
    """Score a model on a labelled data set, or compare several."""
    from seg_core.datasets.frames import open_dataset
    from seg_core.evaluation.comparison import ScoredModel
    from seg_core.evaluation.scoring import PAPER_SCALES, score, write_submission

    if report and submission:
        raise SegError("--submission scores nothing, so there is no --report; give one of them")
    if submission and len(models) > 1:
        raise SegError("--submission takes one --model")
    for name, count in Counter(name for name, _ in renames).items():
        if count > 1:
            raise SegError(f"--map is given {count} times for '{name}'; to allow several classes, join them with +")
    if report:
        # Before the scoring, in case matplotlib is missing.
        from seg_core.evaluation import pictures

        written, stale = pictures.FILES_FOR_ONE_MODEL, pictures.FILES_FOR_SEVERAL_MODELS
        if len(models) > 1:
            written, stale = stale, written
        report_folder = ResultFolder(report, written, overwrite, also_replaces=stale)
    submission_folder = ResultFolder(submission, ["."], overwrite) if submission else None

    frames = open_dataset(data, split, layout, classes)
    segmenters = [options.open_segmenter({**engine, "model": model}) for model in models or [None]]
    scales = PAPER_SCALES if multi_scale else ()
    for segmenter in segmenters:
        if scales and segmenter.model.info.fixed_size:
            raise SegError(f"{segmenter.model.folder} runs at one size only, so it has no multi-scale test")
    if submission_folder:
        with submission_folder.replacing() as draft:
            write_submission(segmenters[0], frames, scales, draft)
        click.echo(f"Wrote {len(frames)} files into {submission}")
        return

    mapped = [frames.mapped_to(segmenter.model.class_tree, dict(renames)) for segmenter in segmenters]
    pixel_counts = mapped[0].count_pixels()
    if not pixel_counts[:, : len(segmenters[0].model.class_names)].any():
        raise SegError("this split has no labelled pixel; for Cityscapes' test split, use --submission")
    click.echo(mapped[0].summary(pixel_counts), err=as_json)

    scored = [
        ScoredModel(name, segmenter, own_frames, scales, score(segmenter, own_frames, scales))
        for name, segmenter, own_frames in zip(models or ["lite"], segmenters, mapped, strict=True)
    ]
    _print_scores(scored, as_json)
    if report:
        with report_folder.replacing() as draft:
            pictures.draw_report(scored, draft)


def _print_scores(scored: Sequence[ScoredModel], as_json: bool) -> None:
    from seg_core.evaluation import tables

    if as_json:
        click.echo(json.dumps(tables.as_json(scored)))
    else:
        click.echo("\n".join(tables.score_lines(scored[0]) if len(scored) == 1 else tables.comparison_lines(scored)))
