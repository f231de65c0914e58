from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import mounting_options

if TYPE_CHECKING:
    from seg_core.training.adapting import Outcome

STEPS_PER_FRAME = 5
FEWEST_STEPS = 300
EXAMPLES = """\b
Examples:
  seg adapt my_bag --mask bonnet.png --out my_model
  seg adapt day.mp4 night.mp4 --teacher big_model --out fast_model"""


@click.command("adapt", epilog=EXAMPLES)
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="SOURCE...")
@click.option("--out", required=True, type=options.PATH, help="The run's folder, which becomes the model folder.")
@click.option("--topic", help="The image topic, in a bag with several.")
@click.option("--model", type=options.PATH, help="The model folder to start from.  [default: lite]")
@click.option(
    "--teacher",
    type=options.PATH,
    help="The model that labels the footage. The result has its classes.  [default: the teacher of --model]",
)
@mounting_options
@click.option("--frames", default=120, type=click.IntRange(8), help="How many frames to label, of all sources.")
@click.option("--steps", type=click.IntRange(1), help="Training steps.  [default: 5 for each frame, at least 300]")
def command(
    sources: tuple[Path, ...],
    out: Path,
    topic: str | None,
    model: Path | None,
    teacher: Path | None,
    frames: int,
    steps: int | None,
    **mounting: Any,
) -> None:
    """Fine-tune a model on unlabelled folders, videos or bags from your camera, or resume the run in --out."""
    from seg_core.training.adapting import PICTURES_FOLDER, Adaptation, adapt

    steps = steps or max(STEPS_PER_FRAME * frames, FEWEST_STEPS)
    outcome = adapt(Adaptation(sources, topic, mounting, model, teacher, frames, steps), out)
    _print_agreement(outcome)
    click.echo(f"{out / PICTURES_FOLDER} shows the starting model on the left, and the new one on the right")
    if outcome.is_better:
        click.echo(f"Run it with model:={out}")
    else:
        click.echo("The new model is no better. Keep the starting model, or adapt on more varied footage")


def _print_agreement(outcome: Outcome) -> None:
    before, after = outcome.before, outcome.after
    rows = [(f"IoU of {name}", iou, after.iou[name]) for name, iou in before.iou.items()]
    rows += [("mIoU", before.miou, after.miou), ("pixel accuracy", before.pixel_accuracy, after.pixel_accuracy)]
    width = max(len(label) for label, _, _ in rows)
    click.echo(f"Agreement with the teacher on {outcome.frames} held-out frame(s), in percent:")
    click.echo(f"  {'':{width}}  before  after")
    for label, earlier, later in rows:
        click.echo(f"  {label:{width}}  {earlier:6.1f} {later:6.1f}")
