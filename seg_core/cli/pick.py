from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import MOUNTING, mounting_options, take
from seg_core.support.result_folder import ResultFolder

EPILOG = """\b
Example:
  seg pick drive.mp4 --count 30 --out to_label
  (import to_label/cvat.zip into a CVAT project, correct it, export it, and unzip that as corrected/)
  seg train finetune --data corrected --out models/mine
"""


@click.command("pick", epilog=EPILOG)
@click.argument("source", type=options.PATH)
@click.option("--count", default=30, type=click.IntRange(min=1), help="How many frames to choose.")
@click.option("--out", required=True, type=options.PATH, help="The folder for the frames and their masks.")
@click.option("--topic", help="A bag's image topic, or the number of a video's track.")
@mounting_options
@options.overwrite
@options.engine_options
def command(source: Path, count: int, out: Path, topic: str | None, overwrite: bool, **settings: Any) -> None:
    """Choose the frames most worth labelling, and write them with model-labelled masks for CVAT."""
    from seg_core.datasets.formats.cvat_writer import ARCHIVE, WRITTEN, CvatWriter
    from seg_core.evaluation.picking import choose, rate_frames, read_again, spread_frames
    from seg_core.media.opening import open_source

    results = ResultFolder(out, WRITTEN, overwrite)
    footage = open_source(source, topic)
    frames, total = spread_frames(footage, count)
    mounting = take(settings, MOUNTING)
    segmenter = options.open_segmenter(settings)
    stream = segmenter.stream(**mounting)

    # Named after the source, so that picks from several drives can share a project.
    prefix = re.sub(r"\W+", "_", source.resolve().stem)[:60]
    with results.replacing() as draft:
        writer = CvatWriter(draft, segmenter.model.info.classes)
        chosen = choose(rate_frames(frames, total, stream), count)
        written = {}
        for candidate, rgb in read_again(footage, chosen):
            name = f"{prefix}_{candidate.place:06d}"
            writer.add(name, stream.mounting.upright(rgb), stream.mounting.upright(stream(rgb, "labels").labels))
            written[name] = {"source_frame": candidate.name, "uncertainty": round(candidate.uncertainty, 4)}
        writer.finish({"model": segmenter.model.folder.resolve().name, "source": source.name, "frames": written})
    for finding in filter(None, (*footage.findings.remarks, footage.findings.damage)):
        options.say(finding)
    click.echo(f"Chose {count} of {total} frames and wrote them, model-labelled, into {out}")
    click.echo(f"To correct them, import {out / ARCHIVE} into a CVAT project as 'Segmentation mask 1.1'")
