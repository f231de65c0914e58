from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import stream_options, take
from seg_core.support.errors import SegError

EXAMPLES = """\b
Examples:
  seg predict drive.mp4 --out labelled
  seg predict my_bag --topic /front/image_raw --start 1:30 --end 2:00 --every 5 --bag --out labelled
"""


@click.command("predict", epilog=EXAMPLES)
@click.argument("source", type=options.PATH)
@click.option("--out", required=True, type=options.PATH, help="The folder for labels and overlays.")
@click.option("--topic", help="The image topic, in a bag with several.")
@click.option("--recursive", is_flag=True, help="Also take the images in sub-folders.")
@click.option("--every", default=1, type=click.IntRange(1), metavar="N", help="Label one frame in N.")
@click.option("--start", metavar="PLACE", help="Where to begin: a frame number, or a time such as 12.5s or 1:30.")
@click.option("--end", metavar="PLACE", help="The first frame or time that is left out.")
@click.option("--bit-depth", type=click.IntRange(8, 16), help="Of 16-bit frames.  [default: found from them]")
@click.option("--bag", is_flag=True, help="Also write OUT/bag: a ROS 2 bag with the source's stamps and calibration.")
@click.option("--opacity", default=0.5, type=options.SHARE, help="How strongly the overlay shows the class colours.")
@click.option("--threshold", default=0.0, type=options.SHARE, help="Less confident pixels get class 255.")
@stream_options
@options.overwrite
@options.engine_options
def command(
    source: Path,
    out: Path,
    topic: str | None,
    recursive: bool,
    every: int,
    start: str | None,
    end: str | None,
    bit_depth: int | None,
    bag: bool,
    opacity: float,
    threshold: float,
    overwrite: bool,
    **engine: Any,
) -> None:
    """Label every frame of an image, folder, video or bag."""
    from seg_core.media.bit_depth import AUTOMATIC
    from seg_core.media.opening import open_source
    from seg_core.prediction.outputs import ALL_RESULTS, result_folder
    from seg_core.prediction.predict import Prediction, check_names
    from seg_core.prediction.selection import Selection, parse_place

    selection = Selection(every)
    if start:
        selection = selection._replace(start=parse_place(start))
    if end:
        selection = selection._replace(end=parse_place(end))
    places = [out / name for name in ALL_RESULTS]
    frames = open_source(source, topic, bit_depth=bit_depth or AUTOMATIC, recursive=recursive, leave_out=places)
    if any(source.expanduser().resolve().is_relative_to(place.resolve()) for place in places):
        raise SegError(f"the results would replace the source {source}; choose another --out")
    camera = take(engine)
    results = result_folder(out, frames, bool(camera["groups"]), bag, overwrite)
    check_names(frames)
    segmenter = options.open_segmenter(engine)
    prediction = Prediction(
        stream=segmenter.stream(**camera),
        class_names=segmenter.model.class_names,
        source=frames,
        selection=selection,
        results=results,
        opacity=opacity,
        threshold=threshold,
        to_bag=bag,
    )
    prediction.run()
    for remark in frames.findings.remarks:
        options.say(remark)
    if prediction.blind:
        causes = "; ".join(f"{count}: {cause}" for cause, count in prediction.blind.most_common())
        options.say(f"{prediction.blind.total()} frame(s) were blind, and are left as class 255 ({causes})")
    if prediction.stop.signal:
        options.say(f"Stopped after {prediction.labelled} frame(s), which are in {out}")
        raise click.exceptions.Exit(128 + prediction.stop.signal)
    prediction.raise_problems()
    click.echo(f"Labelled {prediction.labelled} frame(s) into {out} with {segmenter.backend}")
