from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.cli.stream_options import mounting_options
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError
from seg_core.support.files import refuse_overwrite

if TYPE_CHECKING:
    from seg_core.model.folder import Model

EXAMPLES = """\b
Examples:
  seg export my_model                                     # add the ONNX files that it lacks
  seg export my_model --precision int8 --data drive.mp4   # add INT8, for CPUs
  seg export my_model --camera 1280x720 --out frame.onnx  # uint8 frame in, labels and overlay out"""


@click.command("export", epilog=EXAMPLES)
@click.argument("folder", required=False, type=options.PATH, metavar="[MODEL]")
@click.option("--out", type=options.PATH, help="The ONNX file to write.  [default: inside MODEL]")
@click.option("--precision", default="fp32", type=click.Choice(["fp32", "fp16", "int8"]), help="Of the ONNX file.")
@click.option("--size", metavar="WxH", help="Fix the network's input size.  [default: dynamic]")
@click.option("--camera", metavar="WxH", help="Include resizing, argmax and overlay, for frames of this size.")
@mounting_options
@click.option("--data", type=options.PATH, help="Frames to calibrate INT8 on: a data set, folder, video or bag.")
@click.option("--topic", help="The image topic, in a bag with several.")
@options.overwrite
def command(
    folder: Path | None,
    out: Path | None,
    precision: str,
    size: str | None,
    camera: str | None,
    data: Path | None,
    topic: str | None,
    overwrite: bool,
    **mounting: Any,
) -> None:
    """Add missing ONNX files to the folder MODEL, or export it (default: lite) for other tools."""
    from seg_core.export.calibration import calibration_frames
    from seg_core.model.folder import load_model

    if not (folder or out):
        raise SegError("give --out, or a model folder to complete")
    if data and precision != "int8":
        raise SegError("--data is for calibrating --precision int8")
    if any(mounting.values()) and not camera:
        raise SegError("--rotate, --crop and --mask are for the whole frame's graph; give --camera")
    model = load_model(folder)
    frames = calibration_frames(data, topic) if data else None
    if out is None or out.resolve() == model.onnx_path(precision).resolve():
        if size or camera:
            raise SegError("--size and --camera are for a file outside the model's folder; give --out")
        _complete(model, precision, frames, overwrite)
        return
    if out.is_dir():
        raise SegError(f"{out} is a folder; --out names the ONNX file")
    if out.resolve() in [path.resolve() for path in model.own_files()]:
        raise SegError(f"{out} is part of the model; choose another --out")
    refuse_overwrite([out], overwrite)
    write_atomically(out, _for_other_tools(model, precision, frames, size, camera, mounting))
    click.echo(f"Wrote {out}")


def _complete(model: Model, precision: str, frames: Any, overwrite: bool) -> None:
    from seg_core.export.folder import recorded_graphs, write_graphs
    from seg_core.model.folder import PRECISIONS

    if precision == "int8":
        refuse_overwrite([model.onnx_path("int8")], overwrite)
    precisions = [name for name in ("fp32", "fp16") if overwrite or not model.onnx_path(name).exists()]
    if precision == "int8":
        precisions.append("int8")
    write_graphs(model, precisions, frames)
    written = ", ".join(model.onnx_path(name).name for name in precisions)
    click.echo(f"Wrote {written} into {model.folder}" if written else f"{model.folder} has its graphs already")
    for name in set(PRECISIONS) - set(recorded_graphs(model)):
        if model.onnx_path(name).exists():
            options.say(f"{name}.onnx is not of these weights, and will not be used; {model.how_to_make(name)}")


def _for_other_tools(
    model: Model, precision: str, frames: Any, size: str | None, camera: str | None, mounting: dict[str, Any]
) -> bytes:
    from seg_core.export.folder import current_graph
    from seg_core.export.whole_frame import whole_frame_onnx
    from seg_core.media.sizes import parse_size
    from seg_core.runtime.graph.onnx_edits import with_fixed_size, with_signed_activations
    from seg_core.runtime.mounting import Mounting
    from seg_core.runtime.view import View

    fixed = parse_size(size) if size else None
    if fixed and model.info.fixed_size:
        raise SegError(f"--size is for a model of free size, and {model.folder} runs only at {model.info.input_size}")
    view = View.of(model, parse_size(camera), Mounting.parse(**mounting), fixed) if camera else None
    graph = current_graph(model, precision, frames)
    if view:
        return whole_frame_onnx(model, graph, view).SerializeToString()
    return with_signed_activations(with_fixed_size(graph, fixed) if fixed else graph).SerializeToString()
