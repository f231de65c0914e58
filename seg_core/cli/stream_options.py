"""The options that describe one camera, made from the fields of CameraSettings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

import click

from seg_core.runtime.camera_settings import CameraSettings

MOUNTING = ("rotate", "crop", "mask")
STREAM = tuple(field.name for field in fields(CameraSettings))
# What only the command line has. The command chooses `steady` by its source.
PARTICULARS: dict[str, dict[str, Any]] = {
    "groups": {"multiple": True},
    "steady": {"default": None, "show_default": "for videos and bags"},
}
ALIASES = {"groups": ["--group"]}

Command = Callable[..., Any]


def _option(field: Field[Any]) -> Callable[[Command], Command]:
    name = field.name.replace("_", "-")
    flag = f"--{name}/--no-{name}" if isinstance(field.default, bool) else f"--{name}"
    common = {"default": field.default, "metavar": field.metadata["metavar"], "help": field.metadata["description"]}
    return click.option(flag, *ALIASES.get(field.name, ()), **{**common, **PARTICULARS.get(field.name, {})})


def _with_options(command: Command, names: tuple[str, ...]) -> Command:
    for field in reversed(fields(CameraSettings)):
        if field.name in names:
            command = _option(field)(command)
    return command


def mounting_options(command: Command) -> Command:
    return _with_options(command, MOUNTING)


def stream_options(command: Command) -> Command:
    return _with_options(command, STREAM)


def take(values: dict[str, Any], names: tuple[str, ...] = STREAM) -> dict[str, Any]:
    """Moves these options out of a command's keyword arguments."""
    return {name: values.pop(name) for name in names}
