"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from seg_core.runtime.segmenter import Segmenter

PATH = click.Path(path_type=Path)
SHARE = click.FloatRange(0, 1)
MODEL = "DIR|lite|large"

overwrite = click.option("--overwrite", is_flag=True, help="Replace the results of an earlier run.")
classes = click.option("--classes", help="A class file, or a class set such as camvid or cityscapes.")


def backend_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--gpu", default=0, help="Which GPU, counted from 0."),
        click.option("--size", metavar="WxH", help="The network's input size.  [default: fitted to each camera]"),
        click.option(
            "--precision", default="auto", metavar="auto|fp32|fp16|int8", help="auto takes the backend's fastest."
        ),
        click.option(
            "--backend",
            default="auto",
            metavar="auto|tensorrt|openvino|torch",
            help="auto takes the fastest that passes the self-check.",
        ),
    ):
        command = option(command)
    return command


def engine_options(command: Callable[..., Any]) -> Callable[..., Any]:
    model = click.option("--model", metavar=MODEL, help="A model's folder or name.  [default: lite, the bundled one]")
    return model(backend_options(command))


def say(message: str) -> None:
    click.echo(message, err=True)


def open_segmenter(engine: dict[str, Any]) -> Segmenter:
    from seg_core.runtime.backends.registry import NO_GPU
    from seg_core.runtime.segmenter import Segmenter

    segmenter = Segmenter(**engine, report=say)
    for backend, reason in segmenter.passed_over.items():
        if backend != NO_GPU or segmenter.wastes_gpu:
            say(f"passed over {backend}: {reason}")
    return segmenter
