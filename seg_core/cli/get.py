from __future__ import annotations

from pathlib import Path

import click

from seg_core.cli import options


@click.command("get", epilog="Example: seg get large")
@click.argument("name", type=click.Choice(["large"]))
@click.option("--out", type=options.PATH, help="The folder to make.  [default: ~/.local/share/seg_ros/large]")
def command(name: str, out: Path | None) -> None:
    """Download the encoder of the model large, and write its model folder."""
    from seg_core.model.folder import large_model_folder
    from seg_core.training.large_model import make_large

    make_large(out or large_model_folder(), click.echo)
    click.echo(f"Run it with model:={out or name}")
