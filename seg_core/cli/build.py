from __future__ import annotations

from typing import Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import MOUNTING, mounting_options, take


@click.command("build", epilog="Example: seg build --camera 1920x1080 --batch 4")
@click.option(
    "--camera",
    "cameras",
    required=True,
    multiple=True,
    metavar="WxH",
    help="The camera's frame size. Repeat it for several sizes.",
)
@click.option("--batch", default=1, help="How many cameras the node has.")
@mounting_options
@options.engine_options
def command(cameras: tuple[str, ...], **values: Any) -> None:
    """Build and cache the engines now, so that the node starts at once. Give the node's options."""
    from seg_core.media.sizes import parse_size

    sizes = [parse_size(camera) for camera in cameras]
    mounting = take(values, MOUNTING)
    segmenter = options.open_segmenter(values)
    stream = segmenter.stream(**mounting)
    for camera in sizes:
        stream.prepare(camera)
        click.echo(f"Ready for {camera}: {segmenter.backend}, with an input of {stream.view_of(camera).input_size}")
