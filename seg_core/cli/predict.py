from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import stream_options, take
from seg_core.support.errors import SegError
from seg_core.support.stopping import StopRequest

if TYPE_CHECKING:
    from seg_core.prediction.jobs import DriveJob, DriveOutcome
    from seg_core.prediction.records import CameraRecord
    from seg_core.prediction.run import JobRunner, PredictionRun

OUTPUTS = ("labels", "overlay", "groups")
EXAMPLES = """\b
Examples:
  seg predict drive.mp4 --out labelled
  seg predict my_bag --topic /front/image_raw --start 1:30 --end 2:00 --every 5 --bag --out labelled
  seg predict week --outputs none --out results && seg report results --find pedestrian+bicyclist
"""


def _parse_outputs(_: click.Context, __: click.Parameter, text: str) -> frozenset[str]:
    names = frozenset(name.strip() for name in text.split(","))
    if names != {"none"} and not names.issubset(OUTPUTS):
        raise click.BadParameter(f"give a comma-separated choice of {','.join(OUTPUTS)}, or none")
    return names - {"none"}


def _normalised_topic(topic: str) -> str:
    """A number is a video's track."""
    return topic if topic.isdigit() else "/" + topic.strip("/")


@click.command("predict", epilog=EXAMPLES)
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="SOURCE...")
@click.option("--out", required=True, type=options.PATH, help="The folder for the results.")
@click.option(
    "--topic",
    "topics",
    multiple=True,
    help="A bag's image topic, or a video's track number. Repeat it for several cameras.",
)
@click.option("--recursive", is_flag=True, help="Also take the images in sub-folders.")
@click.option("--every", default=1, type=click.IntRange(1), metavar="N", help="Label one frame in N.")
@click.option("--start", metavar="FRAME|TIME", help="Where to begin: a frame number, or a time like 12.5s or 1:30.")
@click.option("--end", metavar="FRAME|TIME", help="Where to stop; this frame or time is left out.")
@click.option(
    "--bit-depth", type=click.IntRange(8, 16), help="The bits that a 16-bit camera uses.  [default: detected]"
)
@click.option(
    "--outputs",
    default=",".join(OUTPUTS),
    callback=_parse_outputs,
    help="Which images to write, or none. frames.csv is always written.",
)
@click.option("--bag", is_flag=True, help="Also write OUT/bag: a ROS 2 bag with the source's stamps and calibration.")
@click.option("--opacity", default=0.5, type=options.SHARE, help="How strongly the overlay shows the class colours.")
@click.option(
    "--threshold", default=0.0, type=options.SHARE, help="Pixels with a lower confidence get class 255 (unlabelled)."
)
@click.option("--cluster", metavar="ADDRESS", help="The address of a Dask scheduler, whose workers label the drives.")
@stream_options
@options.overwrite
@options.engine_options
def command(
    sources: tuple[Path, ...],
    out: Path,
    topics: tuple[str, ...],
    recursive: bool,
    every: int,
    start: str | None,
    end: str | None,
    bit_depth: int | None,
    outputs: frozenset[str],
    bag: bool,
    opacity: float,
    threshold: float,
    cluster: str | None,
    overwrite: bool,
    **engine: Any,
) -> None:
    """Label every frame of images, videos, bags and folders of them. PredictionRun it again to resume."""
    from seg_core.media.bit_depth import AUTOMATIC
    from seg_core.media.source import abridged_list
    from seg_core.prediction.drive_search import DriveSearch
    from seg_core.prediction.result_files import ALL_RESULTS
    from seg_core.prediction.run import PredictionRun
    from seg_core.prediction.selection import Selection, parse_position
    from seg_core.prediction.settings import PredictionSettings

    selection = Selection(every)
    if start:
        selection = selection._replace(start=parse_position(start))
    if end:
        selection = selection._replace(end=parse_position(end))
    camera = take(engine)
    topics = tuple(dict.fromkeys(_normalised_topic(topic) for topic in topics if topic))
    settings = PredictionSettings(
        engine, camera, topics, selection, outputs, bag, opacity, threshold, bit_depth or AUTOMATIC
    )
    paths = [source.expanduser() for source in sources]
    if cluster:  # A worker has a working directory of its own.
        settings = settings.with_absolute_paths()
        out, *paths = (Path(os.path.abspath(path)) for path in (out, *paths))

    search = DriveSearch(recursive, bool(topics), leave_out=[out / name for name in ALL_RESULTS])
    drives = search.drives(paths)
    if not drives:
        raise SegError(f"none of {abridged_list(list(map(str, paths)))} is an image, a video or a bag, or holds one")
    run = PredictionRun(drives, out, settings, overwrite)
    if search.passed_over and [drive.path for drive in drives] != paths:
        options.say(f"passed over {len(search.passed_over)}: {abridged_list(list(map(str, search.passed_over)))}")

    stop = StopRequest()
    run_jobs: JobRunner = partial(_label_locally, stop)
    with ExitStack() as stack:
        if cluster:
            from seg_core.prediction.cluster import Cluster

            run_jobs = stack.enter_context(closing(Cluster(cluster, out, options.say))).label
        outcomes = []
        for outcome in run.outcomes(run_jobs):
            _print_outcome(outcome, run.has_folders)
            outcomes.append(outcome)
    _print_summary(run, outcomes, out, stop)


def _label_locally(stop: StopRequest, jobs: Sequence[DriveJob]) -> Iterator[DriveOutcome]:
    """Raises at once for settings that no drive could be labelled with."""
    settings = jobs[0].settings
    segmenter = options.open_segmenter(settings.engine)
    settings.open_stream(segmenter, is_sequence=True)
    return (job.run(segmenter, stop) for job in jobs if not stop.signal)


def _remarks(record: CameraRecord) -> Iterator[str]:
    yield from record.remarks
    blind: Counter[str] = Counter()
    for span in record.blind:
        blind[span.cause] += span.frames
    if blind:
        causes = "; ".join(f"{count}: {cause}" for cause, count in blind.most_common())
        yield f"{blind.total()} frame(s) were blind, and are left as class 255 ({causes})"


def _print_outcome(outcome: DriveOutcome, is_one_of_several: bool) -> None:
    remarks = [remark for record in outcome.records for remark in _remarks(record)]
    if not is_one_of_several:
        for remark in remarks:
            options.say(remark)
        return
    for record in outcome.records:
        earlier = ", labelled earlier" if record in outcome.reused else ""
        click.echo(f"{outcome.drive}: {record.frames} frame(s) of {record.camera}{earlier}")
    absent = list(outcome.absent_topics.values()) if outcome.records else []
    for remark in (*remarks, *absent, *outcome.problems):
        options.say(f"{outcome.drive}: {remark}")


def _print_summary(run: PredictionRun, outcomes: Sequence[DriveOutcome], out: Path, stop: StopRequest) -> None:
    from seg_core.media.source import abridged_list

    records = [record for outcome in outcomes for record in outcome.records]
    frames = sum(record.frames for record in records)
    if stop.signal:
        options.say(f"Stopped after {frames} frame(s), which are in {out}; run the same command again to resume")
        raise click.exceptions.Exit(128 + stop.signal)
    bad = [outcome for outcome in outcomes if outcome.problems]
    if bad and not run.has_folders:
        raise SegError("; ".join(bad[0].problems))
    if records:
        drives = f" of {len({record.drive for record in records})} drive(s)" if run.has_folders else ""
        backends = " and ".join(sorted({record.backend for record in records}))
        click.echo(f"Labelled {frames} frame(s){drives} into {out} with {backends}")
    if run.has_folders and (left_out := run.left_out()):
        options.say(f"{left_out} folder(s) in {out} are unfinished or of other settings, and are not in frames.csv")
    if bad:
        names = abridged_list(sorted(outcome.drive for outcome in bad))
        raise SegError(f"{len(bad)} of {len(outcomes)} drive(s) could not be labelled in full: {names}")
    labelled_topics = {name for record in records for name in (record.topic, record.camera)}
    if unknown := [topic for topic in run.topics if topic not in labelled_topics]:
        raise SegError(f"no drive has the topic {', '.join(unknown)}")
