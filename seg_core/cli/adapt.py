from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import mounting_options


@click.command("adapt", epilog="Example: seg adapt my_bag --mask bonnet.png --out my_model")
@click.argument("source", type=options.PATH)
@click.option("--out", required=True, type=options.PATH, help="The run's folder, which becomes the model folder.")
@click.option("--topic", help="The image topic, in a bag with several.")
@click.option("--model", type=options.PATH, help="The model folder to start from.  [default: the bundled one]")
@mounting_options
@click.option("--frames", default=120, type=click.IntRange(8), help="The most frames that the teacher labels.")
@click.option("--steps", default=600, type=click.IntRange(1), help="Training steps.")
def command(
    source: Path, out: Path, topic: str | None, model: Path | None, frames: int, steps: int, **mounting: Any
) -> None:
    """Fit a model to a folder, video or bag of your own camera, without labels; or resume the run in OUT."""
    from seg_core.training.adapting import PICTURES_FOLDER, Adaptation, adapt

    adapt(Adaptation(source, topic, model, mounting, frames, steps), out)
    click.echo(f"Compare it with the model before in {out / PICTURES_FOLDER}, and run it with model:={out}")
